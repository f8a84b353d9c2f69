"""The talk's three transformations T, applied to each group of a drawn measure."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ..core.arguments import NON_NEGATIVE, REAL, instance
from ..core.arrays import Array
from ..core.progress import progress
from ..numerics.logarithms import log_sum
from .draws import Atoms

_BLOCK = 2**20  # values of a kernel in memory at a time


def _checked(atoms: Atoms) -> Atoms:
    return instance("atoms", atoms, Atoms, "sample_measure(model)")


def normalize(atoms: Atoms) -> Atoms:
    r"""Divide each group by its total mass, which gives the probabilities :math:`\mu_i/\mu_i(\mathbb X)`.

    Parameters
    ----------
    atoms : Atoms

    Returns
    -------
    Atoms
        At the same locations, with weights that sum to 1 in each group.

    Raises
    ------
    ValueError
        If a group has no mass, which a model with finitely many jumps allows.

    See Also
    --------
    sample_measure : Draws the atoms.
    kernel_mixture : Smooths them into a density.

    Examples
    --------
    >>> import numpy as np
    >>> from crvdep import Atoms, normalize
    >>> normalize(Atoms(np.array([0.2, 0.7]), np.log([[1, 2], [3, 2]]))).weights
    array([[0.25, 0.5 ],
           [0.75, 0.5 ]])
    """
    largest = _checked(atoms).log_weights.max(axis=0, initial=-np.inf)
    if np.isneginf(largest).any():
        raise ValueError(
            f"atoms cannot be normalised: group {largest.argmin()} has no mass, which a model with "
            "finitely many jumps allows"
        )
    shifted = atoms.log_weights - largest  # first, or huge logarithms would swallow the sum
    return Atoms(atoms.locations, shifted - log_sum(shifted, 0))


def survival_curves(atoms: Atoms, t: ArrayLike) -> Array:
    r"""The survival curves :math:`S_i(t) = \exp(-\mu_i((0, t]))`.

    Parameters
    ----------
    atoms : Atoms
    t : float or array
        Times, not negative.

    Returns
    -------
    ndarray, shape (…, d)
        The shape of `t`, then the group.

    Raises
    ------
    ValueError
        If an atom lies at a negative time.

    See Also
    --------
    sample_measure : Draws the atoms.
    survival_posterior : Curves from data.

    References
    ----------
    Epifani and Lijoi (2010). Nonparametric priors for vectors of survival functions. Statistica Sinica 20,
    1455–1484.

    Examples
    --------
    >>> import numpy as np
    >>> from crvdep import Atoms, survival_curves
    >>> atoms = Atoms(np.array([0.2, 0.7]), np.log([[1, 2], [3, 2]]))
    >>> survival_curves(atoms, [0.1, 0.5]).round(3)
    array([[1.   , 1.   ],
           [0.368, 0.135]])
    """
    t = NON_NEGATIVE.array("t", t)
    if (_checked(atoms).locations < 0).any():
        raise ValueError(
            f"atoms must lie at times in {NON_NEGATIVE}, got one at {atoms.locations.min():g}; draw them "
            "with a base such as scipy.stats.expon()"
        )
    order = np.argsort(atoms.locations)
    jumps = np.pad(atoms.weights[order], ((1, 0), (0, 0)))  # a first row of 0, for times before any atom
    cumulative_hazard = np.cumsum(jumps, axis=0)
    atoms_passed = np.searchsorted(atoms.locations[order], t, side="right")
    return np.exp(-cumulative_hazard[atoms_passed])


def kernel_mixture(atoms: Atoms, kernel: Callable[[Array, Array], ArrayLike], x: ArrayLike) -> Array:
    r"""The mixtures :math:`\int k(x, y)\,\mu_i(dy)`: hazards, or densities if the atoms were normalised.

    Parameters
    ----------
    atoms : Atoms
    kernel : function of x and y
        It gets a column of points and a row of locations, and must broadcast.
    x : float or array
        The points.

    Returns
    -------
    ndarray, shape (…, d)
        The shape of `x`, then the group.

    Raises
    ------
    TypeError
        If `kernel` is not a function.

    See Also
    --------
    sample_measure : Draws the atoms.
    normalize : Makes them probabilities.

    Examples
    --------
    >>> import numpy as np
    >>> from crvdep import Atoms, kernel_mixture
    >>> atoms = Atoms(np.array([0.2, 0.7]), np.log([[1, 2], [3, 2]]))
    >>> kernel_mixture(atoms, lambda x, y: y <= x, [0.5, 1])
    array([[1., 2.],
           [4., 4.]])
    """
    x = REAL.array("x", x)
    weights = _checked(atoms).weights
    if not callable(kernel):
        raise TypeError(f"kernel must be a function of a point and a location, got {kernel!r}")
    d = weights.shape[1]
    points = x.reshape(-1, 1)
    mixtures = np.zeros((x.size, d))
    step = max(_BLOCK // max(x.size, 1), 1)
    for start in progress(range(0, len(weights), step), "kernel_mixture"):
        block = slice(start, start + step)
        locations = atoms.locations[None, block]
        values = REAL.array("kernel(x, y)", np.asarray(kernel(points, locations), dtype=float))
        mixtures += np.broadcast_to(values, (x.size, locations.size)) @ weights[block]
    return mixtures.reshape(*x.shape, d)
