from .base import directed_series
from .latent.base import gamma_latent
from .latent.subsets import subset_latent

__all__ = ["directed_series", "gamma_latent", "subset_latent"]
