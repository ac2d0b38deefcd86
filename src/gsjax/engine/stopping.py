"""Lets a run finish its step and save before a signal ends it."""

import contextlib
import signal
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def noting_signals() -> Iterator[list[int]]:
    """A list to which SIGTERM and Ctrl-C are added, in place of what they would do."""
    received: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM)
    with contextlib.ExitStack() as stack:
        for number in numbers if threading.current_thread() is threading.main_thread() else ():
            before = signal.signal(number, lambda number, _: received.append(number))
            stack.callback(signal.signal, number, before)
        yield received
