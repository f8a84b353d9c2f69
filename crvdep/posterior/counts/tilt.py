"""The proposal for the latent values, by the cross-entropy method.

Among Poisson processes, the nearest to the posterior has its mean multiplicities as intensity. So each round
of pilot draws moves the tilt θ, in each band of sizes, by

    log(posterior mean of the number of values / its mean under the proposal).
"""

import numpy as np
from scipy import special

from ...core.arrays import Array, Integers
from ...numerics.laws import REPLICATES
from ...numerics.logarithms import log, log_sum
from .latent_sample import Batch, LatentSample, effective_size, too_few_draws

_PILOT = 256  # draws in a round: enough to show the mean of a band
_LARGE_PILOT = 8 * _PILOT  # for uneven weights, which need so many draws that a better tilt pays for itself
_ROUNDS = 12  # at most; any tilt leaves the weights unbiased
_FEWEST_EFFECTIVE = _PILOT / 8  # with fewer, a step would follow a few lucky draws
_POWERS = 0.7 ** np.arange(40)  # to temper the weights with, from the mildest
_BAND = 0.7  # in the log-size: wide enough for a pilot to have values in it
_DEFENCE_BAND = 0.05  # narrow, since the likelihood of a large value is sharp
_DEFENCE = 0.1  # the share of draws that get a second value like the last one
_COUNTLESS = 1e12  # values in a band whose gap is rounding, and no sign of the data
_SMALL_SPARED = 0.02  # of the chance of being last. A small value that is spared is still drawn
_LARGE_SPARED = 1e-7  # of the mean square. A large one seldom is, so it must not count even in μ²


def _bands(latent: LatentSample, width: float) -> Integers:
    return np.floor(latent.log_sizes / width).astype(int)


class Tilt:
    """The log-ratio of the proposal's intensity to the prior's. Being by bands, it serves any nodes."""

    def __init__(self) -> None:
        #: What each band adds to the exponential tilt.
        self.correction: dict[int, float] = {}
        #: The log-ratio of a defensive intensity, which is added to that.
        self.defence: dict[int, float] = {}

    def at(self, latent: LatentSample) -> Array:
        correction = [self.correction.get(band, 0.0) for band in _bands(latent, _BAND)]
        defence = [self.defence.get(band, -np.inf) for band in _bands(latent, _DEFENCE_BAND)]
        return np.logaddexp(latent.exponential_tilt() + correction, defence)

    def move_toward(self, latent: LatentSample, typical: Array, effective: float) -> None:
        """`typical` has the posterior mean multiplicities, from so many effective draws."""
        bands, band_of = np.unique(_bands(latent, _BAND), return_inverse=True)
        wanted = effective * np.bincount(band_of, typical)
        proposed = effective * np.bincount(band_of, np.exp(latent.log_intensity + self.at(latent)))
        # A gap that noise explains moves nothing: every needless tilt adds variance.
        significant = ((wanted - proposed) ** 2 > proposed) & (proposed < _COUNTLESS)
        steps = np.log((wanted + 2) / (proposed + 2)) * significant
        self.correction = {
            band: self.correction.get(band, 0.0) + step for band, step in zip(bands, steps, strict=True)
        }

    def defend(self, latent: LatentSample, last: Array) -> None:
        """Give some draws a second value like the last one, whose law is `last`.

        It can be too rare for a pilot to see, yet carry weight that the scatter would then miss.
        """
        bands, band_of = np.unique(_bands(latent, _DEFENCE_BAND), return_inverse=True)
        prior = np.bincount(band_of, np.exp(latent.log_intensity)).clip(1e-300)
        log_ratios = log(_DEFENCE * np.bincount(band_of, last)) - np.log(prior)
        self.defence = dict(zip(bands, log_ratios, strict=True))


def _tempering(log_weights: Array) -> float:
    """The power of the weights that leaves enough effective draws. Below 1, it makes a step shorter."""
    for power in _POWERS:
        if effective_size(power * log_weights) > _FEWEST_EFFECTIVE:
            return power
    return 0.7 ** len(_POWERS)


def _law_of_last(latent: LatentSample, batch: Batch, log_totals: Array, weights: Array) -> Array:
    """The chance that each node is the last value, from each draw's log-total and its weight."""
    given_draw = np.exp(batch.log_weights - log_totals[:, None].clip(-1e300))
    chances = np.zeros(len(latent.log_sizes))
    chances[latent.last[:-1]] = weights @ given_draw[:, :-1]
    return chances


def _spare_unlikely_last(latent: LatentSample, last: Array) -> None:
    """The nodes that are seldom last are most of the work."""
    squares = special.softmax(log(last.clip(1e-300)) + 2 * latent.log_sizes)
    smallest = np.searchsorted(np.cumsum(last), 1 - _SMALL_SPARED)
    largest = np.searchsorted(np.cumsum(squares), _LARGE_SPARED)
    low, high = latent.log_sizes[np.minimum([smallest, largest], len(last) - 1)]
    latent.restrict_last(low, high)


def learn_tilt(latent: LatentSample, *, cheap: bool) -> Tilt:
    """This also sets the saddles and the last values of `latent`. Only `cheap` draws get a large pilot."""
    tilt = Tilt()
    log_proposal = latent.log_intensity + tilt.at(latent)
    likely_last = special.softmax(log_proposal + 2 * latent.log_sizes)
    latent.find_saddles(np.exp(log_proposal) + likely_last)

    size = _PILOT
    untempered_rounds = 0
    for seed in range(REPLICATES, REPLICATES + _ROUNDS):
        batch = latent.batch(tilt.at(latent), size, seed)
        log_totals = log_sum(batch.log_weights, 1)
        if not np.isfinite(log_totals).any():
            raise too_few_draws(0)
        power = _tempering(log_totals)
        weights = special.softmax(power * log_totals)
        effective = effective_size(power * log_totals)

        typical = weights @ batch.multiplicity[:, :-1]
        last = _law_of_last(latent, batch, log_totals, weights)
        tilt.move_toward(latent, typical, effective)
        tilt.defend(latent, last)

        if power == 1:
            untempered_rounds += 1
        if power < 1 or untempered_rounds == 1:
            latent.find_saddles(typical + last)
        if power == 1 and untempered_rounds == 1:
            _spare_unlikely_last(latent, last)
        if untempered_rounds >= 2:
            if effective > size / 2 or size == _LARGE_PILOT or not cheap:
                break
            size = _LARGE_PILOT
    return tilt
