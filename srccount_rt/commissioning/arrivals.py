"""When sound reaches each microphone, and with which sign, measured without believing the geometry.

Only the first milliseconds of each syllable are used: their sound has come straight from the mouth, ahead of its echo.
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy.fft

from srccount_rt.arrays.geometry import SPEED_OF_SOUND_M_S
from srccount_rt.frontend.grid import RATE_HZ

_LOWEST_HZ = 200
_BURST_SAMPLES = 1024  # seldom holds the onsets of two talkers
_HOPS = 4  # in a frame
_ECHO_S = 0.04  # echo is taken to lose its power no faster than with this time constant
_ONSET_RATIO, _HIGHEST_RISE = 2.5, 4.0  # of power over the echo; and the natural logarithm that earns full weight
_LEAST_ONSET_BINS, _LEAST_BURSTS, _MOST_BURSTS = 8, 3, 300
_LEAST_STRENGTH = 3.0  # of a burst, in summed weights
_SURE_STRENGTH = 20.0  # the chance rises of steady noise stay under it, so each bearing needs such a burst
_OVERSAMPLING = 4
_DOUBT = 0.75  # of delays that the array doesn't allow: a vowel correlates almost as well a whole period away
_LEAST_CLARITY = 0.3  # the height of a correlation, which is 1 for a single sound without echo


@dataclass(frozen=True)
class Bearing:
    """Sound from one place."""

    arrivals_us: np.ndarray  # (mics,), with a mean of 0
    error_us: float  # the standard error of each


@dataclass(frozen=True)
class Arrivals:
    """What is left to correct after the array's own `gains` and `delays_us`."""

    bearings: list[
        Bearing
    ]  # the best heard first; none if there was too little direct sound, and then no more is known
    signs: np.ndarray  # (mics,), -1 for a microphone that is inverted against the majority
    levels_db: np.ndarray  # (mics,), against the median microphone


def measure_arrivals(
    samples: np.ndarray, width_m: float, highest_hz: float, gains: np.ndarray, delays_us: np.ndarray
) -> Arrivals:
    """samples: (frames, mics) at RATE_HZ. Delays are found even if they are far longer than the array allows."""
    reach = math.ceil(max(2.5 * width_m, 0.5) / SPEED_OF_SOUND_M_S * RATE_HZ)  # samples
    frame = min(2 ** math.ceil(math.log2(3 * reach)), _BURST_SAMPLES // 2)
    bins = np.arange(math.ceil(_LOWEST_HZ * frame / RATE_HZ), int(0.875 * highest_hz * frame / RATE_HZ))
    spectra, weights = _bursts(samples, frame, bins)
    if len(spectra) < _LEAST_BURSTS:
        return Arrivals([], np.ones(len(gains)), np.zeros(len(gains)))
    turns = np.outer(delays_us, 1e-6 * bins * RATE_HZ / frame)
    spectra *= gains[:, None] * np.exp(2j * np.pi * turns)
    bursts = zip(spectra, weights, strict=True)
    lags_m = np.arange(-_OVERSAMPLING * reach, _OVERSAMPLING * reach + 1) * SPEED_OF_SOUND_M_S / RATE_HZ / _OVERSAMPLING
    belief = np.interp(np.abs(lags_m), [1.1 * width_m, 1.5 * width_m + 0.03], [1, _DOUBT])
    peaks = np.array([_correlation_peaks(*burst, frame, bins[0], belief) for burst in bursts])
    signs = _signs(peaks[:, :, 0], weights.sum(axis=(1, 2)))
    heights, lags_us = np.where(np.outer(signs, signs) > 0, peaks[:, 0], peaks[:, 1]).swapaxes(0, 1)
    arrivals_us, consistent = _solve_arrivals(heights, lags_us)
    bearings = _bearings(arrivals_us[consistent], weights[consistent].sum(axis=(1, 2)))
    return Arrivals(bearings, signs, _levels_db(spectra, weights))


def _bursts(samples: np.ndarray, frame: int, bins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The stretches with most onsets: spectra (bursts, frames, mics, bins), and weights (bursts, frames, bins)."""
    hop, window = frame // _HOPS, np.hanning(frame + 1)[:-1].astype(np.float32)
    if len(samples) < _LEAST_BURSTS * _BURST_SAMPLES:
        return np.empty(0), np.empty(0)
    # The difference takes out offsets, and keeps strong low tones from leaking into the short frames' other bins.
    frames = np.lib.stride_tricks.sliding_window_view(np.diff(samples, axis=0), frame, axis=0)[::hop]
    power = np.full((len(frames), len(bins)), 1e-20, np.float32)
    for mic in range(samples.shape[1]):  # one at a time, to spare memory
        power += np.abs(scipy.fft.rfft(frames[:, mic] * window)[:, bins]) ** 2
    weights = _onset_weights(power, math.exp(-hop / RATE_HZ / _ECHO_S))
    length = _BURST_SAMPLES // hop
    bursts = np.arange(len(frames) // length * length).reshape(-1, length)
    totals = weights[bursts].sum(axis=(1, 2))
    onset_bins = totals**2 / ((weights[bursts] ** 2).sum(axis=(1, 2)) + 1e-9)
    strongest = np.argsort(-totals, kind="stable")
    chosen = bursts[
        strongest[((onset_bins >= _LEAST_ONSET_BINS) & (totals >= _LEAST_STRENGTH))[strongest]][:_MOST_BURSTS]
    ]
    return scipy.fft.rfft(frames[chosen] * window)[..., bins], weights[chosen]


def _onset_weights(power: np.ndarray, decay: float) -> np.ndarray:
    """(frames, bins): more for a bin that stands far above both the noise and the echo of what came before."""
    echo = np.maximum(np.roll(power, _HOPS - 1, axis=0), 3 * np.percentile(power, 20, axis=0).astype(np.float32))
    echo[: _HOPS - 1] = power[:_HOPS].max(axis=0)
    for frame in range(1, len(echo)):
        np.maximum(echo[frame], decay * echo[frame - 1], out=echo[frame])
    return np.clip(np.log(power / echo / _ONSET_RATIO), 0, _HIGHEST_RISE) ** 2


def _correlation_peaks(
    spectra: np.ndarray, weights: np.ndarray, frame: int, first_bin: int, belief: np.ndarray
) -> np.ndarray:
    """Of a burst's phase-transform correlations: (highest and lowest peak, its size and its lag in µs, mics, mics)."""
    phases = spectra / (np.abs(spectra) + 1e-20)
    cross = np.einsum("tif,tjf->ijf", phases * (weights / weights.sum())[:, None], phases.conj())
    points, reach = _OVERSAMPLING * frame, len(belief) // 2
    correlation = scipy.fft.irfft(np.pad(cross, ((0, 0), (0, 0), (first_bin, 0))), points) * points / 2
    correlation = correlation[..., np.arange(-reach - 1, reach + 2)]
    both = np.stack([correlation, -correlation])
    top = (both[..., 1:-1] * belief).argmax(axis=-1, keepdims=True)
    before, peak, after = (np.take_along_axis(both, top + offset, -1)[..., 0] for offset in range(3))
    vertex = np.clip((after - before) / (2 * (2 * peak - before - after) + 1e-12), -1, 1)  # of a parabola
    return np.stack([peak, (top[..., 0] - reach + vertex) * 1e6 / RATE_HZ / _OVERSAMPLING], axis=1)


def _signs(heights: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """heights: (bursts, highest and lowest, mics, mics). Between unlike signs, the lowest peak is the larger."""
    votes = np.tensordot(np.sqrt(strengths), heights[:, 0] ** 3 - heights[:, 1] ** 3, 1)
    signs = np.where(np.linalg.eigh(votes)[1][:, -1] < 0, -1.0, 1.0)
    return signs * np.sign(signs.sum() + signs[0] / 2)


def _solve_arrivals(heights: np.ndarray, lags_us: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From (bursts, mics, mics): arrivals (bursts, mics), and whether all of a burst's lags tell that one story."""
    mics = heights.shape[1]
    arrivals_us = np.median(lags_us - lags_us.mean(axis=1, keepdims=True), axis=2)
    arrivals_us -= arrivals_us.mean(axis=1, keepdims=True)
    errors_us = np.abs(lags_us - (arrivals_us[:, :, None] - arrivals_us[:, None])).mean(axis=2).max(axis=1)
    clarity = (heights.sum(axis=(1, 2)) - mics) / (mics * (mics - 1))
    return arrivals_us, (errors_us < 5 + 0.1 * arrivals_us.std(axis=1)) & (clarity > _LEAST_CLARITY)


def _bearings(arrivals_us: np.ndarray, strengths: np.ndarray) -> list[Bearing]:
    """Group the bursts by place, and pass over the groups that are weak enough to be reflections."""
    apart_us = (arrivals_us[:, None] - arrivals_us).std(axis=2)
    near = apart_us < 4 + 0.2 * np.minimum(arrivals_us.std(axis=1, keepdims=True), 300)  # (bursts, bursts)
    bearings: list[Bearing] = []
    least_support = 0.0
    while True:
        sure = (near.sum(axis=1) >= _LEAST_BURSTS) & near[:, strengths >= _SURE_STRENGTH].any(axis=1)
        support = (near @ strengths) * sure
        if support.max(initial=0) <= least_support:
            return bearings
        group = near[support.argmax()].copy()
        shares = strengths[group] / strengths[group].sum()
        centre_us = shares @ arrivals_us[group]
        error_us = (arrivals_us[group] - centre_us).std() * np.linalg.norm(shares)
        bearings.append(Bearing(centre_us, float(error_us)))
        least_support = max(least_support, support.max() / 4)
        taken = near[group].any(axis=0)
        near[taken] = near[:, taken] = False


def _levels_db(spectra: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Onsets in the lowest third of the band count most: there the array's case casts little shadow."""
    weights = weights * np.where(np.arange(weights.shape[-1]) < weights.shape[-1] / 3, 1, 0.01)
    levels_db = np.einsum("btmf,btf->m", 20 * np.log10(np.abs(spectra) + 1e-20), weights / weights.sum())
    return levels_db - np.median(levels_db)
