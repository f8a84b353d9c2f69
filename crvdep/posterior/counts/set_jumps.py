"""The jumps in some disjoint sets, under a batch of priors.

The *shared* jumps lie at the nodes of the latent value, and their numbers are drawn. In the additive family
each group also has *private* jumps, which are integrated out. Here and in the files that build on this one,
the axes of an array come in the order: terms of a series, groups, sets, priors, nodes, draws.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from ...core.arrays import Array, Complex, Integers
from ..latent.kernels import Kernel
from ..latent.nodes import UNEXPOSED, Latent, Needs, Nodes
from ..latent.subsets import GammaJumps, Subsets


class _PrivateJumps(NamedTuple):
    """The sum of the jumps of t·ρ₁."""

    jumps: GammaJumps | Nodes
    t: Array

    def exponent(self, s: np.ndarray) -> np.ndarray:
        """ψ(s), real or complex. A real s beyond the pole must give NaN, which turns Newton back."""
        if isinstance(self.jumps, Nodes):
            return -special.expm1(self.jumps.kernels[0].log_laplace(s)) @ np.exp(self.jumps.log_masses)
        sigma, rate, _ = self.jumps
        log_rise = special.log1p(s / rate)
        return rate**sigma * special.expm1(sigma * log_rise) / sigma if np.all(sigma) else log_rise

    def cumulant_series(self, s: Array, size: int) -> Array:
        """Term q ≥ 1 is t·τ_q(s)/q!."""
        q = np.arange(1.0, size)[:, None, None, None]
        if isinstance(self.jumps, Nodes):
            log_laplace, x = self.jumps.kernels[0].cumulant_series(s, 2)  # −sx and x
            tau = np.vecdot(x ** q[..., None], np.exp(log_laplace + self.jumps.log_masses))
        else:
            sigma, rate, _ = self.jumps
            tau = special.poch(1 - sigma, q - 1) * (rate + s) ** (sigma - q)
        return self.t * np.concatenate([[-self.exponent(s)], tau / special.gamma(q + 1)])


class SetJumps:
    def __init__(self, latent: Latent, needs: Needs, t: Array, scale: Array) -> None:
        """`t` has aP₀(A) for each set and each prior, whose jumps are multiplied by its `scale`."""
        self.scale = scale
        self.private: _PrivateJumps | None = None
        additive = np.vstack([np.eye(needs.d), np.ones(needs.d)])
        if isinstance(latent, Subsets) and np.array_equal(latent.members, additive):
            alone = latent.one_group(needs)
            assert isinstance(alone, GammaJumps | Nodes)
            self.private = _PrivateJumps(alone, t * latent.weights[0])
            t = t * latent.weights[-1]
            latent = latent.alone
        self.t = t
        self.pool = latent.pool
        self.nodes = latent.nodes(needs)
        #: The expected number of shared jumps at each node.
        self.log_means = np.log(t)[..., None] + self.nodes.log_masses

    def cumulant_series(self, s: Array, size: int, groups: Integers | None = None) -> tuple[Array, Array]:
        """That of one shared jump at each node, and that of the private mass; by default in all groups."""
        s = s * self.scale
        # For a jump times c, term q at s is c^q times that of the plain jump at cs.
        powers = self.scale ** np.arange(size)[:, None, None, None]
        kernels = self.nodes.kernels
        if len(self.nodes.alike) == 1:
            shared = kernels[0].cumulant_series(s, size)  # all the groups in one call
        else:
            own = enumerate(range(len(s)) if groups is None else groups)
            shared = np.stack([kernels[i].cumulant_series(s[j], size) for j, i in own], 1)
        private = self.private.cumulant_series(s, size) if self.private else np.zeros(shared.shape[:-1])
        return shared * powers[..., None], private * powers

    def log_laplace(self, k: int, kernel: Kernel, copies: Array, s: Complex) -> Complex:
        """Of a mass in set k. It takes the shape (points, priors) to (priors, draws, points)."""
        s = s * self.scale
        per_jump = kernel.log_laplace(s).transpose(1, 2, 0).copy()
        # Like a pole, a value that floats cannot hold spoils only the draws that have that node.
        per_jump[~np.isfinite(per_jump)] = 1j
        logs = (copies.mT @ per_jump.view(float)).view(complex)  # a real product, at half the work
        if self.private:
            logs -= (self.private.t[k] * self.private.exponent(s)).T[:, None]
        return logs

    def draw(self, k: Integers, kernel: Kernel, copies: Array, rng: np.random.Generator) -> Array:
        """Under one prior, a group's mass in each of the sets k, given a row of `copies`."""
        row, node = np.nonzero(copies)
        unexposed = np.array([UNEXPOSED])
        logs = kernel.draw(node, np.zeros((len(node), 1)), unexposed, rng, copies[row, node, None])
        masses = np.bincount(row, np.exp(logs[:, 0]), len(k)).astype(float)
        if self.private:
            masses += np.exp(self.private.jumps.draw_unseen(unexposed, self.private.t[k, 0], rng)[:, 0])
        return masses * self.scale
