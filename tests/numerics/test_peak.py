import numpy as np
import pytest

from crvdep import AccuracyError
from crvdep.posterior.numerics.peak import profiles


def test_an_integrand_that_underflows_at_its_peak_is_refused():
    with pytest.raises(AccuracyError, match="too unlikely"):
        profiles(lambda x: np.full(len(x), -np.inf), np.zeros(2), np.eye(2), 30)
