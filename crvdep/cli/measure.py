"""`crvdep measure`."""

import json
from collections.abc import Callable

import click

from ..families import FAMILIES
from ..models.additive import Exchangeable, Independent
from ..models.base import Model
from ..models.blocks import Blocks
from .answers import LABELS, describe, digits
from .options import (
    Command,
    d_option,
    given,
    json_option,
    keywords,
    number_option,
    sigma_option,
    single_option,
)

#: Each family's class, and the options that it requires.
_MODELS: dict[str, tuple[Callable[..., Model], list[str]]] = {
    **{name: (family.make, [family.parameter]) for name, family in FAMILIES.items()},
    "blocks": (Blocks, ["sizes"]),
    "independent": (Independent, []),
    "exchangeable": (Exchangeable, []),
}


def _sizes(text: str) -> list[int]:
    """Sizes are whole numbers, so a comma is no decimal mark."""
    return [click.INT(part) for part in text.strip("[]() ").replace(",", " ").split()]


def _family_parameters(command: Command) -> Command:
    for name, family in reversed(FAMILIES.items()):
        command = number_option(f"--{family.parameter}", help=f"The parameter of {name}.")(command)
    return command


@click.command()
@click.argument("family", type=click.Choice(_MODELS, case_sensitive=False), metavar="FAMILY")
@_family_parameters
@single_option("--sizes", type=_sizes, metavar="LIST", help="The sizes of the blocks.")
@d_option
@number_option("--a", help="The total mass of the base measure. [default: 1]")
@sigma_option
@json_option
def measure(
    family: str, d: int | None, a: float | None, sigma: float | None, as_json: bool, **parameters: object
) -> None:
    """Print both indices of a model, and bounds on its distance from exchangeability.

    FAMILY is one that has a parameter below, or independent, or exchangeable.

    \b
    Examples:
      crvdep measure compound --phi 2 --d 3
      crvdep measure blocks --sizes "[2, 3]"
      crvdep measure clayton --theta 1 --sigma 0.5 --json
    """
    parameters = given(parameters)
    make, wanted = _MODELS[family]
    if list(parameters) != wanted:
        takes = f"--{wanted[0]}" if wanted else "no parameter"
        got = " and ".join(f"--{name}" for name in parameters) or "none"
        raise click.UsageError(f"{family} takes {takes}, got {got}")
    model = make(**parameters, **keywords([family], sigma, d=None if family == "blocks" else d, a=a))
    if d not in (None, model.d):
        raise click.UsageError(f"--d must be the sum of the sizes, {model.d}, or be left out; got {d}")
    answer = describe(model, family=family, **parameters, sigma=sigma)
    lines = {key: f"{label:<20}{digits(answer[key], 9)}" for key, label in LABELS.items()}
    if family == "blocks":  # not all pairs have the same
        lines["correlation"] += " (of groups 1 and 2)"
    if family == "compound":
        label = f"K({answer['phi']:.12g})"
        lines["K"] = f"{label:<19} {digits(answer['compound_k'], 9)} (for two groups with gamma marginals)"
    click.echo(json.dumps(answer, indent=2) if as_json else "\n".join([repr(model), *lines.values()]))
