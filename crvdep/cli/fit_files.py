"""What `crvdep fit` leaves in its folder: the answer as JSON, its tables as CSV, and a figure."""

import json
from collections.abc import Mapping
from pathlib import Path

import matplotlib.pyplot as plt
import pandas

from ..core.estimate import Estimate
from ..core.spreadsheet import write_csv
from ..core.style import write_pdf
from ..posterior.fitting.fit import Fit
from ..posterior.fitting.report import frame
from ..posterior.fitting.smoothing import interval_of
from ..posterior.fitting.study import Columns


def _with_errors(record: Mapping[str, object]) -> dict[str, object]:
    errors: dict[str, float | list[float]]
    errors = {key: value.error for key, value in record.items() if isinstance(value, Estimate)}
    interval = record.get("interval")
    if isinstance(interval, list | tuple):
        errors["interval"] = [end.error for end in interval]
    return {**record, "errors": errors}


def _records(table: Columns) -> list[dict[str, object]]:
    rows = zip(*table.values(), strict=True)
    return [_with_errors(dict(zip(table, row, strict=True))) for row in rows]


def to_json(request: Mapping[str, object], result: Fit) -> str:
    """What the user asked for, and then the answer."""
    check = result.check()
    index = {
        "mean": result.index.mean,
        "sd": result.index.sd,
        "interval": interval_of(result.index),
        "definition": result.index.definition,
    }
    answer = {
        "family": result.families["weight"].idxmax(),
        "d": result.model.d,
        "a": result.a,
        "model": repr(result.model),
        **result.findings.settings,
        "check": {"passed": check.passed, "misses": check.misses},
        "index": _with_errors(index),
        "log_evidence": result.log_evidence,
        "families": _records(result._families),
        "groups": _records(result.findings.columns),
        "notes": result.notes,
    }
    return json.dumps(_with_errors({**request, **answer}), indent=2)


def _write_table(path: Path, table: pandas.DataFrame) -> None:
    write_csv(path, [table.columns, *table.to_numpy(object, na_value="")])


def write_files(folder: Path, json_text: str, result: Fit) -> None:
    (folder / "fit.json").write_text(json_text + "\n", encoding="utf-8")
    tables = {"groups": result.findings.columns, "families": result._families}
    tables |= result.study.tables()
    for name, table in tables.items():
        _write_table(folder / f"{name}.csv", frame(table, errors=True).reset_index())
    _write_table(folder / "check.csv", result.check().table)
    plt.switch_backend("agg")
    figure = result.plot()
    write_pdf(figure, folder / "fit.pdf")
    figure.savefig(folder / "fit.png", dpi=200)
    plt.close(figure)
