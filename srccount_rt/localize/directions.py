"""A direction for each patch: equation 2 on its cross-spectra, unwrapped where the array aliases."""

import numpy as np
from numpy import float32

from srccount_rt._util.jit import compiled
from srccount_rt._util.quickmath import PI, arctan2
from srccount_rt.arrays.geometry import SPEED_OF_SOUND_M_S
from srccount_rt.localize.steering import BAND_HZ, BANDS, Steering
from srccount_rt.localize.weights import Floats

X, Y, Z, REACH, MISFIT, SUPPORT = range(6)  # the rows of a frame's directions
ROWS = 6
NEIGHBOUR_BANDS = 5  # on each side, that help to choose among a patch's aliases
RADIANS_PER_M = (2 * np.pi * BAND_HZ / SPEED_OF_SOUND_M_S).astype(float32)


@compiled
def find_directions(coherence: Floats, freq_scale: Floats, steering: Steering) -> Floats:
    """The directions (frame, ROWS, band) for `coherence` (frame, [real, imaginary], pair, band).

    `freq_scale` (frame, band) is the frequency at which each patch's power lies, over its band's centre.
    """
    frames, pairs = len(coherence), len(steering.pairs)
    out = np.zeros((frames, ROWS, BANDS), float32)
    coarse = np.zeros((frames, 4, BANDS), float32)  # x, y, z, support
    if steering.first_aliased_band < BANDS:
        _search(coherence, steering, coarse)
    path_m = np.empty((pairs, BANDS), float32)  # v·q of equation 2
    vector = np.empty((3, BANDS), float32)
    for frame in range(frames):
        guess, found = coarse[frame], out[frame]
        for pair in range(pairs):
            dx, dy, dz = steering.baselines_m[pair, 0], steering.baselines_m[pair, 1], steering.baselines_m[pair, 2]
            for band in range(BANDS):
                wavenumber = RADIANS_PER_M[band] * freq_scale[frame, band]
                phase = arctan2(coherence[frame, 1, pair, band], coherence[frame, 0, pair, band])
                expected = wavenumber * (dx * guess[0, band] + dy * guess[1, band] + dz * guess[2, band])
                turns = np.floor((expected - phase) / (float32(2) * PI) + float32(0.5))
                path_m[pair, band] = (phase + float32(2) * PI * turns) / wavenumber
        np.dot(steering.solver, path_m, vector)  # (2)
        for band in range(BANDS):
            found[SUPPORT, band] = guess[3, band]
        for pair in range(pairs):
            dx, dy, dz = steering.baselines_m[pair, 0], steering.baselines_m[pair, 1], steering.baselines_m[pair, 2]
            for band in range(BANDS):
                error_m = path_m[pair, band] - (dx * vector[0, band] + dy * vector[1, band] + dz * vector[2, band])
                found[MISFIT, band] += (error_m * RADIANS_PER_M[band]) ** 2 / float32(pairs)
        _complete(vector, steering, found)
    return out


@compiled
def _complete(vector: Floats, steering: Steering, found: Floats) -> None:
    """Give each vector the part that the array can't measure."""
    blind_x, blind_y = steering.blind_axis[0], steering.blind_axis[1]
    whole = float32(0.92 if steering.is_line else 1)  # a line can't see elevation: assume a seated talker's
    for band in range(BANDS):
        measured = vector[0, band] ** 2 + vector[1, band] ** 2 + vector[2, band] ** 2
        missing = np.sqrt(max(whole - measured, float32(0)))
        found[X, band] = vector[0, band] + missing * blind_x
        found[Y, band] = vector[1, band] + missing * blind_y
        found[Z, band] = vector[2, band] + missing * steering.blind_axis[2]
        found[REACH, band] = np.sqrt(measured)


@compiled
def _search(coherence: Floats, steering: Steering, coarse: Floats) -> None:
    """For each aliased patch, the grid point that best explains it together with the bands around it."""
    frames, pairs, points = len(coherence), steering.grid_phasors.shape[1] // 2, steering.grid.shape[1]
    span = 2 * NEIGHBOUR_BANDS + 2
    response = np.zeros((span, frames, points), float32)  # a ring over bands
    around = np.zeros((frames, points), float32)
    stacked = np.empty((frames, 2 * pairs), float32)
    for entering in range(max(steering.first_aliased_band - NEIGHBOUR_BANDS, 0), BANDS + NEIGHBOUR_BANDS):
        source = entering if entering < BANDS else 2 * BANDS - NEIGHBOUR_BANDS - 2 - entering  # mirrored at the top
        for frame in range(frames):
            for pair in range(pairs):
                stacked[frame, pair] = coherence[frame, 0, pair, source]
                stacked[frame, pairs + pair] = coherence[frame, 1, pair, source]
        np.dot(stacked, steering.grid_phasors[source], response[entering % span])
        band = entering - NEIGHBOUR_BANDS
        new, old, own = response[entering % span], response[(entering + 1) % span], response[band % span]
        for frame in range(frames):
            best = np.int32(0)
            for point in range(points):
                around[frame, point] += new[frame, point] - old[frame, point]
                score = (
                    own[frame, point] + float32(1.8 / (span - 1)) * around[frame, point] + steering.grid_prior[point]
                )
                # The point rides in the low bits of its score: a maximum of integers is vectorised, an argmax is not.
                best = max(best, np.int32((float32(score + float32(4)).view(np.int32) & ~0xFFF) | np.int32(point)))
            if band >= steering.first_aliased_band:
                for axis in range(3):
                    coarse[frame, axis, band] = steering.grid[axis, best & 0xFFF]
                coarse[frame, 3, band] = around[frame, best & 0xFFF] / float32(span - 1)
