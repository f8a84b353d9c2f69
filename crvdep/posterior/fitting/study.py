"""What a fit needs from one kind of data, beyond its likelihood: how to report it and how to check it."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar

import numpy as np

from ...core.arrays import Array
from ...core.estimate import Estimate
from ..drawing import INTERVAL_DRAWS
from .check import Statistic
from .likelihood import Likelihood
from .pool import TAILS, Draws, Found, Pool

if TYPE_CHECKING:
    from matplotlib.figure import SubFigure

#: A table by columns. A computed number in it is an `Estimate`.
Columns = dict[str, Sequence[object] | np.ndarray]
#: Draws by their names, each with the names and the labels of its further axes.
Variables = dict[str, tuple[Array, dict[str, Sequence[Hashable]]]]
Posterior = TypeVar("Posterior")
Given = TypeVar("Given", contravariant=True)
_FEWEST_DRAWS = 200  # which leaves five in each tail of an interval
_VALUES = 4e7  # that the draws behind a summary may hold in all, which takes some seconds


class Findings(NamedTuple):
    """What is reported of the groups."""

    columns: Columns
    #: The main column, with `low` and `high` beside it, or the named parts of a whole; and its meaning.
    shown: str | dict[str, str]
    meaning: str
    #: The tables to print: for each, its heading, and the names of its columns with their headers.
    printed: list[tuple[str, dict[str, str]]]
    #: Choices that a reader must know, by their JSON keys.
    settings: dict[str, object]
    #: What is printed after the tables.
    remarks: tuple[str, ...] = ()


class Panels(NamedTuple):
    """What a kind of data adds to the figure."""

    inches: float
    draw: Callable[["SubFigure"], None]


class Study(Protocol[Given]):
    """The data of a fit, which know how to report a posterior and how to check it."""

    @property
    def groups(self) -> tuple[Hashable, ...]: ...

    def describe(self) -> str:
        """The size of the data, in words."""

    def findings(self, posterior: Given) -> Findings: ...

    def tables(self, posterior: Given) -> dict[str, Columns]:
        """The further ones, by the names of their files."""

    def statistics(self, posterior: Given, rng: np.random.Generator) -> list[Statistic]: ...

    def variables(self, posterior: Given) -> Variables:
        """The draws behind the findings, and the unknowns that each was drawn under."""

    def panels(self, posterior: Given) -> Panels | None: ...


class StudyWithEvidence(Study[Posterior], Protocol[Posterior]):
    """Data whose evidence can be computed at a point, so that a fit needs no Markov chain."""

    def versions(self) -> dict[str, Likelihood]:
        """Equally likely versions of the likelihood, each by the words that tell it from the others."""

    def posterior(self, pool: Pool, log_evidence: Estimate) -> Posterior:
        """Of the groups."""


def summary_size(values: float) -> int:
    """How many draws to summarise, if each has so many values."""
    return int(np.clip(_VALUES / values, _FEWEST_DRAWS, INTERVAL_DRAWS))


def estimates(found: Found) -> list[Estimate]:
    return list(map(Estimate, found.value.ravel(), found.error.ravel()))


def interval(draws: Draws, prefix: str = "") -> Columns:
    low, high = (estimates(draws.quantile(level)) for level in TAILS)
    return {f"{prefix}low": low, f"{prefix}high": high}


def pair_columns(groups: Sequence[Hashable], matrices: Mapping[str, Array]) -> Columns:
    """A row for each two groups."""
    first, second = (places.tolist() for places in np.triu_indices(len(groups), 1))
    pairs: Columns = {"group": [groups[i] for i in first], "other": [groups[j] for j in second]}
    return pairs | {name: matrix[first, second] for name, matrix in matrices.items()}


def with_key(findings: Findings) -> Findings:
    """Where the figure must number the groups, the table has their numbers too."""
    labels = list(findings.columns["group"])
    if "".join(map(str, labels)).isascii():  # which spares the import of Matplotlib
        return findings
    from ...core.lettering import lettering

    if lettering(labels) is not None:
        return findings
    (heading, headers), *others = findings.printed
    note = "No installed font has the letters of these names, so the figure shows the groups' numbers."
    key: Columns = {"group": labels, "number": list(range(1, len(labels) + 1))}
    return findings._replace(
        columns=key | findings.columns,
        printed=[(f"{note}\n{heading}", {"group": "group", "number": "number"} | headers), *others],
    )
