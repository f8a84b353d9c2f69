"""What one draw of a mixture says: the groups' densities, and new observations.

fᵢ(y) = Σⱼ pᵢⱼ·Normal(y | θⱼ) + dustᵢ·Student(y)
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array, Integers
from ...numerics.laws import categorical
from ...numerics.logarithms import exp, log
from .chain import Draw
from .data import Measurements
from .normal import Normals, features


class DensityCurves(NamedTuple):
    """Of one column. All but the first have a row for each group."""

    y: Array
    mean: Array
    error: Array
    low: Array
    high: Array


def _mixed(draw: Draw, log_densities: Array, of_dust: Array) -> Array:
    """From a row for each atom to a row for each group."""
    atoms, shares = draw.menu
    weights = np.zeros((len(atoms), len(log_densities) + 1))
    weights[np.arange(len(atoms))[:, None], atoms] = shares
    return weights[:, :-1] @ exp(log_densities) + weights[:, -1:] * of_dust


def _with_dust(
    normals: Normals, draws: Iterable[Draw], log_density: Callable[[Normals], Array]
) -> Iterator[tuple[Draw, Array]]:
    """Each draw with the density of its dust, which changes only with the widths."""
    widths = None
    for draw in draws:
        if draw.widths is not widths:
            widths = draw.widths
            of_dust = np.exp(log_density(normals.with_widths(widths)))
        yield draw, of_dust


def densities(normals: Normals, draws: Iterable[Draw], y: Array) -> Iterator[Array]:
    """For each draw, the groups' densities at the rows of y."""
    x = normals.standard(y)
    at_points = features(x).T
    volume = normals.root.diagonal().prod()
    for draw, of_dust in _with_dust(normals, draws, lambda prior: prior.log_predictive(x)):
        yield _mixed(draw, draw.coefficients @ at_points, of_dust) / volume


def column_densities(normals: Normals, draws: Iterable[Draw], y: Array, column: int) -> Iterator[Array]:
    """The same for one column alone, at the values y."""
    for draw, of_dust in _with_dust(normals, draws, lambda prior: prior.column_log_predictive(y, column)):
        means, covariances = normals.moments(draw.coefficients)
        variances = covariances[:, column, column, None]
        squares = (y - means[:, column, None]) ** 2
        yield _mixed(draw, -(squares / variances + np.log(2 * np.pi * variances)) / 2, of_dust)


def left_out_densities(data: Measurements, draws: Sequence[Draw]) -> Array:
    """Each row's density given all the others. It is the harmonic mean of its densities over the draws."""
    rows = np.arange(len(data.y))
    inverses = (1 / f[data.row, rows].clip(1e-300) for f in densities(data.normals, draws, data.y))
    return len(draws) / sum(inverses, np.zeros(len(rows)))


def replicate(normals: Normals, draw: Draw, row: Integers, rng: np.random.Generator) -> Array:
    """A new observation of each of these groups."""
    atoms = draw.menu.atoms[row, categorical(log(draw.menu.shares.astype(float)), row, rng)].astype(int)
    in_dust = np.flatnonzero(atoms == len(draw.coefficients))
    atoms[in_dust] += np.arange(len(in_dust))
    no_points = np.zeros((len(in_dust) + 1, draw.coefficients.shape[1]))
    new_laws = normals.with_widths(draw.widths).draw(no_points, rng)
    means, covariances = normals.moments(np.concatenate([draw.coefficients, new_laws]))
    variances, axes = np.linalg.eigh(covariances)
    roots = axes * np.sqrt(variances.clip(0))[:, None]
    return means[atoms] + np.einsum("nij,nj->ni", roots[atoms], rng.standard_normal((len(row), normals.p)))
