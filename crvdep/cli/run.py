"""`crvdep run`."""

from pathlib import Path

import click

from .options import FILE, cwd_option, given, out_option, single_option, style_option, width_option


@click.command()
@click.argument("chapter")
@click.option(
    "-p", "--parameter", "pairs", nargs=2, multiple=True, metavar="NAME VALUE", help="Wins over -f."
)
@single_option("-f", "--file", type=FILE, help="Parameters in YAML, or a run's record.json.")
@style_option
@width_option
@cwd_option
@out_option
def run(
    chapter: str,
    pairs: tuple[tuple[str, str], ...],
    file: Path | None,
    cwd: Path,
    out: Path | None,
    **look: str | None,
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
    from ..rerun import chapters, parameters, record, runs, workspace

    found = chapters.find_chapter(chapter)
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a parameter is given twice; `crvdep sweep` runs several values")
    values, figures, notes = record.read_run(found, file) if file else ({}, {}, [])
    for note in notes:
        click.echo(f"Note: {note}.", err=True)
    values |= parameters.convert(found, dict(pairs))
    figures = record.figure_settings(**figures | given(look))
    with workspace.destination(out, found.name) as out:
        results = runs.run(found, values, figures, cwd, out)
    for name, value in results.items():
        click.echo(f"{name} = {value:.6g}")
    click.echo(f"Wrote {out / found.name}.html, with its figures, tables and data beside it.")
