"""`crvdep fit`."""

import itertools
import json
import re
from pathlib import Path
from typing import Any

import click

from ..core.estimate import Estimate
from ..datasets.numerals import is_number, rough_value
from ..datasets.spreadsheet import write_csv
from ..families import FAMILIES
from ..measures.index import DEFINITIONS
from ..posterior.fitting import Fit, fit_counts, fit_species, fit_survival
from ..posterior.fitting.report import frame
from ..posterior.fitting.smoothing import interval_of
from ..posterior.fitting.study import Columns
from ..rerun import workspace
from ..rerun.numerals import number
from . import columns
from .options import FILE, json_option, keywords, number_option, out_option, short_messages


def _index_law(text: str) -> Any:
    from scipy import stats

    if text.strip().lower() == "uniform":
        return "uniform"
    if match := re.fullmatch(r"\s*(beta|uniform)\s*\(([^,]+),([^,]+)\)\s*", text.lower()):
        one, two = (number("index-law", part) for part in match.groups()[1:])
        if match[1] == "beta" and min(one, two) > 0:
            return stats.beta(one, two)
        if match[1] == "uniform" and 0 <= one < two <= 1:
            return stats.uniform(one, two - one)
    raise ValueError(
        '--index-law must be uniform, "beta(A, B)" with A and B above 0, or "uniform(LOW, HIGH)" '
        f"within 0 and 1, got {text!r}"
    )


def _edges(context: click.Context, option: click.Parameter, text: str | None) -> list[float] | None:
    if text is None:
        return None
    # A comma between digits could be a decimal mark, so it separates only in brackets or before a space.
    parts = text.strip("[] ").replace("," if "[" in text else ", ", " ").split()
    return [number("edges", part) for part in parts]


def _fit(kind: str, data: Any, **options: Any) -> Fit:
    import pandas

    if kind == "species":
        return fit_species(data, **options)
    if kind == "counts":
        return fit_counts(pandas.Series(data.counts, data.groups), data.exposure, **options)
    names = sorted(set(data.group.tolist()))
    if all(map(is_number, names)):  # centre 2 goes before centre 10
        names.sort(key=rough_value)
    return fit_survival(data.time, data.event, pandas.Categorical(data.group, names), **options)


def _with_errors(row: dict[str, Any]) -> dict[str, Any]:
    errors = {key: value.error for key, value in row.items() if isinstance(value, Estimate)}
    if "interval" in row:
        errors["interval"] = [end.error for end in row["interval"]]  # type: ignore[assignment]
    return row | {"errors": errors}


def _records(table: Columns) -> list[dict[str, Any]]:
    return [_with_errors(dict(zip(table, row, strict=True))) for row in zip(*table.values(), strict=True)]


def _answer(result: Fit) -> dict[str, Any]:
    index, check = result.index, result.check()
    about_index = {"mean": index.mean, "sd": index.sd, "interval": interval_of(index)}
    return {
        "family": result.families["weight"].idxmax(),
        "d": result.model.d,
        "a": result.a,
        "model": repr(result.model),
        **result.findings.settings,
        "check": {"passed": check.passed, "misses": check.misses},
        "index": _with_errors(about_index | {"definition": index.definition}),
        "log_evidence": result.log_evidence,
        "families": _records(result.by_family),
        "groups": _records(result.findings.columns),
        "notes": result.notes,
    }


def _write(folder: Path, text: str, result: Fit) -> None:
    import matplotlib.pyplot as plt

    (folder / "fit.json").write_text(text + "\n", encoding="utf-8")
    tables = {"groups": result.findings.columns, "families": result.by_family}
    tables |= result.study.tables(result.posterior)
    frames = {name: frame(table, errors=True).reset_index() for name, table in tables.items()}
    for name, table in (frames | {"check": result.check().table}).items():
        rows = (["" if x != x else x for x in row] for row in table.itertuples(index=False))
        write_csv(folder / f"{name}.csv", itertools.chain([list(table.columns)], rows))
    plt.switch_backend("agg")
    fig = result.plot()
    fig.savefig(folder / "fit.pdf", metadata={"CreationDate": None})
    fig.savefig(folder / "fit.png", dpi=200)
    plt.close(fig)


@click.command()
@click.argument("kind", type=click.Choice(["species", "counts", "survival"], case_sensitive=False))
@click.argument("file", type=FILE)
@click.option(
    "--family",
    "families",
    type=click.Choice(list(FAMILIES), case_sensitive=False),
    multiple=True,
    help="Give it again to average over several. [default: all but clayton]",
)
@click.option(
    "--definition",
    type=click.Choice(DEFINITIONS),
    default="published",
    show_default=True,
    help="Which index.",
)
@click.option(
    "--index-law",
    metavar="LAW",
    default="uniform",
    show_default=True,
    help='The prior of the index; or "beta(2, 2)", or "uniform(0.5, 1)".',
)
@number_option("a", "The total mass of the base measure. [default: averaged over]")
@number_option("sigma", "For a generalised gamma marginal. [default: averaged over for species, or else 0]")
@click.option(
    "--edges",
    metavar="TIMES",
    callback=_edges,
    help='For survival, the ends of the intervals, as in "[0, 10, 35]". [default: averaged over]',
)
@number_option("at", "For survival, the horizon. [default: the last with enough at risk]")
@click.option(
    "--reference", metavar="GROUP", help="For survival, the group to compare with. [default: the first]"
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
    out: Any,
    **survival: Any,  # and the flags of the table, until they are taken out
) -> None:
    """Learn the index and the groups from the table in FILE, and check the model against it.

    The answer is averaged over everything that no option fixes. The folder gets it as JSON, its tables as
    CSV, and a figure as PDF and PNG.

    \b
    FILE is a text file or a workbook. With these columns it needs no flags:
      species   site, and one for each species; or site, species and perhaps count
      counts    group, count, exposure
      survival  time, event (1, or 0 if censored), group

    \b
    Examples:
      crvdep fit species plots.csv
      crvdep fit species otus.tsv --groups-in columns
      crvdep fit counts wards.xlsx --count falls --exposure "bed days" --json
      crvdep fit survival trial.csv --at 365 --reference placebo --out thesis/trial
    """
    description = columns.description(kind, survival)
    given = [name for name, value in survival.items() if value is not None]
    if given and kind != "survival":
        raise click.UsageError(f"--{given[0]} applies to survival, not to {kind}")
    with workspace.destination(out, f"fit-{kind}") as out, workspace.staged(out) as folder, short_messages():
        options = keywords("hierarchical" if "hierarchical" in families else "", sigma, a=a, **survival)
        family = [FAMILIES[name].make for name in families] or None
        law = _index_law(index_law)
        data = columns.read(kind, file, description)
        result = _fit(kind, data, family=family, definition=definition, index_law=law, **options)
        asked = {
            "kind": kind,
            "file": str(file),
            "read_with": description,
            "index_law": index_law,
            "sigma": sigma,
            "a_fitted": a is None,
        }
        text = json.dumps(_with_errors(asked | _answer(result)), indent=2)
        _write(folder, text, result)
    if as_json:
        warnings = [] if result.check() else [repr(result.check())]
        for warning in warnings + [f"Note: {note}." for note in result.notes]:
            click.echo(warning, err=True)
    click.echo(text if as_json else result.whole_report())
    click.echo(f"Wrote {out / 'fit.png'}, with its tables beside it.", err=True)
