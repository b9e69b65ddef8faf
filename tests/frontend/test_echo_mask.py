"""Speech from the room's own loudspeaker is not a talker, and a reference that can't be used hides nobody."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from srccount_rt import Pipeline, load_array
from srccount_rt.simulation.acoustics import impulse_response
from srccount_rt.simulation.scene import Scene, Talker, render
from srccount_rt.simulation.voices import speech
from tests.helpers import RING, near

RATE = 16000
SECONDS, JOINS_S = 14, 8
TIME_S = np.arange(SECONDS * RATE) / RATE
BAD = "bad_playback_reference"


def with_playback(array, channels=1):
    mics = array.microphones
    playback = tuple(range(mics, mics + channels))
    return replace(array, channels=tuple(range(mics)), playback_channels=playback, input_channels=None)


TABLE, STEREO = with_playback(RING), with_playback(RING, 2)
TRIANGLE = with_playback(load_array("triangle"))
CEILING = with_playback(replace(load_array("respeaker-6-circular"), mount="ceiling"))


def during(start_s, end_s=SECONDS):
    return (start_s <= TIME_S) & (end_s > TIME_S)


def far_end(start_s=1, end_s=SECONDS, voice=1):
    return speech(voice, SECONDS, -20) * during(start_s, end_s)


def later(sound, seconds):
    return np.pad(sound, (round(seconds * RATE), 0))[: len(sound)]


def music():
    """Plucked chords, two a second."""
    random, since_s = np.random.default_rng(0), TIME_S % 0.5
    notes_hz = 220 * 2 ** (random.integers(0, 18, (3, 2 * SECONDS)) / 12)[:, (2 * TIME_S).astype(int)]
    chords = sum(np.sin(2 * np.pi * k * notes_hz * since_s).sum(axis=0) / k for k in range(1, 7))
    return 0.05 * chords * np.exp(-4 * since_s) * np.minimum(200 * since_s, 1) * during(1)


@cache
def person(array=TABLE, from_s=JOINS_S, azimuth_deg=60, rt60_s=0.4):
    """What the microphones hear of one person, and of the room's noise."""
    talker = Talker(azimuth_deg, ((from_s, SECONDS),), distance_m=1.0, voice=0)
    return render(Scene(SECONDS, (talker,), rt60_s=rt60_s), array)[:, : array.microphones]


def loudspeaker(sound, array=TABLE, place_m=(0, -1.2, 0.3), over_db=0, rt60_s=0.4):
    """What they hear of a loudspeaker that is so much louder than the person."""
    response, size = impulse_response(np.array(place_m), array, rt60_s, RATE), 2**18
    heard = np.fft.irfft(np.fft.rfft(sound, size) * np.fft.rfft(response, size))[:, : len(sound)].T
    return heard * 10 ** (over_db / 20) * person(array)[JOINS_S * RATE :].std() / heard[sound != 0].std()


def run(heard, reference, array=TABLE, mode="room"):
    """The estimates, and beside each whether the reference was then called bad."""
    estimates, bad, is_bad = [], [], False
    for message in Pipeline(array, mode=mode).push(np.column_stack([heard, reference])):
        if message.type == "status":
            is_bad = BAD in [problem.code for problem in message.problems]
            assert message.state != "ok" or not is_bad
        else:
            estimates.append(message)
            bad.append(is_bad)
    return estimates, bad


def assert_only_the_person(estimates, from_s=JOINS_S, azimuth_deg=60):
    assert {estimate.count for estimate in estimates[: round(10 * from_s)]} == {0}
    assert {estimate.count for estimate in estimates[round(10 * from_s) + 20 :]} == {1}
    assert all(near(source.azimuth_deg, azimuth_deg, 10) for estimate in estimates for source in estimate.sources)
    assert np.mean([estimate.sources[0].speaking for estimate in estimates[round(10 * from_s) + 20 :]]) > 0.6


def assert_a_good_call(echo, reference, array=TABLE):
    estimates, bad = run(person(array) + echo, reference, array)
    assert_only_the_person(estimates)
    assert not any(bad)


def assert_a_hard_call(echo, reference, array=TABLE):
    """While the far end speaks alone, it is counted for a moment at most. The person is mostly heard over it."""
    estimates, bad = run(person(array) + echo, reference, array)
    assert sum(estimate.count for estimate in estimates[: 10 * JOINS_S]) <= 3
    found = [any(near(source.azimuth_deg, 60, 10) for source in estimate.sources) for estimate in estimates]
    assert np.mean(found[10 * JOINS_S + 10 :]) > 0.5
    assert not any(bad)


def test_without_a_reference_the_far_end_is_a_talker_and_unknown():
    estimates, _ = run(person() + loudspeaker(far_end()), far_end(), replace(TABLE, playback_channels=()))
    assert (estimates[-1].count, estimates[-1].far_end) == (2, None)


@pytest.mark.parametrize(
    ("array", "place_m", "over_db", "rt60_s", "lag_s"),
    [
        (TABLE, (0, -2, 0.3), 3, 0.0, 0.0),
        (TABLE, (0, -2, 0.3), 0, 0.7, 0.45),
        (TABLE, (0, -2, 0.3), 3, 0.4, 1.0),
        (TRIANGLE, (0, -2, 0.3), 3, 0.4, 0.1),
        (CEILING, (0, -2, -1), -3, 0.4, 0.1),
    ],
    ids=["dry", "reverberant", "television", "triangle", "ceiling"],
)
def test_the_far_end_is_never_counted_and_a_person_talking_over_it_is(array, place_m, over_db, rt60_s, lag_s):
    assert_a_good_call(loudspeaker(later(far_end(), lag_s), array, place_m, over_db, rt60_s), far_end(), array)


@pytest.mark.parametrize(
    "distort",
    [
        lambda sound: np.clip(sound, -0.15, 0.15),
        lambda sound: np.tanh(5 * sound) + 2 * sound**2,
        lambda sound: sound / np.convolve(sound**2 + 1e-4, np.ones(400), "same") ** 0.35,
        lambda sound: sound * np.where(during(4), 1, 0.15),
        lambda sound: np.interp(TIME_S * 1.0001 - 0.02 * (TIME_S // 3 % 2), TIME_S, sound),
    ],
    ids=["clipping", "saturation", "compression", "turned up", "another clock"],
)
def test_a_loudspeaker_that_is_no_copy_of_its_reference_is_left_out(distort):
    assert_a_hard_call(loudspeaker(later(distort(far_end()), 0.05)), far_end())


@pytest.mark.parametrize("ppm", [-200, -20, 0, 50, 200])
@pytest.mark.parametrize("played", [far_end(), far_end(1, 3) + far_end(5.5)], ids=["throughout", "with a pause"])
def test_a_loudspeaker_whose_clock_drifts_hides_nobody(ppm, played):
    fine = 8 * np.fft.irfft(np.fft.rfft(played), 8 * len(played))  # or interpolating would colour the sound
    drifting = np.interp(TIME_S * (1 + ppm / 1e6), np.arange(len(fine)) / (8 * RATE), fine)
    assert_a_good_call(loudspeaker(later(drifting, 0.05)), played)


def test_the_far_end_is_left_out_after_a_word_that_was_too_faint_to_learn_from():
    played = 0.15 * far_end(4, 4.3, voice=2) + far_end(5.55, voice=2)
    room = np.where(during(0, 4.8)[:, None], person(from_s=1), person(from_s=13.9))
    estimates, _ = run(room + loudspeaker(later(played, 0.08), over_db=5), played)
    assert estimates[40].count == 1
    assert all(near(source.azimuth_deg, 60, 10) for estimate in estimates for source in estimate.sources)


def test_a_person_is_heard_over_a_speakerphone_that_is_much_louder():
    assert_a_hard_call(loudspeaker(later(far_end(), 0.02), TABLE, (0, -0.12, 0), 20), far_end())


def test_a_lag_that_jumps_is_followed_within_half_a_second():
    estimates, _ = run(person() + loudspeaker(np.where(during(4), later(far_end(), 0.5), far_end())), far_end())
    assert_only_the_person(estimates[45:], JOINS_S - 4.5)


def test_a_faint_reference_with_hiss_and_hum_will_do():
    noise = np.random.default_rng(0).normal(0, 1e-4, len(TIME_S)) + 0.003 * np.sin(2 * np.pi * 50 * TIME_S)
    assert_a_good_call(loudspeaker(later(far_end(), 0.05)), 0.05 * far_end() + noise)


@pytest.mark.parametrize("right", [far_end(4, voice=2), 0.5 * far_end()], ids=["another voice", "the same"])
def test_a_stereo_reference_covers_both_loudspeakers(right):
    echo = loudspeaker(later(far_end(), 0.05), STEREO, (-1, -2, 0.3), -3)
    echo += loudspeaker(later(right, 0.05), STEREO, (1, -2, 0.3), -3)
    assert_a_hard_call(echo, np.column_stack([far_end(), right]), STEREO)


def test_stereo_channels_that_cancel_each_other_are_still_left_out():
    echo = loudspeaker(later(far_end(), 0.05), STEREO)
    estimates, bad = run(person() + echo, np.column_stack([far_end(), -far_end()]), STEREO)
    assert all(near(source.azimuth_deg, 60, 10) for estimate in estimates for source in estimate.sources)
    assert (estimates[60].far_end, any(bad)) == (True, False)


def test_a_person_in_front_of_the_loudspeaker_is_heard():
    estimates, _ = run(person(azimuth_deg=275) + loudspeaker(later(far_end(), 0.05)), far_end())
    assert_only_the_person(estimates, azimuth_deg=275)


@pytest.mark.parametrize("lag_s", [0.05, 0.9])
def test_a_person_is_heard_from_the_start_of_playback(lag_s):
    estimates, _ = run(person(from_s=2) + loudspeaker(later(far_end(2), lag_s)), far_end(2))
    assert_only_the_person(estimates, 2)


def test_paper_mode_leaves_out_the_far_end_too():
    estimates, _ = run(person(rt60_s=0) + loudspeaker(far_end(), rt60_s=0), far_end(), mode="paper")
    assert {estimate.count for estimate in estimates[: 10 * JOINS_S]} == {0}
    assert [near(source.azimuth_deg, 60) for source in estimates[-1].sources] == [True]


@pytest.mark.parametrize("lag_s", [0.0, 0.8])
def test_far_end_follows_the_loudspeaker_and_not_its_reference(lag_s):
    played = far_end(1, 4) + far_end(7, 11)
    estimates, _ = run(person() + loudspeaker(later(played, lag_s)), played)
    flags = [estimate.far_end for estimate in estimates[round(10 * lag_s) :]]
    assert set(flags[:9] + flags[46:69] + flags[116:]) == {False}
    assert np.mean(flags[13:40] + flags[73:110]) > 0.9  # the voice pauses once


def test_music_from_the_loudspeaker_is_neither_a_talker_nor_the_far_end():
    estimates, bad = run(person() + loudspeaker(later(music(), 0.05)), music())
    assert_only_the_person(estimates)
    assert not any(bad)
    assert not any(estimate.far_end for estimate in estimates[20:])


def test_a_silent_reference_changes_nothing():
    plain, _ = run(person(), 0 * TIME_S, replace(TABLE, playback_channels=()))
    estimates, bad = run(person(), 0 * TIME_S)
    assert [estimate.sources for estimate in estimates] == [estimate.sources for estimate in plain]
    assert ({estimate.far_end for estimate in estimates}, any(bad)) == ({False}, False)


@pytest.mark.parametrize(
    ("played", "is_bad"),
    [
        (np.random.default_rng(0).normal(0, 0.01, len(TIME_S)), False),
        (0.1 * np.sign(np.sin(2 * np.pi * 50 * TIME_S)), False),
        (0.02 * (TIME_S % 1 < 0.003) * np.sin(2 * np.pi * 2000 * TIME_S), True),
        (music(), True),
        (far_end(), True),
    ],
    ids=["hiss", "hum", "ticks", "music", "speech"],
)
def test_a_reference_that_the_room_does_not_hear_hides_nobody(played, is_bad):
    estimates, bad = run(person(from_s=2), played)
    assert_only_the_person(estimates, 2)
    assert set(bad[70:]) == {is_bad}
    assert not any(estimate.far_end for estimate in estimates)


def test_a_loudspeaker_that_is_muted_for_a_while_is_reported_until_it_returns():
    estimates, bad = run(person() + loudspeaker(later(far_end(), 0.1) * ~during(3, 11)), far_end())
    assert_only_the_person(estimates[:110])
    assert all(estimate.far_end for estimate in estimates[120:])
    assert (any(bad[:30]), all(bad[85:110]), any(bad[120:])) == (False, True, False)


@pytest.mark.parametrize(
    ("gain_db", "late_s", "mics"), [(-40, 0, [0]), (-50, 0, [2]), (0, 0.01, [1]), (-6, 0.015, [0, 1, 2, 3])]
)
def test_microphones_that_leak_into_the_reference_are_reported_and_still_heard(gain_db, late_s, mics):
    heard = 2 * person(from_s=2)
    leak = later(heard[:, mics].mean(axis=1), late_s) * 10 ** (gain_db / 20)
    estimates, bad = run(heard, np.round(leak * 2**15) / 2**15)
    assert_only_the_person(estimates, 2)
    assert all(bad[35:])
    assert not any(estimate.far_end for estimate in estimates)


@pytest.mark.parametrize("late_s", [0.025, 0.2])
def test_monitoring_that_comes_very_late_is_reported_too(late_s):
    estimates, bad = run(person(from_s=2), later(person(from_s=2)[:, 0], late_s))
    assert_only_the_person(estimates, 2)
    assert all(bad[80:])


def test_the_far_end_is_left_out_in_spite_of_a_leak():
    heard = person(from_s=1) + loudspeaker(later(far_end(5, 10), 0.1))
    estimates, _ = run(heard, far_end(5, 10) + 0.01 * heard[:, 0])
    assert_only_the_person(estimates, 1)


def test_the_reference_is_used_again_when_monitoring_ends():
    heard = person(from_s=1) + loudspeaker(later(far_end(8), 0.1))
    estimates, bad = run(heard, far_end(8) + later(heard[:, 0], 0.01) * during(0, 4))
    assert_only_the_person(estimates, 1)
    assert (all(bad[25:40]), any(bad[70:])) == (True, False)
    assert all(estimate.far_end for estimate in estimates[90:])
