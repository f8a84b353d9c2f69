"""The two ways in which a family of your own can say what makes its groups independent."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ..core.arguments import NON_NEGATIVE, UNIT
from ..core.arrays import Array
from ..marginals.base import Marginal
from ..posterior.latent.families import directed_gamma_latent
from ..posterior.latent.nodes import Latent
from ..posterior.latent.subsets import subsets_latent


def gamma_latent(directing: Marginal, law: Callable[[Array], tuple[Array | float, Array | float]]) -> Latent:
    """For `Model.latent`, where the groups' sizes are independent gamma variables given a latent value x.

    Parameters
    ----------
    directing : Marginal
        The Lévy measure of x, which should be on the scale of the jumps.
    law : function of x
        Gives the shape and the scale at an array of values; either may be one number.

    Returns
    -------
    Latent

    See Also
    --------
    subset_latent : For jumps that are shared or absent.

    Examples
    --------
    The latent value of `Compound(1)` is the directing jump, which is the scale:

    >>> from crvdep import Compound, MarginalFromDensity, poisson_posterior
    >>> directing = MarginalFromDensity(lambda x: 1 / x, support=(0, 1))
    >>> class Scored(Compound):
    ...     def latent(self):
    ...         return gamma_latent(directing, lambda x: (1, x))
    >>> print(poisson_posterior(Scored(1), [1, 6], [2, 3]).mean[0].round(6))
    0.890608
    """
    return directed_gamma_latent(directing.table, law)


def subset_latent(marginal: Marginal, weights: ArrayLike, members: ArrayLike) -> Latent:
    """For `Model.latent`, where each jump is the same in some groups and absent from the rest.

    Parameters
    ----------
    marginal : Marginal
    weights : array, shape (k,)
        The jumps of a subset have the marginal times its weight as their Lévy measure. So the weights of a
        group's subsets sum to 1.
    members : array, shape (k, d)
        A row of zeros and ones for each subset.

    Returns
    -------
    Latent

    Raises
    ------
    ValueError
        If `members` does not have a row for each weight.

    See Also
    --------
    gamma_latent : For jumps that each group rescales.

    Examples
    --------
    The subsets of `Additive(0.3)`:

    >>> from crvdep import Gamma
    >>> from crvdep.models import subset_latent
    >>> latent = subset_latent(Gamma(), [0.7, 0.7, 0.3], [[1, 0], [0, 1], [1, 1]])
    """
    weights = NON_NEGATIVE.array("weights", weights)
    members = UNIT.array("members", 1 * np.array(members), whole=True)  # booleans become numbers
    if members.ndim != 2 or weights.shape != members.shape[:1]:
        raise ValueError(f"members must have a row for each weight, got {members.shape} and {weights.shape}")
    return subsets_latent(marginal, weights, members)
