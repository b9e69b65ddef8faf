"""The Python API: blocks of samples in, messages out."""

import re
import subprocess
import sys
from dataclasses import replace
from functools import cache
from itertools import cycle
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from srccount_rt import InputError, Pipeline, Zone, load_array
from srccount_rt.config import MODES
from srccount_rt.messages import decode, encode
from srccount_rt.simulation.scene import Noise, Scene, Talker, render
from tests.helpers import RING, near, one_talker, write_wav

TRIANGLE = load_array("triangle")


def run(samples, array=RING, blocks=(2**40,), **options):
    pipeline, messages, start = Pipeline(array, **options), [], 0
    for frames in cycle(blocks):
        messages += pipeline.push(samples[start : start + frames])
        if (start := start + frames) >= len(samples):
            return [msgspec.structs.replace(message, run_id="") for message in messages + pipeline.finish()]


def estimates(messages):
    return [message for message in messages if message.type == "estimate"]


def states(messages):
    return [message.state for message in messages if message.type == "status"]


def assert_one_talker(messages, azimuth_deg=60):
    """Whoever was reported at any time is that talker, under one id."""
    sources = [source for estimate in estimates(messages) for source in estimate.sources]
    assert estimates(messages)[-1].count == 1
    assert all(near(source.azimuth_deg, azimuth_deg) for source in sources)
    assert len({source.id for source in sources}) == 1


@cache
def short_scene(rate_hz=16000):
    return render(Scene(2.05, (Talker(60, ((0.4, 3),)), Talker(200, ((0.8, 3),)))), RING, rate_hz)


@cache
def short_result(mode, rate_hz):
    return run(short_scene(rate_hz), mode=mode, rate_hz=rate_hz)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("rate_hz", [16000, 11025])
@settings(max_examples=8)
@given(st.lists(st.integers(0, 5000), max_size=5), st.integers(30, 5000))
def test_results_repeat_whatever_the_blocks(mode, rate_hz, blocks, last):
    assert estimates(short_result(mode, rate_hz))[-1].count == 2
    assert run(short_scene(rate_hz), blocks=(*blocks, last), mode=mode, rate_hz=rate_hz) == short_result(mode, rate_hz)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("rate_hz", [16000, 44100])
def test_no_later_audio_is_used(mode, rate_hz):
    changed = short_scene(rate_hz).copy()
    changed[rate_hz * 3 // 2 :] = 0.9
    before, after = short_result(mode, rate_hz), run(changed, mode=mode, rate_hz=rate_hz)
    assert [m for m in before if m.time <= 1.5] == [m for m in after if m.time <= 1.5]
    assert before != after


def test_messages_are_numbered_and_timed():
    messages = run(one_talker(), room="lab", start_time=1000.0)
    found = estimates(messages)
    assert states(messages) == ["ok"]
    assert [estimate.seq for estimate in found] == list(range(100))
    assert [estimate.stream_time for estimate in found] == [step / 10 for step in range(1, 101)]
    assert [estimate.window_s for estimate in found] == [min(step / 10, 5) for step in range(1, 101)]
    assert all(estimate.time == 1000 + estimate.stream_time and estimate.room == "lab" for estimate in found)
    assert {estimate.count for estimate in found[:20]} == {0}
    assert_one_talker(messages)


@pytest.mark.parametrize("step_s", [0.016, 0.05, 0.25, 1.0, 1e300])
def test_any_step_reports_the_newest_count_and_the_end(step_s):
    usual = {round(estimate.stream_time * 10): estimate.sources for estimate in estimates(short_result("room", 16000))}
    found = estimates(run(short_scene(), step_s=step_s))
    assert [estimate.stream_time for estimate in found] == pytest.approx([*np.arange(step_s, 2.0499, step_s), 2.05])
    assert all(estimate.sources == usual.get(int(estimate.stream_time * 10 + 1e-9), ()) for estimate in found)


def test_a_moment_of_audio_is_unknown_rather_than_empty():
    assert [estimate.count for estimate in run(short_scene()[:800])] == [None]


@pytest.mark.parametrize("rate_hz", [8000, 22050, 44100, 48000, 192000])
def test_any_rate_gives_the_talker_and_hiss_above_8_khz_adds_none(rate_hz):
    hiss = (Noise(200, ((1, 1.5), (2, 2.2), (3, 4)), band_hz=(8200, 11000), level_db=-35),) * (rate_hz > 16000)
    assert_one_talker(run(render(Scene(4, (Talker(60, ((1, 4),)),), hiss), RING, rate_hz), rate_hz=rate_hz))


@pytest.mark.parametrize("dtype", ["<i2", ">i2", "i4", "f8", ">f4", "u1"])
def test_every_sample_type_has_the_same_full_scale(dtype):
    pcm = np.rint(short_scene() * 256).clip(-127, 127)
    scale, zero = {"i": (256.0 ** (int(dtype[-1]) - 1), 0), "u": (1, 128), "f": (1 / 128, 0)}[dtype[-2]]
    assert run(np.asfortranarray(pcm * scale + zero, dtype)) == run((pcm / 128).astype(np.float32))


def test_the_array_file_is_applied():
    wiring = {"channels": (4, 1, 0, 3), "gains": (1, -2, 0.5, 1), "delays_us": (0, 60, -50, 20), "rotation_deg": 100}
    array = replace(RING, **wiring)
    samples = one_talker(array, azimuth_deg=350)
    messages = run(np.column_stack([samples, samples[:, 0]]), array)
    assert_one_talker(messages, 350)
    assert near(estimates(messages)[-1].sources[0].azimuth_deg, 350, 3)


@pytest.mark.parametrize(
    ("zones", "names"),
    [
        ([], [None, None]),
        ([Zone("lectern", 340, 80)], ["lectern", None]),
        ([Zone("most", 80, 40), Zone("all", 0, 360)], ["all", "most"]),
        ([Zone("all", -180, 180), Zone("door", 180, 220, ignore=True)], ["all"]),
    ],
)
def test_zones_name_talkers_or_leave_them_out(zones, names):
    messages = run(short_scene(), zones=zones)
    last = estimates(messages)[-1]
    assert [source.zone for source in sorted(last.sources, key=lambda source: source.azimuth_deg)] == names
    assert last.count == len(names)
    assert [zone.name for zone in messages[0].zones] == [zone.name for zone in zones]


@pytest.mark.parametrize("mode", MODES)
def test_an_offset_changes_nothing(mode):
    shifted = estimates(run(short_scene() + np.float32([0.2, -0.1, 0, 0.3]), mode=mode))[-1]
    for source, plain in zip(shifted.sources, estimates(short_result(mode, 16000))[-1].sources, strict=True):
        assert (source.azimuth_deg, source.level_db) == pytest.approx((plain.azimuth_deg, plain.level_db), abs=0.5)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("value", "frames"), [(np.nan, 1), (np.nan, 3000), (-np.inf, 400), (1e30, 5), (1e300, 800)])
def test_bad_samples_cost_that_moment_only(mode, value, frames):
    samples = one_talker()[:96000].astype(float)
    samples[64000 : 64000 + frames, 1] = value
    messages = run(samples, mode=mode)
    assert_one_talker(messages)
    assert {estimate.count for estimate in estimates(messages)[35:]} == {1}
    assert states(messages)[-1] == "ok"
    assert estimates(messages)[-1].sources[0].level_db == pytest.approx(-30, abs=6)


def test_floats_on_the_wrong_scale_are_named_as_the_cause():
    messages = run(one_talker() * 32768 * 10)
    assert estimates(messages)[-1].count is None
    assert "full scale" in str([message for message in messages if message.type == "status"][-1].problems)


@pytest.mark.parametrize("mode", MODES)
@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 30000), st.integers(1, 9000), st.integers(0, 3), st.floats(width=32))))
def test_no_sample_value_makes_a_malformed_message(mode, damage):
    samples = short_scene().copy()
    for start, frames, channel, value in damage:
        samples[start : start + frames, channel:] = value
    for message in run(samples, mode=mode):
        assert decode(encode(message)) == message


@pytest.mark.parametrize("mode", MODES)
def test_a_mute_is_null_and_the_talker_returns_with_their_id(mode):
    talk = one_talker()[:80000]
    messages = run(np.vstack([talk, np.zeros((64000, 4)), talk[16000:]]), mode=mode)
    assert states(messages) == ["ok", "no_signal", "ok"]
    assert {estimate.count for estimate in estimates(messages)[75:90]} == {None}
    assert estimates(messages)[92].count in (0, None)
    assert_one_talker(messages)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("lost", "window_s"), [(777, 5.0), (48123, 3.0)])
def test_lost_audio_moves_the_time_on_and_keeps_the_id(mode, lost, window_s):
    pipeline, samples = Pipeline(RING, mode=mode), one_talker()
    messages = pipeline.push(samples[:60000])
    pipeline.skip(lost)
    messages += pipeline.push(samples[60000 + lost :][:47200])
    assert_one_talker(messages)
    assert (messages[-1].stream_time, messages[-1].window_s) == ((107200 + lost) / 16000, window_s)
    assert pipeline.status.dropped_frames == lost


@pytest.mark.parametrize(
    ("options", "samples", "cause"),
    [
        ({"step_s": 0}, None, "step"),
        ({"step_s": float("nan")}, None, "step"),
        ({"rate_hz": 16}, None, "rate"),
        ({"mode": "papre"}, None, "paper"),
        ({"room": "a/b"}, None, "room"),
        ({"channels": 2}, None, "2 channels"),
        ({}, np.zeros(100), "frames, channels"),
        ({}, np.zeros((3, 16000)), "16000 channels"),
        ({"channels": 3}, np.zeros((100, 4)), "4 channels"),
        ({}, np.zeros((100, 3), np.int64), "int64"),
    ],
)
def test_bad_arguments_name_the_cause(options, samples, cause):
    with pytest.raises(InputError, match=cause):
        Pipeline(**options).push(samples)


def test_the_snippets_in_the_manual_run(tmp_path):
    write_wav(tmp_path / "meeting.wav", one_talker(TRIANGLE))
    page = (Path(__file__).parents[1] / "docs" / "python.md").read_text()
    program = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert "10.0 s: 1" in done.stdout


def test_a_status_names_the_array_file_without_its_folder(tmp_path):
    (tmp_path / "ceiling.toml").write_text('preset = "minidsp-uma16"\nmount = "ceiling"\nat = [3, 2, 2.7]\n')
    place = Pipeline(tmp_path / "ceiling.toml").status.array
    assert (place.name, place.mount, place.at) == ("ceiling.toml", "ceiling", (3, 2, 2.7))


def test_raw_bytes_are_refused_with_the_cure():
    with pytest.raises(InputError, match="frombuffer"):
        Pipeline().push(bytes(9600))
