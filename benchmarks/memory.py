"""The memory of this process together with those that it starts."""

import contextlib
import threading
from collections.abc import Iterator

import psutil


def _megabytes() -> float:
    total = 0
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / 1e6


@contextlib.contextmanager
def peak_memory() -> Iterator[list[float]]:
    """A list that gets a reading ten times a second."""
    readings = [_megabytes()]
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(0.1):
            readings.append(_megabytes())

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield readings
    finally:
        ended.set()
