"""`crvdep measure`."""

import json
from collections.abc import Callable

import click

from ..core.estimate import Estimate
from ..families import FAMILIES
from ..models.additive import Exchangeable, Independent
from ..models.base import Model
from ..models.blocks import Blocks
from ..models.compound import Compound
from ..rerun.numerals import number
from .answers import LABELS, describe, digits, measures_of
from .options import (
    Command,
    at_most_one,
    d_option,
    json_option,
    keywords,
    number_option,
    short_messages,
    sigma_option,
)

#: Each family's class, and the options that it requires.
_MODELS: dict[str, tuple[Callable[..., Model], list[str]]] = {
    **{name: (family.make, [family.parameter]) for name, family in FAMILIES.items()},
    "blocks": (Blocks, ["sizes"]),
    "independent": (Independent, []),
    "exchangeable": (Exchangeable, []),
}


def _sizes(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[float] | None:
    text = at_most_one("--sizes", texts)
    if text is None:
        return None
    # Sizes are whole numbers, so a comma is no decimal mark.
    parts = text.strip("[]() ").replace(",", " ").split()
    return [number("sizes", part) for part in parts]


def _family_parameters(command: Command) -> Command:
    for name, family in reversed(FAMILIES.items()):
        option = number_option(family.parameter, f"The parameter of {name}.")
        command = option(command)
    return command


def _pair(model: Model) -> str:
    """Which groups the correlation is of, where not all pairs need have the same."""
    return " (of groups 1 and 2)" if isinstance(model, Blocks) else ""


def _table(model: Model, measures: dict[str, Estimate]) -> str:
    lines = [repr(model)]
    for key, label in LABELS.items():
        remark = _pair(model) if key == "correlation" else ""
        lines.append(f"{label:<20}{digits(measures[key], 9)}{remark}")
    if isinstance(model, Compound):
        label = f"K({model.phi:.12g})"
        lines.append(f"{label:<19} {digits(measures['compound_k'], 9)} (for two groups with gamma marginals)")
    return "\n".join(lines)


@click.command()
@click.argument("family", type=click.Choice(list(_MODELS), case_sensitive=False), metavar="FAMILY")
@_family_parameters
@click.option("--sizes", metavar="LIST", multiple=True, callback=_sizes, help="The sizes of the blocks.")
@d_option
@number_option("a", "The total mass of the base measure. [default: 1]")
@sigma_option
@json_option
def measure(
    family: str,
    d: float | None,
    a: float | None,
    sigma: float | None,
    as_json: bool,
    **parameters: float | list[float] | None,
) -> None:
    """Print both indices of a model, and bounds on its distance from exchangeability.

    FAMILY is one that has a parameter below, or independent, or exchangeable.

    \b
    Examples:
      crvdep measure compound --phi 2 --d 3
      crvdep measure blocks --sizes "[2, 3]"
      crvdep measure clayton --theta 1 --sigma 0.5 --json
    """
    given = {name: value for name, value in parameters.items() if value is not None}
    make, wanted = _MODELS[family]
    if list(given) != wanted:
        takes = f"--{wanted[0]}" if wanted else "no parameter"
        got = " and ".join(f"--{name}" for name in given) or "none"
        raise click.UsageError(f"{family} takes {takes}, got {got}")
    with short_messages():
        fixed = keywords([family], sigma, d=None if family == "blocks" else d, a=a)
        model = make(**given, **fixed)
        if d not in (None, model.d):
            raise ValueError(f"--d must be the sum of the sizes, {model.d}, or be left out; got {d}")
        measures = measures_of(model)
    if as_json:
        click.echo(json.dumps(describe(family, model, sigma, measures), indent=2))
    else:
        click.echo(_table(model, measures))
