"""Lets a run finish its step and save before a signal ends it."""

import contextlib
import signal
import threading
from collections.abc import Iterator, Sequence

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextlib.contextmanager
def noting_signals(numbers: Sequence[int] = STOP_SIGNALS) -> Iterator[list[int]]:
    """A list to which these signals are added, in place of what they would do."""
    received: list[int] = []
    with contextlib.ExitStack() as stack:
        for number in numbers if threading.current_thread() is threading.main_thread() else ():
            before = signal.signal(number, lambda number, _: received.append(number))
            stack.callback(signal.signal, number, before)
        yield received
