"""Finds how an array really lies, from the arrival times of talkers at known azimuths.

Each explanation (a channel order, a mirror image, a rotation, late microphones) is scored by -2 log of its probability.
The arrivals are Gaussian around those of a seated talker, since nobody's height, distance or aim is known exactly.
Every departure from the description has a price, so that an array that is right comes back as it was.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from srccount_rt.arrays.geometry import MOUNTS
from srccount_rt.commissioning.arrivals import Bearing
from srccount_rt.frontend.health.wavefront import US_PER_M, expected_arrivals_us

# By mount: where a talker usually is, and one standard deviation away.
_ELEVATIONS_DEG = {"table": (20.0, 33.0), "ceiling": (-45.0, -62.0), "wall": (0.0, 15.0)}
_DISTANCE_M, _NEARER_M = 1.5, 0.9
_SHORTENING, _SHORTENING_SPREAD = 0.93, 0.15  # echo shortens all delays, and an array's case lengthens them
_ROUGHNESS = 0.03  # what else bends a wavefront, as a share of the array's radius

_ROTATION_PRICE, _MIRROR_PRICE, _ORDER_PRICE, _BEHIND_PRICE = 2.0, 2.0, 8.0, 1000.0
# By the standard deviations of the talker's aim, in degrees, and of the microphones' timing, in µs.
_ERROR_PRICES = {(4, 0): 0.0, (20, 0): 6.0, (4, 8): 5.0, (4, 25): 7.0, (4, 80): 10.0, (4, 250): 14.0}
_TURNS_DEG = np.arange(0.0, 360, 1)


class Alignment(NamedTuple):
    score: float  # the lower, the likelier
    mount: str
    order: np.ndarray  # (mics,): which of the described microphones' signals comes from each position
    mirrored: bool
    turn_deg: float  # to add to the rotation
    late_us: np.ndarray  # (mics,), by position
    off_deg: float  # how far the talker seems to have been from the azimuths given
    misfit: float  # chi-squared for each measured value: about 1 if the explanation holds


def mirror_image(positions_m: np.ndarray, is_line: bool) -> np.ndarray:
    """Negating x would leave a line along y as it is, so a line is turned end for end."""
    return positions_m * [-1, -1 if is_line else 1, 1] + 0.0


def align(
    positions_m: np.ndarray, mount: str, is_line: bool, azimuths_deg: np.ndarray, bearings: list[Bearing]
) -> Alignment:
    """The likeliest explanation with this mount. azimuths_deg: (takes,), before the array's `rotation_deg`."""
    measured_us = np.array([bearing.arrivals_us for bearing in bearings])  # (takes, mics)
    radius_us = US_PER_M * np.sqrt((positions_m**2).sum(axis=1).mean())
    noise_us = np.array([np.linalg.norm([1, _ROUGHNESS * radius_us, bearing.error_us]) for bearing in bearings])
    takes, mics = measured_us.shape
    shared = np.kron(np.ones((takes, takes)), np.eye(mics) - 1 / mics)  # a late microphone is late in every take
    turned_deg = azimuths_deg - _TURNS_DEG[:, None]  # (turns, takes)
    behind = (mount == "wall") & (np.sin(np.radians(turned_deg)) < -0.2).any(axis=1, keepdims=True)
    explanations = []
    for mirrored in (False, True):
        layout_m = mirror_image(positions_m, is_line) if mirrored else positions_m
        expected_us, covariance, by_aim = _predict(layout_m @ MOUNTS[mount].T, mount, turned_deg, noise_us)
        orders = _likely_orders(expected_us, measured_us)
        rest_us = measured_us[:, orders].transpose(0, 2, 1) - expected_us[..., None]  # (turns, takes, mics, orders)
        rest_us = rest_us.reshape(len(_TURNS_DEG), takes * mics, len(orders))
        moved = (orders != np.arange(mics)).sum(axis=1)
        prices = _MIRROR_PRICE * mirrored + _ROTATION_PRICE * (_TURNS_DEG[:, None] != 0) + _ORDER_PRICE * (moved > 0)
        for (aim_deg, lateness_us), price in _ERROR_PRICES.items():
            total = covariance + aim_deg**2 * by_aim + lateness_us**2 * shared
            weighted = np.linalg.solve(total, rest_us)
            chi_squared = (rest_us * weighted).sum(axis=1)  # (turns, orders)
            scores = (
                chi_squared
                + np.linalg.slogdet(total)[1][:, None]
                + prices
                + _BEHIND_PRICE * behind
                + price
                + 0.1 * moved
            )
            turn, order = np.unravel_index(scores.argmin(), scores.shape)
            pull = weighted[turn, :, order]  # times an error's covariance, it gives that error's posterior mean
            late_us = lateness_us**2 * shared[:mics] @ pull
            off_deg = aim_deg**2 * float(np.sqrt(abs(pull @ by_aim[turn] @ pull) / takes))
            misfit = float(chi_squared[turn, order] / (takes * (mics - 1)))
            found = orders[order], mirrored, float(_TURNS_DEG[turn]), late_us, off_deg, misfit
            explanations.append(Alignment(float(scores.min()), mount, *found))
    return min(explanations, key=lambda explanation: explanation.score)


def _predict(
    positions_m: np.ndarray, mount: str, azimuths_deg: np.ndarray, noise_us: np.ndarray
) -> tuple[np.ndarray, ...]:
    """For azimuths (turns, takes): the arrivals (turns, takes, mics), their covariance, and that of 1° of aim."""
    usual_deg, steeper_deg = _ELEVATIONS_DEG[mount]

    def arrivals_us(aim_deg: float = 0, up_deg: float = usual_deg, away_m: float = _DISTANCE_M) -> np.ndarray:
        return _SHORTENING * expected_arrivals_us(positions_m, azimuths_deg + aim_deg, up_deg, away_m)

    def in_every_take(change_us: np.ndarray) -> np.ndarray:
        flat_us = change_us.reshape(len(change_us), -1)
        return flat_us[:, :, None] * flat_us[:, None]  # (turns, takes * mics, takes * mics)

    expected_us = arrivals_us()
    _, takes, mics = expected_us.shape
    same_take = np.kron(np.eye(takes), np.ones((mics, mics)))
    by_aim, by_height, by_distance = (
        same_take * in_every_take(other_us - expected_us)
        for other_us in (arrivals_us(aim_deg=1), arrivals_us(up_deg=steeper_deg), arrivals_us(away_m=_NEARER_M))
    )
    by_noise = np.diag(noise_us.repeat(mics) ** 2)
    return expected_us, by_height + by_distance + by_noise + in_every_take(_SHORTENING_SPREAD * expected_us), by_aim


def _likely_orders(expected_us: np.ndarray, measured_us: np.ndarray) -> np.ndarray:
    """(orders, mics): the described one, and those that best match signals to positions at some turn."""
    orders = {tuple(range(measured_us.shape[1]))}
    for turned_us in expected_us[::2]:
        apart = ((turned_us[:, :, None] - measured_us[:, None]) ** 2).sum(axis=0)
        orders.add(tuple(linear_sum_assignment(apart)[1]))
    return np.array(sorted(orders))
