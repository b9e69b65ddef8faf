"""What each patch sounds like: its cross-spectra, its level over time, and how much it resembles a voice.

Arrays keep the band as their last axis, so that every inner loop is vectorised over the bands.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from srccount_rt._util.jit import compiled
from srccount_rt._util.quickmath import exp, log
from srccount_rt.frontend.grid import BIN_HZ, FRAME_SAMPLES, HOP_SAMPLES
from srccount_rt.localize.steering import BAND_BINS, BAND_HZ, BANDS, FIRST_BIN, Steering
from srccount_rt.localize.weights import Floats

# The rows of a frame's measures.
POWER, FRESH, PEAKINESS, LEVEL_SPREAD, COHERENCE, STEADINESS, CENTRED, LATE, HARMONIC, PITCH, VOICING = range(11)
MEASURES = 11
HISTORY_FRAMES = 5
SETTLING_FRAMES = FRAME_SAMPLES // HOP_SAMPLES  # the first frames are partly padding
TINY = float32(1e-24)

PITCH_BANDS = 32  # up to 3.2 kHz
PITCHES_HZ = np.geomspace(70, 400, 128)
_PITCH_BIN_HZ = (FIRST_BIN + np.arange(BAND_BINS)[:, None] + BAND_BINS * np.arange(PITCH_BANDS)).ravel() * BIN_HZ
COMBS = np.cos(2 * np.pi * _PITCH_BIN_HZ / PITCHES_HZ[:, None]).astype(float32)  # (pitch, bin)
BIN_STEP = (BIN_HZ / BAND_HZ).astype(float32)


class SpectrumMemory(NamedTuple):
    """What carries over from frame to frame."""

    bin_power: Floats  # (HISTORY_FRAMES, bin, band): a ring
    phasors: Floats  # (HISTORY_FRAMES, [real, imaginary], bin, band): a ring, of the first microphone
    echo: Floats  # (bin, band): the power that earlier sound would still explain
    mismatch: Floats  # (microphone, band): each one's usual log level beside the others'


def spectrum_memory(microphones: int) -> SpectrumMemory:
    patch = (BAND_BINS, BANDS)
    shapes = [(HISTORY_FRAMES, *patch), (HISTORY_FRAMES, 2, *patch), patch, (microphones, BANDS)]
    return SpectrumMemory(*(np.zeros(shape, float32) for shape in shapes))


@compiled
def measure_frames(
    spectra: NDArray[np.complex64], first_age: int, steering: Steering, memory: SpectrumMemory
) -> tuple[Floats, Floats, Floats]:
    """Measure `spectra` (frame, microphone, bin), which follow `first_age` earlier frames.

    Returns the coherence and the frequency scale that `find_directions` takes, and (frame, MEASURES, band).
    """
    frames = len(spectra)
    coherence = np.zeros((frames, 2, len(steering.pairs), BANDS), float32)
    freq_scale, measures = np.zeros((frames, BANDS), float32), np.zeros((frames, MEASURES, BANDS), float32)
    parts = np.empty((len(steering.microphones), 2, BAND_BINS, BANDS), float32)  # real and imaginary
    for frame in range(frames):
        age, out = first_age + frame, measures[frame]
        power, earlier = memory.bin_power[age % HISTORY_FRAMES], memory.bin_power[(age - 2) % HISTORY_FRAMES]
        _unpack(spectra[frame], steering.microphones, parts, power)
        _power_structure(power, earlier, memory.echo, freq_scale[frame], out)
        _cross_spectra(parts, age, steering.pairs, memory.mismatch, coherence[frame], out)
        _time_structure(parts[0], power, age, memory.phasors, out)
        _voicing(power, out)
    return coherence, freq_scale, measures


@compiled
def _unpack(spectrum: NDArray[np.complex64], microphones: NDArray[np.int64], parts: Floats, power: Floats) -> None:
    """Sort the bins into patches, and average their power over the microphones."""
    used = len(microphones)
    for microphone in range(used):
        row = spectrum[microphones[microphone]]
        for band in range(BANDS):
            for k in range(BAND_BINS):
                value = row[FIRST_BIN + BAND_BINS * band + k]
                parts[microphone, 0, k, band], parts[microphone, 1, k, band] = value.real, value.imag
    for k in range(BAND_BINS):
        for band in range(BANDS):
            power[k, band] = TINY
        for microphone in range(used):
            for band in range(BANDS):
                square = parts[microphone, 0, k, band] ** 2 + parts[microphone, 1, k, band] ** 2
                power[k, band] += square / float32(used)


@compiled
def _power_structure(power: Floats, earlier: Floats, echo: Floats, freq_scale: Floats, out: Floats) -> None:
    """Where in the patch its power lies, and how new it is: a harmonic that has just glided in has no echo yet."""
    for k in range(BAND_BINS):
        for band in range(BANDS):
            echo[k, band] = max(earlier[k, band], float32(0.7) * echo[k, band])
        for band in range(BANDS):
            share = power[k, band] / (power[k, band] + echo[k, band])
            out[POWER, band] += power[k, band]
            out[FRESH, band] += share * share * power[k, band]
            out[PEAKINESS, band] = max(out[PEAKINESS, band], power[k, band])
            freq_scale[band] += power[k, band] * float32(k - (BAND_BINS - 1) / 2)
    for band in range(BANDS):
        freq_scale[band] = float32(1) + BIN_STEP[band] * freq_scale[band] / out[POWER, band]
        out[FRESH, band] /= out[POWER, band]
        out[PEAKINESS, band] /= out[POWER, band]


@compiled
def _cross_spectra(
    parts: Floats, age: int, pairs: NDArray[np.int64], mismatch: Floats, coherence: Floats, out: Floats
) -> None:
    used = len(parts)
    levels = np.zeros((used, BANDS), float32)
    scales = np.empty((used, BANDS), float32)
    mean = np.zeros(BANDS, float32)
    for microphone in range(used):
        for k in range(BAND_BINS):
            for band in range(BANDS):
                square = parts[microphone, 0, k, band] ** 2 + parts[microphone, 1, k, band] ** 2
                levels[microphone, band] += square
        for band in range(BANDS):
            scales[microphone, band] = float32(1) / np.sqrt(levels[microphone, band] + TINY)
            levels[microphone, band] = log(levels[microphone, band] + TINY)
            mean[band] += levels[microphone, band] / float32(used)
    # One plane wave is equally loud at every microphone, once their own gains have been learnt and taken out.
    rate = float32(max(1 / (age + 20), 0.003))
    for microphone in range(used):
        for band in range(BANDS):
            excess = levels[microphone, band] - mean[band] - mismatch[microphone, band]
            mismatch[microphone, band] += rate * excess
            out[LEVEL_SPREAD, band] += excess * excess / float32(used)
    for pair in range(len(pairs)):
        first, second = pairs[pair, 0], pairs[pair, 1]
        a, b, real, imaginary = parts[first], parts[second], coherence[0, pair], coherence[1, pair]
        for k in range(BAND_BINS):
            for band in range(BANDS):
                real[band] += a[0, k, band] * b[0, k, band] + a[1, k, band] * b[1, k, band]
                imaginary[band] += a[1, k, band] * b[0, k, band] - a[0, k, band] * b[1, k, band]
        for band in range(BANDS):
            real[band] *= scales[first, band] * scales[second, band]
            imaginary[band] *= scales[first, band] * scales[second, band]
            out[COHERENCE, band] += np.sqrt(real[band] ** 2 + imaginary[band] ** 2) / float32(len(pairs))


@compiled
def _time_structure(parts: Floats, power: Floats, age: int, phasors: Floats, out: Floats) -> None:
    """Notes and hums advance their phase steadily, unlike a voice. Neighbouring bins tell when in the frame it came."""
    now = phasors[age % HISTORY_FRAMES]
    middle, old = phasors[(age + HISTORY_FRAMES - 2) % HISTORY_FRAMES], phasors[(age + 1) % HISTORY_FRAMES]
    for k in range(BAND_BINS):
        for band in range(BANDS):
            scale = float32(1) / np.sqrt(parts[0, k, band] ** 2 + parts[1, k, band] ** 2 + TINY)
            now[0, k, band], now[1, k, band] = scale * parts[0, k, band], scale * parts[1, k, band]
        for band in range(BANDS):  # the real part of now · old · conj(middle)²
            outer_real = now[0, k, band] * old[0, k, band] - now[1, k, band] * old[1, k, band]
            outer_imaginary = now[0, k, band] * old[1, k, band] + now[1, k, band] * old[0, k, band]
            real, imaginary = middle[0, k, band], middle[1, k, band]
            agreement = outer_real * (real * real - imaginary * imaginary) + outer_imaginary * (real + real) * imaginary
            out[STEADINESS, band] += agreement * power[k, band] / out[POWER, band]
    for k in range(1, BAND_BINS):
        for band in range(BANDS):  # now[k] · conj(now[k - 1]): -1 for a sound in the frame's middle
            share = np.sqrt(power[k, band] / out[POWER, band] * (power[k - 1, band] / out[POWER, band]))
            out[CENTRED, band] -= share * (
                now[0, k, band] * now[0, k - 1, band] + now[1, k, band] * now[1, k - 1, band]
            )
            out[LATE, band] += share * (now[1, k, band] * now[0, k - 1, band] - now[0, k, band] * now[1, k - 1, band])


@compiled
def _voicing(power: Floats, out: Floats) -> None:
    """The comb of harmonics that fits the frame best, and how well each patch lies on its teeth."""
    ripple = np.empty(BAND_BINS * PITCH_BANDS, float32)  # the compressed spectrum
    total = float32(0)
    for k in range(BAND_BINS):
        for band in range(PITCH_BANDS):
            ripple[k * PITCH_BANDS + band] = exp(float32(0.3) * log(power[k, band]))
            total += ripple[k * PITCH_BANDS + band]
    fits = np.dot(COMBS, ripple)
    best = 0
    for pitch in range(len(fits)):
        if fits[pitch] > fits[best]:
            best = pitch
    for k in range(BAND_BINS):
        for band in range(PITCH_BANDS):
            out[HARMONIC, band] += COMBS[best, k * PITCH_BANDS + band] * power[k, band] / out[POWER, band]
    for band in range(BANDS):
        out[PITCH, band] = best
        out[VOICING, band] = fits[best] / total
