"""Seat all the observations at once, each at an atom in proportion to its share times its density.

An observation's chances lie round a circle. It takes a uniform place within its present atom's arc, and moves
to the opposite point. That keeps the law, and makes the clusters' sizes wander faster than fresh draws would.

Most of a sweep's time would go here. So a group sees only the atoms that it has, the observations lie in
blocks of one group each, and the chances are in single precision.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array, Integers
from ...numerics.logarithms import LOG_ZERO, log

_BLOCK_SIZES = 8, 256  # observations: a longer block is quicker, but its padding is wasted
_IN_CACHE = 2**16  # chances that are worked on together
_NEGLIGIBLE = -80  # a log-chance beside the largest; `exp` is slow where it underflows


class Menu(NamedTuple):
    """For each group, its atoms and their shares, the largest last. Rows are padded with shares of 0."""

    atoms: Integers
    shares: Array


def menu(shares: Array) -> Menu:
    """From a row for each group, with a column for every atom."""
    width = np.count_nonzero(shares, axis=1).max()
    atoms = shares.argsort(axis=1)[:, -width:]
    return Menu(atoms, shares[np.arange(len(shares))[:, None], atoms])


@lru_cache(maxsize=32)
def _running_sum(width: int) -> np.ndarray:
    """As a matrix. The smallest shares come first, where single precision still resolves them."""
    return np.tri(width, dtype=np.float32)


def _opposite(chances: np.ndarray, slots: Integers, uniforms: Array) -> np.ndarray:
    """The slot across the circle from each present one. `chances` goes by block, slot and observation."""
    blocks, width, length = chances.shape
    ends = _running_sum(width) @ chances  # of the arcs
    present = (np.arange(blocks)[:, None] * width + slots) * length + np.arange(length)  # as a flat index
    place = ends.ravel()[present] - uniforms * chances.ravel()[present]
    half_circle = ends[:, -1] / 2
    place += np.copysign(half_circle, half_circle - place)
    passed = ends[:, :-1] < place.astype(np.float32)[:, None]
    return passed.view(np.uint8).sum(axis=1, dtype=np.min_scalar_type(width))  # bytes add up quickest


class Seating:
    def __init__(self, features: Array, row: Integers, d: int) -> None:
        """The log-density of an atom is linear in `features`, whose first column is 1."""
        sizes = np.bincount(row, minlength=d)
        self.length = int(np.clip(8 * round(len(row) / d / 24), *_BLOCK_SIZES))
        blocks = -(-sizes // self.length)
        #: The group of each block, and the place of each observation in all the blocks together.
        self.group = np.repeat(np.arange(d), blocks)
        padding = blocks * self.length - sizes
        padding_before = np.repeat(padding.cumsum() - padding, sizes)
        self.place = np.empty_like(row)
        self.place[row.argsort(kind="stable")] = np.arange(len(row)) + padding_before
        self.row = row
        padded = np.tile(features[0], (len(self.group) * self.length, 1))
        padded[self.place] = features
        self.features = padded.reshape(len(self.group), self.length, -1).swapaxes(1, 2).copy()

    def set_last_feature(self, values: Array) -> None:
        self.features[self.place // self.length, -1, self.place % self.length] = values

    def _slots(self, menu: Menu, atoms: int, present: Integers) -> Integers:
        """Where on its group's menu each observation's `present` atom is, in blocks."""
        slot_of = np.zeros((len(menu.atoms), atoms), dtype=int)
        slot_of[np.arange(len(slot_of))[:, None], menu.atoms] = np.arange(menu.atoms.shape[1])
        slots = np.zeros((len(self.group), self.length), dtype=int)
        slots.ravel()[self.place] = slot_of.ravel()[self.row * atoms + present]
        return slots

    def draw(self, coefficients: Array, menu: Menu, present: Integers, rng: np.random.Generator) -> Integers:
        """The next atom of each observation."""
        width = menu.atoms.shape[1]
        terms = coefficients[menu.atoms]  # of log(share · density), by group and slot
        terms[..., 0] += np.maximum(log(menu.shares), LOG_ZERO)
        uniforms = rng.random((len(self.group), self.length))
        slots = self._slots(menu, len(coefficients), present)
        step = max(_IN_CACHE // (width * self.length), 1)
        for start in range(0, len(self.group), step):
            blocks = slice(start, start + step)
            logs = terms[self.group[blocks]] @ self.features[blocks]
            logs -= logs.max(axis=1, keepdims=True)
            chances = np.exp(np.maximum(logs, _NEGLIGIBLE, out=logs), dtype=np.float32)
            slots[blocks] = _opposite(chances, slots[blocks], uniforms[blocks])
        return menu.atoms.ravel()[self.row * width + slots.ravel()[self.place]]
