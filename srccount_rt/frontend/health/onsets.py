"""When a sound reached each microphone, measured without believing the geometry.

Only the first milliseconds of a syllable are used: their sound has come straight from the mouth, ahead of its echo.
"""

import math
from typing import NamedTuple

import numpy as np

from srccount_rt.arrays.geometry import SPEED_OF_SOUND_M_S
from srccount_rt.frontend.grid import RATE_HZ

MOST_LEAD_SAMPLES = 896

_LOWEST_HZ = 200
_HOPS = 4  # in a frame
_ECHO_S = 0.04  # echo is taken to lose its power no faster than with this time constant
_LEAD_S = 0.02  # the first samples only show what echo to expect
_ONSET_RATIO, _HIGHEST_RISE = 2.5, 4.0  # of power over the echo; and the natural logarithm that earns full weight
_LEAST_ONSET_BINS, _LEAST_STRENGTH = 8, 3.0
_KEPT_FRAMES = 10
_OVERSAMPLING = 4
_DOUBT = 0.75  # of delays that the array doesn't allow: a vowel correlates almost as well a whole period away
_LEAST_CLARITY = 0.3  # the height of a correlation, which is 1 for a single sound without echo


class Onset(NamedTuple):
    """The frames in which a sound stands furthest above the echo of what came before."""

    spectra: np.ndarray  # (mics, frames, bins)
    weights: np.ndarray  # (frames, bins)
    strength: float  # their sum


class OnsetMeter:
    """Measures what is left after an array's own `gains` and `delays_us`, even far beyond the delays that it allows."""

    def __init__(
        self, width_m: float, highest_hz: float, gains: np.ndarray, delays_us: np.ndarray, reach_m: float = 0.5
    ) -> None:
        reach = math.ceil(max(2.5 * width_m, reach_m) / SPEED_OF_SOUND_M_S * RATE_HZ)  # samples
        self._frame = frame = min(2 ** math.ceil(math.log2(3 * reach)), 512)
        self._hop = frame // _HOPS
        self._lead_frames = max(1, round(_LEAD_S * RATE_HZ / self._hop) - _HOPS)
        self.lead_samples = (self._lead_frames + _HOPS - 2) * self._hop + frame
        self._window = np.hanning(frame + 1)[:-1].astype(np.float32)
        self._bins = slice(math.ceil(_LOWEST_HZ * frame / RATE_HZ), int(0.875 * highest_hz * frame / RATE_HZ))
        bins_hz = np.arange(frame)[self._bins] * RATE_HZ / frame
        correction = gains[:, None] * np.exp(2j * np.pi * np.outer(1e-6 * delays_us, bins_hz))
        self._correction = correction[:, None].astype(np.complex64)  # (mics, 1, bins)
        self._lags_us = np.arange(-_OVERSAMPLING * reach - 1, _OVERSAMPLING * reach + 2) * 1e6 / RATE_HZ / _OVERSAMPLING
        # With this, the inverse transform begins at the first lag, and a single sound reaches 1.
        self._shift = (_OVERSAMPLING * frame / 2 * np.exp(2j * np.pi * bins_hz * 1e-6 * self._lags_us[0])).astype(
            np.complex64
        )
        lags_m = 1e-6 * SPEED_OF_SOUND_M_S * np.abs(self._lags_us[1:-1])
        self._belief = np.interp(lags_m, [1.1 * width_m, 1.5 * width_m + 0.03], [1, _DOUBT]).astype(np.float32)
        self.pairs = np.triu_indices(len(gains), 1)
        self._differences = np.eye(len(gains))[self.pairs[0]] - np.eye(len(gains))[self.pairs[1]]  # (pairs, mics)

    def find(self, signals: np.ndarray) -> Onset | None:
        """signals: float32 (mics, samples). The onset is sought after the first `lead_samples`."""
        # The difference takes out offsets, and keeps strong low tones from leaking into the short frames' other bins.
        slopes = np.subtract(signals[:, 1:], signals[:, :-1], order="C")
        shape = len(slopes), (slopes.shape[1] - self._frame) // self._hop + 1, self._frame
        frames = np.ndarray(shape, np.float32, slopes, 0, (slopes.strides[0], 4 * self._hop, 4))
        spectra = np.fft.rfft(frames * self._window, norm="forward")[..., self._bins]  # (mics, frames, bins)
        sizes = np.abs(spectra)
        power = np.einsum("mtf,mtf->tf", sizes, sizes) + 1e-24
        # The echo is the running maximum of the power, decaying. Tilting its logarithm takes the decay out.
        decay = self._hop / RATE_HZ / _ECHO_S
        level = np.log(power) + (decay * np.arange(len(power), dtype=np.float32))[:, None]
        first = self._lead_frames + _HOPS - 1
        echo = np.maximum.accumulate(level[: 1 - _HOPS])[self._lead_frames :]
        rise = level[first:] - echo - (decay * (_HOPS - 1) + math.log(_ONSET_RATIO))
        weights = np.minimum(np.maximum(rise, 0), _HIGHEST_RISE) ** 2
        best = weights.sum(axis=1).argsort()[-_KEPT_FRAMES:]
        weights = weights[best]
        strength = float(weights.sum())
        if strength < _LEAST_STRENGTH or strength**2 < _LEAST_ONSET_BINS * np.vdot(weights, weights):
            return None
        return Onset(spectra[:, first + best] * self._correction, weights, strength)

    def correlate(self, onset: Onset) -> np.ndarray:
        """(pairs, lags), with the phase transform."""
        phases = onset.spectra * (np.sqrt(onset.weights / onset.strength) / (np.abs(onset.spectra) + 1e-24))
        cross = np.zeros((len(self._differences), self._bins.stop), np.complex64)
        cross[:, self._bins] = (phases[self.pairs[0]] * phases.conj()[self.pairs[1]]).sum(axis=1) * self._shift
        return np.fft.irfft(cross, _OVERSAMPLING * self._frame)[:, : len(self._lags_us)]

    def peaks(self, correlations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The height of each pair's peak, and its lag in µs."""
        top, rows = (correlations[:, 1:-1] * self._belief).argmax(axis=1) + 1, np.arange(len(correlations))
        before, peak, after = correlations[rows, top - 1], correlations[rows, top], correlations[rows, top + 1]
        vertex = (after - before) / np.maximum(2 * (2 * peak - before - after), np.abs(after - before) + 1e-12)
        return peak, self._lags_us[top] + vertex * (1e6 / RATE_HZ / _OVERSAMPLING)

    def arrivals_us(self, heights: np.ndarray, lags_us: np.ndarray) -> np.ndarray | None:
        """(mics,), with a mean of 0. None unless the peaks are clear, and all their lags tell that one story."""
        if heights.sum() < _LEAST_CLARITY * len(heights):
            return None
        mics = self._differences.shape[1]
        arrivals_us: np.ndarray = lags_us @ self._differences / mics
        error_us = (np.abs(lags_us - self._differences @ arrivals_us) @ np.abs(self._differences)).max() / mics
        return arrivals_us if error_us < 5 + 0.08 * math.sqrt(arrivals_us @ arrivals_us / mics) else None
