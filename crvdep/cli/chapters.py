"""`crvdep chapters`."""

import click


@click.command()
def chapters() -> None:
    """List the chapters, with their parameters and defaults.

    \b
    Example:
      crvdep chapters
    """
    from ..rerun.chapters import chapter_paths, find_chapter

    for chapter in map(find_chapter, chapter_paths()):
        click.echo(f"{chapter.name:<17}{chapter.title}")
        for name, default in chapter.defaults.items():
            click.echo(f"{'':<19}{name} = {default}")
