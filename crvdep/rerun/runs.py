"""One run of a chapter, and a grid of runs."""

import itertools
import json
import math
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from tqdm import tqdm

from ..datasets.spreadsheet import EXPORT, write_csv
from . import RerunError
from .chapters import Chapter
from .children import Children
from .figure_settings import FigureSettings
from .parameters import complete, convert
from .reading import read_file
from .record import make_record
from .sockets import USE_SOCKETS
from .workspace import staged

MOST_POINTS = 1000  # hours of running; more is probably a mistake in the grid

#: A run's headline results, or else why there are none.
Outcome = dict[str, float] | str


def run(
    chapter: Chapter,
    values: dict[str, object],
    figures: FigureSettings,
    cwd: Path,
    out: Path,
    children: Children,
    *,
    progress: bool,
) -> dict[str, float]:
    """Execute a chapter in `cwd`, into the folder `out`, and return its headline results."""
    record = make_record(chapter, complete(chapter, values, cwd), figures)
    with staged(out) as folder:
        (folder / "record.json").write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
        arguments = [
            str(os.getpid()),
            str(chapter.path.resolve()),
            str(folder),
            str(cwd.resolve()),
            chapter.title,
            "progress" if progress else "quiet",
        ]
        # The matrices are small, and a fixed thread count makes a run repeat to the last digit.
        env = {EXPORT: str(folder), "OPENBLAS_NUM_THREADS": "1"} | USE_SOCKETS
        try:
            code, message = children.run(["crvdep.rerun.worker", *arguments], env, stdout=subprocess.PIPE)
        except KeyboardInterrupt:
            children.stop()  # before its folder is removed
            raise
        if code:
            raise RerunError(f"{chapter.name} stopped: {message.strip() or f'exit code {code}'}")
        results = folder / "results.json"
        return json.loads(results.read_bytes()) if results.exists() else {}


def read_grid(chapter: Chapter, path: Path) -> list[dict[str, object]]:
    """Every combination of the values that a YAML file lists for each parameter."""
    axes = {name: typed if isinstance(typed, list) else [typed] for name, typed in read_file(path).items()}
    count = math.prod(map(len, axes.values()))
    if not 0 < count <= MOST_POINTS:
        raise RerunError(
            f"{path} makes {count} points; a sweep takes 1 to {MOST_POINTS}, from lines like 'phi: [1, 2]'"
        )
    points = itertools.product(*axes.values())
    return [convert(chapter, dict(zip(axes, point, strict=True))) for point in points]


def refusals(chapter: Chapter, grid: list[dict[str, object]], cwd: Path) -> list[str]:
    """Why some points of a grid cannot run. It is an error if none can."""
    reasons = []
    for values in grid:
        try:
            complete(chapter, values, cwd)
        except RerunError as error:
            reasons.append(str(error))
    if len(reasons) == len(grid):
        raise RerunError(f"no point of the grid can run: {reasons[0]}")
    return list(dict.fromkeys(reasons))


def _write_summary(out: Path, points: dict[str, dict[str, object]], outcomes: dict[str, Outcome]) -> None:
    results = {point: outcome for point, outcome in outcomes.items() if isinstance(outcome, dict)}
    parameters = list(next(iter(points.values())))
    columns = list(dict.fromkeys(itertools.chain(*results.values())))
    headings = [f"result_{name}" if name in parameters else name for name in columns]
    rows: list[list[object]] = [["run", *parameters, *headings, "status"]]
    for point, values in points.items():
        numbers = [results.get(point, {}).get(name, "") for name in columns]
        status = "ok" if point in results else outcomes[point]
        rows.append([point, *values.values(), *numbers, status])
    write_csv(out / ".results.csv", rows)
    (out / ".results.csv").replace(out / "results.csv")


def sweep(
    chapter: Chapter, grid: list[dict[str, object]], figures: FigureSettings, cwd: Path, out: Path, jobs: int
) -> list[str]:
    """Run every point into its own folder, write results.csv, and return a line for each failure.

    After an interruption the finished points stay, and results.csv says which they are.
    """
    digits = len(str(len(grid)))
    points = {f"point-{k:0{digits}}": values for k, values in enumerate(grid, start=1)}
    outcomes: dict[str, Outcome] = dict.fromkeys(points, "interrupted")
    failures: dict[str, str] = {}

    def attempt(point: str) -> None:
        try:
            outcomes[point] = run(chapter, points[point], figures, cwd, out / point, children, progress=False)
        except RerunError as error:
            if children.is_open:
                outcomes[point] = f"failed: {error}"
                failures[point] = f"{point} {points[point]}: {error}"

    (out / "results.csv").touch(exist_ok=False)  # a second sweep into this folder stops here
    try:
        with ThreadPoolExecutor(jobs) as pool, Children() as children:
            futures = [pool.submit(attempt, point) for point in points]
            for future in tqdm(as_completed(futures), total=len(futures), unit="run", disable=None):
                future.result()
    finally:
        _write_summary(out, points, outcomes)
    return [failures[point] for point in sorted(failures)]
