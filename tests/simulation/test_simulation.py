"""Simulated scenes are what their truth says, by measures that owe nothing to the pipeline."""

import json
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from srccount_rt.arrays.files import load_array
from srccount_rt.arrays.geometry import SPEED_OF_SOUND_M_S
from srccount_rt.messages import Estimate, Source
from srccount_rt.simulation.acoustics import impulse_response
from srccount_rt.simulation.scene import Noise, Scene, Talker, render
from srccount_rt.simulation.truth import is_right
from srccount_rt.simulation.voices import FOLDER, VOICES, speech
from tests.helpers import RING, near, srccount


def ring_azimuth_deg(samples):
    """From the phases across the ring's two diameters."""
    spectra, frequencies_hz = np.fft.rfft(samples, axis=0), np.fft.rfftfreq(len(samples), 1 / 16000)
    band = (frequencies_hz > 500) & (frequencies_hz < 0.4 * SPEED_OF_SOUND_M_S / 0.064)
    x, y = (np.median(np.angle(spectra[band, n] * spectra[band, n + 2].conj()) / frequencies_hz[band]) for n in (0, 1))
    return np.degrees(np.arctan2(y, x))


def level_db(samples):
    return 20 * np.log10(samples.std())


@pytest.mark.parametrize("kind", [Talker, Noise])
@pytest.mark.parametrize("azimuth_deg", [0, 60, 235])
def test_direction_level_and_time(kind, azimuth_deg):
    sounds = {f"{kind.__name__.lower()}s": (kind(azimuth_deg, ((1, 9),), level_db=-25),)}
    samples = render(Scene(10, floor_db=-70, **sounds), replace(RING, rotation_deg=40))
    assert near(ring_azimuth_deg(samples) + 40, azimuth_deg, 1)
    assert level_db(samples[16000:144_000]) == pytest.approx(-25, abs=1)
    assert [level_db(samples[:16000]), level_db(samples[146_000:])] == pytest.approx([-70, -70], abs=0.2)


@pytest.mark.parametrize(
    ("mount", "height_m", "board_deg"),
    [("table", 0.3, 60), ("ceiling", -1.5, 300), ("ceiling", None, 300), ("wall", 0.75, 135), ("wall", -0.75, 225)],
)
def test_a_mount_turns_the_board(mount, height_m, board_deg):
    samples = render(Scene(3, (Talker(60, height_m=height_m),)), replace(RING, mount=mount))
    assert near(ring_azimuth_deg(samples), board_deg, 1)


def test_a_walk_across_zero():
    scene = Scene(6, (Talker(330, end_azimuth_deg=390),))
    samples = render(scene, RING)
    for second in range(6):
        truth_deg = scene.azimuth_deg(scene.talkers[0], second + 0.5)
        assert truth_deg == pytest.approx((335 + 10 * second) % 360)
        assert near(ring_azimuth_deg(samples[second * 16000 :][:16000]), truth_deg, 4)


@pytest.mark.parametrize("rt60_s", [0.3, 0.6])
def test_reverberation_time(rt60_s):
    response = impulse_response(np.array([1, 1.1, 0.3]), RING, rt60_s, 16000)[0]
    left = np.cumsum(response[::-1] ** 2)[::-1] / (response**2).sum()
    assert 3 * ((left < 10**-0.5) & (left > 10**-2.5)).sum() / 16000 == pytest.approx(rt60_s, rel=0.15)


def test_blocks_join_into_one_convolution():
    response = impulse_response(np.array([1.5, 0, 0.3]), RING, 0.3, 16000)[1]
    whole = np.fft.irfft(np.fft.rfft(speech(0, 6), 2**17) * np.fft.rfft(response, 2**17))
    samples = render(Scene(6, (Talker(0),), rt60_s=0.3, floor_db=-200), RING)
    assert np.abs(samples[8000:88000, 1] - whole[8000:88000]).max() < 1e-5


def test_only_a_presets_microphones_carry_sound():
    samples = render(Scene(1, (Talker(0),)), load_array("respeaker-usb-v2"))
    assert samples.any(axis=0).tolist() == [False, True, True, True, True, False]


def test_the_voices_are_long_enough_and_small():
    files = [FOLDER / f"{voice}.flac" for voice in VOICES]
    assert min(soundfile.info(file).duration for file in files) >= 12
    assert sum(file.stat().st_size for file in files) < 2_000_000


@pytest.mark.parametrize(
    ("azimuths_deg", "right"),
    [([355], True), ([355, 100], True), ([], False), ([100], False), ([20], False), ([355, 5], False), (None, False)],
)
def test_what_counts_as_right(azimuths_deg, right):
    scene = Scene(10, (Talker(0, ((2, 9),)), Talker(100, ((9.5, 10),)), Talker(200, ((0, 4),))))
    fields = {"id": 1, "spread_deg": 1, "confidence": 1, "level_db": -30, "speaking": True}
    sources = tuple(Source(azimuth_deg=azimuth_deg, **fields) for azimuth_deg in azimuths_deg or ())
    count = None if azimuths_deg is None else len(sources)
    estimate = Estimate(room="a", run_id="", seq=0, time=0, stream_time=10, window_s=5, count=count, sources=sources)
    assert is_right(scene, estimate) == right


def test_simulate_writes_audio_and_truth_and_overwrites_nothing_unasked(tmp_path):
    call = ("simulate", tmp_path / "a.flac", "--talker", "30:90@1-2,3-4", "--noise", "200", "--rate", "48000")
    assert srccount(*call).returncode == 0
    audio, truth = (tmp_path / "a.flac").read_bytes(), json.loads((tmp_path / "a.json").read_text())
    info = soundfile.info(tmp_path / "a.flac")
    assert (info.duration, info.channels, info.samplerate) == (4, 3, 48000)
    assert truth["talkers"][0].items() >= {"azimuth_deg": 30, "end_azimuth_deg": 90, "spans": [[1, 2], [3, 4]]}.items()
    assert truth["noises"][0]["spans"] == [[0, 4]]

    refused = srccount(*call, "--seed", "1")
    assert refused.returncode == 2 and "--force" in refused.stderr
    assert srccount(*call, "--force").returncode == 0
    assert (tmp_path / "a.flac").read_bytes() == audio
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.array.toml", "a.flac", "a.json"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["a.wav", "--talker", "left"], "--talker"),
        (["a.wav", "--talker", "60@5-2"], "rise"),
        (["a.wav", "--duration", "nan"], "--duration"),
        (["a.mp3"], ".wav"),
        (["a.flac", "--array", "minidsp-uma16"], "8 channels"),
        (["absent/a.wav"], "absent/a.wav"),
    ],
)
def test_simulate_refuses_bad_input(tmp_path, arguments, words):
    done = srccount("simulate", *arguments, cwd=tmp_path)
    assert done.returncode == 2 and words in done.stderr
    assert not list(tmp_path.iterdir())
