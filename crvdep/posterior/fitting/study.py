"""What a fit needs from one kind of data, beyond its likelihood: how to report it and how to check it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from ...core.arrays import Array
from ...core.estimate import Estimate
from ..drawing import INTERVAL_DRAWS
from .average import Member
from .check import Statistic
from .likelihood import Likelihood
from .pool import TAILS, Draws, Found, Pool

if TYPE_CHECKING:
    from matplotlib.figure import SubFigure

#: A table by columns. A computed number in it is an `Estimate`.
Columns = dict[str, Sequence[Any]]
_FEWEST_DRAWS = 200
_VALUES = 4e7  # that the draws behind a summary may hold in all, which takes some seconds


class Findings(NamedTuple):
    """What is reported of the groups."""

    columns: Columns
    #: The main column, with `low` and `high` beside it, and what it means.
    shown: str
    meaning: str
    #: The tables to print: for each, its heading, and the names of its columns with their headers.
    printed: list[tuple[str, dict[str, str]]]
    #: Choices that a reader must know, by their JSON keys.
    settings: dict[str, Any]


class Study(Protocol):
    @property
    def groups(self) -> tuple[Any, ...]: ...

    def describe(self) -> str:
        """The size of the data, in words."""

    def versions(self) -> dict[str, Likelihood]:
        """Equally likely versions of the likelihood, each by the words that tell it from the others."""

    def posterior(self, pool: Pool, members: Sequence[Member], log_evidence: Estimate) -> Any:
        """Of the groups."""

    def findings(self, posterior: Any) -> Findings: ...

    def tables(self, posterior: Any) -> dict[str, Columns]:
        """The further ones, by the names of their files."""

    def statistics(self, posterior: Any, rng: np.random.Generator) -> list[Statistic]: ...

    def variables(self, posterior: Any) -> dict[str, tuple[Array, dict[str, Sequence[Any]]]]:
        """The draws behind the findings, with the names and the labels of their further axes."""

    def height(self) -> float:
        """Of the panels that it adds to the figure, in inches."""

    def plot(self, posterior: Any, panel: "SubFigure") -> None: ...


def summary_size(values: float) -> int:
    """How many draws to summarise, if each has so many values."""
    return int(np.clip(_VALUES / values, _FEWEST_DRAWS, INTERVAL_DRAWS))


def estimates(found: Found) -> list[Estimate]:
    return list(map(Estimate, found.value.ravel(), found.error.ravel()))


def interval(draws: Draws, prefix: str = "") -> Columns:
    low, high = (estimates(draws.quantile(level)) for level in TAILS)
    return {f"{prefix}low": low, f"{prefix}high": high}


def with_key(findings: Findings) -> Findings:
    """Where the figure must number the groups, the table has their numbers too."""
    labels = findings.columns["group"]
    if "".join(map(str, labels)).isascii():  # which spares the import of Matplotlib
        return findings
    from ...core.lettering import lettering

    if lettering(labels) is not None:
        return findings
    (heading, headers), *others = findings.printed
    note = "No installed font has the letters of these names, so the figure shows the groups' numbers."
    return findings._replace(
        columns={"group": labels, "number": list(range(1, len(labels) + 1))} | findings.columns,
        printed=[(f"{note}\n{heading}", {"group": "group", "number": "number"} | headers), *others],
    )
