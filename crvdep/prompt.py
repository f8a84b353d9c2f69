"""The commands that ask the library a question. They need no extra."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from .families import FAMILIES
from .marginals.gamma import GeneralizedGamma
from .measures import calibration
from .measures.index import DEFINITIONS
from .measures.summary import summary
from .models.base import GROUPS, Model
from .models.shared import Exchangeable, Independent
from .numerics.arguments import UNIT
from .numerics.estimate import AccuracyError, Estimate
from .rerun.typed import number

_ENDS: dict[str, Callable[..., Model]] = {"independent": Independent, "exchangeable": Exchangeable}
_LABELS = {
    "wid_talk": "WID (talk)",
    "wid_published": "I (published)",
    "correlation": "correlation",
    "moment_bound": "lower bound on d_W",
    "intensity_bound": "upper bound on d_W",
}


def _number(name: str, help: str, **options: Any) -> Callable[..., Any]:
    def read(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> float | None:
        if len(texts) > 1:
            raise click.UsageError(f"--{name} is given twice")
        return number(name, texts[0]) if texts else None

    return click.option(f"--{name}", metavar="NUMBER", multiple=True, callback=read, help=help, **options)


def _family_parameters(command: Callable[..., None]) -> Callable[..., None]:
    for name, family in reversed(FAMILIES.items()):
        command = _number(family.parameter, f"The parameter of {name}.")(command)
    return command


_d = _number("d", "The number of groups. [default: 2]")
_sigma = _number("sigma", "For a generalised gamma marginal. [default: gamma]")
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, with every digit.")


@contextmanager
def _short_messages() -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        raise click.ClickException(str(error)) from error


def _keywords(family: str, sigma: float | None, **given: float | None) -> dict[str, Any]:
    if sigma is not None and family == "hierarchical":
        raise ValueError("--sigma does not apply to hierarchical, which determines its own marginal")
    marginal = None if sigma is None else GeneralizedGamma(sigma)
    return {name: value for name, value in (given | {"marginal": marginal}).items() if value is not None}


def _digits(value: Estimate, most: int) -> str:
    """Only the decimals that the error leaves standing."""
    return f"{value:.{max(0, min(most, math.floor(-math.log10(value.error + 1e-99))))}f}"


def _describe(name: str, model: Model, sigma: float | None) -> dict[str, Any]:
    own = {FAMILIES[name].parameter: FAMILIES[name].value(model)} if name in FAMILIES else {}
    measures = summary(model)
    errors = {key: value.error for key, value in measures.items()}
    return {"family": name, **own, "d": model.d, "a": model.a, "sigma": sigma, **measures, "errors": errors}


@click.command()
@click.argument("family", type=click.Choice([*FAMILIES, *_ENDS], case_sensitive=False), metavar="FAMILY")
@_family_parameters
@_d
@_number("a", "The total mass of the base measure. [default: 1]")
@_sigma
@_json
def measure(family: str, d: Any, a: Any, sigma: Any, as_json: bool, **parameters: float | None) -> None:
    """Print both indices of a model, and bounds on its distance from exchangeability.

    FAMILY is one that has a parameter below, or independent, or exchangeable.

    \b
    Examples:
      crvdep measure compound --phi 2 --d 3
      crvdep measure clayton --theta 1 --sigma 0.5 --json
    """
    given = {name: value for name, value in parameters.items() if value is not None}
    wanted = [FAMILIES[family].parameter] if family in FAMILIES else []
    if list(given) != wanted:
        got = " and ".join(f"--{name}" for name in given) or "none"
        raise click.UsageError(f"{family} takes {f'--{wanted[0]}' if wanted else 'no parameter'}, got {got}")
    with _short_messages():
        model = (FAMILIES[family].make if wanted else _ENDS[family])(
            **given, **_keywords(family, sigma, d=d, a=a)
        )
        result = _describe(family, model, sigma)
    rows = [f"{label:<20}{_digits(result[key], 9)}" for key, label in _LABELS.items()]
    click.echo(json.dumps(result, indent=2) if as_json else "\n".join([repr(model), *rows]))


@click.command()
@click.argument("family", type=click.Choice(list(FAMILIES), case_sensitive=False), required=False)
@_number("target", "The index, between 0 and 1.", required=True)
@click.option(
    "--definition", type=click.Choice(DEFINITIONS), required=True, help="Which index the target is."
)
@_d
@_sigma
@_json
def calibrate(family: str | None, target: float, definition: str, d: Any, sigma: Any, as_json: bool) -> None:
    """Print the parameter that gives an index, in one family or in all of them.

    \b
    Examples:
      crvdep calibrate --target 0.8 --definition published --d 3
      crvdep calibrate compound --target 0.5 --definition talk --json
    """
    with _short_messages():
        target, d = UNIT.real("target", target), GROUPS.integer("d", 2 if d is None else d)
    results, refusals = [], {}
    rows = [f"{'family':<14}{'parameter':<22}" + "".join(f"{x:<15}" for x in list(_LABELS.values())[:3])]
    for name in [family] if family else FAMILIES:
        try:
            fixed = _keywords(name, sigma, d=d)
            model = calibration.calibrate(FAMILIES[name].make, target, definition=definition, **fixed)
        except (TypeError, ValueError, AccuracyError) as error:
            refusals[name] = str(error)
            continue
        results.append(result := _describe(name, model, sigma))
        setting = f"{FAMILIES[name].parameter} = {FAMILIES[name].value(model):.{3 if model.sampled else 7}g}"
        rows.append(
            f"{name:<14}{setting:<22}" + "".join(f"{_digits(result[k], 6):<15}" for k in list(_LABELS)[:3])
        )
    if not results:
        raise click.ClickException("\n".join(dict.fromkeys(refusals.values())))
    answer = {"target": target, "definition": definition, "models": results, "refused": refusals}
    rows += [f"{name:<14}none: {reason}" for name, reason in refusals.items()]
    click.echo(json.dumps(answer, indent=2) if as_json else "\n".join(row.rstrip() for row in rows))
