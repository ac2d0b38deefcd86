#!/usr/bin/env bash
# Trains on several hosts that share a file system. Run it on each, with its own HOST_ID.
# Arguments go to gsjax.main.
#
#   COORDINATOR=first-host:29500 NUM_HOSTS=2 HOST_ID=0 launch/multi_host.sh --config=...
#
# Without HOST_ID, this machine plays every host, which is a rehearsal:
#
#   SIMULATE_DEVICES=2 NUM_HOSTS=2 launch/multi_host.sh --config=configs/digits.py
set -uo pipefail
# shellcheck source=launch/common.sh
source "$(dirname "$0")/common.sh"

[[ ${NUM_HOSTS:-} =~ ^[1-9][0-9]*$ ]] || die "set NUM_HOSTS to the number of hosts"
find_gpus
export JAX_PLATFORMS=${JAX_PLATFORMS:-cuda,cpu}
if [[ -n ${HOST_ID:-} ]]; then
  [[ -n ${COORDINATOR:-} ]] || die "set COORDINATOR to HOST:PORT of the host with HOST_ID=0"
  ids=("$HOST_ID")
else
  [[ -n ${SIMULATE_DEVICES:-} ]] || die "set HOST_ID, from 0, or SIMULATE_DEVICES to rehearse"
  mapfile -t ids < <(seq 0 $((NUM_HOSTS - 1)))
fi

for id in "${ids[@]}"; do
  start "$PYTHON" -m gsjax.main "$@" --coordinator="${COORDINATOR:-127.0.0.1:29500}" \
    --num_processes="$NUM_HOSTS" --process_id="$id"
done
supervise
