"""The paper's method (sections 2 to 5) with a rule for silence: warm-started for `--mode paper`, or cold."""

import math
from typing import NamedTuple

import numpy as np

from srccount_rt._util.quickmath import random_state
from srccount_rt.arrays.angles import heading, turn_rad
from srccount_rt.arrays.geometry import Array
from srccount_rt.frontend.frame_ring import FrameRing
from srccount_rt.frontend.grid import BINS
from srccount_rt.frontend.stft import POWER_TO_MEAN_SQUARE
from srccount_rt.messages import Source
from srccount_rt.paper.observations import TOTAL_WEIGHT, BinDirections, BinWindow, Observations
from srccount_rt.paper.sampler import ETA, MEAN, NEW, WEIGHT, XI, Prior, R, sweep
from srccount_rt.paper.seats import Seats
from srccount_rt.track.counter import Track, Tracking

LOUD_BINS = 20  # a talker has at least so many bins far above the noise floor
COLD_GAMMAS = (100.0,) * 75 + (1.0,) * 225  # one for each sweep
WARM_GAMMAS = (100.0, 1.0, 1.0)  # without a short burn-in at every step, new talkers are swallowed by old components

_PRIOR_WEIGHT = 5e-3  # (25)
_LEAST_VARIANCE = 1e-8  # rad²; for audio so clean that every bin agrees
_OWN_RAD = math.radians(9)  # bins this near to a talker are theirs, in whichever component
_SPEAKING_BINS, _SPEAKING_STEPS = 8, 3


class Pruning(NamedTuple):
    """How section 5 picks the talkers from the components."""

    variance_factor: float  # a talker's variance is at most so many times the least
    least_sigma_rad: float = 0.0  # the least is never taken as narrower than this
    least_apart_rad: float = 0.0  # of two nearer than this, the heavier is kept
    least_weight: float = 0.0


COLD_PRUNING = Pruning(10.0)  # as in the paper
# The top of the paper's range misses fewer talkers. In clean audio, slivers would split one and hide another.
WARM_PRUNING = Pruning(15.0, math.radians(2), _OWN_RAD, 0.02 * TOTAL_WEIGHT)


class PaperCounter:
    """A `Counter`. Each bin keeps its label for as long as it stays among the strongest in the window."""

    def __init__(self, array: Array, seed: int = 0, first_id: int = 1) -> None:
        self._array, self._seats = array, Seats(first_id)
        self._random = np.random.default_rng(seed)
        self.use_microphones(np.ones(array.microphones, bool))
        self.forget()

    def use_microphones(self, usable: np.ndarray) -> None:
        self._directions = BinDirections(self._array, usable)

    def forget(self) -> None:
        self._window, self._labels = BinWindow(), FrameRing(np.int64, NEW)

    def step(self, spectra: np.ndarray, audible: np.ndarray | None = None) -> Tracking:
        self._window.append(spectra, self._directions, audible)
        self._labels.append()
        observations = self._window.observations()
        stored = self._labels.values.ravel()
        labels = stored[observations.places]
        components = fit(observations, labels, WARM_GAMMAS, self._random)
        stored[:] = NEW
        stored[observations.places] = labels
        self._window.keep_shifts(observations)
        sources = describe(observations, labels, components, WARM_PRUNING, self._seats)
        return Tracking(sources, [Track(each.id, heading(each.azimuth_deg), each.speaking) for each in sources])


def fit(
    observations: Observations, labels: np.ndarray, gammas: tuple[float, ...], random: np.random.Generator
) -> np.ndarray:
    """Section 4: one sweep for each concentration in `gammas`. Updates `labels`, and returns the components."""
    angles, weights = observations.angles, observations.weights
    prior, state = _prior(angles, weights), random_state(int(random.integers(2**63)))
    for gamma in gammas:
        components = sweep(angles, weights, labels, random.permutation(len(labels)), prior, gamma, state)
    return components


def _prior(angles: np.ndarray, weights: np.ndarray) -> Prior:
    """(25)-(27)."""
    unshifted = turn_rad(np.zeros(1), angles)
    mean = float((weights * unshifted).sum()) / TOTAL_WEIGHT
    variance = float((weights * (unshifted - mean) ** 2).sum()) / TOTAL_WEIGHT
    return Prior(_PRIOR_WEIGHT, _PRIOR_WEIGHT, mean, _PRIOR_WEIGHT * max(variance, _LEAST_VARIANCE))


def talkers_among(
    observations: Observations, labels: np.ndarray, components: np.ndarray, pruning: Pruning
) -> np.ndarray:
    """The rule for silence, then section 5: the rows of `components` that are talkers."""
    loud_bins = np.bincount(labels[observations.loud], minlength=len(components))
    rows = np.flatnonzero((loud_bins >= LOUD_BINS) & (components[:, WEIGHT] >= pruning.least_weight))
    if not len(rows):
        return rows
    rows = rows[_log_odds(components, components[rows, MEAN]).argmax(axis=1) == rows]
    variances = components[rows, R] / components[rows, ETA]
    rows = rows[variances <= pruning.variance_factor * max(variances.min(initial=np.inf), pruning.least_sigma_rad**2)]
    means, weights = components[rows, MEAN], components[rows, WEIGHT]
    near = np.abs(turn_rad(means, means[:, None])) < pruning.least_apart_rad
    return rows[~(near & (weights[:, None] < weights)).any(axis=1)]


def _log_odds(components: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """(24) times (11) at the nearest shift, up to a constant: (angles, components)."""
    weight, mean, xi, eta, r = components.T
    sharpness = xi / (2 * r * (xi + 1))
    log_ratio = np.array([math.lgamma(shape + 0.5) - math.lgamma(shape) for shape in eta])
    apart = turn_rad(mean, angles[:, None])
    return np.log(weight * np.sqrt(sharpness)) + log_ratio - (eta + 0.5) * np.log1p(sharpness * apart**2)


def describe(
    observations: Observations, labels: np.ndarray, components: np.ndarray, pruning: Pruning, seats: Seats
) -> list[Source]:
    rows = talkers_among(observations, labels, components, pruning)
    azimuths_deg = np.degrees(components[rows, MEAN]).tolist()
    sources = []
    for row, azimuth_deg, seat in zip(rows, azimuths_deg, seats.assign(azimuths_deg), strict=True):
        near = np.abs(turn_rad(components[row, MEAN], observations.angles)) < _OWN_RAD
        own = ((labels == row) | near) & observations.loud
        frames = len(np.unique(observations.places[own] // BINS))
        xi, eta, r = components[row, [XI, ETA, R]]
        sources.append(
            Source(
                id=seat,
                azimuth_deg=azimuth_deg,
                spread_deg=float(np.degrees(min(np.sqrt(r / (eta * xi)), np.pi))),  # of the mean's posterior
                confidence=float(own.sum() / (own.sum() + LOUD_BINS)),
                level_db=float(10 * np.log10(POWER_TO_MEAN_SQUARE * observations.powers[own].sum() / frames)),
                speaking=bool(np.sum(observations.ages[own] < _SPEAKING_STEPS) >= _SPEAKING_BINS),
            )
        )
    return sources
