"""Linear acoustic echo cancellation: for each microphone and bin, a short adaptive filter over the reference's frames.

The update is a Kalman filter's with a diagonal covariance, so it slows by itself while someone talks.
The arrays of the inner loops are flat, with constant offsets, or those loops would not be vectorised.
"""

import numpy as np

from srccount_rt._util.jit import compiled
from srccount_rt.frontend.echo_mask.bands import TINY, USED_BINS, F, sum_bands
from srccount_rt.frontend.echo_mask.reference import RING_FRAMES, Reference
from srccount_rt.frontend.grid import BAND_BINS, BANDS, FIRST_BIN

# The rows of a frame's measures, in power: what is left, the echo that was taken out, their real product, and the
# part of what is left that has the echo's spatial signature.
LEFT, ECHO, PRODUCT, ALIGNED = range(4)

_PROFILE = np.array([0.2, 0.25, 0.35, 0.7, 1, 0.6, 0.1], F)  # the variance of each tap, oldest frame first
_TAPS, _EARLY_TAPS = len(_PROFILE), 2
_PACE = F(0.7)
_N = USED_BINS
_FRAME = 2 * _N  # real parts, then imaginary ones


def within_reach(reference: Reference, frames: int, lag: int) -> np.ndarray:
    """The reference's spectra that the taps cover in a step of so many frames, oldest first."""
    oldest = (reference.frames - frames - max(lag - _EARLY_TAPS, 0) - _TAPS + 1) % RING_FRAMES
    return reference.spectra[oldest : oldest + frames + _TAPS - 1]


class Canceller:
    def __init__(self, microphones: int) -> None:
        self._weights = np.zeros((microphones, _TAPS * _FRAME), F)

    def scale(self, factor: float) -> None:
        self._weights *= F(factor)

    def step(
        self, spectra: np.ndarray, microphones: np.ndarray, played: np.ndarray, uncertainty: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The spectra without the predicted echo, and measures (frames, 4, BANDS).

        `played` is what `within_reach` gives. `uncertainty` (BANDS,) is the power of the filter's error for each unit
        of the reference's.
        """
        cleaned, measures = spectra.copy(), np.empty((len(spectra), 4, BANDS), F)
        _cancel(cleaned, microphones, played.ravel(), uncertainty, self._weights, measures)
        return cleaned, measures


@compiled
def _cancel(
    spectra: np.ndarray,
    microphones: np.ndarray,
    played: np.ndarray,
    uncertainty: np.ndarray,
    weights: np.ndarray,
    measures: np.ndarray,
) -> None:
    errors, sums = np.empty((len(microphones), _FRAME), F), np.empty(4 * _N, F)
    share = F(1 / len(microphones))
    for frame in range(len(spectra)):
        x = played[frame * _FRAME :]
        for k in range(4 * _N):
            sums[k] = 0
        for index in range(len(microphones)):
            w, e, heard = weights[microphones[index]], errors[index], spectra[frame, microphones[index]]
            for k in range(_N):
                real = imaginary = F(0)
                for tap in range(_TAPS):
                    n = tap * _FRAME + k
                    real += w[n] * x[n] - w[n + _N] * x[n + _N]
                    imaginary += w[n] * x[n + _N] + w[n + _N] * x[n]
                e[k], e[k + _N] = real, imaginary
            for k in range(_N):
                echo = np.complex64(complex(e[k], e[k + _N]))
                left = heard[FIRST_BIN + k] - echo
                heard[FIRST_BIN + k], e[k], e[k + _N] = left, left.real, left.imag
                sums[LEFT * _N + k] += share * (left.real**2 + left.imag**2)
                sums[ECHO * _N + k] += share * (echo.real**2 + echo.imag**2)
                sums[PRODUCT * _N + k] += share * (echo.real * left.real + echo.imag * left.imag)
                sums[ALIGNED * _N + k] += share * (echo.real * left.imag - echo.imag * left.real)
        for k in range(_N):  # |echoᴴ left|² / |echo|², over the microphones
            square = sums[PRODUCT * _N + k] ** 2 + sums[ALIGNED * _N + k] ** 2
            sums[ALIGNED * _N + k] = square / (sums[ECHO * _N + k] + TINY)
        for row in range(4):
            sum_bands(sums[row * _N :], measures[frame, row])

        for band in range(BANDS):  # the gain takes the place of LEFT: first its denominator
            mean, scale = measures[frame, LEFT, band] / F(BAND_BINS), F(0.5) / uncertainty[band]
            for k in range(BAND_BINS):
                sums[BAND_BINS * band + k] = scale * (sums[BAND_BINS * band + k] + mean)
        for k in range(_N):
            total = sums[k] + TINY
            for tap in range(_TAPS):
                total += _PROFILE[tap] * (x[tap * _FRAME + k] ** 2 + x[tap * _FRAME + k + _N] ** 2)
            sums[k] = _PACE / total
        for index in range(len(microphones)):
            w, e = weights[microphones[index]], errors[index]
            for k in range(_N):
                e[k], e[k + _N] = sums[k] * e[k], sums[k] * e[k + _N]
            for tap in range(_TAPS):
                taps, then, variance = w[tap * _FRAME :], x[tap * _FRAME :], _PROFILE[tap]
                for k in range(_N):
                    taps[k] += variance * (then[k] * e[k] + then[k + _N] * e[k + _N])
                    taps[k + _N] += variance * (then[k] * e[k + _N] - then[k + _N] * e[k])
