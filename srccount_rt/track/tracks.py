"""From peaks to candidate talkers: a warm-started sweep of the sampler, and a description of each component."""

import math

import numpy as np
from numpy.typing import NDArray

from srccount_rt import kernel
from srccount_rt._util.jit import compiled
from srccount_rt.arrays.angles import turn_rad as plain_turn_rad
from srccount_rt.track.peaks import AGE, ANGLE, HEARD_AT, POWER, SPOKE_LOGIT, WEIGHT, Peaks

Doubles = NDArray[np.float64]

# The columns of the candidates: sums and extremes over each one's peaks.
(
    MASS, AZIMUTH_RAD, SQUARED_MASS, STRONGEST, NEWEST_AGE, OLDEST_AGE, MEAN_AGE, RECENT, BEST_SPOKE, MEAN_SPOKE,
    TRAVEL_RAD, SCATTER, MEAN_POWER,
) = range(13)  # fmt: skip

SIGMA_RAD = math.radians(4)  # of a talker's peaks. Unlike the paper's, this prior on the variance is informative
_PRIOR_SHAPE = 30.0
_GAMMA = 0.1
_SAME_TALKER_RAD = math.radians(14)
_CLEAR_CHANCE = 0.3
_DRIFT = 0.35
_RECENT_STEPS = 2


turn_rad = compiled(plain_turn_rad)


@compiled
def find_candidates(peaks: Peaks, random_state: NDArray[np.uint64]) -> Doubles:
    """Resample every peak's label once, and return the components (candidate, column)."""
    size = peaks.size[0]
    angles, weights, labels = peaks.table[ANGLE, :size], peaks.table[WEIGHT, :size], peaks.labels[:size]
    order = np.empty(size, np.int64)
    for peak in range(size):
        order[peak] = peak
    prior = kernel.Prior(0.0, _PRIOR_SHAPE, 0.0, _PRIOR_SHAPE * SIGMA_RAD**2)
    _split_pairs(peaks.table, labels)
    components = kernel.sweep(angles, weights, labels, order, prior, _GAMMA, random_state)
    _join_neighbours(components, angles, labels)
    _join_trails(components, peaks.table, labels)
    _follow(components, peaks.table, labels)
    return _summarise(len(components), peaks.table, labels)


@compiled
def _split_pairs(table: Doubles, labels: NDArray[np.int64]) -> None:
    """Cut in two a component that took two clear peaks in the last step: nobody is in two places at once.

    Neighbours who begin together first show as one peak between them, and single Gibbs moves never undo that.
    """
    unused = 0
    for label in labels:
        unused = max(unused, label + 1)
    for second in range(len(labels)):
        for first in range(second if table[AGE, second] == 1 else 0):
            shared, middle = labels[first], (table[ANGLE, first] + table[ANGLE, second]) / 2
            clear = min(table[WEIGHT, first], table[WEIGHT, second]) > _CLEAR_CHANCE
            apart = abs(table[ANGLE, first] - table[ANGLE, second]) > _SAME_TALKER_RAD
            if table[AGE, first] == 1 and labels[second] == shared and clear and apart:
                for peak in range(len(labels)):
                    if labels[peak] == shared and table[ANGLE, peak] > middle:
                        labels[peak] = unused
                unused += 1


@compiled
def _join_neighbours(components: Doubles, angles: Doubles, labels: NDArray[np.int64]) -> None:
    """Section 5's first rule, but for good: a component next to a heavier one hands its members over."""
    for light in range(len(components)):
        for heavy in range(len(components)):
            apart = turn_rad(components[light, kernel.MEAN], components[heavy, kernel.MEAN])
            lighter = 0 < components[light, kernel.WEIGHT] <= components[heavy, kernel.WEIGHT]
            if heavy != light and lighter and abs(apart) < _SAME_TALKER_RAD:
                _hand_over(components, light, heavy, angles, labels)


@compiled
def _join_trails(components: Doubles, table: Doubles, labels: NDArray[np.int64]) -> None:
    """A newborn component just ahead of one that was on the move, and has faded since, is the same walker."""
    travel, oldest, now = np.zeros(len(components)), np.zeros(len(components)), np.zeros(len(components))
    for peak in range(len(labels)):
        own, weight = labels[peak], table[WEIGHT, peak]
        travel[own] += weight * turn_rad(table[HEARD_AT, peak], table[ANGLE, peak]) / components[own, kernel.WEIGHT]
        oldest[own] = max(oldest[own], table[AGE, peak])
        now[own] = max(now[own], weight if table[AGE, peak] == 0 else 0.0)
    for new in range(len(components)):
        for old in range(len(components)):
            ahead = np.sign(travel[old]) * turn_rad(components[old, kernel.MEAN], components[new, kernel.MEAN])
            within_reach = 0 < ahead < _SAME_TALKER_RAD + min(2 * abs(travel[old]), _SAME_TALKER_RAD)
            born_since = 0 < components[new, kernel.WEIGHT] < components[old, kernel.WEIGHT] and oldest[new] < 10
            if within_reach and born_since and now[new] > now[old]:
                _hand_over(components, new, old, table[ANGLE], labels)


@compiled
def _hand_over(components: Doubles, giver: int, taker: int, angles: Doubles, labels: NDArray[np.int64]) -> None:
    given_at, taken_at = components[giver, kernel.MEAN], components[taker, kernel.MEAN]
    for peak in range(len(labels)):
        if labels[peak] == giver:
            labels[peak] = taker
            angles[peak] += taken_at - given_at - turn_rad(given_at, taken_at)  # whole turns
    components[taker, kernel.WEIGHT] += components[giver, kernel.WEIGHT]
    components[giver, kernel.WEIGHT] = 0


@compiled
def _follow(components: Doubles, table: Doubles, labels: NDArray[np.int64]) -> None:
    """Draw a component's past towards its newest peak, so that a walker leaves no trail.

    A turn well within the scatter of the peaks has almost no effect, so someone seated is averaged over the window.
    """
    for newest in range(len(labels)):
        if table[AGE, newest] == 0:
            turn = turn_rad(components[labels[newest], kernel.MEAN], table[ANGLE, newest])
            turn *= _DRIFT * table[WEIGHT, newest] ** 2 * turn**2 / (turn**2 + 2 * SIGMA_RAD**2)
            for peak in range(newest):
                if labels[peak] == labels[newest]:
                    table[ANGLE, peak] += turn


@compiled
def _summarise(count: int, table: Doubles, labels: NDArray[np.int64]) -> Doubles:
    candidates = np.zeros((count, MEAN_POWER + 1))
    for peak in range(len(labels)):  # oldest first
        own, weight, age = candidates[labels[peak]], table[WEIGHT, peak], table[AGE, peak]
        if own[MASS] == 0:
            own[OLDEST_AGE], own[BEST_SPOKE] = age, -np.inf
        own[MASS] += weight
        own[SQUARED_MASS] += weight * weight
        own[NEWEST_AGE] = age
        own[STRONGEST] = max(own[STRONGEST], weight)
        own[RECENT] = max(own[RECENT], weight if age < _RECENT_STEPS else 0.0)
        own[BEST_SPOKE] = max(own[BEST_SPOKE], table[SPOKE_LOGIT, peak])
        share = weight / own[MASS]  # running weighted means
        deviation = table[ANGLE, peak] - own[AZIMUTH_RAD]
        own[AZIMUTH_RAD] += share * deviation
        own[SCATTER] = (1 - share) * (own[SCATTER] + share * deviation**2)
        own[MEAN_AGE] += share * (age - own[MEAN_AGE])
        own[MEAN_SPOKE] += share * (table[SPOKE_LOGIT, peak] - own[MEAN_SPOKE])
        own[TRAVEL_RAD] += share * (turn_rad(table[HEARD_AT, peak], table[ANGLE, peak]) - own[TRAVEL_RAD])
        own[MEAN_POWER] += share * (table[POWER, peak] - own[MEAN_POWER])
    kept = 0
    for index in range(count):  # components that were joined to others are left without members
        for column in range(candidates.shape[1]):
            candidates[kept, column] = candidates[index, column]
        kept += candidates[index, MASS] > 0
    return candidates[:kept]
