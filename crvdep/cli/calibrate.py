"""`crvdep calibrate`."""

import json

import click

from ..core.arguments import UNIT
from ..core.estimate import AccuracyError
from ..families import FAMILIES
from ..measures.index import DEFINITIONS
from ..models.base import Model
from ..priors import calibration
from .answers import LABELS, describe, digits, measures_of
from .options import (
    d_option,
    json_option,
    keywords,
    number_of_groups,
    number_option,
    short_messages,
    sigma_option,
)

_SHOWN = "wid_talk", "wid_published", "correlation"


def _line(family: str, parameter: str, measures: list[str]) -> str:
    cells = "".join(f"{measure:<15}" for measure in measures)
    return f"{family:<14}{parameter:<22}{cells}".rstrip()


def _table(models: dict[str, Model], refusals: dict[str, str]) -> str:
    lines = [_line("family", "parameter", [LABELS[key] for key in _SHOWN])]
    for name, model in models.items():
        family = FAMILIES[name]
        significant = 3 if model.sampled else 7  # a sampled index fixes fewer digits of its parameter
        parameter = f"{family.parameter} = {family.value(model):.{significant}g}"
        measures = measures_of(model)
        lines.append(_line(name, parameter, [digits(measures[key], 6) for key in _SHOWN]))
    for name, reason in refusals.items():
        lines.append(_line(name, f"none: {reason}", []))
    return "\n".join(lines)


@click.command()
@click.argument("family", type=click.Choice(list(FAMILIES), case_sensitive=False), required=False)
@number_option("target", "The index, between 0 and 1.", required=True)
@click.option(
    "--definition", type=click.Choice(DEFINITIONS), required=True, help="Which index the target is."
)
@d_option
@sigma_option
@json_option
def calibrate(
    family: str | None, target: float, definition: str, d: float | None, sigma: float | None, as_json: bool
) -> None:
    """Print the parameter that gives an index, in one family or in all of them.

    \b
    Examples:
      crvdep calibrate --target 0.8 --definition published --d 3
      crvdep calibrate compound --target 0.5 --definition talk --json
    """
    with short_messages():
        target = UNIT.real("target", target)
        d = number_of_groups(d)
    models: dict[str, Model] = {}
    refusals: dict[str, str] = {}
    for name in [family] if family else FAMILIES:
        try:
            fixed = keywords([name], sigma, d=d)
            models[name] = calibration.calibrate(FAMILIES[name].make, target, definition=definition, **fixed)
        except (TypeError, ValueError, AccuracyError) as error:
            refusals[name] = str(error)
    if not models:
        distinct_reasons = dict.fromkeys(refusals.values())
        raise click.ClickException("\n".join(distinct_reasons))
    if as_json:
        described = [describe(name, model, sigma, measures_of(model)) for name, model in models.items()]
        answer = {"target": target, "definition": definition, "models": described, "refused": refusals}
        click.echo(json.dumps(answer, indent=2))
    else:
        click.echo(_table(models, refusals))
