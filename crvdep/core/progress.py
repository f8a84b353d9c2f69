"""A sign of life for a long loop, in a terminal or a notebook."""

import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")
#: Seconds of silence at the start, and between updates.
DELAY, INTERVAL = 3.0, 1.0
_LINE = threading.Lock()  # loops within a loop leave the line to the outermost


def _watched(stream: Any) -> bool:
    """Whether a person reads this stream as it is written."""
    if type(stream).__module__.startswith("ipykernel"):
        # A notebook that is run as a batch allows no input, and its output is a record.
        kernel = getattr(sys.modules["IPython"].get_ipython(), "kernel", None)
        return getattr(kernel, "_allow_stdin", True)
    try:
        return stream.isatty()
    except (AttributeError, ValueError):  # there is none, or it is closed
        return False


def progress(
    items: Iterable[T], label: str, total: float | None = None, weight: Callable[[T], float] = lambda _: 1
) -> Iterator[T]:
    """The items, with the share done and the time taken on standard error once the loop has run for 3 s.

    `total` is the sum of the items' weights, by default `len(items)`. A thread writes the line, so the clock
    moves during one long item too. Nothing goes to a file, a pipe or a notebook that is run as a batch.
    """
    whole = len(items) if total is None else total  # type: ignore[arg-type]
    stream, start, done, ended = sys.stderr, time.monotonic(), 0.0, threading.Event()
    if not (whole and _watched(stream) and _LINE.acquire(blocking=False)):
        yield from items
        return

    def write(end: str = "") -> None:
        minutes, seconds = divmod(int(time.monotonic() - start), 60)
        stream.write(f"\r{label}: {done / whole:4.0%} after {minutes}:{seconds:02}{end}")
        stream.flush()

    def report() -> None:
        if not ended.wait(DELAY):
            write()
            while not ended.wait(INTERVAL):
                write()
            write("\n")

    thread = threading.Thread(target=report, daemon=True)
    try:
        thread.start()
        for item in items:
            yield item
            done += weight(item)
    finally:
        ended.set()
        _LINE.release()
        thread.join()
