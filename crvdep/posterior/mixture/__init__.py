"""Mixtures of normals, whose clusters are species that nobody labelled."""

from .normal import NormalInverseWishart
from .posterior import MixturePosterior, mixture_posterior

__all__ = ["MixturePosterior", "NormalInverseWishart", "mixture_posterior"]
