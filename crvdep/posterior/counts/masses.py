"""Each group's mass, given its count and all the latent values, by rejection.

The proposal tilts every jump v by e^(−ev)·T(rv), where T is the exponential series up to a power Q, and r is
a saddle point. That is a mixture over an imagined count q ≤ Q for each jump, which the kernels can draw. As
ΠT(rvₖ) ≥ T(rμ), the ratio of the likelihood to the tilt has a bound in μ alone.
"""

import math

import numpy as np
import scipy
from scipy import special

from ...core.arrays import Array, Integers
from ...core.estimate import AccuracyError
from ...core.progress import progress
from ...numerics.cauchy import saddle
from ...numerics.laws import binomial, choose
from ...numerics.logarithms import log, log_sum
from .latent_sample import LatentSample

_BLOCK = 2**19  # jumps in memory at a time
_MOST_ROUNDS = 3000  # of such blocks, beyond one for each draw's first try: some minutes
_SPARE = 20  # in Q, so that T is the exponential for the jumps with q = 0, which are drawn as sums


def _log_kept(x: Array, most: int) -> Array:
    """log(T(x) e⁻ˣ)."""
    return log(special.pdtr(most, x).clip(1e-300))


def _one_group(
    field: LatentSample, i: int, copies: "scipy.sparse.csr_array", rng: np.random.Generator
) -> Array:
    n, log_e, kernel = field.problem.n[i], log(field.problem.e[i]), field.nodes.kernels[i]
    most = int(n + 3 * math.sqrt(n) + _SPARE) if n else 0
    logs = kernel.log_moments(log_e[None], np.arange(most + 1))[0].T[field.order]
    log_r, log_bound, hit = -math.inf, 0.0, np.zeros(len(logs))
    if n:
        log_r = saddle(logs, copies.mean(axis=0), field.saddles[i], count=n)
        logs = logs + log_r * np.arange(most + 1)
        hit = special.expit(log_sum(logs[:, 1:], 1) - logs[:, 0].clip(-1e300))
        x = np.linspace(n, 2 * most, 2000)
        log_bound = np.max(n * np.log(x) - x - _log_kept(x, most)) + 1e-3

    def propose(rows: Integers) -> tuple[Array, Array]:
        """Masses, and the log-chances of accepting them."""
        values = copies[rows].tocoo()
        hits = binomial(values.data, hit[values.col], rng)
        unseen, (mass, log_tilt) = values.data > hits, np.zeros((2, len(rows)))
        sums = kernel.draw(field.order[values.col[unseen]], 0, log_e, rng, (values.data - hits)[unseen])
        mass += np.bincount(values.row[unseen], np.exp(sums), len(rows))
        if hits.any():
            row, node = (np.repeat(axis, hits.astype(int)) for axis in values.coords)
            log_v = kernel.draw(field.order[node], 1 + choose(logs[:, 1:], node, rng), log_e, rng)
            mass += np.bincount(row, np.exp(log_v), len(rows))
            large = log_v + log_r > math.log(n / 2)
            log_tilt += np.bincount(row[large], _log_kept(np.exp(log_v[large] + log_r), most), len(rows))
        x = mass * math.exp(log_r)
        return mass, special.xlogy(n, x) - x - log_tilt - log_bound

    out, waiting = np.empty(copies.shape[0]), np.arange(copies.shape[0])
    room, tries = 1 + int(_BLOCK / (1 + copies.nnz / len(out) + n / 4)), 1.0
    for _ in range(_MOST_ROUNDS + 100 * len(out) // room):
        rows = np.repeat(waiting[:room], int(np.clip(room // len(waiting), 1, tries)))
        mass, log_chance = propose(rows)
        accepted = log_chance > -rng.standard_exponential(len(rows))
        out[rows[accepted]] = mass[accepted]
        waiting, tries = np.setdiff1d(waiting, rows[accepted]), min(1.5 * tries, room)
        if not len(waiting):
            return out
    raise AccuracyError(f"the count of group {i} is too unlikely under this prior for its rate to be drawn")


def draw_masses(field: LatentSample, copies: "scipy.sparse.csr_array", rng: np.random.Generator) -> Array:
    """The masses of all the groups, for each row of the numbers of latent values at the nodes."""
    groups = progress(range(len(field.problem.n)), "Drawing the groups")
    return np.transpose([_one_group(field, i, copies, rng) for i in groups])
