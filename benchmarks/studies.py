"""Simulated studies whose truth is known, for the benchmarks and the tests of the fits."""

import numpy as np
from scipy import special

import crvdep as cd

FAMILIES = cd.Compound, cd.Additive, cd.Thinned, cd.Hierarchical


def counts_from_the_prior(rng: np.random.Generator, d: int = 4) -> tuple[float, np.ndarray, tuple]:
    """The index, the rates, and the counts with their exposures. A study with no events is drawn again."""
    while True:
        index, spread = rng.random(), max(rng.exponential(), 0.01)
        mean = np.exp(2 * rng.normal())
        model = cd.calibrate(FAMILIES[rng.integers(len(FAMILIES))], index, definition="published", d=d)
        rates = cd.sample_vector(cd.match_moments(model, mean=mean, sd=spread * mean), 1, rng=rng)[0]
        exposure = np.geomspace(1, 10, d)
        if (counts := rng.poisson(rates * exposure)).any():
            return index, rates, (counts, exposure)


def species(model: cd.Model, size: int, rng: np.random.Generator) -> np.ndarray:
    """So many observations in each group."""
    shares = special.softmax(cd.sample_measure(model, tol=1e-4, rng=rng).log_weights.T, axis=1)
    table = rng.multinomial(size, shares)
    return table[:, table.any(axis=0)]


def weibull_trial(sizes: list[int], ratios: np.ndarray, rng: np.random.Generator) -> tuple:
    """Times, events and groups, where group i survives to t with chance exp(−ratioᵢ·t²)."""
    group = np.repeat(np.arange(len(sizes)), sizes)
    lifetime = np.sqrt(rng.exponential(size=len(group)) / ratios[group])
    followed = rng.uniform(0.5, 2.5, len(group))
    return np.minimum(lifetime, followed), lifetime <= followed, group


def counties(d: int, cases: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Populations and rates that are log-normal, and so from none of the families."""
    population = rng.lognormal(0, 1.2, d)
    population *= 0.9 * cases / population.sum()
    return rng.poisson(population * rng.lognormal(0, 0.3, d)), population


def reads(d: int, taxa: int, total: int, rng: np.random.Generator) -> np.ndarray:
    """A sequencing table: log-normal abundances, each absent from half the samples."""
    weights = rng.lognormal(0, 2.5, taxa) * rng.lognormal(0, 1, (d, taxa)) * (rng.random((d, taxa)) < 0.5)
    return rng.multinomial(total // d, weights / weights.sum(axis=1, keepdims=True))
