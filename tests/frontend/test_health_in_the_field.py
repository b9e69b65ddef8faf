"""What really happens to arrays, from the recording to what `analyze` prints."""

import numpy as np
import pytest

from srccount_rt.arrays.files import load_array
from srccount_rt.arrays.geometry import Array
from srccount_rt.simulation.scene import Scene, Talker, render
from tests.faults import LINE, TRIANGLE, hiss, invoke, talk, too_loud, wrapped
from tests.helpers import RING, json_lines, near, one_talker, srccount, write_array, write_wav


def analyze(folder, array, samples, rate_hz=16000):
    """Statuses and estimates. `array` is a preset's name, or an Array to be written to a file."""
    array = array if isinstance(array, str) else write_array(folder / "array.toml", array)
    path = write_wav(folder / "take.wav", samples, rate_hz)
    messages = json_lines(invoke("analyze", path, "--array", array, "--format", "jsonl").stdout)
    return [[message for message in messages if message["type"] == kind] for kind in ("status", "estimate")]


def codes(status):
    return [problem["code"] for problem in status["problems"]]


def sources(estimates):
    return [source for estimate in estimates for source in estimate["sources"]]


def is_one_talker_at_60(estimates):
    counted = all(estimate["count"] == 1 for estimate in estimates)
    return counted and all(near(source["azimuth_deg"], 60) for source in sources(estimates))


@pytest.mark.parametrize(
    ("preset", "processed", "named"),
    [("respeaker-xvf3800", [0, 1], "2, 3, 4, 5"), ("respeaker-usb-v2", [0], "1, 2, 3, 4")],
)
def test_the_mixer_mutes_only_the_raw_channels(tmp_path, preset, processed, named):
    samples = np.zeros((160000, 6))
    samples[:, processed] = one_talker()[:, processed]
    statuses, estimates = analyze(tmp_path, preset, samples)
    assert [status["state"] for status in statuses] == ["no_signal"]
    assert named in statuses[0]["problems"][0]["detail"]
    assert {estimate["count"] for estimate in estimates} == {None}
    done = srccount("check", "--file", tmp_path / "take.wav", "--array", preset)
    assert done.returncode == 1 and named in done.stdout and "mixer" in done.stdout


@pytest.mark.parametrize("shift", [2, 3, 4, 6])
@pytest.mark.parametrize(("preset", "rate_hz"), [("respeaker-6-circular", 16000), ("respeaker-4-linear", 48000)])
def test_shifted_channels_are_realigned(tmp_path, preset, rate_hz, shift):
    samples = np.roll(talk(load_array(preset), seconds=5, rate_hz=rate_hz), shift, axis=1)
    statuses, estimates = analyze(tmp_path, preset, samples, rate_hz)
    assert statuses[-1]["state"] == "degraded" and codes(statuses[-1]) == ["shifted_channels"]
    assert all(near(source["azimuth_deg"], 60) for source in sources(estimates))
    assert is_one_talker_at_60(estimates[-10:])


@pytest.mark.parametrize("shift", [1, 2, 4, 7])
@pytest.mark.parametrize("playing", [False, True])
def test_no_shift_gives_a_wrong_azimuth(tmp_path, shift, playing):
    """Also while the loudspeaker plays, and with an array file that doesn't say what the spare channels carry."""
    kit = load_array("respeaker-6-circular")
    samples = talk(kit, seconds=6)
    if playing:
        samples[:, 6:] = render(Scene(6, (Talker(0, voice=3),), floor_db=-90), RING)[:, :2]
    array = kit.name if playing or shift % 2 else Array(positions_m=kit.positions_m, channels=kit.channels)
    statuses, estimates = analyze(tmp_path, array, np.roll(samples, shift, axis=1))
    assert "shifted_channels" in codes(statuses[-1])
    assert all(near(source["azimuth_deg"], 60) for source in sources(estimates))


@pytest.mark.parametrize(
    ("array", "channel", "rate_hz"), [(RING, 2, 16000), (RING, 0, 44100), (LINE, 3, 16000), ("minidsp-uma8", 5, 16000)]
)
@pytest.mark.parametrize("level", [0.2, 0])
def test_a_channel_turns_to_noise_or_dies_and_recovers(tmp_path, array, channel, rate_hz, level):
    samples = talk(load_array(array), seconds=18, rate_hz=rate_hz)
    samples[6 * rate_hz + 700 : 12 * rate_hz, channel] = hiss(6 * rate_hz - 700, level)
    statuses, estimates = analyze(tmp_path, array, samples, rate_hz)
    assert [status["state"] for status in statuses] == ["ok", "degraded", "ok"]
    assert codes(statuses[1]) == ["noisy_channel" if level else "dead_channel"]
    assert f"channel {channel} " in statuses[1]["problems"][0]["detail"]
    assert is_one_talker_at_60(estimates[40:])
    assert len({source["id"] for source in sources(estimates[40:])}) == 1


@pytest.mark.parametrize(("array", "rate_hz"), [(RING, 16000), (RING, 48000), (TRIANGLE, 44100), (LINE, 16000)])
def test_too_much_gain(tmp_path, array, rate_hz):
    samples = one_talker(array, rate_hz=rate_hz)
    statuses, estimates = analyze(tmp_path, array, too_loud(samples).clip(-1, 1), rate_hz)
    assert statuses[-1]["state"] == "degraded" and codes(statuses[-1]) == ["clipping"]
    assert is_one_talker_at_60(estimates[40:])

    statuses, estimates = analyze(tmp_path, array, wrapped(samples), rate_hz)
    assert "wrapped_samples" in codes(statuses[-1])
    assert is_one_talker_at_60([estimate for estimate in estimates[30:] if estimate["count"] is not None])
