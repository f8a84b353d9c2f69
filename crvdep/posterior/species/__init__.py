"""Tables of species, under the normalised measures."""

from .posterior import SpeciesPosterior, species_posterior

__all__ = ["SpeciesPosterior", "species_posterior"]
