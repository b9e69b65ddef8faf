"""Resampling, the transform and the frame ring."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from srccount_rt.arrays.geometry import Array
from srccount_rt.frontend.frame_ring import FrameRing
from srccount_rt.frontend.grid import BIN_HZ, BINS, MOST_STEP_FRAMES, WINDOW_STEPS
from srccount_rt.frontend.stft import POWER_TO_MEAN_SQUARE
from srccount_rt.paper.cold import spectra_by_step

PAIR = Array(positions_m=[[0, 0], [0.02, 0]])
RATES_HZ = [8000, 11025, 16000, 22050, 32000, 44100, 44101, 48000, 96000, 192000]


def spectra_of(samples, rate_hz=16000, array=PAIR):
    return np.concatenate(list(spectra_by_step(samples, array, rate_hz)))


def tone(frequency_hz, rate_hz, lateness_s=0.0):
    """One second on two channels, at an RMS of 0.1; the second channel is late."""
    times_s = np.arange(rate_hz)[:, None] / rate_hz - [0, lateness_s]
    return 0.1 * np.sqrt(2) * np.sin(2 * np.pi * frequency_hz * times_s)


def level_db(spectra):
    return 10 * np.log10(POWER_TO_MEAN_SQUARE * np.mean(np.sum(np.abs(spectra) ** 2, axis=-1)) + 1e-30)


def test_steps_give_the_frames_of_one_long_transform():
    samples = np.random.default_rng(0).normal(0, 0.1, (16000, 2))
    padded = np.vstack([np.tile(samples[:1600].mean(axis=0), (768, 1)), samples])
    frames = np.lib.stride_tricks.sliding_window_view(padded, 1024, axis=0)[::256]
    expected = np.fft.rfft(frames * np.hanning(1025)[:-1])
    assert np.abs(spectra_of(samples) - expected)[..., 2:].max() < 1e-4


@pytest.mark.parametrize("rate_hz", RATES_HZ)
def test_a_tone_keeps_its_pitch_level_and_phase_at_any_rate(rate_hz):
    spectra = spectra_of(tone(2500, rate_hz, lateness_s=50e-6), rate_hz)[8:]
    peak = round(2500 / BIN_HZ)
    assert level_db(spectra[..., peak - 2 : peak + 3]) == pytest.approx(-20, abs=0.05)
    assert np.angle(spectra[:, 0, peak] / spectra[:, 1, peak]) == pytest.approx(2 * np.pi * 2500 * 50e-6, abs=1e-3)
    assert level_db(np.delete(spectra, range(peak - 2, peak + 3), axis=-1)) < -80


@pytest.mark.parametrize("rate_hz", [22050, 44100, 48000, 192000])
@pytest.mark.parametrize("frequency_hz", [8050, 9000, 10900])
def test_nothing_above_8_khz_folds_down(rate_hz, frequency_hz):
    assert level_db(spectra_of(tone(frequency_hz, rate_hz), rate_hz)[8:]) < -80


@pytest.mark.parametrize("rate_hz", [16000, 44100])
def test_an_offset_leaves_no_trace_even_at_the_start(rate_hz):
    samples = np.random.default_rng(0).normal(0, 0.01, (rate_hz, 2))
    assert level_db(spectra_of(samples + np.array([0.3, -0.2]), rate_hz) - spectra_of(samples, rate_hz)) < -110


def test_gains_and_delays_undo_a_mismatch():
    array = Array(positions_m=PAIR.positions_m, gains=(1, -2), delays_us=(0, 40))
    spectra = spectra_of(tone(2500, 16000, lateness_s=40e-6) * [1, -0.5], array=array)[8:, :, round(2500 / BIN_HZ)]
    assert spectra[:, 1] == pytest.approx(spectra[:, 0], rel=1e-3)


@given(st.lists(st.integers(0, MOST_STEP_FRAMES), max_size=20), st.integers(1, 12))
def test_the_ring_holds_exactly_the_newest_steps(pattern, repeats):
    ring, frames_by_step = FrameRing(np.int64, blank=-1), pattern * repeats
    for step, frames in enumerate(frames_by_step):
        ring.append(np.full((frames, BINS), step) if frames else None)
    places = np.flatnonzero(ring.values != -1)
    steps = ring.values.ravel()[places]
    assert len(places) == BINS * sum(frames_by_step[-WINDOW_STEPS:])
    assert np.array_equal(ring.ages(places), len(frames_by_step) - 1 - steps)
