"""What a fit needs from one kind of data, beyond its likelihood: how to report it and how to check it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...core.arrays import Array, Integers
from ..stored import INTERVAL_DRAWS, Drawable
from .check import Statistic

if TYPE_CHECKING:
    from matplotlib.figure import SubFigure

#: A table by columns. A computed number in it is an `Estimate`.
Columns = dict[str, Sequence[object] | np.ndarray]
#: Draws by their names, each with the names and the labels of its further axes.
Variables = dict[str, tuple[Array, dict[str, Sequence[Hashable]]]]

_FEWEST_DRAWS = 200  # which leaves five in each tail of an interval
_VALUES = 1e7  # that the draws behind a summary may take in all, which is about a second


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


class Study(ABC):
    """The posterior of a fit with its data. Each kind has one, which its module `study` calls STUDY."""

    chains = 1

    @abstractmethod
    def describe(self) -> str:
        """The size of the data, in words."""

    @abstractmethod
    def findings(self) -> Findings: ...

    @abstractmethod
    def statistics(self, rng: np.random.Generator) -> list[Statistic]: ...

    @abstractmethod
    def variables(self) -> Variables:
        """The draws behind the findings, and the unknowns that each was drawn under."""

    def tables(self) -> dict[str, Columns]:
        """The further ones, by the names of their files."""
        return {}

    def panels(self) -> Panels | None:
        return None


def summary_size(values: float) -> int:
    """How many draws to summarise, if each takes so many values."""
    return int(np.clip(_VALUES / values, _FEWEST_DRAWS, INTERVAL_DRAWS))


def unknowns_behind(posterior: Drawable, chosen: Integers, *others: str) -> Variables:
    """The index, the spread and any others, of the prior that is `chosen` for each draw."""
    return {name: (posterior._unknowns[name][chosen], {}) for name in ("index", "spread", *others)}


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
