"""What gsjax does differently on other hardware."""

import os
from pathlib import Path

import jax

_NVIDIA_FILES = (Path("/dev/nvidiactl"), Path("/usr/lib/wsl/lib/nvidia-smi"))
_MEMORY_VARIABLES = (
    "XLA_PYTHON_CLIENT_PREALLOCATE",
    "XLA_PYTHON_CLIENT_MEM_FRACTION",
    "XLA_CLIENT_MEM_FRACTION",
)


def on_accelerator() -> bool:
    """Whether JAX computes on something else than the CPU."""
    return jax.default_backend() != "cpu"


def idle_gpu_advice() -> str:
    """What to tell a user whose NVIDIA GPU JAX cannot use; empty if there is nothing to tell."""
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    is_meant = is_hidden or os.environ.get("JAX_PLATFORMS") == "cpu"
    if is_meant or not any(path.exists() for path in _NVIDIA_FILES) or on_accelerator():
        return ""
    return (
        "This machine has an NVIDIA GPU, but JAX cannot use it, so this runs on the CPU. "
        "Install its support with: pip install 'jax[cuda12]'"
    )


def multiplies_bfloat16() -> bool:
    """Whether products of bfloat16 are faster here than those of float32."""
    if on_accelerator():
        return True
    flags = Path("/proc/cpuinfo")
    return flags.exists() and "avx512_bf16" in flags.read_text()


def at_once(on_cpu: int) -> int:
    """How much one call should take. A CPU wants it in its cache, and a GPU needs far more."""
    return 16 * on_cpu if on_accelerator() else on_cpu


def share_gpu_memory() -> None:
    """Starts JAX so that it takes GPU memory as needed, and not three quarters of it at once.

    It changes nothing if JAX has started already, or if the user has made a choice.
    """
    if any(name in os.environ for name in _MEMORY_VARIABLES):
        return
    os.environ[_MEMORY_VARIABLES[0]] = "false"
    try:
        jax.devices()
    finally:
        os.environ.pop(_MEMORY_VARIABLES[0], None)
