"""Simulation-based calibration of the posterior draws: `python benchmarks/calibration.py --size 200`.

A case draws a truth from the prior, data given the truth, and draws from the posterior given the data. If
those are right, the truth's rank among them is uniform. To add a case, write a function like `counts`.
"""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special, stats

import crvdep as cd
from crvdep.core.progress import progress

DRAWS = 99
#: From a generator, the true values of two or more groups and DRAWS rows of their posterior draws.
Case = Callable[[np.random.Generator], tuple[np.ndarray, np.ndarray]]


def counts(model: cd.Model, most: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    rates, exposure = cd.sample_vector(model, 1, tol=1e-5, rng=rng)[0], np.geomspace(most, 0.5, model.d)
    return rates, cd.poisson_posterior(model, rng.poisson(exposure * rates), exposure).sample(DRAWS, rng=rng)


def survival(model: cd.Model, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Ten subjects in each group, and the hazards on the second of two intervals of length 1."""
    first, second = cd.sample_vector(model, 2, base_mass=0.5, tol=1e-5, rng=rng).clip(1e-300)
    group = np.repeat(np.arange(model.d), 10)
    early, late = rng.exponential(size=(2, len(group))) / [first[group], second[group]]
    time = np.where(early <= 1, early, 1 + late)
    posterior = cd.survival_posterior(model, time.clip(max=2), time <= 2, group, [0, 1, 2])
    return second, posterior.sample(DRAWS, rng=rng)[:, :, 1]


def species(model: cd.Model, sizes: list[int], rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each group's share of the first species that was observed."""
    shares = special.softmax(cd.sample_measure(model, tol=1e-5, rng=rng).log_weights.T, axis=1)
    seen = [rng.choice(len(own), n, p=own) for own, n in zip(shares, sizes, strict=True)]
    atoms = np.unique(np.concatenate(seen))
    table, first = [(own[:, None] == atoms).sum(axis=0) for own in seen], np.searchsorted(atoms, seen[0][0])
    draws = cd.species_posterior(model, table).sample(DRAWS, rng=rng)[:, :, first]
    return shares[:, seen[0][0]].round(4), draws.round(4)  # the true measure lacks its smallest jumps


STABLE = cd.GeneralizedGamma(0.5)
#: Each case, with its data sets for each unit of `--size`: the quick ones get more.
CASES: dict[str, tuple[Case, int]] = {
    "blocks: Additive": (partial(counts, cd.Additive(0.5, d=8, a=2), 30), 10),
    "blocks: Additive, σ = 0.5": (partial(counts, cd.Additive(0.5, d=4, a=2, marginal=STABLE), 10), 4),
    "blocks: survival": (partial(survival, cd.Additive(0.5, d=3, a=2)), 10),
    "hierarchy": (partial(counts, cd.Hierarchical(2, d=8, a=2), 30), 4),
    "recursion: Compound": (partial(counts, cd.Compound(2, a=2), 10), 10),
    "recursion: Thinned": (partial(counts, cd.Thinned(0.5, d=3, a=2), 3), 4),
    "sampled: Compound": (partial(counts, cd.Compound(2, d=10, a=2), 5), 1),
    "sampled: Thinned": (partial(counts, cd.Thinned(0.5, d=10), 3), 1),
    "species: Additive": (partial(species, cd.Additive(0.5, a=4), [8, 5]), 2),
    "species: Compound": (partial(species, cd.Compound(2, d=3, a=4), [8, 5, 6]), 1),
    "species: Hierarchical": (partial(species, cd.Hierarchical(2, d=3, a=6), [8, 5, 0]), 1),
}


def features(x: np.ndarray) -> np.ndarray:
    """Two groups and their contrast, which alone sees whether the draws are joint."""
    return np.stack([x[..., 0], x[..., -1], x[..., 0] - x[..., -1]], axis=-1)


def ranks(truth: np.ndarray, draws: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Among draws along the first axis, scaled to (0, 1). Ties are broken at random."""
    truth, draws = features(truth), features(draws)
    spread = rng.random(truth.shape) * (1 + (draws == truth).sum(axis=0))
    return ((draws < truth).sum(axis=0) + spread) / (len(draws) + 1)


def p_values(found: np.ndarray) -> np.ndarray:
    """For each feature, Kolmogorov's test of the ranks and of their spread, with Bonferroni's factor."""
    both = [stats.kstest(x, "uniform", axis=0).pvalue for x in (found, np.abs(2 * found - 1))]
    return np.minimum(2 * np.min(both, axis=0), 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=200, help="data sets for each of the slowest cases")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="run the cases whose name holds this text")
    options = parser.parse_args()
    if options.size < 1 or options.seed < 0:
        parser.error("--size must be at least 1, and --seed at least 0")
    chosen = {name: entry for name, entry in CASES.items() if options.only in name}
    if not chosen:
        parser.error(f"--only matches none of: {'; '.join(CASES)}")
    print(f"{'p-values':28}{'data sets':>10}{'refused':>9}{'first':>8}{'last':>8}{'contrast':>10}")
    for name, (case, multiple) in chosen.items():
        rng, found, size = np.random.default_rng(options.seed), [], multiple * options.size
        for _ in progress(range(size), name):
            try:
                found.append(ranks(*case(rng), rng))
            except cd.AccuracyError:  # a refusal owes nothing to the truth, so the other ranks stay uniform
                continue
        first, last, contrast = p_values(np.array(found)) if found else np.zeros(3)
        print(f"{name:28}{size:10}{size - len(found):9}{first:8.3f}{last:8.3f}{contrast:10.3f}", flush=True)


if __name__ == "__main__":
    main()
