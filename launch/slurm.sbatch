#!/usr/bin/env bash
# Trains on a SLURM allocation, one process on each node. Near the time limit it saves and
# requeues itself. Submit it from the checkout; arguments go to gsjax.main.
#
#   sbatch --nodes=2 --gpus-per-node=8 launch/slurm.sbatch --config=configs/cifar10_4000.py
#
#SBATCH --job-name=gsjax
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -uo pipefail

# SLURM runs a copy of this file, so its own path does not lead to the other scripts.
LAUNCH_DIR=${LAUNCH_DIR:-$SLURM_SUBMIT_DIR/launch}
first=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
export COORDINATOR=${COORDINATOR:-$first:$((20000 + SLURM_JOB_ID % 10000))}
export NUM_HOSTS=$SLURM_JOB_NUM_NODES

requeue=0
# Without --batch or --full, scancel signals the job's steps and leaves this script alone.
trap 'requeue=1; scancel --signal=TERM "$SLURM_JOB_ID"' USR1
trap : TERM # On preemption the steps get the signal too; this script waits while they save.

# shellcheck disable=SC2016 # Each task expands SLURM_PROCID for itself.
srun --kill-on-bad-exit=1 bash -c 'HOST_ID=$SLURM_PROCID exec "$0" "$@"' \
  "$LAUNCH_DIR/multi_host.sh" "$@" &
step=$!
while kill -0 "$step" 2>/dev/null; do
  wait "$step"
done
wait "$step"
status=$?

((requeue && status)) && scontrol requeue "$SLURM_JOB_ID"
exit "$status"
