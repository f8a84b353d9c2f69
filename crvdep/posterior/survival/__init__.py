"""Right-censored times, as Poisson counts on intervals."""

from .posterior import Curves, SurvivalPosterior, survival_posterior

__all__ = ["Curves", "SurvivalPosterior", "survival_posterior"]
