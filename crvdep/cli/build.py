"""`crvdep build`."""

from pathlib import Path

import click

from .options import out_option


@click.command()
@out_option
def build(out: Path | None) -> None:
    """Execute every chapter and build the site.

    \b
    Example:
      crvdep build --out site
    """
    from ..rerun import site, workspace

    with workspace.destination(out, "book") as out, workspace.staged(out) as folder:
        site.build(folder)
    click.echo(f"The book is at {out / 'index.html'}.")
