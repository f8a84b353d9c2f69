"""Mixtures: `python benchmarks/mixtures.py speed`, `size`, `whole`, `fit`, `large` or `ranks`.

`speed` gives effective draws of the densities for each second of CPU, beside those of a plain sweep.
`size` gives the cost of a sweep, and `whole` that of a run, for many observations.
`fit` times the fits of three bell-shaped groups and of twelve hospitals, and
`large` one of 100,000 observations.
`ranks` sees whether simulated truths have uniform ranks.
All but `whole`, `fit` and `large` run on one core, so that all the work is counted.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from time import perf_counter, process_time

import joblib
import numpy as np
from arviz_stats.base import array_stats
from memory import peak_memory
from plain_sweep import PlainSweep
from scipy import stats

import crvdep as cd
from crvdep.posterior.mixture import chain, data, run
from crvdep.posterior.mixture.prior import Prior
from crvdep.posterior.mixture.start import Start, first_state

SIZES = np.array([482, 124, 150, 77, 205, 154, 141, 143, 117, 384, 151, 185])
POINTS = np.array([-3.0, -1.5, -0.7, 0.0, 0.5, 1.2])
BASE = cd.NormalInverseWishart(0, 1, 4, 2)
FAMILIES = cd.Additive, cd.Compound, cd.Thinned, cd.Hierarchical


def hospitals(total: int, width: float = 1) -> tuple[np.ndarray, np.ndarray]:
    """Twelve groups, each with its own proportions of three clusters, which overlap at the full width."""
    rng = np.random.default_rng(0)
    sizes = np.rint(SIZES * total / SIZES.sum()).astype(int)
    cluster = np.concatenate([rng.choice(3, n, p=rng.dirichlet([30, 8, 2])) for n in sizes])
    y = rng.normal(np.take([0.3, -0.7, -2.5], cluster), width * np.take([0.5, 0.8, 1.1], cluster))
    return y, np.repeat(np.arange(len(sizes)), sizes)


def efficiency(name: str, sample: Callable[[], np.ndarray]) -> None:
    start = process_time()
    draws = sample()
    seconds = process_time() - start
    effective = np.median(array_stats.ess(draws, chain_axis=0, draw_axis=1, method="mean"))
    rate = effective / seconds
    print(f"{name:14}{seconds:6.0f} s{effective:7.0f} effective{rate:7.1f} a second", flush=True)


def speed() -> None:
    y, group = hospitals(SIZES.sum())

    def plain() -> np.ndarray:
        model = cd.Additive(0.5, d=len(SIZES))
        chains = [PlainSweep(model, BASE, y, group, rng) for rng in np.random.default_rng(0).spawn(4)]
        return np.array([list(sweeps.densities(POINTS, 5000))[1000:] for sweeps in chains])

    efficiency("plain additive", plain)
    for family, parameter in zip(FAMILIES, (0.5, 1, 0.5, 1), strict=True):
        posterior = partial(cd.mixture_posterior, family(parameter, d=len(SIZES)), y, group, base=BASE)
        efficiency(family.__name__, lambda posterior=posterior: posterior().density_draws(POINTS))


def size() -> None:
    for total in (10_000, 100_000):
        measured = data.measurements(*hospitals(total), BASE, None)
        state = first_state(measured, Prior(cd.Additive(0.5, d=12), 1.0), Start(5), np.random.default_rng(0))
        with peak_memory() as megabytes:
            chain.advance(measured, state, None, 200, 200)
            start = process_time()
            chain.advance(measured, state, None, 600, 1)  # as many draws as a chain of 100,000 stores
            print(f"{total:,}: {(process_time() - start) / 0.4:.1f} ms a sweep, {max(megabytes):.0f} MB")


def whole() -> None:
    models = cd.Compound(1, d=12), cd.Additive(0.5, d=12)
    for model, (total, width) in product(models, ((10_000, 1), (100_000, 0.2), (100_000, 1))):
        with peak_memory() as megabytes:
            start = perf_counter()
            try:
                posterior = cd.mixture_posterior(model, *hospitals(total, width))
                outcome = repr(posterior)
            except cd.AccuracyError as error:
                outcome = f"refused: {error}"
        seconds = perf_counter() - start
        print(f"{model}, {total:,} of width {width}: {seconds:.0f} s, {max(megabytes):.0f} MB")
        print(outcome, flush=True)


def large() -> None:
    with peak_memory() as megabytes:
        start = perf_counter()
        print(cd.fit_mixture(*hospitals(100_000, 0.2), definition="published"))
    print(f"{perf_counter() - start:.0f} s, {max(megabytes):.0f} MB")


def fit() -> None:
    bells = np.random.default_rng(0).normal([3.43, 2.77, 2.97], [0.38, 0.31, 0.32], (50, 3))  # as the irises
    for table in (bells.round(1).ravel(), np.tile([0, 1, 2], 50)), hospitals(SIZES.sum()):
        start = perf_counter()
        print(cd.fit_mixture(*table, definition="published"))
        print(f"{perf_counter() - start:.0f} s", flush=True)


def ranks(studies: int) -> None:
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from clusterings import calibration_ranks

    run._QUICK = 0  # the chains stop as soon as they agree, which is the harder test
    models = [cd.calibrate(family, 0.5, definition="published", d=3, a=2) for family in FAMILIES]
    rng = np.random.default_rng(0)
    found = [calibration_ranks(models[k % len(models)], [15, 8, 2], rng) for k in range(studies)]
    print("uniform ranks, p =", stats.kstest(found, "uniform", axis=0).pvalue.round(2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["speed", "size", "whole", "fit", "large", "ranks"])
    parser.add_argument("--studies", type=int, default=40, help="for the ranks")
    options = parser.parse_args()
    parts = {"speed": speed, "size": size, "whole": whole, "fit": fit, "large": large}
    parts["ranks"] = partial(ranks, options.studies)
    backend = "loky" if options.part in ("whole", "large", "fit") else "sequential"
    with joblib.parallel_config(backend=backend):
        parts[options.part]()
