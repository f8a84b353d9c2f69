"""`crvdep measure`."""

import json
from collections.abc import Callable
from typing import Any

import click

from ..families import FAMILIES
from ..models.additive import Exchangeable, Independent
from ..models.base import Model
from ..models.blocks import Blocks
from ..rerun.numerals import number
from .answers import LABELS, describe, digits
from .options import d_option, json_option, keywords, number_option, short_messages, sigma_option

#: Each family's class, and the options that it requires.
_MODELS: dict[str, tuple[Callable[..., Model], list[str]]] = {
    **{name: (family.make, [family.parameter]) for name, family in FAMILIES.items()},
    "blocks": (Blocks, ["sizes"]),
    "independent": (Independent, []),
    "exchangeable": (Exchangeable, []),
}


def _sizes(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[float] | None:
    if len(texts) > 1:
        raise click.UsageError("--sizes is given twice")
    # Sizes are whole numbers, so a comma is no decimal mark.
    return [number("sizes", x) for x in texts[0].strip("[]() ").replace(",", " ").split()] if texts else None


def _family_parameters(command: Callable[..., None]) -> Callable[..., None]:
    for name, family in reversed(FAMILIES.items()):
        command = number_option(family.parameter, f"The parameter of {name}.")(command)
    return command


@click.command()
@click.argument("family", type=click.Choice(list(_MODELS), case_sensitive=False), metavar="FAMILY")
@_family_parameters
@click.option("--sizes", metavar="LIST", multiple=True, callback=_sizes, help="The sizes of the blocks.")
@d_option
@number_option("a", "The total mass of the base measure. [default: 1]")
@sigma_option
@json_option
def measure(family: str, d: Any, a: Any, sigma: Any, as_json: bool, **parameters: Any) -> None:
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
        got = " and ".join(f"--{name}" for name in given) or "none"
        raise click.UsageError(f"{family} takes {f'--{wanted[0]}' if wanted else 'no parameter'}, got {got}")
    with short_messages():
        model = make(**given, **keywords(family, sigma, d=None if family == "blocks" else d, a=a))
        if d not in (None, model.d):
            raise ValueError(f"--d must be the sum of the sizes, {model.d}, or be left out; got {d}")
        result = describe(family, model, sigma)
    rows = [f"{label:<20}{digits(result[key], 9)}" for key, label in LABELS.items()]
    if "compound_k" in result:
        label = f"K({result['phi']:.12g})"
        rows.append(f"{label:<19} {digits(result['compound_k'], 9)} (for two groups with gamma marginals)")
    click.echo(json.dumps(result, indent=2) if as_json else "\n".join([repr(model), *rows]))
