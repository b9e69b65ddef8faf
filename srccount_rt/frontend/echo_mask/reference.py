"""What the loudspeaker is given to play: its recent spectra, and whether it is silence, steady noise or speech."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from srccount_rt._util.jit import compiled
from srccount_rt.frontend.echo_mask.bands import USED_BINS, F, band_powers
from srccount_rt.frontend.grid import BANDS, FIRST_BIN, HOP_SAMPLES, STEP_SAMPLES
from srccount_rt.frontend.stft import Stft

RING_FRAMES = 96
WRAP_FRAMES = 16  # the ring of spectra repeats its start after its end, so that so many in a row are contiguous
MIX, DISTORTION, SIDE = range(3)  # the rows of the spectra

_SILENT_SPAN = 2e-4  # from the lowest sample to the highest; dither stays below
_SILENT_POWER = 1e-6  # of a band
_LOUD_SPAN = 0.02  # a working loudspeaker makes this much audible
_STEADY_STEPS, _STEADY_RATIO = 30, 1.5  # power within this of its recent least is hiss or hum
_TAIL_STEPS = 18  # after the last change, the echo has arrived and died away
_WORD_GAP_STEPS = 4
_LEAST_HARMONICS, _MOST_HELD = 3.0, 0.3  # lately; and the share that stays in its bin for a step, as notes do


class Reference:
    """Call `wakes` with every step, and then either `analyse` and `keep`, or `rest`."""

    def __init__(self, channels: Sequence[int]) -> None:
        self.select(channels)
        self.frames = 0  # kept so far; frame n is at n % RING_FRAMES
        self.spectra = np.zeros((RING_FRAMES + WRAP_FRAMES, 2, USED_BINS), F)  # of the mix: real and imaginary
        self.powers = np.zeros((RING_FRAMES, 2, BANDS), F)  # over the floor; and of the distortion
        self._quiet_steps = 10 * _TAIL_STEPS  # since the sound last changed
        self._span, self._loudest_span = 0.0, _SILENT_SPAN
        self._signals = np.zeros((STEP_SAMPLES, 2 if len(channels) == 1 else 3), F)
        self._stft = Stft(range(self._signals.shape[1]))
        self._played_rows = np.array([MIX] if len(channels) == 1 else [MIX, SIDE], np.int64)
        self._distorted_rows = np.array([DISTORTION], np.int64)
        self._distortion_floor = np.ones(BANDS, F)
        self._levels: deque[float] = deque(maxlen=_STEADY_STEPS)
        self._is_clear = False  # well above its noise, and not far below its loudest
        self._harmonics, self._harmonic_counts = np.zeros(USED_BINS // 2, np.bool_), np.zeros(2, F)
        self._speech = 0  # a bit for each step, the newest lowest

    def select(self, channels: Sequence[int]) -> None:
        self._channels = np.array(channels, np.int64)

    @property
    def is_loud(self) -> bool:
        return self._is_clear and self._span > _LOUD_SPAN

    def wakes(self, samples: np.ndarray) -> bool:
        """Whether these samples, or those of the last moments, may have an echo that is more than steady noise."""
        self._span = _span(samples, self._channels)
        level = _mix(samples, self._channels, self._signals) if self._span >= _SILENT_SPAN else 0.0
        least = min(self._levels, default=0.0) if level else 0.0
        self._levels.append(level)
        self._is_clear = level > 4 * least and level > 1e-3 * max(self._levels)
        self._quiet_steps = 0 if level > _STEADY_RATIO * least else self._quiet_steps + 1
        return self._quiet_steps <= _TAIL_STEPS

    def rest(self) -> None:
        self._stft.rest()
        self._speech = 0

    def analyse(self, floor: np.ndarray, powers: np.ndarray) -> np.ndarray:
        """The step's spectra (frames, rows, BINS). Fills `powers` (frames, BANDS), and follows their `floor`."""
        if self._span < _SILENT_SPAN:
            self._signals.fill(0)
            floor.fill(_SILENT_POWER)
        spectra = self._stft.step(self._signals)
        band_powers(spectra, self._played_rows, floor, powers)
        if self._quiet_steps == _TAIL_STEPS:
            floor[:] = powers.mean(axis=0)
        np.maximum(floor, _SILENT_POWER, out=floor)
        return spectra

    def keep(self, spectra: np.ndarray, floor: np.ndarray, powers: np.ndarray) -> None:
        """Add the step to the rings."""
        distortion = np.empty_like(powers)
        band_powers(spectra, self._distorted_rows, self._distortion_floor, distortion)
        self._loudest_span = max(self._span, 0.999 * self._loudest_span, _SILENT_SPAN)
        distortion *= self._loudest_span**-2  # so that it is in proportion, however loud the reference
        _store(spectra, powers, floor, distortion, self.frames, self.spectra, self.powers)
        self.frames += len(spectra)
        is_speech = self._is_clear and _is_voice(spectra, self._played_rows, self._harmonics, self._harmonic_counts)
        self._speech = (self._speech << 1 | is_speech) & 0xFFFFFFFF

    def spoke(self, lag_frames: int) -> bool:
        """Whether there was speech so long ago, or at most a gap between words before that."""
        return bool(self._speech >> lag_frames * HOP_SAMPLES // STEP_SAMPLES & (2 << _WORD_GAP_STEPS) - 1)


@compiled
def _span(samples: np.ndarray, channels: np.ndarray) -> float:
    span = F(0)
    for channel in channels:
        lowest = highest = samples[0, channel]
        for n in range(0, STEP_SAMPLES, 3):
            lowest, highest = min(lowest, samples[n, channel]), max(highest, samples[n, channel])
        span = max(span, highest - lowest)
    return float(span)


@compiled
def _mix(samples: np.ndarray, channels: np.ndarray, signals: np.ndarray) -> float:
    """Fill `signals` (STEP_SAMPLES, rows). Returns the power of their changes, in which hum counts for little."""
    mix, first = np.empty(STEP_SAMPLES, F), np.empty(STEP_SAMPLES, F)
    for n in range(STEP_SAMPLES):
        mix[n] = first[n] = samples[n, channels[0]]
    for index in range(1, len(channels)):
        for n in range(STEP_SAMPLES):
            mix[n] += samples[n, channels[index]]
    level = F(0)
    for n in range(STEP_SAMPLES - 1):
        level += (mix[n + 1] - mix[n]) ** 2 + (first[n + 1] - first[n]) ** 2
    for n in range(STEP_SAMPLES):
        # Any curve of odd and even order spreads a sound over much the same bands as a loudspeaker's own does.
        signals[n, MIX], signals[n, DISTORTION] = mix[n], mix[n] * (abs(mix[n]) + F(0.3) * mix[n])
        if len(channels) > 1:
            signals[n, SIDE] = F(2) * first[n] - mix[n]
    return float(level)


@compiled
def _store(
    spectra: np.ndarray,
    powers: np.ndarray,
    floor: np.ndarray,
    distortion: np.ndarray,
    first: int,
    spectrum_ring: np.ndarray,
    power_ring: np.ndarray,
) -> None:
    for frame in range(len(spectra)):
        slot = (first + frame) % RING_FRAMES
        for place in range(slot, RING_FRAMES + WRAP_FRAMES, RING_FRAMES):
            for k in range(USED_BINS):
                value = spectra[frame, MIX, FIRST_BIN + k]
                spectrum_ring[place, 0, k], spectrum_ring[place, 1, k] = value.real, value.imag
        for band in range(BANDS):
            power_ring[slot, 0, band] = max(powers[frame, band] - F(4) * floor[band], F(0))
            power_ring[slot, 1, band] = distortion[frame, band]


@compiled
def _is_voice(spectra: np.ndarray, rows: np.ndarray, harmonics: np.ndarray, counts: np.ndarray) -> bool:
    """A voice has harmonics, which ticks and noise lack, and they glide, which those of most instruments don't."""
    power = np.empty(len(harmonics) + 6, F)
    for k in range(len(power)):
        mix, side = spectra[-1, MIX, FIRST_BIN + k], spectra[-1, rows[-1], FIRST_BIN + k]
        power[k] = mix.real**2 + mix.imag**2 + side.real**2 + side.imag**2
    found = held = 0
    for k in range(len(harmonics)):
        is_peak = power[k + 3] > max(power[k + 2], power[k + 4], F(20) * max(power[k], power[k + 6]))
        found, held, harmonics[k] = found + is_peak, held + (is_peak & harmonics[k]), is_peak
    counts[0], counts[1] = F(0.9) * counts[0] + F(found), F(0.9) * counts[1] + F(held)
    return counts[0] > _LEAST_HARMONICS and counts[1] < _MOST_HELD * counts[0]
