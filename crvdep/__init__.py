"""Dependence between random measures, measured in the Wasserstein distance."""

from .marginals.base import Marginal
from .marginals.gamma import Gamma, GeneralizedGamma
from .measures.bounds import compound_k, intensity_bound, levy_distance, truncated_distance
from .measures.discrete import discretize
from .measures.index import wid
from .models.base import Model
from .models.compound import Compound
from .models.shared import Additive, Blocks, Exchangeable, Independent
from .numerics.estimate import AccuracyError, Estimate

__all__ = [
    "AccuracyError",
    "Additive",
    "Blocks",
    "Compound",
    "Estimate",
    "Exchangeable",
    "Gamma",
    "GeneralizedGamma",
    "Independent",
    "Marginal",
    "Model",
    "compound_k",
    "discretize",
    "intensity_bound",
    "levy_distance",
    "truncated_distance",
    "wid",
]
