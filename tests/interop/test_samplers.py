"""The curve in the real Stan, R, PyMC and NumPyro. `make interop-test` installs them."""

import json
import os
import runpy
import shutil
import subprocess
from functools import cache
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from click.testing import CliRunner
from numpyro.diagnostics import effective_sample_size
from numpyro.infer import MCMC, NUTS
from scipy import stats

from crvdep import Additive, Compound, Hierarchical, index_curve, index_posterior, poisson_posterior
from crvdep.cli import main

jax.config.update("jax_enable_x64", True)

MODELS = Path(__file__).parents[2] / "book" / "samplers"
COUNTS = np.array([5, 1, 5, 14, 3, 19, 1, 1, 4, 22])
EXPOSURE = np.array([94.3, 15.7, 62.9, 126, 5.24, 31.4, 1.05, 1.05, 2.1, 10.5])
CURVES = {
    "rising": index_curve(Compound, definition="published", d=3),
    "talk": index_curve(Additive, definition="talk"),
    # It falls, has a kink, and reaches neither 0 nor 1.
    "kinked": index_curve(
        lambda w: Additive(min(0.9, 0.3 - w) - w / 10), definition="talk", bounds=(-0.9, 0.2)
    ),
}
INDICES = np.r_[-0.5, 0, 1e-300, 1e-12, 1e-6, np.linspace(0.02, 0.98, 25), 1 - 1e-4, 1, 1.5]
every_curve = pytest.mark.parametrize("name", CURVES)


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_agrees(name, values, gradients, rel=1e-6):
    """Our gradient comes from the curve's other direction, and from no automatic differentiation."""
    curve = CURVES[name]
    ours, inside = curve.parameter(INDICES), (curve.reach[0] < INDICES) & (curve.reach[1] > INDICES)
    assert np.asarray(values) == pytest.approx(ours, rel=1e-11, abs=0)
    if gradients is not None:
        slopes = np.where(inside, curve.direction / curve.chebyshev.index_and_slope(ours)[1], 0)
        assert np.asarray(gradients) == pytest.approx(slopes, rel=rel)


def python_routes(name):
    """The method, and the exported function."""
    scope = {}
    exec(CURVES[name].source("python", name=name), scope)
    return CURVES[name].parameter, scope[name]


def compiled(path):
    """Unoptimised, since compiling takes far longer than running."""
    run(
        "make",
        "O=0",
        f"STANCFLAGS=--include-paths={path.parent}",
        path.with_suffix(""),
        cwd=os.environ["CMDSTAN"],
    )
    return path.with_suffix("")


@every_curve
def test_jax_has_our_values_and_gradients(name):
    for function in python_routes(name):
        both = jax.value_and_grad(lambda index, function=function: function(index, xp=jnp))
        assert_agrees(name, *jax.jit(jax.vmap(both))(INDICES))


@every_curve
def test_pytensor_has_our_values_and_gradients(name):
    index = pt.dvector()
    for function in python_routes(name):
        values = function(index, xp=pt)
        both = pytensor.function([index], [values, pt.grad(values.sum(), index)], mode="FAST_COMPILE")
        assert_agrees(name, *both(INDICES))


def test_a_tensor_needs_its_library():
    with pytest.raises(TypeError, match="xp must be its library"):
        CURVES["rising"].parameter(pt.dscalar())
    with pytest.raises(TypeError, match="xp must be its library"):
        jax.grad(CURVES["rising"].parameter)(0.5)


@every_curve
def test_r_has_our_values_and_slopes(name, tmp_path):
    curve = CURVES[name]
    np.savetxt(tmp_path / "indices", INDICES)
    (tmp_path / "try.R").write_text(
        curve.source("r", name="f")
        + 'x <- scan("indices"); cat(sprintf("%.17g", c(f(x), (f(x + 1e-7) - f(x - 1e-7)) / 2e-7)))'
    )
    values, slopes = np.array(run("Rscript", "try.R", cwd=tmp_path).split(), float).reshape(2, -1)
    assert_agrees(name, values, None)
    inside = (curve.reach[0] + 0.01 < INDICES) & (curve.reach[1] - 0.01 > INDICES)  # for differences
    assert slopes[inside] == pytest.approx(
        curve.direction / curve.chebyshev.index_and_slope(values[inside])[1], rel=1e-6
    )


def test_stan_has_our_values_and_gradients(tmp_path):
    """The gradient of Σ weight·f(index) holds both."""
    size = len(INDICES)
    functions = "".join(curve.source("stan", name=name) for name, curve in CURVES.items())
    declarations = "".join(f"vector[{size}] {name}_weight, {name}_index;" for name in CURVES)
    terms = " + ".join(f"{name}_weight[i] * {name}({name}_index[i])" for name in CURVES)
    (tmp_path / "both.stan").write_text(
        f"functions {{\n{functions}}} parameters {{{declarations}}} "
        f"model {{ for (i in 1:{size}) target += {terms}; }}"
    )
    point = np.tile(np.r_[np.ones(size), INDICES], len(CURVES))
    (tmp_path / "point.json").write_text(json.dumps({"params_r": point.tolist()}))
    arguments = "log_prob unconstrained_params=point.json output file=out.csv sig_figs=17"
    run(compiled(tmp_path / "both.stan"), *arguments.split(), cwd=tmp_path)
    found = pd.read_csv(tmp_path / "out.csv", comment="#", float_precision="round_trip").to_numpy()[0, 1:]
    for name, (values, gradients) in zip(CURVES, found.reshape(-1, 2, size), strict=True):
        assert_agrees(name, values, gradients)


@cache
def pumps_curve():
    return index_curve(Hierarchical, definition="published", d=10)


@cache
def exact_posterior():
    def fit(model):
        return poisson_posterior(model, COUNTS, EXPOSURE)

    return index_posterior(Hierarchical, fit, stats.beta(2, 2), definition="published", d=10)


def assert_is_the_posterior(draws):
    """Mean, variance and three probabilities, each within four Monte Carlo standard errors."""
    exact, draws, levels = exact_posterior(), np.asarray(draws).ravel(), [0.1, 0.5, 0.9]
    statistics = np.c_[draws, (draws - exact.mean) ** 2, draws[:, None] < exact.ppf(levels)]
    errors = statistics.std(axis=0) / np.sqrt(effective_sample_size(statistics[None]))
    print(f"mean {draws.mean():.4f} ± {errors[0]:.4f}, exactly {exact.mean:.4f}")
    assert errors[0] < exact.sd / 25
    assert np.all(np.abs(statistics.mean(axis=0) - [exact.mean, exact.sd**2, *levels]) < 4 * errors)


def export(language, path):
    command = f"export hierarchical --definition published --d 10 --to {language}"
    path.write_text(CliRunner().invoke(main, command, catch_exceptions=False).stdout)


def test_stan_samples_the_posterior(tmp_path):
    export("stan", tmp_path / "curve.stan")
    data = {"d": len(COUNTS), "counts": COUNTS.tolist(), "exposure": EXPOSURE.tolist()}
    (tmp_path / "data.json").write_text(json.dumps(data))
    program = compiled(Path(shutil.copy(MODELS / "pumps.stan", tmp_path)))
    arguments = "sample num_samples=4000 data file=data.json random seed=1 output file=out.csv"
    run(program, *arguments.split(), cwd=tmp_path)
    assert_is_the_posterior(pd.read_csv(tmp_path / "out.csv", comment="#")["I"])


def test_r_samples_the_posterior(tmp_path):
    export("r", tmp_path / "curve.R")
    shutil.copy(MODELS / "pumps.R", tmp_path)
    draws = run("Rscript", "-e", 'source("pumps.R"); cat(draws)', cwd=tmp_path)
    assert_is_the_posterior(np.array(draws.split(), float))


def test_pymc_samples_the_posterior():
    with runpy.run_path(MODELS / "pumps_pymc.py")["model"](pumps_curve(), COUNTS, EXPOSURE):
        trace = pm.sample(3000, tune=500, chains=1, random_seed=1, progressbar=False)
    assert_is_the_posterior(trace.posterior["I"])


def test_numpyro_samples_the_posterior():
    model, curve = runpy.run_path(MODELS / "pumps_numpyro.py")["model"], pumps_curve()
    chain = MCMC(NUTS(model), num_warmup=500, num_samples=4000, progress_bar=False)
    chain.run(jax.random.key(1), curve, COUNTS, EXPOSURE)
    assert_is_the_posterior(chain.get_samples()["I"])
