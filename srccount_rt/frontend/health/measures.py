"""The few figures that health is judged by, measured for every step in one compiled call."""

import numpy as np
from numpy.typing import NDArray

from srccount_rt._util.jit import compiled
from srccount_rt.frontend.grid import STEP_SAMPLES

LSB_POWER = 2.0**-30  # of the smallest 16-bit step: sound below it says more about rounding than about wiring
NEIGHBOURS = 3

_ROW_FRAMES = 40  # interleaved frames summed side by side, so that the loop is vectorised for any channel count
_FIRST_BIN, _PATCH_BINS, _PATCHES = 8, 4, 16  # 125 to 1125 Hz, where nearby microphones agree even in echo
_LOW_PATCHES = 4  # up to 375 Hz, where they are also in phase
_BAND_BINS = _PATCH_BINS * _PATCHES


class Meter:
    """Measures a step of audio. Each figure is overwritten by the next step.

    Levels are mean squares of the first difference, so offsets, rumble and hum hardly count.
    """

    def __init__(self, positions_m: NDArray[np.float64], input_channels: int) -> None:
        mics = len(positions_m)
        self.distances_m = np.linalg.norm(positions_m[:, None] - positions_m, axis=-1)  # (mics, mics)
        nearest = np.argsort(self.distances_m, axis=1, kind="stable")[:, 1 : NEIGHBOURS + 1]
        pairs = {(min(mic, other), max(mic, other)) for mic in range(mics) for other in nearest[mic]}
        self.pairs = np.array(sorted(pairs), np.int64)  # (pairs, 2), of neighbours
        self.pair_coherence = np.zeros(len(pairs))
        self._sums = np.empty((2, _ROW_FRAMES * input_channels), np.float32)
        self._bands = np.empty((mics + 2, _BAND_BINS), np.float32)
        self._by_channel, self._by_mic = np.zeros((2, input_channels)), np.zeros((4, mics))
        self.channel_level, self.channel_peak = self._by_channel  # for every input channel
        # For each microphone. Coherence, and its real part at low frequencies, are those with the best neighbour.
        self.level, self.coherence, self.twin_residue, self.agreement = self._by_mic
        self.twin = np.full(mics, -1, np.int64)  # an earlier one that is the same but for gain, sign and rounding

    def measure(
        self, samples: NDArray[np.float32], spectra: NDArray[np.complex64], channels: NDArray[np.int64]
    ) -> None:
        """samples: (STEP_SAMPLES, input channels); spectra: (frames, mics, BINS); channels: (mics,)."""
        _measure_levels(samples.reshape(-1), channels, self._sums, self._by_channel, self._by_mic, self.twin)
        _measure_coherence(spectra.view(np.float32), self.pairs, self._bands, self.pair_coherence, self._by_mic)


@compiled
def _measure_levels(
    flat: NDArray[np.float32],
    channels: NDArray[np.int64],
    sums: NDArray[np.float32],
    by_channel: NDArray[np.float64],
    by_mic: NDArray[np.float64],
    twin: NDArray[np.int64],
) -> None:
    width, row = by_channel.shape[1], sums.shape[1]
    power, peak = sums[0], sums[1]
    for k in range(row):
        power[k] = peak[k] = 0
    for start in range(0, len(flat), row):
        now, later = flat[start:], flat[start + width :]
        for k in range(min(row, len(later))):
            change, size = later[k] - now[k], abs(now[k])
            power[k] += change * change
            peak[k] = size if size > peak[k] else peak[k]
    for channel in range(width):
        total = highest = 0.0
        for k in range(channel, row, width):
            total += power[k]
            highest = peak[k] if peak[k] > highest else highest
        ripple = 1e-14 + 1e-9 * highest * highest  # what a resampler makes of a constant
        by_channel[0, channel] = total / STEP_SAMPLES if total > ripple * STEP_SAMPLES else 0.0
        by_channel[1, channel] = highest

    for mic in range(len(channels)):
        level = by_mic[0, mic] = by_channel[0, channels[mic]]
        twin[mic] = -1
        for other in range(mic):
            if level < LSB_POWER or by_mic[0, other] < LSB_POWER:
                continue
            gain = (level / by_mic[0, other]) ** 0.5
            rounding = (1 + gain * gain) * LSB_POWER / 4 * STEP_SAMPLES
            residue, ours, theirs = 0.0, channels[mic], channels[other]
            for k in range(0, len(flat) - width, width):  # real microphones part within a few samples
                own, copy = flat[k + width + ours] - flat[k + ours], flat[k + width + theirs] - flat[k + theirs]
                error = (abs(own) - gain * abs(copy)) ** 2
                residue += error
                if residue > rounding or error > rounding / 40:
                    residue = np.inf
                    break
            if residue <= rounding:
                twin[mic], by_mic[2, mic] = other, residue / STEP_SAMPLES / level
                break


@compiled
def _measure_coherence(
    parts: NDArray[np.float32],
    pairs: NDArray[np.int64],
    bands: NDArray[np.float32],
    by_pair: NDArray[np.float64],
    by_mic: NDArray[np.float64],
) -> None:
    """Squared coherence in each patch, averaged so that no tone can sway it. Unrelated noises give about 0.13."""
    frames, mics = parts.shape[0], parts.shape[1]  # parts: (frames, mics, 2 * BINS), real and imaginary in turn
    best, best_agreement = by_mic[1], by_mic[3]
    for mic in range(mics):
        best[mic], best_agreement[mic] = 0, -1
        power = bands[mic]
        for k in range(_BAND_BINS):
            power[k] = 0
        for frame in range(frames):
            x = parts[frame, mic, 2 * _FIRST_BIN :]
            for k in range(_BAND_BINS):
                power[k] += x[2 * k] * x[2 * k] + x[2 * k + 1] * x[2 * k + 1]
    real, imaginary = bands[mics], bands[mics + 1]
    for pair in range(len(pairs)):
        one, other = pairs[pair, 0], pairs[pair, 1]
        for k in range(_BAND_BINS):
            real[k] = imaginary[k] = 0
        for frame in range(frames):
            x, y = parts[frame, one, 2 * _FIRST_BIN :], parts[frame, other, 2 * _FIRST_BIN :]
            for k in range(_BAND_BINS):
                real[k] += x[2 * k] * y[2 * k] + x[2 * k + 1] * y[2 * k + 1]
                imaginary[k] += x[2 * k + 1] * y[2 * k] - x[2 * k] * y[2 * k + 1]
        coherence = agreement = 0.0
        for patch in range(_PATCHES):
            along = across = ours = theirs = 0.0
            for k in range(patch * _PATCH_BINS, (patch + 1) * _PATCH_BINS):
                along += real[k]
                across += imaginary[k]
                ours += bands[one, k]
                theirs += bands[other, k]
            coherence += (along * along + across * across) / (ours * theirs + 1e-60) / _PATCHES
            if patch < _LOW_PATCHES:
                agreement += along / (ours * theirs + 1e-60) ** 0.5 / _LOW_PATCHES
        by_pair[pair] = coherence
        for mic in (one, other):
            best[mic] = coherence if coherence > best[mic] else best[mic]
            best_agreement[mic] = agreement if agreement > best_agreement[mic] else best_agreement[mic]
