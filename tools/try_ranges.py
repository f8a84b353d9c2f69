"""Run chapters at both ends of each parameter's range, one parameter at a time. It needs Linux.

    python tools/try_ranges.py                      # every chapter
    python tools/try_ranges.py wid compound:phi     # a chapter, and one parameter of another
    python tools/try_ranges.py transformations:a=100

Each run is a fork of this process that executes the chapter's cells. It makes the figures, but draws none.
A run is "refused" if the library declines the value with a message. It has "failed" on a failed check, any
other error or a warning, and is "unfinished" if it runs out of time. Either of those gives exit code 1.
"""

import argparse
import contextlib
import io
import os
import resource
import signal
import sys
import traceback
import warnings
from collections.abc import Iterator
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat

import crvdep
import crvdep.plotting
import crvdep.reporting
from crvdep.reporting.figures import fingerprint
from crvdep.rerun.chapters import Chapter, chapter_paths, find_chapter
from crvdep.rerun.parameters import CHOICES, INTEGERS, REALS, complete, convert

MEMORY = 4 * 2**30  # bytes for a run, so that one cannot take the machine
LIBRARY = Path(crvdep.__file__).parent


def ends(chapter: Chapter, name: str) -> list[object]:
    """The values to try: the ends of a range, or the other choices. A file has neither."""
    if name in CHOICES:
        values = list(CHOICES[name])
    elif allowed := (REALS | INTEGERS).get(name):
        values = [allowed.low, chapter.limits.get(name, allowed.high)]
    else:
        values = []
    return [value for value in values if value != chapter.defaults[name]]


def cases(request: str) -> Iterator[tuple[Chapter, str, object]]:
    """Those of "chapter", "chapter:name" or "chapter:name=value"."""
    where, _, setting = request.partition(":")
    only, _, typed = setting.partition("=")
    chapter = find_chapter(where)
    for name in [only] if only else chapter.defaults:
        values = convert(chapter, {name: typed}).values() if typed else ends(chapter, name)
        for value in values:
            yield chapter, name, value


def close_undrawn(fig: plt.Figure, name: str) -> None:
    fingerprint(fig)
    plt.close(fig)


def execute(chapter: Chapter, values: dict[str, object]) -> None:
    parameters = complete(chapter, values)
    names = {"__name__": "__main__"}
    for k, cell in enumerate(nbformat.read(chapter.path, as_version=4).cells):
        if cell.cell_type == "code":
            exec(compile(cell.source, f"cell {k}", "exec"), names)
        if "parameters" in cell.metadata.get("tags", []):
            names.update(parameters)


def verdict(chapter: Chapter, values: dict[str, object]) -> tuple[str, str]:
    """What became of a run, and why."""
    try:
        with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="error"):
            execute(chapter, values)
    except Exception as error:
        files = [frame.filename for frame in traceback.extract_tb(error.__traceback__)]
        cell = next((file for file in files if file.startswith("cell ")), "start")
        cause = f"{cell}: {type(error).__name__}: {error}"
        if isinstance(error, TimeoutError):
            return "unfinished", cause
        from_library = Path(files[-1]).is_relative_to(LIBRARY)
        declined = from_library and isinstance(error, ValueError | crvdep.AccuracyError)
        return "refused" if declined else "failed", cause
    return "passed", ""


def out_of_time(*_: object) -> None:
    raise TimeoutError("out of time")


def try_in_a_fork(chapter: Chapter, name: str, value: object, seconds: int) -> bool:
    """Print a line for the run, and return whether all is well."""
    print(f"{chapter.name} {name}={value}: ", end="", flush=True)
    if os.fork() == 0:
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 2))  # first a signal, then a kill
        signal.signal(signal.SIGXCPU, out_of_time)
        outcome, cause = verdict(chapter, {name: value})
        print(outcome, cause, end="", flush=True)
        os._exit(outcome not in ("passed", "refused"))
    _, status, usage = os.wait3(0)
    killed = "unfinished, killed" if os.WIFSIGNALED(status) else ""
    print(f"{killed} ({usage.ru_utime + usage.ru_stime:.1f} s)", flush=True)
    return status == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("requests", nargs="*", metavar="CHAPTER[:NAME[=VALUE]]")
    parser.add_argument("--seconds", type=int, default=300, help="of CPU for each run (default: 300)")
    options = parser.parse_args()
    plt.switch_backend("agg")
    crvdep.reporting.show = close_undrawn
    runs = [case for request in options.requests or chapter_paths() for case in cases(request)]
    well = [try_in_a_fork(*case, options.seconds) for case in runs]
    print(f"{well.count(False)} of {len(well)} runs failed or did not finish.")
    return 0 if all(well) else 1


if __name__ == "__main__":
    sys.exit(main())
