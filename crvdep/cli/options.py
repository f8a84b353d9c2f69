"""The options that several commands share."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click

from ..families import FAMILIES
from ..marginals.gamma import GeneralizedGamma
from ..measures.index import DEFINITIONS

Command = TypeVar("Command", bound=Callable[..., object])
FAMILY_NAME = click.Choice(FAMILIES, case_sensitive=False)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _at_most_one(context: click.Context, option: click.Parameter, values: tuple[object, ...]) -> object:
    if len(values) > 1:
        raise click.BadParameter("it is given twice")
    return values[0] if values else None


#: Of an option that is given twice, click would keep the last value without a word.
single_option = partial(click.option, multiple=True, callback=_at_most_one)
number_option = partial(single_option, type=float, metavar="NUMBER")

d_option = number_option("--d", type=click.IntRange(2), help="The number of groups. [default: 2]")
sigma_option = number_option("--sigma", help="For a generalised gamma marginal. [default: gamma]")
definition_option = partial(click.option, "--definition", type=click.Choice(DEFINITIONS))
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, with every digit.")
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


def given(options: Mapping[str, object]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def keywords(families: Collection[str], sigma: float | None, **options: object) -> dict[str, Any]:
    """The options that the user gave, as keywords for the models of these families."""
    if sigma is not None:
        if "hierarchical" in families:
            raise ValueError("--sigma does not apply to hierarchical, which determines its own marginal")
        options["marginal"] = GeneralizedGamma(sigma)
    return given(options)
