"""Each group's mass μ = Σvₖ, given its count n and all the latent values, by rejection sampling.

The proposal tilts every jump v by e^(−ev)·T(rv), where T is the exponential series up to a power Q, and r is
a saddle point. That is a mixture over an imagined count q ≤ Q for each jump, which the kernels can draw. As
ΠT(rvₖ) ≥ T(rμ), the ratio of the likelihood to the tilt has a bound in μ alone:

    (rμ)ⁿ / ΠT(rvₖ) ≤ max xⁿ/T(x).
"""

import math

import numpy as np
import scipy
from scipy import special

from ...core.arrays import Array
from ...core.estimate import AccuracyError
from ...core.progress import progress
from ...numerics.laws import binomial, choose
from ...numerics.logarithms import log, log_sum
from ..numerics.cauchy import saddle
from .latent_sample import LatentSample

_BLOCK = 2**19  # jumps in memory at a time
_MOST_ROUNDS = 3000  # of such blocks, beyond those that the draws' own tries fill: some minutes
_TRIES_EACH = 100  # for each draw; far more than a likely count needs
_SPARE = 20  # in Q, so that T is the exponential for the jumps with q = 0, which are drawn as sums
_GRID_MARGIN = 1e-3  # what a maximum over a grid may miss of the logarithm of the bound


def _log_truncation(x: Array, degree: int) -> Array:
    """log(T(x) e⁻ˣ), which is the log of a Poisson distribution function."""
    return log(special.pdtr(degree, x).clip(1e-300))


class _Proposal:
    """For one group, with r suited to these mean multiplicities."""

    def __init__(self, latent: LatentSample, group: int, typical: Array) -> None:
        n = latent.problem.n[group]
        self.n = n
        self.log_e = log(latent.problem.e[group])
        self.kernel = latent.nodes.kernels[group]
        self.by_size = latent.by_size
        #: Q.
        self.degree = int(n + 3 * math.sqrt(n) + _SPARE) if n else 0
        q = np.arange(self.degree + 1)
        #: The log-weight of each imagined count at each node.
        self.logs = self.kernel.log_moments(self.log_e[None], q)[0].T[self.by_size]
        if n == 0:  # the proposal is the posterior
            self.log_r = -math.inf
            self.log_bound = 0.0
            self.hit_chance = np.zeros(len(self.logs))
            return
        self.log_r = saddle(self.logs, typical, latent.saddles[group], count=n)
        self.logs = self.logs + self.log_r * q
        #: That a jump at each node has q ≥ 1.
        self.hit_chance = special.expit(log_sum(self.logs[:, 1:], 1) - self.logs[:, 0].clip(-1e300))
        x = np.linspace(n, 2 * self.degree, 2000)
        self.log_bound = np.max(n * np.log(x) - x - _log_truncation(x, self.degree)) + _GRID_MARGIN

    def draw(self, multiplicity: "scipy.sparse.csr_array", rng: np.random.Generator) -> tuple[Array, Array]:
        """A mass for each row, and the log-chance of accepting it."""
        size = multiplicity.shape[0]
        values = multiplicity.tocoo()
        hits = binomial(values.data, self.hit_chance[values.col], rng)
        misses = values.data - hits
        mass = np.zeros(size)
        log_truncation = np.zeros(size)

        missed = misses > 0
        log_sums = self.kernel.draw(self.by_size[values.col[missed]], 0, self.log_e, rng, misses[missed])
        mass += np.bincount(values.row[missed], np.exp(log_sums), size)

        if hits.any():
            row = np.repeat(values.row, hits.astype(int))
            node = np.repeat(values.col, hits.astype(int))
            q = 1 + choose(self.logs[:, 1:], node, rng)
            log_v = self.kernel.draw(self.by_size[node], q, self.log_e, rng)
            mass += np.bincount(row, np.exp(log_v), size)
            log_rv = log_v + self.log_r
            large = log_rv > math.log(self.n / 2)  # for the others, T is the exponential
            log_truncation += np.bincount(
                row[large], _log_truncation(np.exp(log_rv[large]), self.degree), size
            )

        x = mass * math.exp(self.log_r)
        return mass, special.xlogy(self.n, x) - x - log_truncation - self.log_bound


def _draw_group(
    latent: LatentSample, group: int, multiplicity: "scipy.sparse.csr_array", rng: np.random.Generator
) -> Array:
    proposal = _Proposal(latent, group, multiplicity.mean(axis=0))
    size = multiplicity.shape[0]
    jumps_per_try = 1 + multiplicity.nnz / size + proposal.n / 4
    room = 1 + int(_BLOCK / jumps_per_try)

    masses = np.empty(size)
    waiting = np.arange(size)
    tries = 1.0  # for each waiting row in one round; it grows as only the stubborn ones are left
    for _ in range(_MOST_ROUNDS + _TRIES_EACH * size // room):
        rows = np.repeat(waiting[:room], int(np.clip(room // len(waiting), 1, tries)))
        proposed, log_chance = proposal.draw(multiplicity[rows], rng)
        accepted = log_chance > -rng.standard_exponential(len(rows))
        masses[rows[accepted]] = proposed[accepted]
        waiting = np.setdiff1d(waiting, rows[accepted])
        if not len(waiting):
            return masses
        tries = min(1.5 * tries, room)
    raise AccuracyError(
        f"the count of group {group} is too unlikely under this prior for its rate to be drawn"
    )


def draw_masses(
    latent: LatentSample, multiplicity: "scipy.sparse.csr_array", rng: np.random.Generator
) -> Array:
    """The masses of all the groups, for each row of the numbers of latent values at the nodes."""
    groups = progress(range(len(latent.problem.n)), "Drawing the groups")
    return np.transpose([_draw_group(latent, group, multiplicity, rng) for group in groups])
