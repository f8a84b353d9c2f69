from pathlib import Path

import pytest
from click.testing import CliRunner

from crvdep.cli import main
from crvdep.families import FAMILIES
from crvdep.priors.export import LANGUAGES, require_name

#: From `stanc --dump-stan-math-signatures` in Stan 2.39, without the densities, generators and their like.
STAN_FUNCTIONS = Path(__file__).with_name("stan_functions.txt").read_text(encoding="utf-8").split()
#: Stan has these too, and does not list them.
STAN_VARIADIC = ["reduce_sum", "reduce_sum_static", "ode_rk45", "ode_bdf_tol", "dae", "solve_newton"]
ORDINARY = ["f", "phi", "curve", "shared_part", "log_phi", "to_phi", "get_phi", "inv_index", "inverse_index"]


def allowed(name, language):
    try:
        require_name(name, language)
    except ValueError:
        return False
    return True


@pytest.mark.parametrize(
    ("language", "names"),
    [
        ("stan", [*STAN_FUNCTIONS, *STAN_VARIADIC, "normal_lpdf", "std_normal_cdf"]),
        ("r", ["exp", "sqrt", "sum", "gamma", "plogis", "pi", "T"]),
        ("python", ["abs", "sum", "pow", "float", "numpy"]),
    ],
)
def test_built_in_names_are_refused(language, names):
    assert [name for name in names if allowed(name, language)] == []


@pytest.mark.parametrize("language", LANGUAGES)
def test_default_and_ordinary_names_are_allowed(language):
    defaults = [f"{family.parameter}_from_index" for family in FAMILIES.values()]
    names = [*defaults, "parameter_from_index", *ORDINARY]
    assert [name for name in names if not allowed(name, language)] == []


def test_the_command_refuses_a_function_of_stan():
    result = CliRunner().invoke(main, "export compound --definition talk --to stan --name Phi")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "already has a meaning in stan" in result.stderr
