"""All that exists because of data."""

import lazy_loader

# The earliest pickles look for `PoissonPosterior` here.
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["fitting"], {"counts": ["PoissonPosterior"]})
