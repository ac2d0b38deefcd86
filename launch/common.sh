# shellcheck shell=bash
# What the launch scripts share. They source this file.

PYTHON=${PYTHON:-python}
GRACE_SECONDS=${GRACE_SECONDS:-60}
workers=()
stopping=0

# With SIMULATE_DEVICES=N, each process gets N CPU devices in place of GPUs.
if [[ -n ${SIMULATE_DEVICES:-} ]]; then
  export JAX_PLATFORMS=cpu JAX_NUM_CPU_DEVICES=$SIMULATE_DEVICES
fi

die() {
  echo "error: $*" >&2
  exit 1
}

# Sets `gpus` to the ids of the GPUs that this job may use.
find_gpus() {
  gpus=()
  if [[ -n ${SIMULATE_DEVICES:-} ]]; then
    mapfile -t gpus < <(seq 0 $((SIMULATE_DEVICES - 1)))
  elif [[ -v CUDA_VISIBLE_DEVICES ]]; then
    IFS=, read -ra gpus <<<"$CUDA_VISIBLE_DEVICES"
  elif command -v nvidia-smi >/dev/null; then
    mapfile -t gpus < <(nvidia-smi --query-gpu=index --format=csv,noheader)
  fi
  ((${#gpus[@]})) || die "no GPU found; set SIMULATE_DEVICES=4 to rehearse on the CPU"
}

# Starts a command as a worker.
start() {
  "$@" &
  workers+=($!)
}

# Asks the workers to save and exit, and gives them $1 seconds for it.
stop_workers() {
  ((stopping)) && return
  stopping=1 deadline=$((SECONDS + $1))
  ((${#workers[@]})) && kill -TERM "${workers[@]}" 2>/dev/null
  return 0
}

status=0
trap 'status=143; stop_workers "$GRACE_SECONDS"' TERM HUP
trap 'status=130; stop_workers "$GRACE_SECONDS"' INT

# Waits for every worker. If one fails the others are ended, and `status` is its exit status.
supervise() {
  local pid code alive
  while ((${#workers[@]})); do
    alive=()
    for pid in "${workers[@]}"; do
      if kill -0 "$pid" 2>/dev/null; then
        alive+=("$pid")
        ((stopping && SECONDS >= deadline)) && kill -KILL "$pid" 2>/dev/null
      else
        code=0
        wait "$pid" || code=$?
        ((status)) || status=$code
      fi
    done
    workers=("${alive[@]}")
    # Without their peer the others cannot save, so they get little time.
    ((status)) && stop_workers "${FAILURE_SECONDS:-5}"
    sleep 0.2 || true
  done
  return "$status"
}
