"""What a draw of the species' posterior starts from."""

from collections.abc import Hashable, Iterator
from functools import cached_property

from ...core.arrays import Array, Integers
from ...models.base import Model
from ..latent.nodes import Latent
from ..stored import Drawable
from .partition import Partition

GroupNames = tuple[Hashable, ...]


class DrawableShares(Drawable):
    groups: GroupNames
    share: Array
    _table: Integers

    @cached_property
    def _latent(self) -> Latent:
        return self._priors[0].latent()

    @cached_property
    def _partition(self) -> Partition:
        return Partition(self._counts)

    @property
    def _counts(self) -> Integers:
        """The table, without the species that nobody saw."""
        return self._table[:, self._table.any(axis=0)]

    def _conditions(self, chosen: Integers) -> Iterator[tuple[Integers, Model, float, Array]]:
        """For each distinct prior: the draws that it serves, itself, its a, and every group's log u."""
        for rows, model, unknowns in self._visits(chosen):
            yield rows, model, unknowns["a"], self._partition.log_exposures(unknowns["log_u"][None])[:, 0]
