"""The states and problems that the pipeline reports: promptly, steadily, and never for healthy audio."""

import numpy as np
import pytest

from srccount_rt.arrays.files import load_array
from srccount_rt.arrays.geometry import Array
from srccount_rt.simulation.scene import Noise, Scene, Talker, render
from tests.faults import LINE, TINY, TRIANGLE, WIDE, as_16_bit, hiss, listen, ring, story, talk, too_loud, wrapped
from tests.helpers import RING

SECOND = 16000


def tones(frames, frequencies_hz):
    return np.sin(2 * np.pi * np.outer(np.arange(frames) / SECOND, frequencies_hz)).sum(axis=1, keepdims=True)


def telephone(samples):
    frequencies_hz = np.fft.rfftfreq(len(samples), 1 / SECOND)[:, None]
    return np.fft.irfft(np.fft.rfft(samples, axis=0) * ((frequencies_hz > 300) & (frequencies_hz < 3400)), axis=0)


HEALTHY = {
    "very quiet": (RING, lambda: as_16_bit(talk(RING, level_db=-78, floor_db=-98) * [1, 0.7, 1.3, 1])),
    "quiet and broadside": (LINE, lambda: as_16_bit(talk(LINE, 90, rt60_s=0, level_db=-70, floor_db=-100))),
    "1 cm": (TINY, lambda: as_16_bit(talk(TINY, 45, rt60_s=0, floor_db=-85))),
    "broadside": (TRIANGLE, lambda: as_16_bit(talk(TRIANGLE, 90, rt60_s=0, level_db=-20, floor_db=-85))),
    "hum": (RING, lambda: as_16_bit(talk(RING, floor_db=-85) + 0.03 * tones(8 * SECOND, [50, 150, 250, 350]))),
    "whistle": (RING, lambda: talk(RING) + render(Scene(8, noises=(Noise(0, None, -15, band_hz=(2699, 2701)),)), RING)),
    "unmatched gains": (RING, lambda: talk(RING) * [2, 1, 0.5, 0.4]),
    "offsets": (RING, lambda: talk(RING, level_db=-50, floor_db=-80) + np.array([0.5, -0.3, 0, 0.01])),
    "beside one microphone": (WIDE, lambda: talk(WIDE, 0, rt60_s=0, distance_m=0.54, height_m=0.02, level_db=-45)),
    "wide in echo": (WIDE, lambda: talk(WIDE, rt60_s=0.8)),
    "band-limited": (RING, lambda: as_16_bit(telephone(talk(RING)))),
    "only hiss": (TRIANGLE, lambda: hiss((4 * SECOND, 3), 0.25)),
    "up to full scale": (RING, lambda: (samples := talk(RING)) / np.abs(samples).max()),
    "two microphones": (ring(2, 0.03), lambda: talk(ring(2, 0.03))),
}


@pytest.mark.parametrize("name", HEALTHY)
def test_healthy_audio_raises_no_alarm_and_is_always_counted(name):
    array, make = HEALTHY[name]
    statuses, estimates = listen(array, make())
    assert story(statuses) == [("ok",)]
    assert all(estimate.count is not None for estimate in estimates)


FAULTS = {
    "zeros": ("dead_channel", lambda own, other: 0),
    "stuck": ("dead_channel", lambda own, other: 0.25),
    "only its own hiss": ("dead_channel", lambda own, other: hiss(len(own), 3e-5)),
    "loud hiss": ("noisy_channel", lambda own, other: hiss(len(own))),
    "hiss at full scale": ("noisy_channel", lambda own, other: hiss(len(own), 1)),
    "hiss as loud as the talker": ("noisy_channel", lambda own, other: hiss(len(own), 0.03)),
    "inverted": ("inverted_channel", lambda own, other: -own),
}


@pytest.mark.parametrize("name", FAULTS)
@pytest.mark.parametrize(("preset", "channel", "rate_hz"), [("respeaker-usb-v2", 4, 16000), ("azure-kinect", 2, 48000)])
def test_a_fault_is_named_within_3_s_and_withdrawn_when_cured(name, preset, channel, rate_hz):
    (code, damage), array = FAULTS[name], load_array(preset)
    samples = talk(array, seconds=10, rate_hz=rate_hz)
    during = slice(round(2.03 * rate_hz), 6 * rate_hz)
    samples[during, channel] = damage(samples[during, channel], samples[during, channel - 1])
    statuses, _ = listen(array, samples, rate_hz)
    assert story(statuses) == [("ok",), ("degraded", code), ("ok",)]
    assert f" {channel} " in statuses[1].problems[0].detail
    assert 2 < statuses[1].time < 5 and 6 < statuses[2].time < 9


CROSS = Array(positions_m=[[-0.04, 0], [0, 0], [0.04, 0], [0, 0.04]])


@pytest.mark.parametrize(("array", "dead"), [(TRIANGLE, [1]), (RING, [0, 1]), (CROSS, [3]), (LINE, [1, 2])])
def test_a_remainder_that_cannot_tell_directions_gives_no_count(array, dead):
    samples = talk(array, seconds=4)
    samples[:, dead] = 0
    statuses, estimates = listen(array, samples)
    assert story(statuses)[-1] == ("no_signal", *["dead_channel"] * len(dead), "too_few_microphones")
    assert all(estimate.count is None for estimate in estimates)


def test_one_signal_on_every_channel_gives_no_count():
    statuses, estimates = listen(RING, talk(RING, seconds=4)[:, [0, 0, 0, 0]])
    assert story(statuses)[-1] == ("no_signal", *["duplicate_channel"] * 3, "too_few_microphones")
    assert all(estimate.count is None for estimate in estimates)


def test_hiss_on_a_wide_array_is_told_from_a_talker_beside_the_microphone():
    samples = talk(WIDE)
    samples[2 * SECOND :, 1] = hiss(6 * SECOND)
    assert story(listen(WIDE, samples)[0]) == [("ok",), ("degraded", "noisy_channel")]


def test_a_loose_contact_is_no_storm_of_statuses():
    samples = talk(RING, seconds=40)
    samples[np.arange(len(samples)) % (3 * SECOND) < 0.7 * SECOND, 2] = 0
    statuses, _ = listen(RING, samples)
    assert len(statuses) <= 6 and statuses[-1].state == "degraded"


def test_a_dead_microphone_is_not_cured_by_a_pause():
    samples = render(Scene(14, (Talker(60, ((0, 3), (10, 14))),), floor_db=-70), RING)
    samples[:, 1] = hiss(len(samples), 10 ** (-70 / 20))
    assert len([status for status in listen(RING, samples)[0] if status.problems]) == 1


@pytest.mark.parametrize(
    ("damage", "code"), [(lambda x: too_loud(x).clip(-1, 1), "clipping"), (wrapped, "wrapped_samples")]
)
def test_an_overload_ends_with_the_loud_sound(damage, code):
    samples = talk(RING, seconds=11)
    samples[: 4 * SECOND] = damage(samples[: 4 * SECOND])
    told = story(listen(RING, samples)[0])
    assert {entry[1:] for entry in told[1:-1]} == {(code,)} and told[-1] == ("ok",) and len(told) <= 6


def test_silence_is_never_a_count_of_0():
    samples = talk(RING, seconds=16)
    samples[:SECOND] = samples[4 * SECOND : 12 * SECOND] = 0
    statuses, estimates = listen(RING, samples)
    assert story(statuses) == [("no_signal", "muted"), ("ok",)] * 2
    assert statuses[2].time < 7
    assert all(estimate.count is None for estimate in estimates[:10] + estimates[70:120])
    assert all(estimate.count != 0 for estimate in estimates[40:120])
    assert estimates[-1].count == 1


def test_muting_an_empty_room_ends_its_count_of_0_at_once():
    samples = render(Scene(3), RING)
    samples[2 * SECOND :] = 0
    assert [estimate.count for estimate in listen(RING, samples)[1]] == [0] * 20 + [None] * 10


def test_a_gated_recording_keeps_its_talker_through_the_pauses():
    samples = talk(RING, seconds=12, rt60_s=0)
    samples[4 * SECOND : 5 * SECOND + 8000] = samples[8 * SECOND : 8 * SECOND + 3000] = 0
    statuses, estimates = listen(RING, samples)
    assert story(statuses) == [("ok",)]
    assert len({tuple(source.id for source in estimate.sources) for estimate in estimates[30:]}) == 1
    assert estimates[-1].count == 1


@pytest.mark.parametrize("dead", [1, 4])
def test_a_dead_microphone_beside_a_live_spare_channel_is_no_shift(dead):
    array = load_array("respeaker-usb-v2")
    samples = talk(array, seconds=4)
    samples[:, 0] = samples[:, 1:5].mean(axis=1)
    samples[:, dead] = 0
    assert story(listen(array, samples)[0])[-1] == ("degraded", "dead_channel")


@pytest.mark.parametrize(
    ("preset", "dead", "from_s"),
    [("respeaker-usb-v2", [1], 0), ("respeaker-usb-v2", [1], 4), ("respeaker-6-circular", [0, 1], 4)],
)
def test_a_dead_microphone_beside_a_busy_playback_channel_is_no_shift(preset, dead, from_s):
    array = load_array(preset)
    samples = talk(array, seconds=10)
    samples[:, array.playback_channels] = render(Scene(10, (Talker(0, voice=3),), floor_db=-90), RING)[:, :1]
    samples[from_s * SECOND :, dead] = 0
    statuses, _ = listen(array, samples)
    unheard = "bad_playback_reference"  # no loudspeaker plays it here
    assert story(statuses)[-1] == ("degraded", *["dead_channel"] * len(dead), unheard)
    assert len(statuses) <= 6


def test_a_new_shift_is_found_when_the_capture_starts_again():
    kit = load_array("respeaker-6-circular")
    statuses, _ = listen(kit, np.concatenate([np.roll(talk(kit, seconds=4), shift, axis=1) for shift in (2, 6, 0)]))
    details = [problem.detail for status in statuses for problem in status.problems]
    assert len(details) == 2 and "by 2" in details[0] and "by 6" in details[1] and statuses[-1].state == "ok"
