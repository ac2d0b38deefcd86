"""What the commands share: one-line errors, and the set-up of the process."""

import atexit
import contextlib
import ctypes
import gc
import logging
import platform
import signal
import sys
from collections.abc import Iterator
from typing import Any

from gsjax.errors import LOGGER, Stopped, UserError
from gsjax.files import cache_dir


def _report_unraisable(
    event: "sys.UnraisableHookArgs", report: Any = sys.__unraisablehook__
) -> None:
    """After a save has failed, each of its pending writes complains that nobody waits for it."""
    if str(event.exc_value) != "Event loop is closed":
        report(event)  # Bound early, since this may run while the interpreter shuts down.


@contextlib.contextmanager
def command() -> Iterator[None]:
    """Prints what gsjax says, and turns the errors that a user can mend into one line."""
    handler = logging.StreamHandler()
    LOGGER.addHandler(handler)
    LOGGER.setLevel(logging.INFO)
    LOGGER.propagate = False
    for name in ("absl", "asyncio"):  # Through these, Orbax logs each error that it raises.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        yield
    except (UserError, OSError) as error:
        sys.stderr.write(f"error: {' '.join(str(error).split())}\n")  # Whole, among threads too.
        raise SystemExit(1) from error
    except Stopped as stop:
        LOGGER.info(stop)
        raise SystemExit(128 + stop.number) from stop
    except KeyboardInterrupt as stop:
        raise SystemExit(128 + signal.SIGINT) from stop
    finally:
        LOGGER.removeHandler(handler)


def tune_process() -> None:
    """Keeps compiled code for the next run and freed memory for the next step, and hides noise."""
    import jax

    sys.unraisablehook = _report_unraisable
    # Imports and tracing make many lasting objects, and searching them for garbage takes a second.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if not jax.config.values["jax_compilation_cache_dir"]:
        cache = cache_dir() / "compiled"
        with contextlib.suppress(OSError):  # Without a writable home, every run compiles.
            cache.mkdir(0o700, parents=True, exist_ok=True)
            jax.config.update("jax_compilation_cache_dir", str(cache))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    if platform.libc_ver()[0] == "glibc":
        # By default a step's large buffers go back to the system and fault in again, page by page.
        trim_threshold, mmap_max, arena_max = -1, -4, -8
        for option, value in ((trim_threshold, 1 << 30), (mmap_max, 0), (arena_max, 1)):
            ctypes.CDLL(None).mallopt(option, value)
