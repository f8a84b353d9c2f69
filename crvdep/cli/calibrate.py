"""`crvdep calibrate`."""

import json

import click

from ..core.estimate import AccuracyError
from ..families import FAMILIES
from ..priors import calibration
from .answers import LABELS, describe, digits
from .options import (
    FAMILY_NAME,
    d_option,
    definition_option,
    json_option,
    keywords,
    number_option,
    sigma_option,
)

_SHOWN = "wid_talk", "wid_published", "correlation"
_ROW = "{:<14}{:<22}{:<15}{:<15}{}"


@click.command()
@click.argument("family", type=FAMILY_NAME, required=False)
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
    answers = []
    refusals = {}
    lines = [_ROW.format("family", "parameter", *map(LABELS.get, _SHOWN))]
    for name in [family] if family else FAMILIES:
        make, parameter = FAMILIES[name].make, FAMILIES[name].parameter
        try:
            model = calibration.calibrate(make, target, definition=definition, **keywords([name], sigma, d=d))
        except (ValueError, AccuracyError) as error:
            refusals[name] = str(error)
            lines.append(f"{name:<14}none: {error}")
            continue
        value = getattr(model, parameter)
        answer = describe(model, family=name, **{parameter: value}, sigma=sigma)
        answers.append(answer)
        significant = 3 if model.sampled else 7  # a sampled index fixes fewer digits of its parameter
        measures = (digits(answer[key], 6) for key in _SHOWN)
        lines.append(_ROW.format(name, f"{parameter} = {value:.{significant}g}", *measures))
    if not answers:
        distinct_reasons = dict.fromkeys(refusals.values())
        raise ValueError("\n".join(distinct_reasons))
    whole = {"target": target, "definition": definition, "models": answers, "refused": refusals}
    click.echo(json.dumps(whole, indent=2) if as_json else "\n".join(lines))
