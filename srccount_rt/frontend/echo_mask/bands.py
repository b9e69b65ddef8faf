"""Power in the bands of the patches that vote, so that a patch is kept or masked whole."""

import numpy as np

from srccount_rt._util.jit import compiled
from srccount_rt.frontend.grid import BAND_BINS, BANDS, FIRST_BIN

F = np.float32
USED_BINS = BAND_BINS * BANDS
DB = 0.33219  # levels are base-2 logarithms of power; this is one decibel
TINY = F(1e-12)

_FLOOR_RISE = F(1.012)  # a frame: 3 dB a second


@compiled
def sum_bands(bins: np.ndarray, bands: np.ndarray) -> None:
    """(USED_BINS,) -> (BANDS,)"""
    for band in range(BANDS):
        total = TINY
        for k in range(BAND_BINS):
            total += bins[BAND_BINS * band + k]
        bands[band] = total


@compiled
def band_powers(spectra: np.ndarray, rows: np.ndarray, floor: np.ndarray, powers: np.ndarray) -> None:
    """Put the mean power over some `rows` of (frames, rows, BINS) into (frames, BANDS), and follow its noise floor."""
    bins, share = np.empty(USED_BINS, F), F(1 / len(rows))
    for frame in range(len(spectra)):
        for k in range(USED_BINS):
            bins[k] = 0
        for row in rows:
            for k in range(USED_BINS):
                value = spectra[frame, row, FIRST_BIN + k]
                bins[k] += share * (value.real**2 + value.imag**2)
        sum_bands(bins, powers[frame])
        for band in range(BANDS):
            power, last = powers[frame, band], floor[band]
            if power > F(2) * TINY:  # digital silence says nothing about noise
                floor[band] = min(last * _FLOOR_RISE, F(0.8) * last + F(0.2) * power, F(10) * power)
