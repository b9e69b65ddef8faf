"""Which arrival times an array's geometry allows, and how far the measured ones are from them."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from srccount_rt.arrays.geometry import SPEED_OF_SOUND_M_S

US_PER_M = 1e6 / SPEED_OF_SOUND_M_S

_AZIMUTHS_DEG, _ELEVATIONS_DEG = np.arange(0.0, 360, 7.5), np.array([-70.0, -45, -20, 0, 20, 45, 70])
_DISTANCES_M = np.geomspace(0.3, 3, 5)
_ERROR_US = 5.0  # good microphones differ by this much
_WIDEST_M = 0.5  # beyond this, a talker may be so near that the delays say nothing of the elevation
_FLAT = 0.15  # an axis counts if the array extends along it by this share of its length
_SWAPPED_MISFIT = 0.08
_PLANE_WEIGHT = 0.1  # the plane part of a wave is nearly free: it fills the gaps of the grid, and echo shortens it


def width_m(positions_m: np.ndarray) -> float:
    return float(np.linalg.norm(positions_m[:, None] - positions_m, axis=2).max())


def expected_arrivals_us(
    positions_m: np.ndarray,
    azimuth_deg: np.ndarray | float,
    elevation_deg: np.ndarray | float,
    distance_m: np.ndarray | float,
) -> np.ndarray:
    """(..., mics), with a mean of 0, from a talker at each of the places that the other arguments broadcast to."""
    azimuth, elevation, distance_m = np.broadcast_arrays(np.radians(azimuth_deg), np.radians(elevation_deg), distance_m)
    heading = np.stack(
        [np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)], -1
    )
    squares_m2 = distance_m[..., None] * (distance_m[..., None] - 2 * heading @ positions_m.T)
    paths_m = np.sqrt(np.maximum(squares_m2 + (positions_m**2).sum(axis=1), 0))
    return US_PER_M * (paths_m - paths_m.mean(axis=-1, keepdims=True))


def swapped(values: np.ndarray, pair: tuple[int, int]) -> np.ndarray:
    values = values.copy()
    values[list(pair)] = values[list(pair[::-1])]
    return values


class Fit(NamedTuple):
    """How one sound's arrival times suit the geometry."""

    misfit: float  # what no place explains, as a share of the longest possible delays
    stretch: float  # 1 for a talker in the array's own plane or line, and less for any other. It can't truly exceed 1
    plan: complex  # the direction seen from above, as x + iy. Its size is the cosine of the elevation


class Wavefronts:
    """Compares arrival times with those of a talker at any place around some microphones."""

    def __init__(self, positions_m: np.ndarray, facing: np.ndarray) -> None:
        """positions_m: (mics, 3), as mounted. `facing` is the side on which talkers are."""
        positions_m = positions_m - positions_m.mean(axis=0)
        patterns, extents_m, axes = np.linalg.svd(positions_m)
        self.axes = int((extents_m > _FLAT * extents_m[0]).sum())
        # With no microphone to spare, any delays at all are those of some direction.
        self.can_test_order = len(positions_m) > self.axes + 1
        self.width_m = width_m(positions_m)
        self.tells_elevation = self.axes > 1 and self.width_m < _WIDEST_M
        self.length_us = US_PER_M * float(extents_m[0])
        plane_waves = patterns[:, : self.axes]  # (mics, axes): every distant talker gives a mix of these
        self._solver = -plane_waves / (US_PER_M * extents_m[: self.axes]) @ axes[: self.axes]  # (mics, 3)
        self._normal = axes[2] * (-1 if axes[2] @ facing < 0 else 1) * (self.axes == 2)
        self._metric = np.eye(len(positions_m)) - (1 - _PLANE_WEIGHT) * plane_waves @ plane_waves.T
        if self.can_test_order:
            places = np.ix_(_AZIMUTHS_DEG, _ELEVATIONS_DEG, _DISTANCES_M)
            self._expected_us = expected_arrivals_us(positions_m, *places).reshape(-1, len(positions_m)) @ self._metric
            self._expected_us2 = (self._expected_us**2).sum(axis=1)

    def fit(self, arrivals_us: np.ndarray, error_us: float = _ERROR_US) -> Fit:
        """arrivals_us: (mics,). An error of this length, over all microphones, is forgiven."""
        within = arrivals_us @ self._solver
        stretch = math.sqrt(within @ within)
        x, y, _ = (within + math.sqrt(max(0.0, 1 - stretch**2)) * self._normal).tolist()
        unexplained_us = 0.0
        if self.can_test_order:
            measured_us = (arrivals_us - arrivals_us.sum() / len(arrivals_us)) @ self._metric
            least_us2 = (self._expected_us2 - self._expected_us @ (2 * measured_us)).min() + measured_us @ measured_us
            unexplained_us = math.sqrt(max(0.0, least_us2))
        forgiven = error_us / self.length_us
        return Fit(
            max(0.0, unexplained_us / self.length_us - forgiven),
            max(min(stretch, 1.0), stretch - forgiven),
            complex(x, y),
        )

    def swaps_that_fit(self, arrivals_us: Sequence[np.ndarray]) -> list[tuple[int, int]]:
        """The pairs of microphones whose exchange would explain these arrivals, the best first."""
        mics, misfits = len(self._metric), {}
        for pair in itertools.combinations(range(mics), 2):
            fits = [self.fit(swapped(one, pair), 0) for one in arrivals_us]
            misfits[pair] = round(sum(fit.misfit + max(0, fit.stretch - 1.2) for fit in fits) / len(fits), 3)
        limit = min(_SWAPPED_MISFIT, min(misfits.values()) + 0.02)
        return sorted((pair for pair in misfits if misfits[pair] <= limit), key=misfits.__getitem__)
