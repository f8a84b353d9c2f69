"""`crvdep calibrate`."""

import json
from typing import Any

import click

from ..core.arguments import UNIT
from ..core.estimate import AccuracyError
from ..families import FAMILIES
from ..measures.index import DEFINITIONS
from ..models.base import GROUPS
from ..priors import calibration
from .answers import LABELS, describe, digits
from .options import d_option, json_option, keywords, number_option, short_messages, sigma_option


@click.command()
@click.argument("family", type=click.Choice(list(FAMILIES), case_sensitive=False), required=False)
@number_option("target", "The index, between 0 and 1.", required=True)
@click.option(
    "--definition", type=click.Choice(DEFINITIONS), required=True, help="Which index the target is."
)
@d_option
@sigma_option
@json_option
def calibrate(family: str | None, target: float, definition: str, d: Any, sigma: Any, as_json: bool) -> None:
    """Print the parameter that gives an index, in one family or in all of them.

    \b
    Examples:
      crvdep calibrate --target 0.8 --definition published --d 3
      crvdep calibrate compound --target 0.5 --definition talk --json
    """
    with short_messages():
        target, d = UNIT.real("target", target), GROUPS.integer("d", 2 if d is None else d)
    results, refusals = [], {}
    rows = [f"{'family':<14}{'parameter':<22}" + "".join(f"{x:<15}" for x in list(LABELS.values())[:3])]
    for name in [family] if family else FAMILIES:
        try:
            fixed = keywords(name, sigma, d=d)
            model = calibration.calibrate(FAMILIES[name].make, target, definition=definition, **fixed)
        except (TypeError, ValueError, AccuracyError) as error:
            refusals[name] = str(error)
            continue
        results.append(result := describe(name, model, sigma))
        setting = f"{FAMILIES[name].parameter} = {FAMILIES[name].value(model):.{3 if model.sampled else 7}g}"
        rows.append(
            f"{name:<14}{setting:<22}" + "".join(f"{digits(result[k], 6):<15}" for k in list(LABELS)[:3])
        )
    if not results:
        raise click.ClickException("\n".join(dict.fromkeys(refusals.values())))
    answer = {"target": target, "definition": definition, "models": results, "refused": refusals}
    rows += [f"{name:<14}none: {reason}" for name, reason in refusals.items()]
    click.echo(json.dumps(answer, indent=2) if as_json else "\n".join(row.rstrip() for row in rows))
