"""Speech from the room's own loudspeaker is not a talker."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from srccount_rt import Pipeline, load_array
from srccount_rt.simulation.scene import Scene, Talker, render
from srccount_rt.simulation.voices import speech
from tests.helpers import near, one_talker

RESPEAKER = load_array("respeaker-usb-v2")
REFERENCE = 5
SECONDS, JOINS_S = 14, 8


@cache
def call(rt60_s):
    """The far end from 270° all the time, and a person at 60° who joins later."""
    talkers = Talker(270, voice=1), Talker(60, ((JOINS_S, SECONDS),), voice=0)
    return render(Scene(SECONDS, talkers, rt60_s=rt60_s), RESPEAKER)


def with_reference(samples, lead_s=0.0, level_db=-20):
    lead = round(lead_s * 16000)
    samples = np.vstack([render(Scene(0.5), RESPEAKER)[:lead], samples])
    samples[:, REFERENCE] = speech(1, len(samples) / 16000, level_db)
    return samples


def estimates(samples, array=RESPEAKER, mode="room"):
    return [message for message in Pipeline(array, mode=mode).push(samples) if message.type == "estimate"]


def assert_only_the_person(found):
    assert {estimate.count for estimate in found[: 10 * JOINS_S]} == {0}
    assert {estimate.count for estimate in found[10 * JOINS_S + 30 :]} == {1}
    assert all(near(source.azimuth_deg, 60) for estimate in found for source in estimate.sources)


def test_without_a_reference_the_far_end_is_a_talker():
    assert estimates(with_reference(call(0.4)), replace(RESPEAKER, playback_channels=()))[-1].count == 2


@pytest.mark.parametrize(
    ("rt60_s", "lead_s", "level_db"), [(0.0, 0.0, -20), (0.4, 0.0, -50), (0.4, 0.12, -30), (0.7, 0.3, -20)]
)
def test_the_far_end_is_never_counted_and_a_person_talking_over_it_is(rt60_s, lead_s, level_db):
    assert_only_the_person(estimates(with_reference(call(rt60_s), lead_s, level_db)))


def test_paper_mode_leaves_out_the_far_end_too():
    found = estimates(with_reference(call(0.0)), mode="paper")
    assert {estimate.count for estimate in found[: 10 * JOINS_S]} == {0}
    assert [near(source.azimuth_deg, 60) for source in found[-1].sources] == [True]


def test_turning_up_the_volume_adds_nobody():
    samples = call(0.4).copy()
    samples[: 4 * 16000] *= 0.3
    assert_only_the_person(estimates(with_reference(samples)))


def test_a_silent_reference_changes_nothing():
    samples = one_talker(RESPEAKER)
    plain = estimates(samples, replace(RESPEAKER, playback_channels=()))
    assert [estimate.sources for estimate in estimates(samples)] == [estimate.sources for estimate in plain]


@pytest.mark.parametrize("played", ["hiss", "speech"])
def test_a_reference_that_the_room_does_not_hear_hides_nobody(played):
    samples = one_talker(RESPEAKER, rt60_s=0.4)
    samples[:, REFERENCE] = speech(1, 10) if played == "speech" else np.random.default_rng(0).normal(0, 0.003, 160000)
    assert {estimate.count for estimate in estimates(samples)[35:]} == {1}
