#!/usr/bin/env bash
# Trains once for each seed, one run on each GPU at a time. Arguments go to gsjax.main.
# Each run gets the folder $SWEEP_DIR/seedN, and its output goes to seedN.log beside it.
#
#   SEEDS="0 1 2 3" SWEEP_DIR=runs/mnist launch/sweep.sh --config=configs/mnist100.py
set -uo pipefail
# shellcheck source=launch/common.sh
source "$(dirname "$0")/common.sh"

SWEEP_DIR=${SWEEP_DIR:-runs/sweep}
FAILURE_SECONDS=$GRACE_SECONDS # The runs are independent, so each can save if another fails.
read -ra seeds <<<"${SEEDS:-0 1 2 3 4 5 6 7 8 9}"
for argument in "$@"; do
  case $argument in
    --workdir* | --config.seed*) die "a sweep sets $argument itself; use SWEEP_DIR and SEEDS" ;;
  esac
done
find_gpus
mkdir -p "$SWEEP_DIR" || exit
export JAX_PLATFORMS=${JAX_PLATFORMS:-cuda,cpu} JAX_NUM_CPU_DEVICES=1

for ((first = 0; first < ${#seeds[@]} && !status; first += ${#gpus[@]})); do
  for ((i = 0; i < ${#gpus[@]} && first + i < ${#seeds[@]}; i++)); do
    seed=${seeds[first + i]}
    echo "Seed $seed on device ${gpus[i]}; see $SWEEP_DIR/seed$seed.log" >&2
    start env CUDA_VISIBLE_DEVICES="${gpus[i]}" "$PYTHON" -m gsjax.main "$@" \
      --config.seed="$seed" --workdir="$SWEEP_DIR/seed$seed" >>"$SWEEP_DIR/seed$seed.log" 2>&1
  done
  supervise
done
for seed in "${seeds[@]}"; do
  grep -Hs -E '^(Test error|error):' "$SWEEP_DIR/seed$seed.log" | tail -n 1
done
exit "$status"
