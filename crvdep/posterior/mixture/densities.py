"""What one draw of a mixture says: the groups' densities, and new observations.

fᵢ(y) = Σⱼ pᵢⱼ·Normal(y | θⱼ) + dustᵢ·Student(y)
"""

from collections.abc import Iterable, Iterator

import numpy as np

from ...core.arrays import Array, Integers
from ...numerics.laws import choose
from ...numerics.logarithms import log
from .chain import Draw
from .normal import Normals, features

_NEGLIGIBLE = -700  # a log-density; `exp` is slow where it underflows


def _mixed(draw: Draw, log_densities: Array, of_dust: Array) -> Array:
    """From a row for each atom to a row for each group."""
    atoms, shares = draw.menu
    weights = np.zeros((len(atoms), len(log_densities) + 1))
    weights[np.arange(len(atoms))[:, None], atoms] = shares
    return weights[:, :-1] @ np.exp(log_densities.clip(_NEGLIGIBLE)) + weights[:, -1:] * of_dust


def densities(normals: Normals, draws: Iterable[Draw], y: Array) -> Iterator[Array]:
    """For each draw, the groups' densities at the rows of y."""
    x = normals.standard(y)
    at_points = features(x).T
    of_dust = np.exp(normals.log_predictive(x))
    volume = normals.root.diagonal().prod()
    for draw in draws:
        yield _mixed(draw, draw.coefficients @ at_points, of_dust) / volume


def column_densities(normals: Normals, draws: Iterable[Draw], y: Array, column: int) -> Iterator[Array]:
    """The same for one column alone, at the values y."""
    of_dust = normals.column_predictive(column).pdf(y)
    for draw in draws:
        means, covariances = normals.moments(draw.coefficients)
        variances = covariances[:, column, column, None]
        squares = (y - means[:, column, None]) ** 2
        yield _mixed(draw, -(squares / variances + np.log(2 * np.pi * variances)) / 2, of_dust)


def replicate(normals: Normals, draw: Draw, row: Integers, rng: np.random.Generator) -> Array:
    """A new observation of each of these groups."""
    atoms = draw.menu.atoms[row, choose(log(draw.menu.shares.astype(float)), row, rng)].astype(int)
    in_dust = np.flatnonzero(atoms == len(draw.coefficients))
    atoms[in_dust] += np.arange(len(in_dust))
    new_laws = normals.draw(np.zeros((len(in_dust) + 1, draw.coefficients.shape[1])), rng)
    means, covariances = normals.moments(np.concatenate([draw.coefficients, new_laws]))
    variances, axes = np.linalg.eigh(covariances)
    roots = axes * np.sqrt(variances.clip(0))[:, None]
    return means[atoms] + np.einsum("nij,nj->ni", roots[atoms], rng.standard_normal((len(row), normals.p)))
