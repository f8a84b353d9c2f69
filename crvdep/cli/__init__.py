"""The `crvdep` command."""

import click

from ..core.estimate import AccuracyError
from .build import build
from .calibrate import calibrate
from .chapters import chapters
from .export import export
from .fit import fit
from .measure import measure
from .run import run
from .sweep import sweep
from .terminal import end_as_on_ctrl_c, escape_unprintable


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        end_as_on_ctrl_c()
        escape_unprintable()
        try:
            return super().invoke(ctx)
        except ModuleNotFoundError as error:
            raise click.ClickException(
                f'{error}. To rerun the book you need the extra "book". Install crvdep[book] from where you '
                'got crvdep; in a checkout: pip install ".[book]"'
            ) from error
        except BrokenPipeError:  # the reader has seen enough, and click leaves quietly
            raise
        except (AccuracyError, OSError, TypeError, ValueError) as error:
            raise click.ClickException(str(error)) from error


@click.group(
    cls=_Commands,
    commands=[build, calibrate, chapters, export, fit, measure, run, sweep],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="crvdep")
def main() -> None:
    """Dependence between random measures: rerun the book, or ask the library.

    \b
    Examples:
      crvdep chapters
      crvdep run wid -p dims 6
      crvdep calibrate --target 0.8 --definition published
      crvdep fit species plots.csv
    """
