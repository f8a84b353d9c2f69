"""How a command meets its terminal: signals that end it, and streams that cannot show every character."""

import io
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_ENDINGS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)
]


def _interrupt(*_: object) -> None:
    # A closing terminal signals twice, and the second must not cut the cleaning up short.
    if not isinstance(sys.exception(), KeyboardInterrupt):
        raise KeyboardInterrupt


@contextmanager
def interruptible() -> Iterator[None]:
    """Every request to stop acts as Ctrl-C does, unless it is ignored, as under `nohup`."""
    handlers = {}
    if threading.current_thread() is threading.main_thread():  # no other may set a handler
        for number in _ENDINGS:
            if signal.getsignal(number) != signal.SIG_IGN:
                handlers[number] = signal.signal(number, _interrupt)
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def escape_unprintable() -> None:
    """On Windows a pipe or a log has a code page without φ, which is no reason to lose an answer."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")
