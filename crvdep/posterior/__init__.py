"""What a model says once it has seen data."""

from .counts.posterior import PoissonPosterior, poisson_posterior

__all__ = ["PoissonPosterior", "poisson_posterior"]
