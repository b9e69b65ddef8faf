"""Follows a loudspeaker whose clock runs at another rate than its reference's.

Its delay then changes steadily, which turns the echo's phase in proportion to frequency, faster than the canceller
learns. So a phase-locked loop measures how late the echo is on its prediction, and delays the reference to match.
"""

import numpy as np

from srccount_rt._util.jit import compiled
from srccount_rt.frontend.echo_mask.bands import TINY, USED_BINS, F
from srccount_rt.frontend.grid import FIRST_BIN, FRAME_SAMPLES, HOP_SAMPLES, STEP_SAMPLES

_BIN_RADIANS = 2 * np.pi / FRAME_SAMPLES  # for a delay of one sample, from bin to bin
_DELAY_PACE, _RATE_PACE, _FIRST_RATE_PACE = 0.5, 0.02, 0.25
_FIRST_STEPS = 10  # of clear echo, after which the first pace has halved
_HALF_TRUST = 500.0  # the information of a step that counts half
_LEAST_RATE, _MOST_RATE = 5e-6, 500e-6


class Drift:
    """Call `advance` with every step, also in pauses, and `learn` after cancelling."""

    def __init__(self) -> None:
        self._delay = 0.0  # samples, modulo a frame
        self._rate = 0.0  # samples of delay for each sample
        self._lessons = 0.0

    @property
    def _sure_rate(self) -> float:
        """Most references share the loudspeaker's clock, and there the estimate's error would add up in long pauses."""
        return self._rate if abs(self._rate) > _LEAST_RATE else 0.0

    def advance(self) -> None:
        self._delay = (self._delay + self._sure_rate * STEP_SAMPLES) % FRAME_SAMPLES

    def delayed(self, played: np.ndarray) -> np.ndarray:
        """The reference's spectra (frames, real and imaginary, USED_BINS) on the loudspeaker's clock."""
        turned, each = np.empty_like(played), self._sure_rate * HOP_SAMPLES
        _turn(played, self._delay - each * len(played), each, turned)
        return turned

    def learn(self, spectra: np.ndarray, cleaned: np.ndarray, microphones: np.ndarray) -> None:
        """From the spectra (frames, mics, BINS) before and after cancelling."""
        moment, information = _lateness(spectra.view(F), cleaned.view(F), microphones)
        late = moment / (information + _HALF_TRUST)  # samples
        pace = _RATE_PACE + _FIRST_RATE_PACE / (1 + (self._lessons / _FIRST_STEPS) ** 2)
        self._lessons += information / (information + _HALF_TRUST)
        self._delay += _DELAY_PACE * late
        self._rate = min(max(self._rate + pace * late / STEP_SAMPLES, -_MOST_RATE), _MOST_RATE)


@compiled
def _turn(played: np.ndarray, delay: float, each: float, turned: np.ndarray) -> None:
    """Delay the first frame by so many samples, and every next one by `each` more."""
    phasors = np.empty((4, USED_BINS), F)  # real and imaginary: of a frame, and from frame to frame
    for row in range(2):
        angle = -_BIN_RADIANS * (each if row else delay)
        real, imaginary = np.cos(FIRST_BIN * angle), np.sin(FIRST_BIN * angle)
        cos, sin = np.cos(angle), np.sin(angle)
        for k in range(USED_BINS):
            phasors[2 * row, k], phasors[2 * row + 1, k] = real, imaginary
            real, imaginary = real * cos - imaginary * sin, real * sin + imaginary * cos
    for frame in range(len(played)):
        for k in range(USED_BINS):
            a, b, c, d = played[frame, 0, k], played[frame, 1, k], phasors[0, k], phasors[1, k]
            turned[frame, 0, k], turned[frame, 1, k] = a * c - b * d, a * d + b * c
        for k in range(USED_BINS):
            a, b, c, d = phasors[2, k], phasors[3, k], phasors[0, k], phasors[1, k]
            phasors[0, k], phasors[1, k] = a * c - b * d, a * d + b * c


@compiled
def _lateness(spectra: np.ndarray, cleaned: np.ndarray, microphones: np.ndarray) -> tuple[float, float]:
    """Weighted least squares for `left = -jω late echo`: the two sums whose ratio is `late`.

    A bin weighs by the echo's share of it, so one where someone talks counts for little.
    """
    sums = np.empty((3, USED_BINS), F)  # over the microphones: Im(echo left*), |echo|² and |left|²
    moment = information = F(0)
    for frame in range(len(spectra)):
        for k in range(USED_BINS):
            sums[0, k] = sums[1, k] = sums[2, k] = 0
        for microphone in microphones:
            for k in range(USED_BINS):
                n = 2 * (FIRST_BIN + k)
                c, d = cleaned[frame, microphone, n], cleaned[frame, microphone, n + 1]
                a, b = spectra[frame, microphone, n] - c, spectra[frame, microphone, n + 1] - d
                sums[0, k] += b * c - a * d
                sums[1, k] += a * a + b * b
                sums[2, k] += c * c + d * d
        for k in range(USED_BINS):
            radians = F(_BIN_RADIANS) * F(FIRST_BIN + k)
            weight = radians / (sums[1, k] + sums[2, k] + TINY)
            moment, information = moment + weight * sums[0, k], information + weight * radians * sums[1, k]
    return float(moment), float(information)
