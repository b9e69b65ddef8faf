"""Elevation, positions, close neighbours and moving arrays, as a user of room mode gets them."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from srccount_rt import Array, InputError, Pipeline, Zone, load_array
from srccount_rt.messages import Estimate
from srccount_rt.simulation.scene import Scene, Talker, render
from tests.faults import LINE, TRIANGLE, ring
from tests.helpers import RING, near
from tests.track.test_room_mode import between, estimates_of, ids, listen

CEILING = replace(ring(6, 0.046), mount="ceiling", at=(3.0, 2.5, 2.9), rotation_deg=30)
SPEECH = ((1, 7),)


def speakers(estimates):
    """The ids that speak in a third of these or more."""
    flags = Counter(source.id for each in estimates for source in each.sources if source.speaking)
    return [number for number, steps in flags.items() if steps >= len(estimates) / 3]


def under_ceiling(x_m, y_m, mouth_m=1.2, spans=SPEECH):
    x_m, y_m = x_m - CEILING.at[0], y_m - CEILING.at[1]
    return Talker(math.degrees(math.atan2(y_m, x_m)), spans, distance_m=math.hypot(x_m, y_m), height_m=mouth_m - 2.9)


@pytest.mark.parametrize(
    ("x_m", "y_m", "mouth_m"), [(3.0, 2.5, 1.2), (3.1, 2.4, 1.6), (4.5, 3.5, 1.2), (1.8, 2.0, 1.6)]
)
def test_a_ceiling_array_places_people_who_sit_or_stand_even_right_below_it(x_m, y_m, mouth_m):
    estimates = listen(Scene(7, (under_ceiling(x_m, y_m, mouth_m),), rt60_s=0.4), CEILING)
    (source,) = estimates[-1].sources
    off_m = math.dist(source.position_m[:2], (x_m, y_m))
    assert len(ids(estimates)) == 1
    assert off_m < 2.5 * source.position_spread_m < 1 and off_m < (0.2 if mouth_m < 1.4 else 0.45)
    assert source.elevation_deg == pytest.approx(
        -math.degrees(math.atan2(2.9 - mouth_m, math.hypot(x_m - 3, y_m - 2.5))), abs=5
    )


def test_two_people_behind_one_another_are_two_and_areas_name_them():
    rows = [Zone("front", area=((0, 2.6), (6, 2.6), (6, 3.8), (0, 3.8))), Zone("rest", 0, 360)]
    samples = render(Scene(7, (under_ceiling(3, 3.1), under_ceiling(3, 4.8)), rt60_s=0.4), CEILING)

    def zones_heard(*zones):
        estimates = [
            message for message in Pipeline(CEILING, zones=zones).push(samples) if isinstance(message, Estimate)
        ]
        return sorted(source.zone for source in estimates[-1].sources)

    assert zones_heard(*rows) == ["front", "rest"]
    assert zones_heard(*rows, Zone("aisle", area=((2, 4), (4, 4), (3, 6)), ignore=True)) == ["front"]
    with pytest.raises(InputError, match="gives no positions"):
        Pipeline(RING, zones=rows)


def test_without_a_place_a_ceiling_array_gives_elevation_but_no_position():
    (source,) = listen(Scene(5, (Talker(200, SPEECH),), rt60_s=0.3), replace(CEILING, at=None))[-1].sources
    assert near(source.azimuth_deg, 200, 3) and source.elevation_deg == pytest.approx(-45, abs=4)
    assert source.position_m is source.position_spread_m is None


@pytest.mark.parametrize("array", [TRIANGLE, RING, LINE], ids=lambda array: array.name)
def test_elevation_is_null_where_the_array_cannot_tell(array):
    estimates = listen(Scene(5, (Talker(70, SPEECH),), rt60_s=0.4), replace(array, at=(1, 1, 0.75)))
    assert {(source.elevation_deg, source.position_m) for each in estimates for source in each.sources} == {
        (None, None)
    }


def test_a_table_array_gives_the_elevation_of_someone_who_leans_over_it():
    (source,) = listen(Scene(5, (Talker(70, SPEECH, distance_m=0.4, height_m=0.6),), rt60_s=0.3))[-1].sources
    assert source.elevation_deg == pytest.approx(56, abs=6)


@pytest.mark.parametrize("preset", ["minidsp-uma16", "respeaker-4-linear"])
def test_a_wall_array_needs_no_calibration(preset):
    array = replace(load_array(preset), mount="wall")
    (source,) = listen(Scene(5, (Talker(50, SPEECH, distance_m=2, height_m=-0.4),), rt60_s=0.3), array)[-1].sources
    assert near(source.azimuth_deg, 50, 4)
    assert source.elevation_deg == (None if "linear" in preset else pytest.approx(-11, abs=4))


@pytest.mark.parametrize("array", [RING, ring(6, 0.046), LINE], ids=lambda array: array.name)
@pytest.mark.parametrize("voice", [0, 3])
def test_neighbours_10_degrees_apart_who_speak_in_turn_keep_their_ids(array, voice):
    turns = [tuple((1 + 3.4 * n, 4 + 3.4 * n) for n in range(first, 6, 2)) for first in range(2)]
    talkers = tuple(Talker(80 + 10 * n, turns[n], voice=voice + n) for n in range(2))
    estimates = listen(Scene(21, talkers, rt60_s=0.35), array)
    speaking = [speakers(between(estimates, 1.5 + 3.4 * n, 4 + 3.4 * n)) for n in range(6)]
    assert speaking == [[1], [2]] * 3 and ids(estimates) == {1, 2}


def test_fourteen_seats_have_fourteen_ids():
    order = [*range(0, 14, 3), *range(1, 14, 3), *range(2, 14, 3)]
    turns = [tuple((1 + 2.5 * (n + 14 * lap), 3.2 + 2.5 * (n + 14 * lap)) for lap in range(2)) for n in range(14)]
    talkers = tuple(Talker(100 + 16 * seat, spans) for seat, spans in zip(order, turns, strict=True))
    estimates = listen(Scene(71, talkers, rt60_s=0.35), ring(6, 0.046))
    speaking = [speakers(between(estimates, 1.5 + 2.5 * n, 3.2 + 2.5 * n)) for n in range(28)]
    assert speaking == [[n] for n in range(1, 15)] * 2


@pytest.mark.parametrize("voice", range(3))
def test_someone_who_talks_on_while_the_array_turns_stays_one_talker(voice):
    laps = [render(Scene(9, (Talker(at, ((0.5, 9),), voice=voice),), rt60_s=0.3), RING) for at in range(60, 151, 5)]
    place = np.clip((np.arange(len(laps[0])) / 16000 - 4) * 18, 0, 18)[:, None]  # 90° in the fifth second
    estimates = estimates_of(sum(lap * np.maximum(1 - abs(place - n), 0) for n, lap in enumerate(laps)))
    assert len(ids(estimates)) == 1
    assert all(each.count == 1 and near(each.sources[0].azimuth_deg, 150, 6) for each in between(estimates, 5.5))


@pytest.mark.parametrize("voice", range(3))
def test_a_talker_near_the_end_of_a_wide_line_is_counted_with_a_wide_spread(voice):
    line = Array(name="wide line", positions_m=[[x, 0] for x in (-0.3, -0.1, 0.1, 0.3)])
    talkers = (Talker(15, SPEECH, voice=voice), Talker(100, SPEECH, voice=voice + 1))
    end, ahead = sorted(listen(Scene(7, talkers, rt60_s=0.3), line)[-1].sources, key=lambda source: source.azimuth_deg)
    assert near(end.azimuth_deg, 15, 8) and near(ahead.azimuth_deg, 100, 4)
    assert end.spread_deg > 2 * ahead.spread_deg


@pytest.mark.parametrize("voice", range(3))
def test_a_walker_who_falls_silent_stays_where_they_were_last_heard(voice):
    talkers = (Talker(30, ((1, 8),), end_azimuth_deg=90, voice=voice), Talker(250, ((5, 11),), voice=voice + 1))
    (walker,) = (each for each in listen(Scene(11, talkers, rt60_s=0.3))[-1].sources if each.azimuth_deg < 180)
    assert near(walker.azimuth_deg, 90, 4)


def test_someone_who_has_walked_under_a_ceiling_is_taken_to_be_standing():
    walker = Talker(0, ((1, 7),), end_azimuth_deg=90, distance_m=2, height_m=1.55 - 2.9)
    (source,) = listen(Scene(7, (walker,), rt60_s=0.3), CEILING)[-1].sources
    assert source.position_m[2] > 1.5 and math.dist(source.position_m[:2], (3, 4.5)) < 2 * source.position_spread_m < 1
