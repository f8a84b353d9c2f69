"""The base measure of a mixture, and the normal laws of its clusters.

A normal log-density is linear in the *features* (1, x, xxᵀ) of a point. So a cluster is known by the sum of
its points' features, a law by its coefficients, and the densities of all laws at all points are one product.

By default the clusters' width is learnt: column j has its scale times an unknown cⱼ, whose logarithm is
uniform. kappa is multiplied by the least of them, so that narrow clusters may still lie far apart.
"""

import math
from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ...core.arguments import POSITIVE, REAL, Range, store
from ...core.arrays import Array, Booleans

_WIDTH_STEPS = 0.05, 0.4  # in log c, whose posterior deviation is about 0.3
_WIDTHS_TRIED = 16


@dataclass(frozen=True, eq=False, init=False)
class NormalInverseWishart:
    """The prior of a cluster's normal law: Σ is inverse Wishart, and the mean is Normal(`mean`, Σ/`kappa`).

    Parameters
    ----------
    mean : float, or p of them
    kappa : float
        Positive. The smaller it is, the further apart the clusters lie, beside their own widths.
    df : float
        Above p − 1.
    scale : float, or matrix of shape (p, p)
        Positive definite. The mean of Σ is scale/(df − p − 1). One number stands for that multiple of the
        identity.

    Raises
    ------
    ValueError
        If the shapes disagree, or `scale` is not symmetric and positive definite.

    See Also
    --------
    mixture_posterior : Takes one as `base`.

    Examples
    --------
    >>> from crvdep import NormalInverseWishart
    >>> NormalInverseWishart(0, 0.1, 4, 1)
    NormalInverseWishart(mean=[0.0], kappa=0.1, df=4.0, scale=[[1.0]])
    """

    mean: Array
    kappa: float
    df: float
    scale: Array
    #: A posterior's base remembers which columns it takes in logarithms, so that it can be given again.
    logged: Booleans | bool = False

    def __init__(self, mean: ArrayLike, kappa: float, df: float, scale: ArrayLike) -> None:
        vector = np.atleast_1d(REAL.array("mean", mean)).copy()
        matrix = REAL.array("scale", scale)
        p = len(vector)
        if matrix.ndim == 0:
            matrix = matrix * np.eye(p)
        if vector.ndim != 1 or p == 0 or matrix.shape != (p, p):
            raise ValueError(
                f"mean must have p entries and scale p rows of p, got {vector.shape} and {matrix.shape}"
            )
        if not _is_covariance(matrix):
            raise ValueError(f"scale must be symmetric and positive definite, got {matrix.tolist()}")
        store(self, mean=vector, scale=(matrix + matrix.T) / 2)
        store(self, kappa=POSITIVE.real("kappa", kappa), df=Range(p - 1, ends="(]").real("df", df))

    def __repr__(self) -> str:
        return (
            f"NormalInverseWishart(mean={self.mean.tolist()}, kappa={self.kappa}, df={self.df}, "
            f"scale={self.scale.tolist()})"
        )


def _is_covariance(matrix: Array) -> bool:
    if not (matrix.diagonal() > 0).all():
        return False
    sd = np.sqrt(matrix.diagonal())
    correlation = matrix / sd / sd[:, None]
    return np.allclose(correlation, correlation.T) and np.linalg.eigvalsh(correlation).min() > 1e-12


class Normals:
    """The base measure in standard units: about a centre, and with the identity as its scale at c = 1."""

    def __init__(self, base: NormalInverseWishart, centre: Array) -> None:
        self.p = len(centre)
        self.df = base.df
        self.base_kappa = base.kappa
        self.centre = centre
        self.root = np.linalg.cholesky(base.scale)
        self.mean = self.standard(base.mean[None])[0]
        self.at_mean = features(self.mean[None])[0]
        self._set_widths(np.ones(self.p))

    def _set_widths(self, widths: Array) -> None:
        self.widths = widths
        self.kappa = self.base_kappa * widths.min(axis=-1)
        #: The prior, as the features of imagined points.
        self.prior = np.multiply.outer(self.kappa, self.at_mean)
        self.prior[..., 1 + self.p :: self.p + 1] += widths  # on the diagonal of xxᵀ

    def with_widths(self, widths: Array | float) -> Self:
        """With these factors c. Further axes before the columns' serve `log_evidence` alone."""
        other = copy(self)
        other._set_widths(widths * np.ones(self.p))
        return other

    def redrawn_widths(self, sums: Array, ends: tuple[float, float], rng: np.random.Generator) -> Array:
        """Each in turn, given the clusters: from its law on a lattice through its present value."""
        widths = self.widths
        for j in range(self.p):
            step = rng.uniform(*_WIDTH_STEPS)
            lattice = widths[j] * np.exp(step * (np.arange(_WIDTHS_TRIED) - rng.integers(_WIDTHS_TRIED)))
            lattice = lattice[(ends[0] <= lattice) & (lattice <= ends[1])]
            options = np.where(np.arange(self.p) == j, lattice[:, None], widths)
            log_evidences = self.with_widths(options[:, None]).log_evidence(sums).sum(axis=1)
            widths = options[np.argmax(log_evidences + rng.gumbel(size=len(options)))]
        return widths

    def standard(self, y: Array) -> Array:
        return np.linalg.solve(self.root, (y - self.centre).T).T

    def _log_student(self, offsets: Array, scales: Array) -> Array:
        """The prior's density of a point, in the columns that have these offsets from its mean."""
        k = len(scales)
        df = self.df - self.p + k
        shrinkage = self.kappa / (self.kappa + 1)
        constant = math.lgamma((df + 1) / 2) - math.lgamma((df + 1 - k) / 2)
        constant += np.log(shrinkage / (math.pi * scales)).sum() / 2
        return constant - (df + 1) / 2 * np.log1p(offsets**2 @ (shrinkage / scales))

    def log_predictive(self, x: Array) -> Array:
        return self._log_student(x - self.mean, self.widths)

    def column_log_predictive(self, y: Array, column: int) -> Array:
        """For one column, in the units of the data."""
        mean = (self.centre + self.root @ self.mean)[column]
        return self._log_student(y[:, None] - mean, self.root[[column]] ** 2 @ self.widths)

    def _updated(self, sums: Array) -> tuple[Array, Array, Array, Array]:
        """The posterior's mean, kappa, df and scale, for each row of summed features."""
        total = sums + self.prior
        kappa = total[..., 0]
        first = total[..., 1 : 1 + self.p]
        mean = first / kappa[..., None]
        second = total[..., 1 + self.p :].reshape(*kappa.shape, self.p, self.p)
        return mean, kappa, self.df + sums[:, 0], second - first[..., None] * mean[..., None, :]

    def log_evidence(self, sums: Array) -> Array:
        """Of each cluster's points, up to a constant for each point."""
        _, kappa, df, scale = self._updated(sums)
        steps = np.arange(self.p)
        gammas = special.gammaln((df[:, None] - steps) / 2) - special.gammaln((self.df - steps) / 2)
        determinants = self.df * np.log(self.widths).sum(axis=-1) - df * np.linalg.slogdet(scale).logabsdet
        return gammas.sum(axis=1) + (self.p * np.log(self.kappa / kappa) + determinants) / 2

    def typical(self, sums: Array) -> Array:
        """The coefficients of each cluster's law at its posterior mean and mean precision."""
        mean, _, df, scale = self._updated(sums)
        bartlett = np.sqrt(df)[:, None, None] * np.eye(self.p)
        return _coefficients(mean, scale, bartlett, 0.0)

    def draw(self, sums: Array, rng: np.random.Generator) -> Array:
        """The coefficients of a law for each cluster, by Bartlett's decomposition of its precision."""
        mean, kappa, df, scale = self._updated(sums)
        chi_squares = rng.chisquare(df[:, None] - np.arange(self.p)) + 1e-300
        bartlett = np.tril(rng.standard_normal(scale.shape), -1)
        bartlett += np.sqrt(chi_squares)[..., None] * np.eye(self.p)
        return _coefficients(mean, scale, bartlett, rng.standard_normal(mean.shape) / np.sqrt(kappa)[:, None])

    def moments(self, coefficients: Array) -> tuple[Array, Array]:
        """The means and the covariances of these laws, in the units of the data."""
        precision = -2 * coefficients[:, 1 + self.p :].reshape(-1, self.p, self.p)
        covariance = np.linalg.pinv(precision, 1e-300, hermitian=True)
        mean = np.einsum("kij,kj->ki", covariance, coefficients[:, 1 : 1 + self.p])
        return self.centre + mean @ self.root.T, self.root @ covariance @ self.root.T


def features(x: Array) -> Array:
    """A row for each point."""
    products = x[:, :, None] * x[:, None]
    return np.column_stack([np.ones(len(x)), x, products.reshape(len(x), x.shape[1] ** 2)])


def _coefficients(mean: Array, scale: Array, bartlett: Array, shift: Array | float) -> Array:
    """With scale = LLᵀ, the precision is RRᵀ for R = L⁻ᵀ·bartlett, and Rᵀ(μ − mean) is the `shift`."""
    count, p = mean.shape
    lower = np.linalg.cholesky(scale)
    root = np.linalg.solve(lower.mT, bartlett)
    whitened = (mean[:, None] @ root)[:, 0] + shift
    log_determinant = np.log(bartlett.diagonal(0, 1, 2) / lower.diagonal(0, 1, 2))
    coefficients = np.empty((count, 1 + p + p * p))
    coefficients[:, 0] = (log_determinant - whitened**2 / 2).sum(axis=1) - p / 2 * math.log(2 * math.pi)
    coefficients[:, 1 : 1 + p] = (root @ whitened[:, :, None])[..., 0]
    coefficients[:, 1 + p :] = (root @ root.mT).reshape(count, -1) / -2
    return coefficients
