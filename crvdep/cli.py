"""The `crvdep` command."""

import importlib.util
import os
import signal
from pathlib import Path
from typing import Any

import click

from .numerics.estimate import AccuracyError
from .prompt import calibrate, measure
from .rerun import RerunError

_BOOK_MODULES = (
    "papermill",
    "jupyter_book",
    "nbconvert",
    "ipykernel",
    "yaml",
    "tqdm",
    "sphinx-mathjax-offline",
)
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_out = click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="A new or empty folder. [default: a new one in runs/]",
)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
        try:
            return super().invoke(ctx)
        except (RerunError, AccuracyError, OSError) as error:
            raise click.ClickException(str(error)) from error


def _need_the_book() -> None:
    if missing := [name for name in _BOOK_MODULES if importlib.util.find_spec(name) is None]:
        raise RerunError(
            f'this command needs the extra "book", and {missing[0]} is missing. Install crvdep[book] from '
            'where you got crvdep; in a checkout: pip install ".[book]"'
        )


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="crvdep")
def main() -> None:
    """Dependence between random measures: rerun the book, or ask the library.

    \b
    Examples:
      crvdep chapters
      crvdep run wid -p dims 6
      crvdep calibrate --target 0.8 --definition published
    """


main.add_command(measure)
main.add_command(calibrate)


@main.command()
def chapters() -> None:
    """List the chapters, with their parameters and defaults.

    \b
    Example:
      crvdep chapters
    """
    _need_the_book()
    from .rerun.chapters import chapter_paths, find_chapter

    for chapter in map(find_chapter, chapter_paths()):
        click.echo(f"{chapter.name:<17}{chapter.title}")
        for name, default in chapter.defaults.items():
            click.echo(f"{'':<19}{name} = {default}")


@main.command()
@click.argument("chapter")
@click.option(
    "-p", "--parameter", "pairs", nargs=2, multiple=True, metavar="NAME VALUE", help="Wins over -f."
)
@click.option(
    "-f", "--file", "files", type=_FILE, multiple=True, help="Parameters in YAML, or a run's record.json."
)
@_out
def run(chapter: str, pairs: tuple[tuple[str, str], ...], files: tuple[Path, ...], out: Path | None) -> None:
    """Execute one CHAPTER, a name or a notebook's path, with other parameters.

    The folder gets the notebook, an HTML page, each figure as PDF, PNG and CSV, and a record of the run.

    \b
    Examples:
      crvdep run compound -p phi 2 -p a 1e-3
      crvdep run wid -p dims "[2, 10]" --out thesis/wid
      crvdep run wid -f thesis/wid/record.json
    """
    _need_the_book()
    from .rerun import parameters, record, runs, workspace
    from .rerun.chapters import find_chapter

    found = find_chapter(chapter)
    values: dict[str, Any] = {}
    if len(dict(pairs)) < len(pairs) or len(files) > 1:
        raise RerunError("a parameter or a file is given twice; `crvdep sweep` runs several values")
    if files:
        values, notes = record.read_parameters(found, files[0])
        for note in notes:
            click.echo(f"Note: {note}.", err=True)
    values |= parameters.convert(found, dict(pairs))
    out = workspace.destination(out, found.name)
    with workspace.Children() as children:
        results = runs.run(found, values, out, children, progress=True)
    for name, value in results.items():
        click.echo(f"{name} = {value:.6g}")
    click.echo(f"Wrote {out / found.name}.html, with its figures and data beside it.")


@main.command()
@click.argument("chapter")
@click.argument("grid", type=_FILE)
@click.option("--jobs", type=click.IntRange(1, 256), help="Runs at a time. [default: one a core, at most 8]")
@_out
def sweep(chapter: str, grid: Path, jobs: int | None, out: Path | None) -> None:
    """Run CHAPTER at every combination of the values in the YAML file GRID.

    Each point gets a folder, and results.csv gathers the headline results.

    \b
    Example, where grid.yml has the lines "phi: [0.5, 1, 2]" and "a: [1, 10]":
      crvdep sweep compound grid.yml --jobs 2
    """
    _need_the_book()
    from .rerun import runs, workspace
    from .rerun.chapters import find_chapter

    found = find_chapter(chapter)
    points = runs.read_grid(found, grid)
    out = workspace.destination(out, f"{found.name}-sweep")
    failures = runs.sweep(found, points, out, jobs or min(os.cpu_count() or 1, 8))
    click.echo(f"Wrote {out / 'results.csv'}.")
    if failures:
        raise RerunError("\n  ".join([f"{len(failures)} of {len(points)} points failed:", *failures]))


@main.command()
@_out
def build(out: Path | None) -> None:
    """Execute every chapter and build the site.

    \b
    Example:
      crvdep build --out site
    """
    _need_the_book()
    from .rerun import site, workspace

    out = workspace.destination(out, "book")
    site.build(out)
    click.echo(f"The book is at {out / 'index.html'}.")
