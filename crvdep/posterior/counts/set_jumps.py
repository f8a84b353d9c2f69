"""The jumps in some disjoint sets, under a batch of priors. A *row* is one set under one prior."""

from typing import NamedTuple

import numpy as np
from scipy import special

from ...core.arrays import Array, Complex, Integers
from ...numerics.logarithms import exp
from ..latent.kernels import Kernel, as_column
from ..latent.nodes import UNEXPOSED, Latent, Needs, Nodes
from ..latent.subsets import GammaJumps, Subsets


class _Own(NamedTuple):
    """The sum of the jumps of ρ₁, which a group has to itself."""

    jumps: GammaJumps | Nodes

    def log_laplace(self, s: np.ndarray) -> np.ndarray:
        """−ψ(s), real or complex. A real s beyond the pole must give NaN, which turns Newton back."""
        if isinstance(self.jumps, Nodes):
            return special.expm1(self.jumps.kernels[0].log_laplace(s)) @ np.exp(self.jumps.log_masses)
        sigma, rate, _ = self.jumps
        log_rise = special.log1p(s / rate)
        return -(rate**sigma) * special.expm1(sigma * log_rise) / sigma if np.all(sigma) else -log_rise

    def series(self, s: Array, size: int) -> Array:
        """Term q ≥ 1 is τ_q(s)/q!."""
        q = as_column(np.arange(1.0, size), s[None])
        if isinstance(self.jumps, Nodes):
            log_laplace, x = self.jumps.kernels[0].series(s, 2)
            tau = np.sum(x ** q[..., None] * np.exp(log_laplace + self.jumps.log_masses), axis=-1)
        else:
            sigma, rate, _ = self.jumps
            tau = special.poch(1 - sigma, q - 1) * (rate + s) ** (sigma - q)
        return np.concatenate([[self.log_laplace(s)], tau / special.gamma(q + 1)])


class SetJumps:
    """Those that groups may share, at nodes; and where every group also has jumps of its own, those."""

    def __init__(self, latent: Latent, needs: Needs, t: Array, scale: Array) -> None:
        """`t` has aP₀(A) for each set and each prior, whose jumps are multiplied by its `scale`."""
        self.shape = t.shape
        self.scale = scale
        self.own: _Own | None = None
        d = needs.d
        additive = np.vstack([np.eye(d), np.ones(d)])
        if isinstance(latent, Subsets) and np.array_equal(latent.members, additive):
            alone = latent.one_group(needs)
            assert isinstance(alone, GammaJumps | Nodes)
            self.own = _Own(alone)
            self.own_t = t * latent.weights[0]
            t = t * latent.weights[-1]
            latent = latent.alone
        self.nodes = latent.nodes(needs)
        self.log_means = (np.log(t)[..., None] + self.nodes.log_masses).reshape(t.size, -1)

    def gain(self, log_tilts: Array) -> Array:
        """How many more jumps each row expects, once their intensity is tilted."""
        slight = exp(self.log_means) * np.expm1(np.minimum(log_tilts, 1))
        strong = np.exp(self.log_means + log_tilts) - exp(self.log_means)
        return np.where(log_tilts < 1, slight, strong).sum(axis=1)

    def series(self, s: Array, size: int, groups: Integers) -> tuple[Array, Array]:
        """Of log E[e^((z − s)v)], for a jump at each node and the own ones; `s` has a column a group.

        The shapes are (size, rows, groups, nodes) and (size, rows, groups).
        """
        scaled = s.T.reshape(-1, *self.shape) * self.scale
        powers = (self.scale ** np.arange(size)[:, None])[:, None, None]
        if len(self.nodes.alike) == 1:
            each = self.nodes.kernels[0].series(scaled, size)
        else:
            each = np.stack(
                [self.nodes.kernels[i].series(x, size) for i, x in zip(groups, scaled, strict=True)], 1
            )
        each = (each * powers[..., None]).reshape(size, len(groups), len(s), -1).swapaxes(1, 2)
        if self.own is None:
            return each, np.zeros(each.shape[:3])
        own = self.own.series(scaled, size) * self.own_t * powers
        return each, own.reshape(size, len(groups), -1).swapaxes(1, 2)

    def log_laplace(self, k: int, kernel: Kernel, nodes: Integers, copies: Array, s: Complex) -> Complex:
        """Of a mass in set k. `copies` has the shape (priors, draws, nodes), and `s` (points, priors)."""
        each = np.ascontiguousarray(kernel.log_laplace(s * self.scale)[..., nodes].transpose(1, 2, 0))
        each[~np.isfinite(each)] = 1j  # like a pole, it spoils only the draws that have that node
        logs = (copies @ each.view(float)).view(complex)
        if self.own is None:
            return logs
        return logs + (self.own_t[k] * self.own.log_laplace(s * self.scale)).T[:, None]

    def draw(
        self, k: Integers, kernel: Kernel, nodes: Integers, copies: Array, rng: np.random.Generator
    ) -> Array:
        """Under one prior, a group's mass in each of the sets k, given a row of `copies`."""
        entry, node = np.nonzero(copies)
        unexposed = np.array([UNEXPOSED])
        logs = kernel.draw(nodes[node], np.zeros((len(node), 1)), unexposed, rng, copies[entry, node, None])
        masses = np.bincount(entry, np.exp(logs[:, 0]), len(k)).astype(float)
        if self.own is not None:
            masses += np.exp(self.own.jumps.draw_unseen(unexposed, self.own_t[k, 0], rng)[:, 0])
        return masses * self.scale
