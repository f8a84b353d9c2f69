"""What a user of a release may have stored or relied on.

With a release first on the path, `python tests/stored.py FOLDER` writes it down for `tests/release`.
"""

import inspect
import json
import lzma
import pickle
import sys
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import click
import numpy as np
from scipy import stats

import crvdep as cd
from crvdep.posterior.fitting import Fit, fit_counts, fit_species, fit_survival

#: What the chapters import, or the manual names, outside the root.
MODULES = {
    "datasets": "leukaemia penguins pumps trees read_counts read_measurements read_species read_survival "
    "EventCounts Trial",
    "explorer": "explorer_data explorer_html show_explorer show_slider jumps_panel Axis Frame Mark Panel",
    "families": "FAMILIES Family",
    "models": "directed_series gamma_latent subset_latent",
    "plotting": "BLUE ORANGE GREEN RED PURPLE SKY GREY COLOURS PENS INDEX_LABELS STYLE panels typical_jumps "
    "plot_plane plot_jumps plot_moves plot_optimal_map plot_groups plot_index_posterior note_outside",
    "posterior.fitting": "fit_a fit_counts fit_species fit_survival Fit",
    "reporting": "show table headline check_close check_below largest_difference smallest_margin "
    "fingerprint figure_data for_paper Verbatim",
    "rerun.chapters": "book_root",
}
MEMBERS = {
    "Model": "sum_tail companions tail_of_sum cross_moment spread off_diagonal draw_masses symmetric bounds "
    "sampled mean_jumps tie_ratio latent scaled series tolerance",
    "Marginal": "density tail inverse_tail moment",
    "ParameterPrior": "pdf logpdf cdf ppf rvs",
    "Atoms": "weights",
    "IndexCurve": "index parameter source error",
    "IndexPosterior": "pdf cdf ppf interval sample",
    "PoissonPosterior": "sample interval",
    "SpeciesPosterior": "sample interval forecast diversity overlap",
    "Forecast": "sample interval",
    "Quantity": "sample interval",
    "MixturePosterior": "density interval density_error density_draws",
    "Fit": "summary plot check to_arviz",
    "SurvivalPosterior": "sample interval",
}
#: Users are given these, and do not build them.
RESULTS = Exception | cd.ParameterPrior | cd.IndexCurve | cd.IndexPosterior | Fit | cd.Check
RESULTS |= cd.Forecast | cd.Quantity | cd.MixturePosterior


def bump(x):
    return np.exp(-50 * (x - 5) ** 2)


def plane_density(x, y):
    return np.exp(-x - y)


@dataclass(frozen=True, repr=False)
class Half(cd.Model):
    def companions(self, log_x, group, u):
        return np.where(u[:, 1:] < 0.5, log_x[:, None], -np.inf)


def spelled(default):
    """A module's repr says where it is installed, so its name stands for it."""
    return default.__name__ if inspect.ismodule(default) else repr(default)


def arguments(thing):
    """The name, kind and default of each argument; None for a constant."""
    if not callable(thing) or (inspect.isclass(thing) and issubclass(thing, RESULTS)):
        return None
    if inspect.isclass(thing):
        thing = thing.__new__ if issubclass(thing, float | tuple | str) else thing.__init__
    return [
        [p.name, p.kind.name, None if p.default is p.empty else spelled(p.default)]
        for p in inspect.signature(thing).parameters.values()
    ]


def find(name):
    module, _, path = name.partition(":")
    thing = import_module(module)
    for part in path.split("."):
        thing = getattr(thing, part)
    return thing


def flags():
    """For each command, its options and arguments with the number of values that each takes."""
    return {
        name: {flag: p.nargs for p in command.params for flag in p.opts}
        | {
            f"choice {c}": 0
            for p in command.params
            if isinstance(p.type, click.Choice)
            for c in p.type.choices
        }
        for name, command in find("crvdep.cli:main").commands.items()
    }


def interface():
    names = [f"crvdep:{name}" for name in cd.__all__]
    names += [f"crvdep:{owner}.{name}" for owner, own in MEMBERS.items() for name in own.split()]
    names += [f"crvdep.{module}:{name}" for module, own in MODULES.items() for name in own.split()]
    return {"names": {name: arguments(find(name)) for name in names}, "flags": flags()}


def objects():
    trial, woods = find("crvdep.datasets:leukaemia")(), [[3, 1, 0], [2, 0, 4]]
    _, failures, hours = find("crvdep.datasets:pumps")()
    fit = fit_counts([1, 6], [2, 3], cd.Additive, definition="talk", a=1)
    printed = fit_species(woods, [cd.Compound, cd.Thinned, cd.Hierarchical], definition="published")
    repr(printed)  # which keeps its draws, its tables and its check
    shares = cd.species_posterior(cd.Additive(0.5), woods)
    birds = [-2.1, -1.8, 3.0, -1.9, 2.7, 3.3], list("aaabbb")
    return {
        "Independent": cd.Independent(d=3),
        "Exchangeable": cd.Exchangeable(a=2),
        "Additive": cd.Additive(0.3, marginal=cd.MarginalFromDensity(bump, scale=5)),
        "Blocks": cd.Blocks([2, 1]),
        "Thinned": cd.Thinned(0.4, d=3, marginal=cd.Gamma(2)),
        "Compound": cd.Compound(2, d=3, a=1.5, marginal=cd.GeneralizedGamma(0.3, 2)),
        "Clayton": cd.Clayton(1.5),
        "Hierarchical": cd.Hierarchical(2, a=3),
        "GeneralCompound": cd.GeneralCompound(cd.Gamma(), stats.lognorm(0.2)),
        "FromDensity": cd.FromDensity(plane_density),
        "FromJumps": cd.FromJumps([[2, 1], [1, 2]], [0.5, 0.5]),
        "Model": Half(),
        "Estimate": cd.wid(cd.Compound(1)),
        "Atoms": cd.sample_measure(cd.Compound(1), rng=0),
        "ParameterPrior": cd.parameter_prior(
            cd.Compound, stats.beta(2, 2), definition="talk", bounds=(0.1, 9)
        ),
        "PoissonPosterior": cd.poisson_posterior(cd.Compound(1), [1, 6], [2, 3]),
        "SurvivalPosterior": cd.survival_posterior(cd.Compound(1), *trial, [0, 10, 35]),
        "SpeciesPosterior": shares,
        "Forecast": shares.forecast(5),
        "Quantity": shares.diversity(2),
        "MixturePosterior": cd.mixture_posterior(cd.Additive(0.5, a=0.3), *birds),
        "Fit, mixture": cd.fit_mixture(*birds, cd.Additive, definition="published", a=0.3),
        "SpeciesPosterior, hierarchical": cd.species_posterior(cd.Hierarchical(2, d=3), [*woods, [1, 1, 1]]),
        "IndexCurve": cd.index_curve(cd.Compound, definition="published", d=3),
        "IndexPosterior": fit.index,
        "Fit": fit,
        "Fit, species": fit_species(woods, cd.Additive, definition="talk", a=1),
        "Fit, survival": fit_survival(*trial, cd.Hierarchical, definition="published"),
        "Fit, printed": printed,
        "Check": printed.check(),
        "Trial": trial,
        "EventCounts": find("crvdep.datasets:pumps")(),
        "PoissonPosterior, sampled": cd.poisson_posterior(cd.Compound(1, d=10), failures, hours),
    }


def readings(thing):
    """Numbers that show an object to be whole."""
    if isinstance(thing, cd.Model):
        mean = cd.poisson_posterior(thing, np.arange(thing.d), 2).mean
        found = [thing.d, thing.a, cd.wid(thing), cd.correlation(thing), thing.sum_tail(1.0), mean]
    elif isinstance(thing, cd.Estimate):
        found = [thing, 1e12 * thing.error]
    elif isinstance(thing, cd.Atoms):
        found = [thing.locations, thing.weights, cd.normalize(thing).weights]
    elif isinstance(thing, cd.ParameterPrior):
        found = [thing.bounds, thing.reach, thing.mass_lost, thing.pdf(1), thing.cdf(2), thing.ppf(0.3)]
    elif isinstance(thing, cd.IndexCurve):
        found = [thing.reach, thing.index(2), thing.parameter(0.3), 1e6 * thing.error]
    elif isinstance(thing, cd.IndexPosterior):
        found = [
            thing.mean,
            [] if thing.log_evidence is None else thing.log_evidence,
            thing.pdf(0.4),
            thing.cdf(0.4),
            thing.interval(),
            thing.model.a,
        ]
    elif isinstance(thing, cd.Check):
        found = [thing.passed, thing.table["expected"]]
    elif isinstance(thing, tuple):
        found = [thing[1]]
    elif isinstance(thing, Fit):
        found = [thing.a, len(thing.notes), *map(readings, (thing.index, thing.model, thing.posterior))]
    elif isinstance(thing, cd.SpeciesPosterior):
        found = [thing.share, thing.unseen, thing.log_evidence, 1e6 * thing.error]
    elif isinstance(thing, cd.Forecast):
        found = [thing.richness, thing.shared, thing.total, thing.error, thing.interval(of="total")]
    elif isinstance(thing, cd.Quantity):
        found = [thing.mean, thing.error, thing.interval()]
    elif isinstance(thing, cd.MixturePosterior):
        found = [thing.n_clusters, thing.clusters, thing.similarity, thing.density([0]), thing.interval([3])]
        found += [thing.base.scale, thing.diagnostics]
    elif isinstance(thing, cd.PoissonPosterior):
        found = [
            thing.mean,
            thing.sd,
            thing.log_evidence,
            1e12 * thing.log_evidence.error,
            1e12 * thing.error,
        ]
    else:
        found = [thing.edges, *thing["placebo"], *thing["6-MP"], thing.log_evidence, 1e12 * thing.error]
    return np.concatenate([np.ravel(x) for x in found]).tolist()


def lines(parts):
    """JSON with an entry to a line."""
    blocks = [
        f'"{part}": {{\n' + ",\n".join(f'"{name}": {json.dumps(x)}' for name, x in entries.items()) + "\n}"
        for part, entries in parts.items()
    ]
    return "{" + ", ".join(blocks) + "}\n"


def write(folder):
    things = objects()
    expected = {name: readings(thing) for name, thing in things.items()}  # first, to fill the caches
    things["GeneralCompound"] = objects()["GeneralCompound"]  # its caches would take megabytes
    pickles = {name: pickle.dumps(thing) for name, thing in things.items()}
    (folder / "pickles.xz").write_bytes(lzma.compress(pickle.dumps((pickles, expected))))
    (folder / "interface.json").write_text(lines(interface()))


if __name__ == "__main__":
    import_module("stored").write(Path(sys.argv[1]))  # so that the pickles name this module
