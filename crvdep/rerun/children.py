"""Child processes that never outlive a command, and leave no temporary files."""

import os
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import psutil
from ipykernel import kernelspec

from . import RerunError

_OWN_GROUP = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)  # Windows has no sessions


def _kill(child: subprocess.Popen[str]) -> None:
    """End a child and all that it started. A kernel has a session of its own, so no signal reaches both."""
    descendants = []
    if child.poll() is None:
        with suppress(psutil.Error):
            process = psutil.Process(child.pid)
            process.suspend()  # so that it starts no more
            descendants = process.children(recursive=True)
    for descendant in descendants:
        with suppress(psutil.Error):
            descendant.kill()
    child.kill()
    child.wait()
    psutil.wait_procs(descendants, timeout=0.5)


class Children:
    """Runs Python modules, with a `python3` kernel that is this very interpreter.

    Leaving the `with` block stops whatever still runs, and removes its temporary files.
    """

    def __enter__(self) -> "Children":
        self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        kernelspec.write_kernel_spec(
            Path(self._scratch.name, "kernels", "python3"), extra_arguments=["--log-level=CRITICAL"]
        )
        self._started: list[subprocess.Popen[str]] = []
        self._lock = threading.Lock()
        self.is_open = True
        return self

    def run(
        self, arguments: list[str], env: dict[str, str] | None = None, *, stdout: int | None = None
    ) -> tuple[int, str]:
        """The exit code of `python -m ARGUMENTS`, and its output if that is piped."""
        own = {"JUPYTER_PATH": self._scratch.name, "TMPDIR": self._scratch.name, "PYTHONUTF8": "1"}
        environment = os.environ | own | (env or {})
        environment.pop("MPLBACKEND", None)  # so that the kernel chooses its own
        with self._lock:
            if not self.is_open:
                raise RerunError("interrupted")
            # Apart from the terminal's group, a child misses Ctrl-C, so only this process acts on it.
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", *arguments],
                env=environment,
                stdout=stdout,
                encoding="utf-8",
                start_new_session=True,
                creationflags=_OWN_GROUP,
            )
            self._started.append(child)
        output = child.communicate()[0]
        return child.returncode, output or ""

    def stop(self) -> None:
        with self._lock:
            self.is_open = False
        for child in self._started:
            _kill(child)

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._scratch.cleanup()
