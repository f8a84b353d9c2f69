"""One run of a chapter, and a grid of runs."""

import json
from functools import partial
from pathlib import Path

import nbformat
from tqdm import tqdm

from ..core.spreadsheet import write_csv
from .chapters import Chapter, Values
from .children import result_of, started
from .kernel import execute
from .page import page
from .parameters import complete
from .record import make_record, read_results
from .workspace import destination, staged


def _run(chapter: Chapter, values: Values, figures: Values, cwd: Path, out: Path, bar: bool) -> None:
    record = make_record(chapter, complete(chapter, values, cwd), figures)
    with destination(out), staged(out) as folder:
        (folder / "record.json").write_text(json.dumps(record, indent=2) + "\n")
        notebook = execute(chapter.path.resolve(), record, cwd.resolve(), folder, bar)
        nbformat.write(notebook, folder / f"{chapter.name}.ipynb")
        (folder / f"{chapter.name}.html").write_text(page(notebook, chapter.title, record, folder), "utf-8")


def run(chapter: Chapter, values: Values, figures: Values, cwd: Path, out: Path) -> dict[str, float]:
    """Execute a chapter in `cwd`, into the empty folder `out`, and return its headline results."""
    with started([partial(_run, chapter, values, figures, cwd, out, bar=True)]) as (running,):
        result_of(running)
    return read_results(out)


def _write_summary(out: Path, points: dict[str, Values], status: dict[str, str]) -> None:
    results = {point: read_results(out / point) for point in points}
    parameters = next(iter(points.values()))
    columns = {name: None for found in results.values() for name in found}
    headings = [f"result_{name}" if name in ("run", *parameters, "status") else name for name in columns]
    rows: list[list[object]] = [["run", *parameters, *headings, "status"]]
    for point, values in points.items():
        rows.append([point, *values.values(), *map(results[point].get, columns), status[point]])
    write_csv(out / "results.csv", rows)


def sweep(
    chapter: Chapter, grid: list[Values], figures: Values, cwd: Path, out: Path, jobs: int
) -> list[str]:
    """Run every point into its own folder, write results.csv, and return a line for each failure.

    After an interruption the finished points stay, and results.csv says which they are.
    """
    digits = len(str(len(grid)))
    points = {f"point-{k:0{digits}}": values for k, values in enumerate(grid, start=1)}
    status = dict.fromkeys(points, "interrupted")

    def attempt(point: str) -> None:
        _run(chapter, points[point], figures, cwd, out / point, bar=False)
        status[point] = "ok"

    (out / "results.csv").touch(exist_ok=False)  # a second sweep into this folder stops here
    try:
        with started([partial(attempt, point) for point in points], jobs) as futures:
            for point, future in zip(tqdm(points, unit="run", disable=None), futures, strict=True):
                try:
                    result_of(future)
                except Exception as error:
                    status[point] = f"failed: {error}"
    finally:
        _write_summary(out, points, status)
    return [f"{point} {points[point]} {outcome}" for point, outcome in status.items() if outcome != "ok"]
