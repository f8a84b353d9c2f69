"""One run of a chapter, and a grid of runs."""

import itertools
import json
import math
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from threading import Event

import yaml
from tqdm import tqdm

from ..core.spreadsheet import EXPORT, write_csv
from . import RerunError
from .chapters import Chapter
from .children import run_module
from .parameters import complete, convert
from .reading import read_file
from .record import FigureSettings, make_record, read_results
from .workspace import destination, staged

MOST_POINTS = 1000  # hours of running; more is probably a mistake in the grid


def run(
    chapter: Chapter,
    values: dict[str, object],
    figures: FigureSettings,
    cwd: Path,
    out: Path,
    stop: Event | None = None,
) -> dict[str, float]:
    """Execute a chapter in `cwd`, into the empty folder `out`, and return its headline results.

    A run in a sweep has the sweep's signal to `stop`, and no progress bar of its own.
    """
    record = make_record(chapter, complete(chapter, values, cwd), figures)
    with staged(out) as folder:
        (folder / "record.json").write_text(json.dumps(record, indent=2) + "\n")
        worker = [
            "crvdep.rerun.worker",
            os.getpid(),
            "quiet" if stop else "bar",
            chapter.path.resolve(),
            cwd.resolve(),
            folder,
        ]
        # The matrices are small, and a fixed thread count makes a run repeat to the last digit.
        env = {EXPORT: str(folder), "OPENBLAS_NUM_THREADS": "1"}
        code, message = run_module(worker, env, stop or Event(), subprocess.PIPE)
        if code:
            raise RerunError(f"{chapter.name} stopped: {message.strip() or f'exit code {code}'}")
    return read_results(out)


def read_grid(chapter: Chapter, path: Path) -> list[dict[str, object]]:
    """Every combination of the values that a YAML file lists for each parameter."""
    axes = {
        name: node.value if isinstance(node, yaml.SequenceNode) else [node]
        for name, node in read_file(path).items()
    }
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


def _write_summary(out: Path, points: dict[str, dict[str, object]], status: dict[str, str]) -> None:
    results = {point: read_results(out / point) for point in points}
    parameters = list(next(iter(points.values())))
    columns = dict.fromkeys(itertools.chain(*results.values()))
    headings = [f"result_{name}" if name in ("run", *parameters, "status") else name for name in columns]
    rows: list[list[object]] = [["run", *parameters, *headings, "status"]]
    for point, values in points.items():
        rows.append([point, *values.values(), *map(results[point].get, columns), status[point]])
    write_csv(out / "results.csv", rows)


def sweep(
    chapter: Chapter, grid: list[dict[str, object]], figures: FigureSettings, cwd: Path, out: Path, jobs: int
) -> list[str]:
    """Run every point into its own folder, write results.csv, and return a line for each failure.

    After an interruption the finished points stay, and results.csv says which they are.
    """
    digits = len(str(len(grid)))
    points = {f"point-{k:0{digits}}": values for k, values in enumerate(grid, start=1)}
    status = dict.fromkeys(points, "interrupted")
    stop = Event()

    def attempt(point: str) -> None:
        try:
            with destination(out / point, point) as folder:
                run(chapter, points[point], figures, cwd, folder, stop)
            status[point] = "ok"
        except RerunError as error:
            status[point] = f"failed: {error}"

    (out / "results.csv").touch(exist_ok=False)  # a second sweep into this folder stops here
    pool = ThreadPoolExecutor(jobs)
    try:
        futures = [pool.submit(attempt, point) for point in points]
        for future in tqdm(as_completed(futures), total=len(futures), unit="run", disable=None):
            future.result()
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
        _write_summary(out, points, status)
    return [f"{point} {points[point]} {outcome}" for point, outcome in status.items() if outcome != "ok"]
