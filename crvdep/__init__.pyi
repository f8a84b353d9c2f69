from . import models as models
from . import posterior as posterior
from .core.estimate import AccuracyError, Estimate, RuledOut
from .marginals.base import Marginal
from .marginals.density import MarginalFromDensity
from .marginals.gamma import Gamma, GeneralizedGamma
from .measures.bounds import compound_k, intensity_bound, levy_distance, truncated_distance
from .measures.correlation import correlation, normalized_correlation
from .measures.distance.discrete import discretize, empirical_distance
from .measures.distance.exact import crv_distance, moment_bound, set_distance
from .measures.index import wid
from .models.additive import Additive, Exchangeable, Independent
from .models.base import Model
from .models.bivariate import FromDensity
from .models.blocks import Blocks
from .models.clayton import Clayton
from .models.compound import Compound
from .models.general import GeneralCompound
from .models.hierarchical import Hierarchical
from .models.jumps import FromJumps
from .models.thinned import Thinned
from .posterior.counts.posterior import PoissonPosterior, poisson_posterior
from .posterior.counts.study import fit_counts
from .posterior.fitting.check import Check
from .posterior.fitting.fit import Fit
from .posterior.index import IndexPosterior, index_posterior
from .posterior.mixture import MixturePosterior, NormalInverseWishart, mixture_posterior
from .posterior.mixture.fit import fit_mixture
from .posterior.species.forecast import Forecast, Quantity
from .posterior.species.posterior import SpeciesPosterior, species_posterior
from .posterior.species.study import fit_species
from .posterior.survival.posterior import SurvivalPosterior, survival_posterior
from .posterior.survival.study import fit_survival
from .priors.calibration import calibrate
from .priors.curve import IndexCurve, index_curve
from .priors.laws import ParameterPrior, parameter_prior
from .priors.scale import match_moments
from .sampling import Atoms, sample_measure, sample_vector
from .sampling.transforms import kernel_mixture, normalize, survival_curves

__all__ = [
    "AccuracyError",
    "Additive",
    "Atoms",
    "Blocks",
    "Check",
    "Clayton",
    "Compound",
    "Estimate",
    "Exchangeable",
    "Fit",
    "Forecast",
    "FromDensity",
    "FromJumps",
    "Gamma",
    "GeneralCompound",
    "GeneralizedGamma",
    "Hierarchical",
    "Independent",
    "IndexCurve",
    "IndexPosterior",
    "Marginal",
    "MarginalFromDensity",
    "MixturePosterior",
    "Model",
    "NormalInverseWishart",
    "ParameterPrior",
    "PoissonPosterior",
    "Quantity",
    "RuledOut",
    "SpeciesPosterior",
    "SurvivalPosterior",
    "Thinned",
    "calibrate",
    "compound_k",
    "correlation",
    "crv_distance",
    "discretize",
    "empirical_distance",
    "fit_counts",
    "fit_mixture",
    "fit_species",
    "fit_survival",
    "index_curve",
    "index_posterior",
    "intensity_bound",
    "kernel_mixture",
    "levy_distance",
    "match_moments",
    "mixture_posterior",
    "moment_bound",
    "normalize",
    "normalized_correlation",
    "parameter_prior",
    "poisson_posterior",
    "sample_measure",
    "sample_vector",
    "set_distance",
    "species_posterior",
    "survival_curves",
    "survival_posterior",
    "truncated_distance",
    "wid",
]
