"""A draw of the whole posterior measure, given the exposures u: atoms and dust.

Each species that was seen has one jump, from Π vᵢ^qᵢ e^(−u·v) ρ(dv). The unseen jumps have the intensity
a e^(−u·v) ρ(dv), and are infinitely many. The large ones are drawn. The rest is *dust*, of which only the
mean is kept: mass in atoms too small to be hit twice. With m further observations and a total mass T, a jump
expects w·v hits, where w = m/T. That is its *load*, and the dust's ∫ (w·v)² bounds the error.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from ...core.arrays import Array, Integers
from ...core.estimate import AccuracyError
from ...numerics.logarithms import log, log_sum
from .unseen import UnseenCells

_MOST_VALUES = 6e6  # in the atoms of one draw, which then takes a second
_LEEWAY = 0.35  # in log w: the total mass may come out this much smaller before the dust is sifted again
_LEAST_SPECIES = 0.2  # so that the tolerance is absolute where hardly any new species is expected
_MOST_LOG = 650  # of w; floats end soon after


class Measure(NamedTuple):
    #: Of each atom in each group, shape (d, atoms). The species that were seen come first.
    shares: Array
    #: The share of the dust in each group.
    dust: Array
    #: Of the atoms before they were normalised, shape (atoms, d).
    log_jumps: Array
    log_totals: Array
    #: The expected number of jumps in each cell of the dust.
    dust_rates: Array


class Truncation:
    """A division of the unseen jumps into atoms and dust, for `effort` more observations in each group.

    `log_w` is a guess at log(effort/T). The dust is hit twice at most about `tolerance` times for each new
    species that those observations bring.
    """

    def __init__(
        self,
        unseen: UnseenCells,
        log_w: Array,
        effort: Integers,
        tolerance: float,
        rates: Array | None = None,
    ) -> None:
        """`rates` are those of the cells that are still to be drawn, if not all are."""
        self.unseen = unseen
        self.log_w = log_w
        self.effort = effort
        self.tolerance = tolerance
        rates = unseen.rates if rates is None else rates
        loads = unseen.by_cell(1, log_w)
        squares = loads**2 + unseen.by_cell(2, log_w)  # a bound on E (w·v)²
        new_species = float(unseen.rates @ np.minimum(loads, 1))
        order = squares.argsort()
        double_hits = (rates * squares)[order].cumsum()
        #: The cells whose jumps are drawn, and the running sum of their rates from 0.
        self.cells = order[double_hits.searchsorted(tolerance * max(new_species, _LEAST_SPECIES)) :]
        self.ends = np.concatenate([[0], rates[self.cells].cumsum()])
        if self.ends[-1] * len(log_w) > _MOST_VALUES:
            raise AccuracyError(
                f"a draw of the posterior measure would need {self.ends[-1]:.2g} atoms in each of "
                f"{len(log_w)} groups; ask about fewer observations, or choose a prior with a smaller a or "
                "σ, or with more dependence"
            )
        self.dust_rates = rates.copy()
        self.dust_rates[self.cells] = 0
        self.log_dust = log(unseen.by_group(1, log_w, self.dust_rates)) - log_w

    def draw(self, log_seen: Array, rng: np.random.Generator) -> Measure:
        """`log_seen` has a row for each species. If the total mass comes out small, more dust is drawn."""
        places = self.ends[-1] * rng.random(rng.poisson(self.ends[-1]))
        log_atoms = self.unseen.draw(self.cells[self.ends[1:].searchsorted(places, side="right")], rng)
        log_masses = np.concatenate([log_seen, log_atoms, self.log_dust[None]])
        log_totals = log_sum(log_masses, 0)
        needed = np.where(log_totals > -np.inf, np.log(self.effort) - log_totals, _MOST_LOG)
        if (needed - self.log_w).max() > _LEEWAY:
            log_w = np.maximum(self.log_w, needed)
            finer = Truncation(self.unseen, log_w, self.effort, self.tolerance, self.dust_rates)
            return finer.draw(log_masses[:-1], rng)
        if log_totals.min() == -math.inf:
            return _with_lone_atoms(log_masses, self.dust_rates)
        shares = np.exp(log_masses - log_totals).T
        return Measure(shares[:, :-1], shares[:, -1], log_masses[:-1], log_totals, self.dust_rates)


def _with_lone_atoms(log_masses: Array, rates: Array) -> Measure:
    """A group whose jumps all lie below the smallest node has nearly all its mass in the largest of them."""
    lacking = log_masses.max(axis=0) == -math.inf
    lone = np.where(np.eye(len(lacking))[lacking], -_MOST_LOG, -math.inf)
    log_masses = np.concatenate([log_masses[:-1], lone, log_masses[-1:]])
    shares = special.softmax(log_masses, axis=0).T
    return Measure(shares[:, :-1], shares[:, -1], log_masses[:-1], log_sum(log_masses, 0), rates)
