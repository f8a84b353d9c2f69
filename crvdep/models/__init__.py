"""The families of models, and what a family of your own may be built from."""

import lazy_loader

_HOMES = {"base": ["directed_series"], "latent": ["gamma_latent", "subset_latent"]}
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submod_attrs=_HOMES)
