"""The search for one `a`."""

from functools import partial

import numpy as np
import pytest
from scipy import optimize, special

from crvdep import AccuracyError, Independent
from crvdep.posterior.fitting import fit_a


@pytest.mark.parametrize("noise", [0, 0.02])
def test_a_solves_the_equation_of_ewens_in_few_fits(noise):
    """One Dirichlet process with k species in n observations has k = a(ψ(a + n) − ψ(a)) at the maximum."""
    k, n, calls, rng = 400, 4000, [], np.random.default_rng(0)

    def ewens(model):
        calls.append(a := model.a)
        return k * np.log(a) + special.gammaln(a) - special.gammaln(a + n) + noise * rng.normal()

    truth = optimize.brentq(lambda a: a * (special.digamma(a + n) - special.digamma(a)) - k, 1, 1e3)
    assert fit_a(Independent(a=10), ewens).a == pytest.approx(truth, rel=0.03)
    assert len(calls) <= 15


def test_a_failure_is_passed_by_unless_it_hides_the_peak():
    def evidence(model, limit):
        if model.a > limit:
            raise AccuracyError("the draws ran out")
        return -20 * np.log(model.a / 5) ** 2

    assert fit_a(Independent(a=4), partial(evidence, limit=7)).a == pytest.approx(5, rel=0.03)
    with pytest.raises(AccuracyError, match="the draws ran out"):
        fit_a(Independent(), partial(evidence, limit=3))
