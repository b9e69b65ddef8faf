"""Which arrival times an array's geometry allows, and how far the measured ones are from them."""

import itertools

import numpy as np

from srccount_rt.arrays.geometry import SPEED_OF_SOUND_M_S, Array
from srccount_rt.commissioning.arrivals import Bearing

US_PER_M = 1e6 / SPEED_OF_SOUND_M_S

_AZIMUTHS_DEG, _ELEVATIONS_DEG, _DISTANCES_M = (
    np.arange(0.0, 360, 5),
    np.arange(-20.0, 61, 20),
    np.geomspace(0.35, 3, 6),
)
_FLAT = 0.15  # an axis counts if the array extends along it by this share of its length


def width_m(array: Array) -> float:
    return float(np.linalg.norm(array.positions_m[:, None] - array.positions_m, axis=2).max())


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
    paths_m = np.linalg.norm((heading * distance_m[..., None])[..., None, :] - positions_m, axis=-1)
    return US_PER_M * (paths_m - paths_m.mean(axis=-1, keepdims=True))


class Wavefronts:
    """Compares bearings with the sound of a talker at any place around some microphones."""

    def __init__(self, positions_m: np.ndarray) -> None:
        positions_m = positions_m - positions_m.mean(axis=0)
        patterns, extents_m, _ = np.linalg.svd(positions_m, full_matrices=False)
        self.axes = int((extents_m > _FLAT * extents_m[0]).sum())
        # With no microphone to spare, any delays at all are those of some direction.
        self.can_test_order = len(positions_m) > self.axes + 1
        self._plane_waves = patterns[:, : self.axes]  # (mics, axes): every distant talker gives a mix of these
        self._extents_us = US_PER_M * extents_m[: self.axes]
        places = np.ix_(_AZIMUTHS_DEG, _ELEVATIONS_DEG, _DISTANCES_M)
        self._expected_us = expected_arrivals_us(positions_m, *places).reshape(-1, len(positions_m))

    def stretch(self, arrivals_us: np.ndarray) -> float:
        """1 for a talker in the array's own plane or line, and less for any other. It can't truly exceed 1."""
        return float(np.linalg.norm(arrivals_us @ self._plane_waves / self._extents_us))

    def misfit(self, bearings: list[Bearing], order: np.ndarray | slice = slice(None)) -> float:
        """What no place explains in the worst of the bearings, as a share of the longest possible delays."""
        misfits = []
        for bearing in bearings:
            rest_us = bearing.arrivals_us[order] - self._expected_us  # (places, mics)
            plane_us = rest_us @ self._plane_waves @ self._plane_waves.T
            # The plane part is nearly free: it fills the gaps of the grid, and echo shortens it.
            unexplained_us = np.hypot(
                np.linalg.norm(rest_us - plane_us, axis=1), 0.1 * np.linalg.norm(plane_us, axis=1)
            )
            misfits.append(unexplained_us.min() - 2 * bearing.error_us * np.sqrt(rest_us.shape[1] - self.axes - 1))
        return max(misfits) / self._extents_us[0]

    def swaps_that_fit(self, bearings: list[Bearing], most_misfit: float) -> list[tuple[int, int]]:
        """The pairs of microphones whose exchange would bring the misfit under `most_misfit`, the best first."""
        mics, misfits = len(self._plane_waves), {}
        for pair in itertools.combinations(range(mics), 2):
            order = np.arange(mics)
            order[list(pair)] = pair[::-1]
            misfits[pair] = round(self.misfit(bearings, order), 3)
        limit = min(most_misfit, min(misfits.values()) + 0.02)
        return sorted((pair for pair in misfits if misfits[pair] <= limit), key=misfits.__getitem__)
