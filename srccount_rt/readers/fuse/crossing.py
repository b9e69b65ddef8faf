"""Where a talker is, given the bearings of several arrays. Points on the floor are complex numbers, x + iy.

The position is the middle of its posterior along one array's bearing. Unlike the plain crossing of two lines, that
exists for someone in line with both arrays too, and comes with a spread that says how little is then known.
"""

import cmath
import math
from functools import lru_cache
from statistics import fmean
from typing import NamedTuple

# The prior of the range from the nearest array is two log-normals, each with its share, median and spread: for those
# at its table, and for those elsewhere in the room.
USUAL_RANGE_M = 1.3
PRIOR = ((0.85, USUAL_RANGE_M, 0.35), (0.15, 2.5, 0.7))
NEAREST_M, FARTHEST_M = 0.2, 15.0
MOUNTING_RAD = math.radians(1.5)  # the error of an array's `rotation_deg`
MOUNTING_M = 0.04  # and of its `at`
WIDE_POINTS, NARROW_POINTS = 32, 13
NARROW_LOG_SPREAD = 0.2


class Bearing(NamedTuple):
    origin: complex
    azimuth_rad: float
    spread_rad: float
    range_m: float | None = None  # on the floor, from an array that can tell it
    range_spread_m: float = 0.0


class Crossing(NamedTuple):
    point: complex
    spread_m: float
    log_odds: float  # that the bearings are of one talker, against their pointing anywhere


@lru_cache(maxsize=1024)  # the bearings of those who are silent don't change
def cross(bearings: tuple[Bearing, ...]) -> Crossing:
    """The first bearing should be that of the nearest array. One bearing alone gives its range, or the prior's."""
    first, *others = bearings
    along = cmath.rect(1.0, first.azimuth_rad)
    first_rad = math.hypot(first.spread_rad, MOUNTING_RAD)
    ranges_m, log_step = _ranges_to_try(first, others, first_rad)
    has_range = any(bearing.range_m is not None for bearing in bearings)
    weights = []
    for range_m in ranges_m:
        point, nearest_m, weight = first.origin + range_m * along, range_m, _range_density(first, range_m)
        for other in others:
            seen = point - other.origin
            distance_m = abs(seen) + 1e-3
            nearest_m = min(nearest_m, distance_m)
            # The point may lie to either side of the first bearing, which the other array sees foreshortened.
            aside_m = first_rad * range_m * (seen / along).real / distance_m
            error_rad = math.hypot(other.spread_rad, MOUNTING_RAD, aside_m / distance_m, MOUNTING_M / distance_m)
            miss_rad = cmath.phase(seen / cmath.rect(1.0, other.azimuth_rad))
            weight *= math.tau * _density(miss_rad, error_rad) * _range_density(other, distance_m)
        if has_range:
            weight *= range_m / USUAL_RANGE_M  # a flat prior over a few metres, on a logarithmic grid
        else:
            weight *= (range_m / nearest_m) ** 2  # from a density around the nearest array to one around the first
            weight *= sum(share * _density(math.log(nearest_m / usual_m), spread) for share, usual_m, spread in PRIOR)
        weights.append(weight)
    if (total := sum(weights)) < 1e-200:
        return Crossing(first.origin + USUAL_RANGE_M * along, math.inf, -math.inf)
    mean_m = math.exp(fmean(map(math.log, ranges_m), weights))  # the plain mean would follow the far tail
    variance_m2 = fmean([(range_m - mean_m) ** 2 for range_m in ranges_m], weights) + (first_rad * mean_m) ** 2
    return Crossing(first.origin + mean_m * along, math.sqrt(variance_m2), math.log(total * log_step))


def _ranges_to_try(first: Bearing, others: list[Bearing], first_rad: float) -> tuple[list[float], float]:
    """Evenly spaced in their logarithm, with that spacing: around the surest crossing, or else everywhere."""
    guesses = [(first.range_spread_m / first.range_m, first.range_m)] if first.range_m else []
    for other in others:
        apart = (other.origin - first.origin) / cmath.rect(1.0, other.azimuth_rad)
        sine = math.sin(first.azimuth_rad - other.azimuth_rad)
        if abs(sine) > 1e-3 and (range_m := apart.imag / sine) > NEAREST_M:
            distance_m = range_m * math.cos(first.azimuth_rad - other.azimuth_rad) - apart.real
            error_m = math.hypot(
                first_rad * range_m, math.hypot(other.spread_rad, MOUNTING_RAD) * distance_m, MOUNTING_M
            )
            if distance_m > 0:
                guesses.append((error_m / abs(sine) / range_m, range_m))
    log_spread, range_m = min(guesses, default=(math.inf, 0.0))
    if log_spread < NARROW_LOG_SPREAD:
        least_m, log_step, points = (
            range_m * math.exp(-4 * log_spread),
            8 * log_spread / (NARROW_POINTS - 1),
            NARROW_POINTS,
        )
    else:
        least_m, log_step, points = NEAREST_M, math.log(FARTHEST_M / NEAREST_M) / (WIDE_POINTS - 1), WIDE_POINTS
    return [least_m * math.exp(log_step * index) for index in range(points)], log_step


def _range_density(bearing: Bearing, range_m: float) -> float:
    if bearing.range_m is None:
        return 1.0
    return USUAL_RANGE_M * _density(range_m - bearing.range_m, bearing.range_spread_m)


def _density(error: float, spread: float) -> float:
    return math.exp(-((error / spread) ** 2) / 2) / (spread * math.sqrt(math.tau))
