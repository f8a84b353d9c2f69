"""`crvdep fit`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import numpy as np

from ..datasets import EventCounts, Observations, Trial, numerals
from ..families import FAMILIES
from ..posterior.counts.study import fit_counts
from ..posterior.fitting.fit import Fit
from ..posterior.mixture.fit import fit_mixture
from ..posterior.species.study import fit_species
from ..posterior.survival.study import fit_survival
from ..rerun import workspace
from . import columns
from .options import (
    FAMILY_NAME,
    FILE,
    definition_option,
    given,
    json_option,
    keywords,
    number_option,
    out_option,
)

if TYPE_CHECKING:
    import pandas

#: The options of one kind of data.
_KINDS = {"edges": "survival", "at": "survival", "reference": "survival", "more": "species", "log": "mixture"}


def _index_law(text: str) -> object:
    from scipy import stats

    if text.strip().lower() == "uniform":
        return "uniform"
    call = re.fullmatch(r"\s*(beta|uniform)\s*\(([^,]+),([^,]+)\)\s*", text.lower())
    if call:
        name, first, second = call[1], click.FLOAT(call[2]), click.FLOAT(call[3])
        if name == "beta" and first > 0 and second > 0:
            return stats.beta(first, second)
        if name == "uniform" and 0 <= first < second <= 1:
            return stats.uniform(first, second - first)
    raise ValueError(
        '--index-law must be uniform, "beta(A, B)" with A and B above 0, or "uniform(LOW, HIGH)" '
        f"within 0 and 1, got {text!r}"
    )


def _numbers(text: str) -> list[float]:
    # A comma between digits could be a decimal mark, so it separates only in brackets or before a space.
    separator = "," if "[" in text else ", "
    return [click.FLOAT(part) for part in text.strip("[] ").replace(separator, " ").split()]


def _one_or_more(text: str) -> list[float] | float:
    numbers = _numbers(text)
    return numbers[0] if len(numbers) == 1 else numbers


def _in_order(labels: np.ndarray) -> "pandas.Categorical":
    import pandas

    names = sorted(set(labels.tolist()))
    numbers = numerals.values(names, ".")
    if np.isfinite(numbers).all():  # centre 2 goes before centre 10
        names = [names[k] for k in numbers.argsort()]
    return pandas.Categorical(labels, names)


def _fit(data: columns.Data, **options: Any) -> Fit:
    import pandas

    if isinstance(data, EventCounts):
        return fit_counts(pandas.Series(data.counts, data.groups), data.exposure, **options)
    if isinstance(data, Trial):
        return fit_survival(data.time, data.event, _in_order(data.group), **options)
    if isinstance(data, Observations):
        result = fit_mixture(data.y, _in_order(data.group), **options)
        return replace(result, notes=(*data.y.attrs["notes"], *result.notes))
    return fit_species(data, **options)


def _warn(result: Fit) -> None:
    """What the report would say, and a reader of the JSON might overlook."""
    check = result.check()
    if not check.passed:
        click.echo(repr(check), err=True)
    for note in result.notes:
        click.echo(f"Note: {note}.", err=True)


@click.command()
@click.argument("kind", type=click.Choice(["species", "counts", "survival", "mixture"], case_sensitive=False))
@click.argument("file", type=FILE)
@click.option(
    "--family",
    "families",
    type=FAMILY_NAME,
    multiple=True,
    help="Give it again to average over several. [default: all but clayton]",
)
@definition_option(default="published", show_default=True, help="Which index.")
@click.option(
    "--index-law",
    metavar="LAW",
    default="uniform",
    show_default=True,
    help='The prior of the index; or "beta(2, 2)", or "uniform(0.5, 1)".',
)
@number_option("--a", help="The total mass of the base measure. [default: averaged over]")
@number_option(
    "--sigma", help="For a generalised gamma marginal. [default: averaged over for species, or else 0]"
)
@click.option(
    "--edges",
    metavar="TIMES",
    type=_numbers,
    help='For survival, the ends of the intervals, as in "[0, 10, 35]". [default: averaged over]',
)
@number_option("--at", help="For survival, the horizon. [default: the last with enough at risk]")
@click.option(
    "--reference", metavar="GROUP", help="For survival, the group to compare with. [default: the first]"
)
@click.option(
    "--more",
    metavar="NUMBERS",
    type=_one_or_more,
    help='For species, the observations to forecast: one number, or one for each group, as in "[100, 50]". '
    "[default: as many again]",
)
@click.option(
    "--log/--no-log",
    default=None,
    help="For a mixture, whether to model the logarithms. [default: where they are nearer to normal]",
)
@columns.column_options
@json_option
@out_option
def fit(
    kind: str,
    file: Path,
    families: tuple[str, ...],
    definition: str,
    index_law: str,
    a: float | None,
    sigma: float | None,
    as_json: bool,
    out: Path | None,
    **flags: object,
) -> None:
    """Learn the index and the groups from the table in FILE, and check the model against it.

    The answer is averaged over everything that no option fixes. The folder gets it as JSON, its tables as
    CSV, and a figure as PDF and PNG.

    \b
    FILE is a text file or a workbook. With these columns it needs no flags:
      species   site, and one for each species; or site, species and perhaps count
      counts    group, count, exposure
      survival  time, event (1, or 0 if censored), group
      mixture   value, group

    \b
    Examples:
      crvdep fit species plots.csv
      crvdep fit species otus.tsv --groups-in columns
      crvdep fit counts wards.xlsx --count falls --exposure "bed days" --json
      crvdep fit survival trial.csv --at 365 --reference placebo --out thesis/trial
      crvdep fit mixture birds.csv --value length --value depth --group island
    """
    from .fit_files import to_json, write_files  # the other commands do without Matplotlib

    description = columns.description(kind, flags)
    own_options = given(flags)
    for name in own_options:
        if _KINDS[name] != kind:
            raise click.UsageError(f"--{name} applies to {_KINDS[name]}, not to {kind}")
    request = {
        "kind": kind,
        "file": str(file),
        "read_with": description,
        "index_law": index_law,
        "sigma": sigma,
        "a_fitted": a is None,
    }
    with workspace.destination(out, f"fit-{kind}") as out, workspace.staged(out) as folder:
        fixed = keywords(families, sigma, a=a, **own_options)
        family = [FAMILIES[name].make for name in families] or None
        law = _index_law(index_law)
        data = columns.read(kind, file, description)
        result = _fit(data, family=family, definition=definition, index_law=law, **fixed)
        json_text = to_json(request, result)
        write_files(folder, json_text, result)
    if as_json:
        _warn(result)
        click.echo(json_text)
    else:
        click.echo(result.whole_report())
    click.echo(f"Wrote {out / 'fit.png'}, with its tables beside it.", err=True)
