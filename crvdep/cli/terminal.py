"""How a command meets its terminal: signals that end it, and streams that cannot show every character."""

import io
import signal
import sys


def _interrupt(*_: object) -> None:
    # A closing terminal signals twice, and the second must not cut the cleaning up short.
    if not isinstance(sys.exception(), KeyboardInterrupt):
        raise KeyboardInterrupt


def end_as_on_ctrl_c() -> None:
    """Every request to stop acts as Ctrl-C does, unless it is ignored, as under `nohup`."""
    for number in signal.Signals:
        is_ending = number.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
        if is_ending and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)


def escape_unprintable() -> None:
    """On Windows a pipe or a log has a code page without φ, which is no reason to lose an answer."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")
