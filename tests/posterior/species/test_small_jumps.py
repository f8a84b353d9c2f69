"""With σ near 1, much of the mass lies in jumps near the end of floats."""

import math

import numpy as np
import pytest
from scipy import integrate

import crvdep as cd

TABLE = np.array([[3, 1], [2, 4]])


def pooled_evidence(sizes, sigma, a):
    """The chance of a partition under the normalised generalised gamma process."""
    n, k = sum(sizes), len(sizes)

    def integrand(log_u):
        tilt = 1 + math.exp(log_u)
        return math.exp(n * log_u - a * (tilt**sigma - 1) / sigma) * tilt ** (k * sigma - n)

    integral, _ = integrate.quad(integrand, -30, 20, points=[-2, 0, 2], epsabs=0, epsrel=1e-10)
    rising = math.prod(math.gamma(size - sigma) / math.gamma(1 - sigma) for size in sizes)
    return a**k * rising * integral / math.gamma(n)


@pytest.mark.parametrize("sigma", [0.93, 0.95])
@pytest.mark.parametrize(("family", "parameter"), [(cd.Compound, 1e6), (cd.Clayton, 100)])
def test_nearly_equal_groups_have_the_unseen_share_of_the_pooled_data(family, parameter, sigma):
    model = family(parameter, a=30, marginal=cd.GeneralizedGamma(sigma))
    pooled = pooled_evidence([5, 5, 1], sigma, 30) / pooled_evidence([5, 5], sigma, 30)
    assert cd.species_posterior(model, TABLE).unseen[0] == pytest.approx(pooled, abs=3e-6)


@pytest.mark.parametrize("scale", [1e-7, 1, 1e4])
def test_a_marginal_of_your_own_keeps_its_exponent_at_the_greatest_sigma(scale):
    """With no events, the evidence is e^(−ψ), and ψ(u) = ((1 + u)^σ − 1)/σ."""
    marginal = cd.MarginalFromDensity(
        lambda x: (x / scale) ** -1.95 * np.exp(-x / scale) / scale / math.gamma(0.05), scale=scale
    )
    found = cd.poisson_posterior(cd.Exchangeable(marginal=marginal), [0, 0], np.array([1, 2]) / scale)
    assert found.log_evidence == pytest.approx(-(4**0.95 - 1) / 0.95, abs=1e-8)


@pytest.mark.parametrize("posterior", [cd.species_posterior, cd.poisson_posterior])
def test_a_marginal_with_too_much_mass_below_floats_is_refused(posterior):
    marginal = cd.MarginalFromDensity(lambda x: x**-1.98 * np.exp(-x))
    data = [TABLE] if posterior is cd.species_posterior else [[0, 0], [1, 2]]
    with pytest.raises(cd.AccuracyError, match=r"σ = 0\.98"):
        posterior(cd.Thinned(0.5, marginal=marginal), *data)
