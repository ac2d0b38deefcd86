#!/usr/bin/env bash
# Trains on all of this machine's GPUs, in one process. Arguments go to gsjax.main.
#
#   launch/multi_gpu.sh --config=configs/cifar10_4000.py --config.budget=gpu
#   SIMULATE_DEVICES=4 launch/multi_gpu.sh --config=configs/digits.py
set -uo pipefail
# shellcheck source=launch/common.sh
source "$(dirname "$0")/common.sh"

find_gpus
# Naming the platform makes a missing CUDA plugin an error, and not a slow run on the CPU.
JAX_PLATFORMS=${JAX_PLATFORMS:-cuda,cpu} exec "$PYTHON" -m gsjax.main "$@"
