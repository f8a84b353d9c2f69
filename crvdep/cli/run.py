"""`crvdep run`."""

from pathlib import Path

import click

from ..rerun import RerunError
from .options import FILE, cwd_option, need_the_book, out_option, style_option, width_option


@click.command()
@click.argument("chapter")
@click.option(
    "-p", "--parameter", "pairs", nargs=2, multiple=True, metavar="NAME VALUE", help="Wins over -f."
)
@click.option(
    "-f", "--file", "files", type=FILE, multiple=True, help="Parameters in YAML, or a run's record.json."
)
@style_option
@width_option
@cwd_option
@out_option
def run(
    chapter: str,
    pairs: tuple[tuple[str, str], ...],
    files: tuple[Path, ...],
    style: str | None,
    width: str | None,
    cwd: Path,
    out: Path | None,
) -> None:
    """Execute one CHAPTER, a name or a notebook's path, with other parameters.

    The folder gets the notebook, an HTML page, each figure as PDF, PNG and CSV, each table as CSV and
    LaTeX, and a record of the run.

    \b
    Examples:
      crvdep run compound -p phi 2 -p a 1e-3
      crvdep run wid -p dims "[2, 10]" --out thesis/wid
      crvdep run wid --width 84mm --style grayscale
      crvdep run study/mine.ipynb --cwd study
      crvdep run wid -f thesis/wid/record.json
    """
    need_the_book()
    from ..rerun import parameters, record, runs, workspace
    from ..rerun.chapters import find_chapter

    found = find_chapter(chapter)
    if len(dict(pairs)) < len(pairs) or len(files) > 1:
        raise RerunError("a parameter or a file is given twice; `crvdep sweep` runs several values")
    values, settings, notes = record.read_run(found, *files) if files else ({}, record.FigureSettings(), [])
    for note in notes:
        click.echo(f"Note: {note}.", err=True)
    values |= parameters.convert(found, dict(pairs))
    settings = settings.changed(style, width)
    with workspace.destination(out, found.name) as out:
        results = runs.run(found, values, settings, cwd, out)
    for name, value in results.items():
        click.echo(f"{name} = {value:.6g}")
    click.echo(f"Wrote {out / found.name}.html, with its figures, tables and data beside it.")
