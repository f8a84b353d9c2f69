"""A latent value for any model: the jump of the group that leads, with what the others get.

Any group could have led a given jump, so each counts with its share of the squared length:

    ∫ f ρ = Σᵢ ∫ E[f(v) vᵢ²/‖v‖² | vᵢ = x] ρ₁(dx).

The integral over x is by quadrature. The mean, which is under the Palm law, is by draws.
"""

import numpy as np

from ...models.jump_series import JumpSeries
from ...numerics.laws import sobol
from .kernels import PointKernel
from .nodes import Latent, Needs, Nodes
from .rule import rule

_JUMPS = 64  # for each node of the leader's rule. Every draw is a node of its own
_LEAST_NODES = 2**13  # of all the leaders together, so that a short rule still has a fair sample


def sampled_latent(series: JumpSeries) -> Latent:
    """From draws alone. The order of the rule is their seed."""
    d = series.d

    def nodes(needs: Needs) -> Nodes:
        log_x, log_masses = rule(series.table, needs)
        copies = max(_JUMPS // d, 2, _LEAST_NODES // d // len(log_x))
        log_x = np.repeat(log_x, copies)
        rows = d * len(log_x)
        # A net has 2ᵏ points. Each leader gets a block of them.
        uniforms = sobol(1 << rows.bit_length(), d, needs.order)[:rows].reshape(d, -1, d)
        log_v, log_shares = zip(*map(series.weighted, [log_x] * d, range(d), uniforms), strict=True)
        log_masses = np.repeat(log_masses, copies) - np.log(copies) + log_shares
        return Nodes(log_masses.ravel(), [PointKernel(sizes) for sizes in np.concatenate(log_v).T.copy()])

    return Latent(nodes, sampled=True)
