"""The jumps in some disjoint sets, under a batch of priors. A *row* is one set under one prior.

The *shared* jumps lie at the nodes of the latent value, and their numbers are drawn. In the additive family
each group also has *private* jumps, which are integrated out.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from ...core.arrays import Array, Complex, Integers
from ...numerics.logarithms import exp
from ..latent.kernels import Kernel, as_column
from ..latent.nodes import UNEXPOSED, Latent, Needs, Nodes
from ..latent.subsets import GammaJumps, Subsets


class _PrivateJumps(NamedTuple):
    """The sum of the jumps of ρ₁."""

    jumps: GammaJumps | Nodes

    def log_laplace(self, s: np.ndarray) -> np.ndarray:
        """−ψ(s), real or complex. A real s beyond the pole must give NaN, which turns Newton back."""
        if isinstance(self.jumps, Nodes):
            return special.expm1(self.jumps.kernels[0].log_laplace(s)) @ np.exp(self.jumps.log_masses)
        sigma, rate, _ = self.jumps
        log_rise = special.log1p(s / rate)
        return -(rate**sigma) * special.expm1(sigma * log_rise) / sigma if np.all(sigma) else -log_rise

    def cumulant_series(self, s: Array, size: int) -> Array:
        """Term q ≥ 1 is τ_q(s)/q!."""
        q = as_column(np.arange(1.0, size), s[None])
        if isinstance(self.jumps, Nodes):
            log_laplace, x = self.jumps.kernels[0].cumulant_series(s, 2)  # −sx and x
            tau = np.sum(x ** q[..., None] * np.exp(log_laplace + self.jumps.log_masses), axis=-1)
        else:
            sigma, rate, _ = self.jumps
            tau = special.poch(1 - sigma, q - 1) * (rate + s) ** (sigma - q)
        return np.concatenate([[self.log_laplace(s)], tau / special.gamma(q + 1)])


class SetJumps:
    def __init__(self, latent: Latent, needs: Needs, t: Array, scale: Array) -> None:
        """`t` has aP₀(A) for each set and each prior, whose jumps are multiplied by its `scale`."""
        self.shape = t.shape
        self.scale = scale
        self.private: _PrivateJumps | None = None
        d = needs.d
        additive = np.vstack([np.eye(d), np.ones(d)])
        if isinstance(latent, Subsets) and np.array_equal(latent.members, additive):
            alone = latent.one_group(needs)
            assert isinstance(alone, GammaJumps | Nodes)
            self.private = _PrivateJumps(alone)
            self.private_t = t * latent.weights[0]
            t = t * latent.weights[-1]
            latent = latent.alone
        self.t = t
        self.pool = latent.pool
        self.nodes = latent.nodes(needs)
        #: The expected number of shared jumps, for each row and node.
        self.log_means = (np.log(t)[..., None] + self.nodes.log_masses).reshape(t.size, -1)

    def gain(self, log_tilts: Array) -> Array:
        """How many more jumps each row expects, once their intensity is tilted."""
        means = exp(self.log_means)
        slight = means * np.expm1(np.minimum(log_tilts, 1))
        strong = np.exp(self.log_means + log_tilts) - means
        return np.where(log_tilts < 1, slight, strong).sum(axis=1)

    def cumulant_series(self, s: Array, size: int, groups: Integers) -> tuple[Array, Array]:
        """That of one shared jump at each node, and that of the private mass. `s` is (rows, groups).

        The shapes are (size, rows, groups, nodes) and (size, rows, groups).
        """
        # For a jump times c, term q at s is c^q times that of the plain jump at cs.
        scaled = s.T.reshape(-1, *self.shape) * self.scale  # by group, set and prior
        powers = (self.scale ** np.arange(size)[:, None])[:, None, None]
        kernels = self.nodes.kernels
        if len(self.nodes.alike) == 1:
            shared = kernels[0].cumulant_series(scaled, size)  # all the groups in one call
        else:
            shared = np.stack([kernels[i].cumulant_series(scaled[j], size) for j, i in enumerate(groups)], 1)
        shared = (shared * powers[..., None]).reshape(size, len(groups), len(s), -1).swapaxes(1, 2)
        if self.private is None:
            return shared, np.zeros(shared.shape[:3])
        private = self.private.cumulant_series(scaled, size) * self.private_t * powers
        return shared, private.reshape(size, len(groups), -1).swapaxes(1, 2)

    def log_laplace(self, k: int, kernel: Kernel, nodes: Integers, copies: Array, s: Complex) -> Complex:
        """Of a mass in set k. `copies` has the shape (priors, draws, nodes), and `s` (points, priors)."""
        s = s * self.scale
        per_jump = kernel.log_laplace(s)[..., nodes].transpose(1, 2, 0).copy()
        per_jump[~np.isfinite(per_jump)] = 1j  # like a pole, it spoils only the draws that have that node
        logs = (copies @ per_jump.view(float)).view(complex)  # a real product, at half the work
        if self.private is None:
            return logs
        return logs + (self.private_t[k] * self.private.log_laplace(s)).T[:, None]

    def draw(
        self, k: Integers, kernel: Kernel, nodes: Integers, copies: Array, rng: np.random.Generator
    ) -> Array:
        """Under one prior, a group's mass in each of the sets k, given a row of `copies`."""
        row, node = np.nonzero(copies)
        unexposed = np.array([UNEXPOSED])
        logs = kernel.draw(nodes[node], np.zeros((len(node), 1)), unexposed, rng, copies[row, node, None])
        masses = np.bincount(row, np.exp(logs[:, 0]), len(k)).astype(float)
        if self.private is not None:
            masses += np.exp(self.private.jumps.draw_unseen(unexposed, self.private_t[k, 0], rng)[:, 0])
        return masses * self.scale
