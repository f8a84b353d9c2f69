"""`crvdep sweep`."""

import os
from pathlib import Path

import click

from .options import FILE, cwd_option, out_option, style_option, width_option


@click.command()
@click.argument("chapter")
@click.argument("grid", type=FILE)
@click.option(
    "--jobs",
    type=click.IntRange(1, 256),
    default=min(os.cpu_count() or 1, 8),  # each has a kernel with its own memory
    help="Runs at a time. [default: one a core, at most 8]",
)
@style_option
@width_option
@cwd_option
@out_option
def sweep(chapter: str, grid: Path, jobs: int, cwd: Path, out: Path | None, **look: str | None) -> None:
    """Run CHAPTER at every combination of the values in the YAML file GRID.

    Each point gets a folder, and results.csv gathers the headline results.

    \b
    Example, where grid.yml has the lines "phi: [0.5, 1, 2]" and "a: [1, 10]":
      crvdep sweep compound grid.yml --jobs 2
    """
    from ..rerun import chapters, parameters, record, runs, workspace

    found = chapters.find_chapter(chapter)
    points = parameters.read_combinations(found, grid)
    figures = record.figure_settings(**look)
    refusals = []
    for values in points:
        try:
            parameters.complete(found, values, cwd)
        except ValueError as error:
            refusals.append(str(error))
    if len(refusals) == len(points):
        raise ValueError(f"no point of the grid can run: {refusals[0]}")
    for reason in dict.fromkeys(refusals):
        click.echo(f"Note: some points will not run: {reason}.", err=True)
    with workspace.destination(out, f"{found.name}-sweep") as out:
        failures = runs.sweep(found, points, figures, cwd, out, jobs)
    click.echo(f"Wrote {out / 'results.csv'}.")
    if failures:
        raise ValueError("\n  ".join([f"{len(failures)} of {len(points)} points failed:", *failures]))
