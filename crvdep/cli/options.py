"""What several commands share: options, and short messages in place of tracebacks."""

import importlib.util
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import click

from ..marginals.gamma import GeneralizedGamma
from ..models.base import GROUPS
from ..rerun import RerunError
from ..rerun.numerals import number

Command = TypeVar("Command", bound=Callable[..., object])
_BOOK_MODULES = (
    "papermill",
    "jupyter_book",
    "psutil",
    "ipykernel",
    "yaml",
    "sphinx-mathjax-offline",
)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
out_option = click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="A new or empty folder. [default: a new one in runs/]",
)
cwd_option = click.option(
    "--cwd",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=".",
    metavar="DIR",
    help="The folder in which the notebook runs, and finds its files. [default: this one]",
)
style_option = click.option("--style", metavar="NAME|FILE", help="A Matplotlib style for the figures.")
width_option = click.option("--width", metavar="LENGTH", help="The figures' width, such as 84mm or 3.3in.")


def need_the_book() -> None:
    missing = [name for name in _BOOK_MODULES if importlib.util.find_spec(name) is None]
    if missing:
        raise RerunError(
            f'this command needs the extra "book", and {missing[0]} is missing. Install crvdep[book] from '
            'where you got crvdep; in a checkout: pip install ".[book]"'
        )


def at_most_one(flag: str, texts: tuple[str, ...]) -> str | None:
    """Of an option that is given twice, click would keep the last value without a word."""
    if len(texts) > 1:
        raise click.UsageError(f"{flag} is given twice")
    return texts[0] if texts else None


def number_option(name: str, help: str, required: bool = False) -> Callable[[Command], Command]:
    def read(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> float | None:
        text = at_most_one(f"--{name}", texts)
        return None if text is None else number(name, text)

    return click.option(
        f"--{name}", metavar="NUMBER", multiple=True, callback=read, help=help, required=required
    )


d_option = number_option("d", "The number of groups. [default: 2]")
sigma_option = number_option("sigma", "For a generalised gamma marginal. [default: gamma]")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, with every digit.")


@contextmanager
def short_messages() -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        raise click.ClickException(str(error)) from error


def number_of_groups(d: float | None) -> int:
    return GROUPS.integer("d", 2 if d is None else d)


def keywords(families: Collection[str], sigma: float | None, **options: object) -> dict[str, Any]:
    """The options that the user gave, as keywords for the models of these families."""
    given = {name: value for name, value in options.items() if value is not None}
    if sigma is not None:
        if "hierarchical" in families:
            raise ValueError("--sigma does not apply to hierarchical, which determines its own marginal")
        given["marginal"] = GeneralizedGamma(sigma)
    return given
