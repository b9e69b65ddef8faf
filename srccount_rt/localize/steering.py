"""What an array's geometry means for each band: which pairs to compare, and how their phases give a direction."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from srccount_rt.arrays.geometry import SPEED_OF_SOUND_M_S, THIN, Array
from srccount_rt.frontend.grid import BAND_BINS, BANDS, BIN_HZ, FIRST_BIN
from srccount_rt.localize.weights import Floats

BAND_HZ = (FIRST_BIN + BAND_BINS * np.arange(BANDS) + (BAND_BINS - 1) / 2) * BIN_HZ

MOST_PAIRS = 12
MOST_SEARCH_PAIRS = 8
LONG_PAIR_M = 0.25  # beyond this a talker's wave front is too curved, and aliases too densely, to add much
SAFE_WAVELENGTHS = 0.45  # a pair shorter than this can't alias, even with a little noise on its phase


class Steering(NamedTuple):
    """Tables for one set of microphones. A direction is a vector towards the talker, in the frame of `mounted_m`."""

    microphones: NDArray[np.int64]  # (used,): rows of the spectra
    pairs: NDArray[np.int64]  # (pair, 2): indices into `microphones`
    baselines_m: Floats  # (pair, 3): D of equation 2, without the axes that the array doesn't span
    solver: Floats  # (3, pair): its pseudo-inverse
    blind_axis: Floats  # (3,): the side on which talkers are assumed where the array can't tell; else zero
    first_aliased_band: int
    grid: Floats  # (3, point): directions of the coarse search
    grid_prior: Floats  # (point,): added to each one's response
    grid_phasors: Floats  # (band, 2 * search pair, point): cosines, then sines, of the expected phases
    aperture_m: float
    axes: int  # along which it has a useful extent
    is_line: bool  # seen from above
    looks_down: bool  # on the talkers, from a ceiling, and is no line


def steering_for(array: Array, usable: NDArray[np.bool_]) -> Steering:
    """Tables for the `usable` ones of the microphones of an array."""
    microphones = np.flatnonzero(usable)
    axes, blind_axis = _own_axes(array.mounted_m[microphones])
    if blind_axis @ array.facing < -0.3:  # a mount says on which side the talkers are
        blind_axis = -blind_axis
    positions_m = array.mounted_m[microphones] @ axes.T @ axes
    pairs = _pairs(positions_m, len(axes))
    baselines_m = positions_m[pairs[:, 0]] - positions_m[pairs[:, 1]]
    aperture_m = float(np.linalg.norm(baselines_m, axis=1).max())
    is_line = bool(np.any(blind_axis) and abs(blind_axis[2]) < 0.3)
    first_aliased_band = int(np.searchsorted(BAND_HZ, SAFE_WAVELENGTHS * SPEED_OF_SOUND_M_S / aperture_m))
    looks_down = array.mount == "ceiling" and not is_line
    grid = _grid(aperture_m, axes, looks_down)
    phases = 2 * np.pi / SPEED_OF_SOUND_M_S * BAND_HZ[:, None, None] * (baselines_m[:MOST_SEARCH_PAIRS] @ grid)
    phases = phases.astype(np.float32)
    return Steering(
        microphones,
        pairs,
        _packed(baselines_m),
        _packed(np.linalg.pinv(baselines_m, rcond=1e-6)),
        _packed(blind_axis),
        first_aliased_band,
        _packed(grid),
        _packed(
            -0.15 * grid[2] ** 2 * (not looks_down)
        ),  # of two directions that fit alike, the more level is likelier
        _packed(np.concatenate([np.cos(phases), np.sin(phases)], 1) / phases.shape[1]),
        aperture_m,
        len(axes),
        is_line,
        looks_down,
    )


def _packed(values: NDArray[np.floating]) -> Floats:
    return np.ascontiguousarray(values, np.float32)


def _own_axes(positions_m: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The axes (1 to 3, 3) along which the array has a useful extent, and the blind axis."""
    _, extents, axes = np.linalg.svd(positions_m - positions_m.mean(0))
    rank = 1 + int(extents[1] > THIN * extents[0]) + int(len(extents) > 2 and extents[2] > 0.2 * extents[0])
    if rank == 3:
        return axes, np.zeros(3)
    if rank == 2 and abs(axes[2, 2]) >= 0.3:  # lying more or less flat: talkers are above it
        return axes[:2], axes[2] * np.sign(axes[2, 2])
    # A line, or an upright board: talkers are to the left of the way from the first microphone to the last.
    across = np.cross([0, 0, 1], axes[0]) if rank == 1 else axes[2]
    sides = np.cross([0, 0, 1], positions_m[:0:-1] - positions_m[0]) @ across
    side = sides[np.argmax(np.abs(sides) > 0.01 * np.abs(sides).max())]  # the last one may be right above the first
    return axes[:rank], across * np.sign(side) / max(np.linalg.norm(across), 1e-9)


def _pairs(positions_m: NDArray[np.float64], rank: int) -> NDArray[np.int64]:
    """Up to MOST_PAIRS pairs of all useful lengths, which share the work among the microphones; short ones first."""
    pairs = np.transpose(np.triu_indices(len(positions_m), 1))
    baselines_m = positions_m[pairs[:, 0]] - positions_m[pairs[:, 1]]
    lengths_m = np.linalg.norm(baselines_m, axis=1).round(4)
    for limit_m in np.unique(lengths_m.clip(LONG_PAIR_M)):
        short = lengths_m <= 1.2 * limit_m
        spans = np.linalg.svd(baselines_m[short], compute_uv=False)
        if short.sum() >= min(len(pairs), 6) and spans[rank - 1] > 0.2 * spans[0]:
            break
    left = np.flatnonzero(short).tolist()
    chosen: list[int] = []
    uses = np.zeros(len(positions_m))
    for wanted_m in np.quantile(lengths_m[short], np.linspace(0, 0.9, min(len(left), MOST_PAIRS))):
        headings = baselines_m / lengths_m[:, None]
        parallel = ((headings[left] @ headings[chosen].T) ** 4).sum(1)
        cost = 8 * np.abs(lengths_m[left] / wanted_m - 1) + uses[pairs[left]].sum(1) + parallel
        chosen.append(left.pop(int(cost.round(6).argmin())))
        uses[pairs[chosen[-1]]] += 1
    return np.ascontiguousarray(pairs[chosen])


def _grid(aperture_m: float, axes: NDArray[np.float64], looks_down: bool) -> NDArray[np.float64]:
    """Directions (3, point) close enough together that the nearest unwraps the top band's phase rightly."""
    spacing = float(np.clip(0.017 / aperture_m, 0.04, 0.27))
    if len(axes) == 1:
        return np.outer(axes[0], np.linspace(-1, 1, int(4 / spacing)))
    if looks_down:  # a honeycomb over the whole disc
        row, column = np.mgrid[-30:31, -30:31].reshape(2, -1)
        x, y = 1.2 * spacing * (column + row % 2 / 2), 1.2 * spacing * row * 3**0.5 / 2
        x, y = x[np.hypot(x, y) < 1], y[np.hypot(x, y) < 1]
        return np.stack([x, y, -np.sqrt(1 - x**2 - y**2)])
    rings = []
    for reach in np.arange(1 - spacing / 4, 0.42, -max(1.4 * spacing, 0.07)):  # the cosine of the elevation
        azimuths = np.linspace(0, 2 * np.pi, int(2 * np.pi * reach / spacing), endpoint=False)
        rings.append(
            [reach * np.cos(azimuths), reach * np.sin(azimuths), np.full(len(azimuths), (1 - reach**2) ** 0.5)]
        )
    if len(axes) == 3 or abs(axes[:, 2]).max() > 0.3:  # the array feels height, so the rings above must be dense too
        azimuths = np.linspace(0, 2 * np.pi, int(2 * np.pi / spacing), endpoint=False)
        for height in np.arange(-0.2, 0.5, max(1.4 * spacing, 0.1)):
            reach = (1 - height**2) ** 0.5
            rings.append([reach * np.cos(azimuths), reach * np.sin(azimuths), np.full(len(azimuths), height)])
    return np.concatenate(rings, axis=1)
