"""The places that a recording's onsets came from, and each microphone's sign and level."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from srccount_rt.frontend.health.onsets import Onset, OnsetMeter

_LEAST_ONSETS = 3
_SURE_STRENGTH = 20.0  # the chance rises of steady noise stay under it, so each bearing needs such an onset


@dataclass(frozen=True)
class Bearing:
    """Sound from one place."""

    arrivals_us: np.ndarray  # (mics,), with a mean of 0
    error_us: float  # the standard error of each


@dataclass(frozen=True)
class Arrivals:
    """What is left to correct after the array's own `gains` and `delays_us`."""

    bearings: list[Bearing]  # the best heard first; none without enough direct sound, and then no more is known
    signs: np.ndarray  # (mics,), -1 for a microphone that is inverted against the majority
    levels_db: np.ndarray  # (mics,), against the median microphone


def measure_arrivals(meter: OnsetMeter, excerpts: Sequence[np.ndarray], mics: int) -> Arrivals:
    """excerpts: each (mics, samples), around an onset."""
    onsets = [onset for signals in excerpts if (onset := meter.find(signals))]
    if len(onsets) < _LEAST_ONSETS:
        return Arrivals([], np.ones(mics), np.zeros(mics))
    correlations = [meter.correlate(onset) for onset in onsets]
    votes = np.zeros((mics, mics))
    for onset, correlation in zip(onsets, correlations, strict=True):  # between unlike signs, the trough is the larger
        votes[meter.pairs] += onset.strength**0.5 * (
            meter.peaks(correlation)[0] ** 3 - meter.peaks(-correlation)[0] ** 3
        )
    signs = np.where(np.linalg.eigh(votes + votes.T)[1][:, -1] < 0, -1.0, 1.0)
    signs *= np.sign(signs.sum() + signs[0] / 2)
    pair_signs = np.outer(signs, signs)[meter.pairs][:, None]
    solved = [meter.arrivals_us(*meter.peaks(pair_signs * correlation)) for correlation in correlations]
    arrivals_us = np.array([one for one in solved if one is not None]).reshape(-1, mics)
    strengths = np.array([onset.strength for onset, one in zip(onsets, solved, strict=True) if one is not None])
    return Arrivals(_bearings(arrivals_us, strengths), signs, _levels_db(onsets))


def _bearings(arrivals_us: np.ndarray, strengths: np.ndarray) -> list[Bearing]:
    """Group the onsets by place, and pass over the groups that are weak enough to be reflections."""
    apart_us = (arrivals_us[:, None] - arrivals_us).std(axis=2)
    near = apart_us < 4 + 0.2 * np.minimum(arrivals_us.std(axis=1, keepdims=True), 300)  # (onsets, onsets)
    bearings: list[Bearing] = []
    least_support = 0.0
    while True:
        sure = (near.sum(axis=1) >= _LEAST_ONSETS) & near[:, strengths >= _SURE_STRENGTH].any(axis=1)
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


def _levels_db(onsets: list[Onset]) -> np.ndarray:
    """The lowest third of the band counts most: there the array's case casts little shadow."""
    spectra = np.concatenate([onset.spectra for onset in onsets], axis=1)
    weights = np.concatenate([onset.weights for onset in onsets])
    weights = weights * np.where(np.arange(weights.shape[-1]) < weights.shape[-1] / 3, 1, 0.01)
    levels_db = np.einsum("mtf,tf->m", 20 * np.log10(np.abs(spectra) + 1e-20), weights / weights.sum())
    return levels_db - np.median(levels_db)
