"""The data beside replicates from the posterior.

Many statistics are compared at once. So one is a miss only if it lies further out, in standard deviations,
than the furthest statistic of a replicate does in 99 of 100 replicates.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...core.arrays import Array

if TYPE_CHECKING:
    import pandas

REPLICATED = 400  # enough to see the 99% point of the furthest statistic
_LEVEL = 0.99  # so a true model fails one check in a hundred at most
_MOST_SAID = 3  # misses of one kind that are spelled out
ALL = "(all)"


class Statistic(NamedTuple):
    name: str
    #: The label of a group, or `ALL`.
    group: Hashable
    #: In the data, and then in each replicate.
    values: Array
    #: Whether only a high value is a fault.
    one_sided: bool = False
    #: The scale on which its replicates are about normal.
    scale: Callable[[Array], Array] = np.asarray


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """What `Fit.check` returns. It prints its verdict, and is true if the model reproduces the data.

    Attributes
    ----------
    passed : bool
    misses : tuple of str
        What the model does not reproduce, in words.
    table : pandas.DataFrame
        A row for each statistic: its `observed` value, the `expected` one, the `low` and `high` ends of the
        central 95% of the replicates, and whether it is `missed`.

    See Also
    --------
    Fit : Makes one.
    """

    passed: bool
    misses: tuple[str, ...]
    table: "pandas.DataFrame"

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        if self.passed:
            return "The model passes its check: replicates from the posterior look like the data."
        lines = ["The model does not reproduce these data, so read its answer with care. It misses:"]
        return "\n".join(lines + [f"- {miss}" for miss in self.misses])


def _number(x: float) -> str:
    return f"{x:,.0f}" if abs(x) >= 100 or x % 1 == 0 else f"{x:.3g}"


def _in_words(missed: "pandas.DataFrame") -> list[str]:
    """The rows come worst first."""
    sentences = []
    for name, rows in missed.groupby("statistic", sort=False):
        for row in rows[:_MOST_SAID].itertuples():
            where = "" if row.group == ALL else f" in group {row.group}"
            expected = f"the model expects {_number(row.low)} to {_number(row.high)}"
            sentences.append(f"{name}{where}: the data have {_number(row.observed)}, and {expected}")
        if len(rows) > _MOST_SAID:
            sentences.append(f"{name} in {len(rows) - _MOST_SAID} more of the groups")
    return sentences


def compare(statistics: Sequence[Statistic]) -> Check:
    import pandas

    values = np.transpose([statistic.values for statistic in statistics]).astype(float)
    observed, replicated = values[0], values[1:]
    scaled = np.transpose([statistic.scale(statistic.values) for statistic in statistics])
    centre = scaled[1:].mean(axis=0)
    # A count that never moves in the replicates could still be off by one.
    whole = np.all(replicated % 1 == 0, axis=0)
    least_sd = np.where(whole, 0.5, 1e-9 * np.abs(centre) + 1e-300)
    z = (scaled - centre) / np.hypot(scaled[1:].std(axis=0), least_sd)
    distances = np.where([statistic.one_sided for statistic in statistics], z, np.abs(z))
    allowed = np.quantile(distances[1:].max(axis=1), _LEVEL)
    low, high = np.quantile(replicated, [0.025, 0.975], axis=0, method="inverted_cdf")
    table = pandas.DataFrame(
        {
            "statistic": [statistic.name for statistic in statistics],
            "group": pandas.Series([statistic.group for statistic in statistics], dtype=object),
            "observed": observed,
            "expected": replicated.mean(axis=0),
            "low": low,
            "high": high,
            "missed": (distances[0] > allowed) & ((observed < low) | (observed > high)),
        }
    )
    worst_first = table.iloc[np.argsort(-distances[0])]
    misses = _in_words(worst_first[worst_first["missed"]])
    return Check(not misses, tuple(misses), table)
