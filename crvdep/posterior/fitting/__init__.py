"""From data to one posterior, averaged over the family, the index and all else that the user did not fix."""

from .check import Check
from .counts import fit_counts
from .fit import Fit
from .mixture import fit_mixture
from .species import fit_species
from .survival import fit_survival
from .total_mass import fit_a

__all__ = ["Check", "Fit", "fit_a", "fit_counts", "fit_mixture", "fit_species", "fit_survival"]
