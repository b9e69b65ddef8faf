"""Sound that can't be this array's gives a null count and names the cause. Sound that can be is always counted."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from srccount_rt.arrays.files import load_array
from srccount_rt.simulation.scene import Scene, Talker, render
from tests.faults import LINE, TRIANGLE, as_16_bit, delayed, drifted, hiss, in_turn, listen, ring, story, talk
from tests.helpers import RING, near

SECOND = 16000
UPRIGHT, HAND_WIDE = replace(RING, mount="wall"), ring(3, 0.1 / 3**0.5)


def apart(samples, shifts_ms):
    return np.stack([np.roll(signal, 16 * ms) for signal, ms in zip(samples.T, shifts_ms, strict=True)], axis=1)


MISFITS = {
    "swapped": (RING, lambda: in_turn(RING, range(0, 360, 45), 2)[:, [1, 0, 2, 3]], "0 and 1"),
    "swapped in a line": (LINE, lambda: talk(LINE, 40, 11)[:, [0, 2, 1, 3]], "1 and 2"),
    "a ring taken for a line": (LINE, lambda: talk(RING, 150, 11), "another array"),
    "wider than the triangle": (TRIANGLE, lambda: talk(RING, 200, 11)[:, :3], "wider"),
    "far wider": (TRIANGLE, lambda: talk(ring(3, 0.2), 60, 11), "wider"),
    "upright": (RING, lambda: in_turn(UPRIGHT, (60, 120, 25, 160), 4), "upright"),
    "upright, one talker": (RING, lambda: talk(UPRIGHT, 75, 11), "upright"),
    "on the ceiling": (RING, lambda: in_turn(replace(RING, mount="ceiling"), (0, 200), 6, distance_m=1), "ceiling"),
    "separate clocks": (HAND_WIDE, lambda: drifted(talk(HAND_WIDE, 60, 30), [0, 40, -25]), "separate clocks"),
    "started 5 ms apart": (HAND_WIDE, lambda: apart(talk(HAND_WIDE, 60, 11), [0, 5, 2]), "separate clocks"),
    "started 40 ms apart": (HAND_WIDE, lambda: apart(talk(HAND_WIDE, 60, 11), [0, 40, 80]), "separate clocks"),
}


@pytest.mark.parametrize("name", MISFITS)
def test_a_misfit_is_named_within_10_s_and_ends_the_count(name):
    array, make, words = MISFITS[name]
    statuses, estimates = listen(array, make())
    assert story(statuses) == [("ok",), ("no_signal", "geometry")]
    assert statuses[1].time <= 10 and words in statuses[1].problems[0].detail
    assert {estimate.count for estimate in estimates if estimate.time >= statuses[1].time} == {None}


def test_a_misfit_that_begins_late_is_found_and_the_count_returns_after_it():
    samples = talk(RING, 120, 50)
    samples[25 * SECOND : 38 * SECOND] = samples[25 * SECOND : 38 * SECOND, [1, 0, 2, 3]]
    statuses, estimates = listen(RING, samples)
    assert story(statuses) == [("ok",), ("no_signal", "geometry"), ("ok",)]
    assert 25 < statuses[1].time < 35 and 38 < statuses[2].time < 46
    assert estimates[-1].count == 1 and near(estimates[-1].sources[0].azimuth_deg, 120)


def test_a_talker_who_is_equally_far_from_swapped_microphones_does_not_end_the_alarm():
    statuses, _ = listen(RING, in_turn(RING, (135, 45, 45), 6)[:, [1, 0, 2, 3]])
    assert story(statuses) == [("ok",), ("no_signal", "geometry")]


def knocks():
    """They come through the table, so that their delays fit nothing."""
    decay = np.exp(-(np.arange(10 * SECOND) % 4000) / 100)[:, None]
    return render(Scene(10), RING) + delayed(decay * hiss((10 * SECOND, 1)), [0, 300, 0, 200])


def overhead(array, start_s):
    return render(
        Scene(start_s + 10, (Talker(0, ((start_s, 99),), distance_m=0.2, height_m=1.8),), floor_db=-99), array
    )


def call_on_a_ceiling_loudspeaker():
    samples = overhead(load_array("respeaker-usb-v2"), 0)
    samples[:-800, 5] = samples[800:, 1]
    return samples


FITS = {
    "in a case": (RING, lambda: talk(ring(4, 0.032 * 1.4), 60, 10)),
    "positions 3 mm out": (
        RING,
        lambda: talk(replace(RING, positions_m=RING.positions_m + 0.003 * np.eye(4, 3)), 10, 10),
    ),
    "a late microphone": (TRIANGLE, lambda: delayed(talk(TRIANGLE, 270, 10), [15, 0, 0])),
    "someone stands close": (RING, lambda: talk(RING, 60, 10, distance_m=0.6, height_m=0.9)),
    "right below": (
        replace(RING, mount="ceiling"),
        lambda: talk(replace(RING, mount="ceiling"), 0, 10, distance_m=0.1),
    ),
    "facing a wall array": (UPRIGHT, lambda: talk(UPRIGHT, 90, 10)),
    "knocks": (RING, knocks),
    "a loudspeaker overhead, with its reference": ("respeaker-usb-v2", call_on_a_ceiling_loudspeaker),
    "overhead, after talkers all round": (
        RING,
        lambda: overhead(RING, 15) + np.pad(in_turn(RING, (0, 60, 120), 5), ((0, 10 * SECOND), (0, 0))),
    ),
}


@pytest.mark.parametrize("name", FITS)
def test_what_a_sound_array_may_hear_raises_no_alarm(name):
    array, make = FITS[name]
    assert story(listen(array, make())[0]) == [("ok",)]


@pytest.mark.parametrize(("array", "azimuths_deg", "least_resolved"), [(RING, (160, 250), 4), (LINE, (40, 140), 8)])
def test_no_duplicate_gives_a_wrong_azimuth_or_blames_its_original(array, azimuths_deg, least_resolved):
    healthy, resolved = in_turn(array, azimuths_deg, 3), 0
    for copy, original in itertools.permutations(range(4), 2):
        samples = healthy.copy()
        samples[:, copy] = (0.5 if copy % 2 else 1) * samples[:, original]
        statuses, estimates = listen(array, samples)
        for source in (source for estimate in estimates for source in estimate.sources):
            assert any(near(source.azimuth_deg, azimuth_deg) for azimuth_deg in azimuths_deg)
        if estimates[-1].count is None:
            assert story(statuses)[-1] == ("no_signal", "duplicate_channel", "too_few_microphones")
        else:
            assert statuses[-1].problems[0].detail == f"channel {copy} is a copy of channel {original}"
            resolved += 1
    assert resolved >= least_resolved


@pytest.mark.parametrize(("preset", "state"), [("azure-kinect", "degraded"), ("respeaker-usb-v2", "no_signal")])
def test_a_duplicate_is_withdrawn_when_cured(preset, state):
    samples = talk(load_array(preset), 45 if state == "degraded" else 60, 9)
    samples[2 * SECOND : 5 * SECOND, 1] = samples[2 * SECOND : 5 * SECOND, 3]
    statuses, estimates = listen(preset, samples)
    assert [status.state for status in statuses] == ["ok", state, "ok"] and estimates[-1].count == 1
    assert statuses[1].problems[0].detail == "channels 1 and 3 carry the same signal"


def test_a_simulation_without_noise_is_counted_though_two_channels_are_equal():
    _, estimates = listen(RING, as_16_bit(talk(RING, 0, 6, rt60_s=0, floor_db=-200)))
    assert estimates[-1].count == 1 and near(estimates[-1].sources[0].azimuth_deg, 0)


@pytest.mark.parametrize(
    ("rate_hz", "period"), [(16000, 160), (16000, 1601), (16000, 16384), (44100, 1024), (48000, 12289), (8000, 4096)]
)
@pytest.mark.parametrize("stuck_s", [0.5, 2.5], ids=["in silence", "in speech"])
def test_a_replayed_buffer_gives_no_count_until_fresh_audio_comes(rate_hz, period, stuck_s):
    samples, start = as_16_bit(talk(RING, 60, 11, rate_hz, rt60_s=0)), int(stuck_s * rate_hz)
    samples[start : 7 * rate_hz] = np.resize(samples[start : start + period], (7 * rate_hz - start, 4))
    statuses, estimates = listen(RING, samples, rate_hz)
    assert story(statuses) == [("ok",), ("no_signal", "repeating_audio"), ("ok",)]
    assert statuses[1].time < stuck_s + 4 and 7 <= statuses[2].time < 8.5
    assert estimates[68].count is None and estimates[-1].count == 1


def tones(frequencies_hz, level):
    times_s = np.arange(5 * SECOND)[:, None, None] / SECOND + np.array([0, 5e-5, 1.1e-4, 6e-5])[:, None]
    return level * np.sin(2 * np.pi * times_s * frequencies_hz).sum(axis=2)


LOOPS = {
    "a tone": lambda: as_16_bit(tones([440], 0.5)),
    "a faint tone": lambda: as_16_bit(tones([1000], 0.001)),
    "a chord of floats": lambda: tones([200, 300, 500, 3000], 0.1),
    "hum": lambda: as_16_bit(tones(np.arange(50, 1500, 100), 0.01)),
    "a recording of 2 s": lambda: np.tile(as_16_bit(talk(RING, seconds=3)[SECOND:]), (5, 1)),
    "a single stumble": lambda: talk(RING, seconds=5)[np.r_[:8000, : 5 * SECOND]],
}


@pytest.mark.parametrize("name", LOOPS)
def test_what_repeats_on_purpose_raises_no_alarm(name):
    codes = {problem.code for status in listen(RING, LOOPS[name]())[0] for problem in status.problems}
    assert not codes & {"repeating_audio", "geometry"}
