"""From data to one posterior, averaged over the family, the index and all else that the user did not fix."""

import lazy_loader

_HOMES = {"fitting.check": ["Check"], "fitting.fit": ["Fit"], "fitting.total_mass": ["fit_a"]}
_HOMES |= {f"{kind}.study": [f"fit_{kind}"] for kind in ("counts", "species", "survival")}
_HOMES |= {"mixture.fit": ["fit_mixture"]}
__getattr__, __dir__, __all__ = lazy_loader.attach("crvdep.posterior", submod_attrs=_HOMES)
