"""`crvdep sweep`."""

import os
from pathlib import Path

import click

from ..rerun import RerunError
from .options import FILE, cwd_option, need_the_book, out_option, style_option, width_option

_MOST_JOBS = 8  # by default, since each has a kernel with its own memory


@click.command()
@click.argument("chapter")
@click.argument("grid", type=FILE)
@click.option(
    "--jobs",
    type=click.IntRange(1, 256),
    default=min(os.cpu_count() or 1, _MOST_JOBS),
    help=f"Runs at a time. [default: one a core, at most {_MOST_JOBS}]",
)
@style_option
@width_option
@cwd_option
@out_option
def sweep(
    chapter: str,
    grid: Path,
    jobs: int,
    style: str | None,
    width: str | None,
    cwd: Path,
    out: Path | None,
) -> None:
    """Run CHAPTER at every combination of the values in the YAML file GRID.

    Each point gets a folder, and results.csv gathers the headline results.

    \b
    Example, where grid.yml has the lines "phi: [0.5, 1, 2]" and "a: [1, 10]":
      crvdep sweep compound grid.yml --jobs 2
    """
    need_the_book()
    from ..rerun import runs, workspace
    from ..rerun.chapters import find_chapter
    from ..rerun.record import FigureSettings

    found = find_chapter(chapter)
    points = runs.read_grid(found, grid)
    settings = FigureSettings().changed(style, width)
    for reason in runs.refusals(found, points, cwd):
        click.echo(f"Note: some points will not run: {reason}.", err=True)
    with workspace.destination(out, f"{found.name}-sweep") as out:
        failures = runs.sweep(found, points, settings, cwd, out, jobs)
    click.echo(f"Wrote {out / 'results.csv'}.")
    if failures:
        raise RerunError("\n  ".join([f"{len(failures)} of {len(points)} points failed:", *failures]))
