"""A child process that never outlives its command, and leaves no temporary files."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from threading import Event

import psutil
from ipykernel import kernelspec

from .sockets import USE_SOCKETS


def _kill(child: psutil.Popen) -> None:
    """End a child and all that it started. A kernel has a session of its own, so no signal reaches both."""
    family = []
    with suppress(psutil.Error):
        child.suspend()  # so that it starts no more
        family = [*child.children(recursive=True), child]
    for process in family:
        with suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(family, timeout=0.5)


def run_module(
    arguments: Sequence[object], env: dict[str, str], stop: Event, stdout: int | None = None
) -> tuple[int, str]:
    """The exit code of `python -m ARGUMENTS`, and its output if that is piped.

    Its `python3` kernel is this very interpreter. Another thread interrupts it by setting `stop`.
    """
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        kernelspec.write_kernel_spec(
            Path(scratch, "kernels/python3"), extra_arguments=["--log-level=CRITICAL"]
        )
        env = os.environ | env | USE_SOCKETS | {"JUPYTER_PATH": scratch, "TMPDIR": scratch, "PYTHONUTF8": "1"}
        env.pop("MPLBACKEND", None)  # so that the kernel chooses its own
        # Apart from the terminal's group, a child misses Ctrl-C, so only this process acts on it.
        child = psutil.Popen(
            [sys.executable, "-P", "-m", *map(str, arguments)],
            env=env,
            stdout=stdout,
            encoding="utf-8",
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # Windows has no sessions
        )
        try:
            while not stop.is_set():
                with suppress(subprocess.TimeoutExpired):
                    output, _ = child.communicate(timeout=0.1)
                    return child.returncode, output
            raise KeyboardInterrupt
        finally:
            _kill(child)
