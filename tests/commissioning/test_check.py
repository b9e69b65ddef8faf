"""`srccount check`, on recordings made in a simulated room with echo and on a virtual device."""

import json
from dataclasses import replace

import numpy as np
import pytest

from srccount_rt.arrays.files import all_presets, load_array
from srccount_rt.arrays.geometry import MOUNTS
from srccount_rt.simulation.scene import Noise, Scene, Talker, render
from tests.faults import (
    LINE,
    TINY,
    TRIANGLE,
    WIDE,
    as_16_bit,
    delayed,
    drifted,
    hiss,
    in_turn,
    invoke,
    ring,
    talk,
    too_loud,
    wrapped,
)
from tests.helpers import RING, srccount, write_array, write_wav
from tools.rig.live import SoundServer


def check(folder, array, samples, rate_hz=16000, subtype="PCM_16"):
    """The exit status, and the lines of each verdict."""
    path = write_wav(folder / "take.wav", samples, rate_hz, subtype)
    array = array if isinstance(array, str) else write_array(folder / "array.toml", array)
    done = invoke("check", "--file", path, "--array", array)
    lines = done.stdout.splitlines()
    return done.exit_code, *([line for line in lines if line.startswith(verdict)] for verdict in ("fault", "unknown"))


@pytest.mark.parametrize("preset", all_presets(), ids=lambda preset: preset.name)
def test_every_preset_passes(tmp_path, preset):
    assert check(tmp_path, preset.name, talk(preset, 35, seconds=6, rt60_s=0.5)) == (0, [], [])


@pytest.mark.parametrize(("array", "rate_hz"), [(RING, 8000), (RING, 44100), (TINY, 16000), (WIDE, 16000)])
def test_a_meeting_with_a_fan_passes(tmp_path, array, rate_hz):
    talkers = (Talker(20, ((0, 5),), height_m=0.9), Talker(150, ((3, 9),)), Talker(270, ((6, 10),), distance_m=0.8))
    samples = render(Scene(10, talkers, (Noise(200, level_db=-50),), rt60_s=0.5), array, rate_hz)
    assert check(tmp_path, array, samples * [1.2, 1, 0.8, 1], rate_hz) == (0, [], [])


def with_channel(samples, channel, signal):
    samples[:, channel] = signal
    return samples


FAULTS = {
    "dead channels: channel 3 ": lambda x: with_channel(x, 3, 0),
    "noisy channels: channel 1 ": lambda x: with_channel(x, 1, hiss(len(x))),
    "duplicated channels: channels 2 and 4 carry the same signal": lambda x: with_channel(x, 4, x[:, 2]),
    "clipping: too loud": lambda x: too_loud(x).clip(-1, 1),
    "clipping: the peaks are cut flat": lambda x: 0.3 * too_loud(x).clip(-1, 1),
    "clipping: loud samples overflow": wrapped,
    "polarity: inverted against the others: channel 2": lambda x: with_channel(x, 2, -x[:, 2]),
    "gains: against the others, channel 4 is -1": lambda x: with_channel(x, 4, 0.17 * x[:, 4]),
    "2 and 3": lambda x: x[:, [0, 1, 3, 2, 4, 5]],
    "geometry: ": lambda x: delayed(x, [0, 0, 0, 62.5, 0, 0]),
}


@pytest.mark.parametrize("words", FAULTS)
def test_each_fault_is_named_alone(tmp_path, words):
    samples = FAULTS[words](talk(load_array("respeaker-usb-v2"), rt60_s=0.5))
    status, faults, _ = check(tmp_path, "respeaker-usb-v2", samples)
    assert status == 1 and len(faults) == 1 and words in faults[0]


@pytest.mark.parametrize(
    ("preset", "one", "other"), [("playstation-eye", 1, 2), ("matrix-voice", 2, 6), ("minidsp-uma16", 3, 9)]
)
def test_swapped_channels_are_named(tmp_path, preset, one, other):
    samples = talk(load_array(preset), 40, seconds=6)
    samples[:, [one, other]] = samples[:, [other, one]]
    status, faults, _ = check(tmp_path, preset, samples)
    assert status == 1 and "swapped" in faults[0]
    assert f"{one} and {other}" in faults[0] or f"{other} and {one}" in faults[0]


@pytest.mark.parametrize("array", [TRIANGLE, WIDE])
def test_an_inverted_microphone_is_found_at_any_spacing(tmp_path, array):
    samples = talk(array)
    samples[:, 0] *= -1
    assert check(tmp_path, array, samples)[1] == ["fault    polarity: inverted against the others: channel 0"]


@pytest.mark.parametrize(
    ("array", "factor", "words"), [(TRIANGLE, 10, "times as long"), (RING, 2, "times as long"), (RING, 0.2, "smaller")]
)
def test_an_array_of_another_size(tmp_path, array, factor, words):
    status, faults, _ = check(tmp_path, array, talk(replace(array, positions_m=factor * array.positions_m)))
    assert status == 1 and words in faults[0]


@pytest.mark.parametrize("real", MOUNTS)
@pytest.mark.parametrize("described", MOUNTS)
def test_a_wrong_mount_is_named(tmp_path, real, described):
    samples = in_turn(replace(RING, mount=real), (55, 120), 3, distance_m=1.6 if real == "table" else 1.1)
    path = write_wav(tmp_path / "take.wav", samples)
    done = invoke("check", "--file", path, "--array", write_array(tmp_path / "a.toml", mount=described), "--json")
    doubts = [finding for finding in json.loads(done.stdout)["findings"] if finding["verdict"] != "ok"]
    if real == described:
        assert not doubts
    elif {real, described} != {"wall", "ceiling"}:  # either board is heard from in front, so only `calibrate` can tell
        assert [finding["topic"] for finding in doubts] == ["mount"] and "`mount`" in doubts[0]["cure"]
        assert done.exit_code == 1 or described == "ceiling"


def test_json_from_bare_samples(tmp_path):
    samples = talk(load_array("respeaker-usb-v2"), seconds=5)[:, [0, 2, 1, 3, 4, 5]]
    (path := tmp_path / "take.raw").write_bytes(as_16_bit(samples).tobytes())
    done = invoke("check", "--file", path, "--raw", "16000:6:s16le", "--array", "respeaker-usb-v2", "--json")
    record = json.loads(done.stdout)
    assert (done.exit_code, record["verdict"], record["array"]["channels"]) == (1, "fault", [1, 2, 3, 4])
    assert [finding["topic"] for finding in record["findings"] if finding["verdict"] != "ok"] == ["geometry"]
    assert [channel["carries"] for channel in record["channels"]] == ["unused", *["microphone"] * 4, "playback"]
    assert record["channels"][0]["peak_db"] is None and -40 < record["channels"][1]["loudest_db"] < -10
    assert list(record["places"][0]) == ["1", "2", "3", "4"]


def test_what_the_service_would_report_is_a_fault(tmp_path):
    triangle = ring(3, 0.058)
    assert "separate clocks" in check(tmp_path, triangle, drifted(talk(triangle, seconds=14), [0, 40, -25]))[1][0]
    assert "the same samples" in check(tmp_path, RING, np.tile(talk(RING)[32000:34048], (30, 1)))[1][0]


def test_a_shift_is_a_fault_and_the_presets_traps_are_shown(tmp_path):
    path = write_wav(tmp_path / "take.wav", np.roll(talk(load_array("respeaker-6-circular")), 2, axis=1))
    done = invoke("check", "--file", path, "--array", "respeaker-6-circular")
    assert done.exit_code == 1 and "shifted the channels by 2" in done.stdout and "1 fault." in done.stdout
    assert load_array("respeaker-6-circular").traps[0] in done.stdout


UNCLEAR = {
    "a moment": (RING, lambda: talk(RING)[:8000]),
    "an empty room": (RING, lambda: render(Scene(5), RING)),
    "a fan": (TRIANGLE, lambda: render(Scene(5, noises=(Noise(100),), rt60_s=0.4), TRIANGLE)),
    "a whisper": (RING, lambda: talk(RING) / 200),
    "in front of a line": (LINE, lambda: talk(LINE, 90)),
}


@pytest.mark.parametrize("name", UNCLEAR)
def test_it_says_when_the_audio_is_not_enough_to_judge(tmp_path, name):
    array, make = UNCLEAR[name]
    status, faults, unknowns = check(tmp_path, array, make())
    assert status == 0 and not faults and "to judge" in unknowns[0]


def test_samples_that_are_not_numbers(tmp_path):
    samples = talk(RING)
    samples[30000:31000, 1] = [np.nan, np.inf] * 500
    status, faults, _ = check(tmp_path, RING, samples, subtype="FLOAT")
    assert status == 1 and "NaN" in faults[0] and "channel 1" in faults[0]


def test_speech_and_a_fault_are_found_late_in_a_long_file(tmp_path):
    samples = render(Scene(100, (Talker(60, ((75, 85),)),)), RING)
    assert check(tmp_path, RING, samples) == (0, [], [])
    samples[95 * 16000 :, 2] = 0
    assert "channel 2 hears nothing (at 95." in check(tmp_path, RING, samples)[1][0]


def test_wrong_input_is_exit_2(tmp_path):
    path = write_wav(tmp_path / "take.wav", talk(RING, seconds=2))
    for arguments, words in [(["--file", path], "4 channels"), (["--file", path, "--device", "x"], "not both")]:
        done = srccount("check", *arguments)
        assert done.returncode == 2 and words in done.stderr


def test_a_device(tmp_path):
    path = write_wav(tmp_path / "take.wav", np.tile(talk(RING, seconds=10) * [1, 1, 0, 1], (9, 1)))
    with SoundServer() as server:
        server.plug("array", channels=4)
        server.play("array", path)
        array = write_array(tmp_path / "ring.toml")
        done = srccount("check", "--device", "array.monitor", "--array", array, "--seconds", 3, env=server.env)
    assert done.returncode == 1 and "channel 2 hears nothing" in done.stdout
