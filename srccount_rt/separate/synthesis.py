"""From a talker's spectra back to samples, with little delay."""

import numpy as np

from srccount_rt._util.jit import compiled
from srccount_rt.frontend.grid import BINS, FRAME_SAMPLES, HOP_SAMPLES

# Only two hops of each frame are used. Adding up all four would hold the audio back by another 24 ms.
_FIRST = 384
DELAY_SAMPLES = FRAME_SAMPLES - _FIRST - HOP_SAMPLES  # from the last finished sample to the end of the newest frame


def _window() -> np.ndarray:
    """With the analysis window it makes a Hann window, whose halves add up to 1."""
    analysis = np.hanning(FRAME_SAMPLES + 1)[_FIRST : _FIRST + 2 * HOP_SAMPLES]
    return (np.hanning(2 * HOP_SAMPLES + 1)[:-1] / analysis).astype(np.float32)


_WINDOW = _window()


class Synthesis:
    """Gives HOP_SAMPLES for each frame. Frames fade into each other, so no change between them can click."""

    def __init__(self) -> None:
        self._tail = np.zeros(HOP_SAMPLES, np.float32)

    def sound(self, spectra: np.ndarray, weights: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """spectra: (frames, mics, bins). weights: (mics, bins). mask: (frames, bins)."""
        beam, samples = np.zeros((len(spectra), BINS), np.complex64), np.empty(len(spectra) * HOP_SAMPLES, np.float32)
        _filter(spectra, weights, mask, beam)
        _overlap_add(np.fft.irfft(beam), _WINDOW, self._tail, samples)
        return samples

    def silence(self, frames: int) -> np.ndarray:
        samples = np.zeros(frames * HOP_SAMPLES, np.float32)
        samples[:HOP_SAMPLES], self._tail[:] = self._tail, 0
        return samples


@compiled
def _filter(spectra: np.ndarray, weights: np.ndarray, mask: np.ndarray, beam: np.ndarray) -> None:
    frames, mics, bins = spectra.shape
    for t in range(frames):
        for i in range(mics):
            for f in range(bins):
                beam[t, f] += weights[i, f] * spectra[t, i, f]
        for f in range(bins):
            beam[t, f] *= mask[t, f]


@compiled
def _overlap_add(frames: np.ndarray, window: np.ndarray, tail: np.ndarray, samples: np.ndarray) -> None:
    for t in range(len(frames)):
        for n in range(HOP_SAMPLES):
            samples[t * HOP_SAMPLES + n] = tail[n] + window[n] * frames[t, _FIRST + n]
            tail[n] = window[HOP_SAMPLES + n] * frames[t, _FIRST + HOP_SAMPLES + n]
