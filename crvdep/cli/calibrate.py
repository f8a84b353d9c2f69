"""`crvdep calibrate`."""

import json
from collections.abc import Iterable

import click

from ..core.estimate import AccuracyError
from ..families import FAMILIES
from ..models.base import Model
from ..priors import calibration
from .answers import LABELS, describe, digits, measures_of
from .options import FAMILY, d_option, definition_option, json_option, keywords, number_option, sigma_option

_SHOWN = "wid_talk", "wid_published", "correlation"


def _line(family: str, parameter: str, measures: Iterable[str] = ()) -> str:
    cells = "".join(f"{measure:<15}" for measure in measures)
    return f"{family:<14}{parameter:<22}{cells}".rstrip()


def _row(name: str, model: Model) -> str:
    family = FAMILIES[name]
    significant = 3 if model.sampled else 7  # a sampled index fixes fewer digits of its parameter
    parameter = f"{family.parameter} = {family.value(model):.{significant}g}"
    measures = measures_of(model)
    return _line(name, parameter, (digits(measures[key], 6) for key in _SHOWN))


@click.command()
@click.argument("family", type=FAMILY, required=False)
@number_option("--target", type=click.FloatRange(0, 1), required=True, help="The index.")
@definition_option(required=True, help="Which index the target is.")
@d_option
@sigma_option
@json_option
def calibrate(
    family: str | None, target: float, definition: str, d: int | None, sigma: float | None, as_json: bool
) -> None:
    """Print the parameter that gives an index, in one family or in all of them.

    \b
    Examples:
      crvdep calibrate --target 0.8 --definition published --d 3
      crvdep calibrate compound --target 0.5 --definition talk --json
    """
    models: dict[str, Model] = {}
    refusals: dict[str, str] = {}
    for name in [family] if family else FAMILIES:
        try:
            fixed = keywords([name], sigma, d=d)
            models[name] = calibration.calibrate(FAMILIES[name].make, target, definition=definition, **fixed)
        except (ValueError, AccuracyError) as error:
            refusals[name] = str(error)
    if not models:
        distinct_reasons = dict.fromkeys(refusals.values())
        raise click.ClickException("\n".join(distinct_reasons))
    if as_json:
        described = [describe(name, model, sigma) for name, model in models.items()]
        answer = {"target": target, "definition": definition, "models": described, "refused": refusals}
        click.echo(json.dumps(answer, indent=2))
    else:
        click.echo(_line("family", "parameter", (LABELS[key] for key in _SHOWN)))
        for name, model in models.items():
            click.echo(_row(name, model))
        for name, reason in refusals.items():
            click.echo(_line(name, f"none: {reason}"))
