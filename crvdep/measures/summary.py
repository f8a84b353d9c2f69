"""The quick measures of one model, for the explorer and the prompt."""

from ..core.estimate import Estimate, root, scaled
from ..models.base import Model, checked
from .correlation import correlation
from .distance.exact import moment_bound
from .index import index_from
from .levy_cost import cost


def summary(model: Model) -> dict[str, Estimate]:
    """Both indices, the correlation of the first two groups, and the bounds on d_W."""
    square = cost(checked(model))
    return {
        "wid_talk": index_from(square, model, "talk"),
        "wid_published": index_from(square, model, "published"),
        "correlation": correlation(model),
        "moment_bound": moment_bound(model),
        "intensity_bound": root(scaled(square, model.a)),
    }
