"""Time the library. Parameters change at every repetition, so no result can be remembered.

With an argument, only the calls whose name holds that text are timed.
"""

import compileall
import statistics
import subprocess
import sys
import tracemalloc
from collections.abc import Callable
from importlib import resources
from time import perf_counter

import baseline
import numpy as np
from scipy import stats

import crvdep as cd
from crvdep import Additive, Compound, datasets, wid


def seconds(task: Callable[[float], object], repeats: int = 7) -> float:
    """The median time of task(x), for x near 1, after one call to warm up."""
    times = []
    for x in np.linspace(0.98, 1, repeats + 1):
        start = perf_counter()
        task(x)
        times.append(perf_counter() - start)
    return statistics.median(times[1:])


def against_the_baseline() -> None:
    points = [(phi, d) for phi in np.linspace(0.1, 5, 15) for d in (2, 3, 4, 5)]

    def ours(x: float) -> list[float]:
        return [wid(Compound(x * phi, d=d), definition="published") for phi, d in points]

    def theirs(x: float) -> list[float]:
        return [baseline.published_index(x * phi, d) for phi, d in points]

    fast, slow = seconds(ours), seconds(theirs, 3)
    gap = np.abs(np.subtract(ours(1), theirs(1))).max()
    print(f"{len(points)} compound indices: {1e3 * fast:.1f} ms, nested quadrature {1e3 * slow:.0f} ms")
    print(f"{slow / fast:.0f} times as fast; largest difference {gap:.0e}\n")


def against_d() -> None:
    print(f"{'ms for one index':<20}{'Additive(0.5)':>15}{'Compound(1)':>15}")
    for d in (2, 10, 100, 1000):
        additive = seconds(lambda x, d=d: wid(Additive(x / 2, d=d)), 31)
        compound = seconds(lambda x, d=d: wid(Compound(x, d=d)), 31)
        print(f"{f'd = {d}':<20}{1e3 * additive:>15.2f}{1e3 * compound:>15.2f}")


def import_time() -> None:
    compileall.compile_dir(str(resources.files("crvdep")), quiet=1)  # as an installer would
    code = "import numpy, scipy.special; from time import perf_counter as now; "
    code += "start = now(); import crvdep; print(now() - start)"
    times = [float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(5)]
    print(f"\nimport crvdep, after NumPy and scipy.special: {1e3 * statistics.median(times):.0f} ms")


def command(line: str) -> None:
    subprocess.run([sys.executable, "-m", "crvdep", *line.split()], check=True, capture_output=True)


def plots(model: cd.Model) -> object:
    return cd.species_posterior(model, TREES[:: 50 // model.d])


TREES, PUMPS = datasets.trees().to_numpy(), datasets.pumps()[1:]
MANY = np.random.default_rng(0).multinomial(10_000, np.random.default_rng(0).dirichlet(np.full(50, 3)))
HALF = np.random.default_rng(0).exponential(size=(500_000, 2))
JUMPS = np.r_[HALF, HALF[:, ::-1]]
TASKS: dict[str, Callable[[float], object]] = {
    "crv_distance, Compound(1)": lambda x: cd.crv_distance(Compound(x)),
    "crv_distance, d = 20, a = 1e4": lambda x: cd.crv_distance(Compound(x, d=20, a=1e4)),
    "normalized_correlation, Compound(1)": lambda x: cd.normalized_correlation(Compound(x)),
    "sample_vector, Compound(2), 100,000": lambda x: cd.sample_vector(Compound(2 * x), 100_000, rng=0),
    "sample_vector, Compound(2), 400,000": lambda x: cd.sample_vector(Compound(2 * x), 400_000, rng=0),
    "wid, Clayton(1)": lambda x: wid(cd.Clayton(x)),
    "wid, Clayton(1), d = 20": lambda x: wid(cd.Clayton(x, d=20)),
    "wid, Hierarchical(1)": lambda x: wid(cd.Hierarchical(x)),
    "wid, GeneralCompound": lambda x: wid(cd.GeneralCompound(cd.Gamma(), stats.lognorm(x / 2))),
    "wid, FromDensity": lambda x: wid(cd.FromDensity(lambda v, w: np.exp(-v - w) / (v + w) ** (2 * x))),
    "wid, FromJumps, a million": lambda x: wid(cd.FromJumps(x * JUMPS, np.ones(len(JUMPS)))),
    "normalized_correlation, Clayton(1)": lambda x: cd.normalized_correlation(cd.Clayton(x)),
    "levy_distance, Compound to Clayton": lambda x: cd.levy_distance(Compound(x), cd.Clayton(x)),
    "levy_distance, two Hierarchical": lambda x: cd.levy_distance(
        *(cd.Hierarchical(k * x) for k in (0.01, 0.02))
    ),
    "levy_distance, Clayton(1000), d = 20, σ = 0.95": lambda x: cd.levy_distance(
        cd.Clayton(1000 * x, d=20, marginal=cd.GeneralizedGamma(0.95))
    ),
    "normalized_correlation, Clayton(10), a = 1e-4": lambda x: cd.normalized_correlation(
        cd.Clayton(10 * x, a=1e-4)
    ),
    "crv_distance, Additive, d = 500, beta process": lambda x: cd.crv_distance(
        Additive(x / 2, d=500, marginal=cd.MarginalFromDensity(lambda v: 2 * (1 - v) / v, support=(0, 1)))
    ),
    "index_curve, Compound": lambda x: cd.index_curve(Compound, definition="talk", bounds=(1e-6, 1e8 * x)),
    "index_curve, Hierarchical": lambda x: cd.index_curve(
        cd.Hierarchical, definition="talk", bounds=(1e-4, 1e5 * x)
    ),
    "calibrate, Compound": lambda x: cd.calibrate(Compound, 0.8 * x, definition="talk"),
    "calibrate, Additive": lambda x: cd.calibrate(Additive, 0.8 * x, definition="talk"),
    "parameter_prior, Compound, and 10,000 draws": lambda x: cd.parameter_prior(
        Compound, stats.beta(x, 1), definition="talk"
    ).rvs(10_000, rng=0),
    "poisson_posterior, Compound(1), 2 × 20": lambda x: cd.poisson_posterior(Compound(x), [20] * 2, 10),
    "poisson_posterior, Compound(1), 2 × 200": lambda x: cd.poisson_posterior(Compound(x), [200] * 2, 100),
    "poisson_posterior, Compound(1), 4 × 17": lambda x: cd.poisson_posterior(Compound(x, d=4), [17] * 4, 10),
    "poisson_posterior, Clayton(1), 2 × 20": lambda x: cd.poisson_posterior(cd.Clayton(x), [20] * 2, 10),
    "poisson_posterior, Clayton(1), 2 × 200": lambda x: cd.poisson_posterior(cd.Clayton(x), [200] * 2, 100),
    "poisson_posterior, Additive, 50 × 200": lambda x: cd.poisson_posterior(Additive(x / 2, d=50), MANY, 200),
    "poisson_posterior, Hierarchical, 50 × 200": lambda x: cd.poisson_posterior(
        cd.Hierarchical(x, d=50), MANY, 200
    ),
    "poisson_posterior, Compound(1.5), pumps": lambda x: cd.poisson_posterior(
        Compound(1.5 * x, d=10), *PUMPS
    ),
    "poisson_posterior, Clayton(1), pumps": lambda x: cd.poisson_posterior(cd.Clayton(x, d=10), *PUMPS),
    "poisson_posterior, Thinned(0.5), pumps": lambda x: cd.poisson_posterior(cd.Thinned(x / 2, d=10), *PUMPS),
    "survival_posterior, Clayton(1), leukaemia": lambda x: cd.survival_posterior(
        cd.Clayton(x, a=2), *datasets.leukaemia(), range(0, 36, 5)
    ),
    "species_posterior, Compound(2), 2 plots": lambda x: plots(Compound(2 * x, a=35)),
    "species_posterior, Compound(2), 10 plots": lambda x: plots(Compound(2 * x, d=10, a=35)),
    "species_posterior, Compound(2), 50 plots": lambda x: plots(Compound(2 * x, d=50, a=35)),
    "species_posterior, Clayton(2), 10 plots": lambda x: plots(cd.Clayton(2 * x, d=10, a=35)),
    "index_posterior, Compound, 10 plots": lambda x: cd.index_posterior(
        Compound, plots, definition="published", d=10, a=35 * x
    ),
    "crvdep measure compound": lambda x: command(f"measure compound --phi {x}"),
    "crvdep calibrate, all families": lambda x: command(f"calibrate --target {x / 2} --definition talk"),
}


def single_calls(wanted: str = "") -> None:
    print(f"\n{'':<48}{'ms':>10}{'peak MB':>10}")
    for name, task in TASKS.items():
        if wanted in name:
            tracemalloc.start()
            task(0.97)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print(f"{name:<48}{1e3 * seconds(task, 3):>10.1f}{peak / 1e6:>10.0f}", flush=True)


if __name__ == "__main__":
    if not sys.argv[1:]:
        against_the_baseline()
        against_d()
        import_time()
    single_calls(*sys.argv[1:2])
