"""Poisson counts. `posterior` chooses among the routes, which have a file each."""

from .posterior import PoissonPosterior, poisson_posterior

__all__ = ["PoissonPosterior", "poisson_posterior"]
