"""The fits with no options: `python benchmarks/fits.py speed`, `limits`, `prior`, `centre` or `families`.

`speed` and `limits` time them, by the clock. With `--beside COMMIT` they give CPU time on one core, and
that of the library at an earlier commit.
`prior` and `families` see whether their intervals cover a known truth.
`centre` ranks the rates of `prior` with no fit, to show what centring the scale on the data does.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from time import perf_counter, process_time

import numpy as np
import studies
from memory import peak_memory
from scipy import special, stats

import crvdep as cd
from crvdep import datasets

RNG = partial(np.random.default_rng, 0)
counts, species, survival = (
    partial(fit, definition="published") for fit in (cd.fit_counts, cd.fit_species, cd.fit_survival)
)
TIMED: dict[str, dict[str, Callable[[], cd.Fit]]] = {
    "speed": {
        "counts [1, 6]": lambda: counts([1, 6], [2, 3]),
        "species [[5], [3]]": lambda: species([[5], [3]]),
        "the pumps": lambda: counts(*datasets.pumps()[1:]),
        "20 equal rates": lambda: counts(RNG().poisson(1000, 20), 1),
        "ten plots": lambda: species(datasets.trees()[::5]),
        "three arms": lambda: survival(*studies.weibull_trial([200] * 3, np.array([1, 1, 0.7]), RNG())),
        "20 centres": lambda: survival(
            *studies.weibull_trial([16] * 20, np.exp(0.3 * RNG().standard_normal(20)), RNG())
        ),
        "fifty plots": lambda: species(datasets.trees()),
        "100 counties": lambda: counts(*studies.counties(100, 50_000, RNG())),
        "4,600 taxa": lambda: species(studies.reads(20, 5_000, 1_000_000, RNG())),
        "the penguins": lambda: cd.fit_mixture(*penguins(), definition="published"),
    },
    "limits": {
        "300 counties": lambda: counts(*studies.counties(300, 1_000_000, RNG())),
        "three rates": lambda: counts(RNG().poisson(np.repeat([3000, 5100, 8700], 10)), 1),
        "a million deaths": lambda: survival(
            *studies.weibull_trial([430_000] * 3, np.array([1, 1, 0.7]), RNG())
        ),
        "eight arms": lambda: survival(
            *studies.weibull_trial([20_000] * 8, np.exp(0.2 * RNG().standard_normal(8)), RNG())
        ),
        "20,000 taxa": lambda: species(studies.reads(300, 20_000, 10_000_000, RNG())),
    },
}


def penguins() -> tuple:
    birds = datasets.penguins().dropna(subset="body_mass_g")
    return birds.filter(regex="_mm|_g"), birds["island"]


def beside(commit: str, part: str, names: list[str]) -> None:
    """Each fit with its report, in a process of its own. After two minutes the earlier one is stopped."""

    def seconds(name: str, library: str, timeout: float | None) -> float:
        call = [sys.executable, __file__, part, "--only", name, "--cpu"]
        one_core = os.environ | {
            "PYTHONPATH": library,
            "LOKY_MAX_CPU_COUNT": "1",
            "OPENBLAS_NUM_THREADS": "1",
        }
        try:
            return float(subprocess.check_output(call, env=one_core, timeout=timeout))
        except subprocess.TimeoutExpired:
            return np.inf

    with tempfile.TemporaryDirectory() as earlier:
        archive = subprocess.check_output(["git", "archive", commit, "crvdep"])
        subprocess.run(["tar", "-x", "-C", earlier], input=archive, check=True)
        print(f"{'CPU, s':20}{commit:>8}{'now':>8}{'ratio':>8}")
        for name in names:
            old, new = seconds(name, earlier, 120), seconds(name, "", None)
            print(f"{name:20}{old:8.1f}{new:8.1f}{old / new:8.1f}", flush=True)


def timed(part: str, name: str) -> str:
    with peak_memory() as megabytes:
        start = perf_counter()
        fit = TIMED[part][name]()
        fitted = perf_counter()
        repr(fit)
        times = f"{fitted - start:8.1f}{perf_counter() - fitted:8.1f}{max(megabytes):8.0f}"
    errors = f"{fit.index.mean.error:8.3f}{getattr(fit.log_evidence, 'error', np.nan):10.2f}"
    return "\n".join([f"{name:20}{times}{errors}  {fit.study.describe()}", *fit.notes])


def from_the_prior(seed: int) -> list[float]:
    """The ranks of the true index and of the true rates, and whether the check passed."""
    index, rates, data = studies.counts_from_the_prior(np.random.default_rng([1, seed]))
    fit = counts(*data)
    draws = fit.posterior.sample(1000, rng=seed)
    return [fit.index.cdf(index), *np.mean(draws < rates, axis=0), fit.check().passed]


def centre(size: int) -> None:
    """Rates of mean 1 come from the prior, and their scale from the likelihood of the total count."""
    rng = np.random.default_rng(5)
    shapes = []
    for family in studies.FAMILIES * 300:
        spread = max(rng.exponential(), 0.01)
        model = cd.calibrate(family, rng.random(), definition="published", d=4)
        shapes.append(cd.sample_vector(cd.match_moments(model, mean=1, sd=spread), 60, rng=rng))
    unit = np.vstack(shapes).clip(1e-300)
    ranks = {"on 1": [], "on the data": []}
    for seed in range(size):
        _, rates, (n, exposure) = studies.counts_from_the_prior(np.random.default_rng([1, seed]))
        expected = unit @ exposure
        log_scale = np.log(rng.gamma(n.sum(), size=len(unit)) / expected)
        log_split = np.log(unit) @ n - n.sum() * np.log(expected)
        below = np.log(unit) + log_scale[:, None] < np.log(rates.clip(1e-300))
        for own, middle in zip(ranks.values(), (0, np.log(n.sum() / exposure.sum())), strict=True):
            own.append(special.softmax(log_split + stats.norm.logpdf(log_scale, middle, 2)) @ below)
    for name, own in ranks.items():
        print(f"centred {name}: uniform ranks, p =", stats.kstest(own, "uniform", axis=0).pvalue.round(3))


def from_a_family(family: type, sigma: float, seed: int) -> list[float]:
    """Four groups of 300, at a = 20: whether the interval covered the index, and the check passed."""
    rng = np.random.default_rng([2, seed, studies.FAMILIES.index(family), int(10 * sigma)])
    index = rng.uniform(0.05, 0.95)
    marginal = {"marginal": cd.GeneralizedGamma(sigma)} if sigma else {}
    model = cd.calibrate(family, index, definition="published", d=4, a=20, **marginal)
    fit = species(studies.species(model, 300, rng))
    low, high = fit.index.interval()
    return [low < index < high, fit.check().passed]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=[*TIMED, "prior", "centre", "families"])
    parser.add_argument("--size", type=int, help="data sets: 200 from the prior, or 10 from each family")
    parser.add_argument("--only", default="", help="time the fits whose name holds this text")
    parser.add_argument("--beside", metavar="COMMIT", help="compare the CPU time with that commit's")
    parser.add_argument("--cpu", action="store_true", help="print only the CPU time of the first fit")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    if options.part in TIMED:
        names = [name for name in TIMED[options.part] if options.only in name]
        if options.beside:
            beside(options.beside, options.part, names)
            return
        if options.cpu:
            start = process_time()
            repr(TIMED[options.part][names[0]]())
            print(process_time() - start)
            return
        if len(names) == 1:
            print(timed(options.part, names[0]))
            return
        print(f"{'':20}{'fit, s':>8}{'report':>8}{'MB':>8}{'index ±':>8}{'evidence ±':>11}", flush=True)
        for name in names:  # each pays for its own imports, and has its own peak of memory
            subprocess.run([sys.executable, __file__, options.part, "--only", name], check=True)
        return
    if options.part == "centre":
        centre(options.size or 200)
        return
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        if options.part == "prior":
            found = np.array(list(pool.map(from_the_prior, range(options.size or 200))))
            for name, ranks in (("the index", found[:, :1]), ("the rates", found[:, 1:-1])):
                p = stats.kstest(ranks, "uniform", axis=0).pvalue.round(2)
                print(f"{name}: {np.mean(np.abs(ranks - 0.5) < 0.475):.1%} covered; uniform ranks, p = {p}")
            print(f"the check passed {found[:, -1].sum():.0f} of {len(found)}")
        else:
            for family in studies.FAMILIES:
                for sigma in (0,) if family is cd.Hierarchical else (0, 0.4):
                    found = np.array(
                        list(pool.map(partial(from_a_family, family, sigma), range(options.size or 10)))
                    )
                    covered, passed = found.sum(axis=0)
                    print(
                        f"{family.__name__:14}σ = {sigma:<5}{covered}/{len(found)} covered, {passed} passed",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
