"""What a user of room mode gets, in rooms from the simulator behind `srccount simulate`, which training never saw."""

import numpy as np
import pytest

from srccount_rt.arrays.angles import turn_deg
from srccount_rt.arrays.files import load_array
from srccount_rt.arrays.geometry import Array
from srccount_rt.messages import Estimate
from srccount_rt.pipeline import Pipeline
from srccount_rt.simulation.scene import Noise, Scene, Talker, render
from srccount_rt.simulation.truth import is_right
from tests.helpers import RING, near
from tools.training.acoustics import ring

TRIANGLE = load_array("triangle")
SPEECH = ((2, 10),)


def estimates_of(samples, array=RING):
    return [message for message in Pipeline(array).push(samples) if isinstance(message, Estimate)]


def listen(scene, array=RING):
    return estimates_of(render(scene, array), array)


def between(estimates, from_s, to_s=np.inf):
    return [estimate for estimate in estimates if from_s <= estimate.stream_time <= to_s]


def ids(estimates):
    return {source.id for estimate in estimates for source in estimate.sources}


def share_right(scene, estimates):
    return np.mean([is_right(scene, estimate) for estimate in estimates])


@pytest.mark.parametrize("array", [RING, TRIANGLE], ids=["ring", "triangle"])
@pytest.mark.parametrize("rt60_s", [0, 0.4])
def test_fans_are_never_counted(array, rt60_s):
    fans = (Noise(150, level_db=-40), Noise(300, level_db=-40))
    estimates = listen(Scene(20, (Talker(60, ((15, 20),)),), fans, rt60_s), array)
    assert {estimate.count for estimate in between(estimates, 0, 15)} == {0}
    assert all(each.count == 1 and near(each.sources[0].azimuth_deg, 60) for each in between(estimates, 16))
    assert len(ids(estimates)) == 1


@pytest.mark.parametrize("array", [RING, TRIANGLE], ids=["ring", "triangle"])
@pytest.mark.parametrize("rt60_s", [0, 0.4])
@pytest.mark.parametrize("voice", range(3))
def test_a_track_stays_put_and_ends_with_its_talker(array, rt60_s, voice):
    estimates = listen(Scene(30, (Talker(60, SPEECH, voice=voice),), rt60_s=rt60_s), array)
    after = [source for estimate in between(estimates, 10.5) for source in estimate.sources]
    assert after and not any(source.speaking for source in after)
    assert all(
        near(source.azimuth_deg, after[0].azimuth_deg, 3) and near(source.azimuth_deg, 60, 6) for source in after
    )
    assert all(estimate.count == 1 for estimate in between(estimates, 3, 14))
    assert all(estimate.count == 0 for estimate in between(estimates, 16))


def test_speaking_rises_within_a_fifth_of_a_second_and_falls_within_half_of_one():
    turns = tuple((start, start + 2.03) for start in np.arange(2, 38, 4.01))
    rises_s, falls_s = [], []
    for voice in range(3):
        estimates = listen(Scene(40, (Talker(200, turns, voice=voice),), rt60_s=0.3))
        speaking_s = np.array([each.stream_time for each in estimates if any(s.speaking for s in each.sources)])
        for start, end in turns:
            own_s = speaking_s[(speaking_s > start) & (speaking_s < end + 1.9)]
            rises_s.append(own_s[0] - start)
            falls_s.append(own_s[-1] + 0.1 - end)
    assert np.median(rises_s) <= 0.2
    assert np.quantile(falls_s, 0.9) <= 0.5


@pytest.mark.parametrize("rt60_s", [0, 0.4])
def test_two_seats_keep_their_ids_through_long_turns_and_small_shifts(rt60_s):
    azimuths_deg = [0, 180, 10, 170, 2]
    turns = [Talker(at, ((12 * n, 12 * n + 12),), voice=n % 2) for n, at in enumerate(azimuths_deg)]
    estimates = listen(Scene(60, tuple(turns), rt60_s=rt60_s))
    assert len(ids(estimates)) == 2
    assert len({(source.id, near(source.azimuth_deg, 0, 90)) for each in estimates for source in each.sources}) == 2
    for turn in range(1, 5):
        assert {each.count for each in between(estimates, 12 * turn + 1, 12 * turn + 4)} == {2}
        assert {each.count for each in between(estimates, 12 * turn + 6, 12 * turn + 12)} == {1}


def test_a_seat_has_the_same_id_after_minutes_of_silence():
    estimates = listen(Scene(190, (Talker(75, ((1, 5), (185, 190))), Talker(250, ((100, 104),))), rt60_s=0.3))
    assert ids(between(estimates, 0, 10)) == ids(between(estimates, 180)) != ids(between(estimates, 100, 110))
    assert len(ids(estimates)) == 2


@pytest.mark.parametrize("array", [RING, TRIANGLE], ids=["ring", "triangle"])
@pytest.mark.parametrize("end_deg", [300 + 120, 300 - 200])
def test_a_walker_is_one_talker_with_one_id(array, end_deg):
    scene = Scene(14, (Talker(300, ((2, 14),), end_azimuth_deg=end_deg),), rt60_s=0.35)
    estimates = listen(scene, array)
    assert len(ids(estimates)) == 1
    assert share_right(scene, between(estimates, 3)) > 0.95


@pytest.mark.parametrize("at_once", [False, True])
def test_six_people_only_25_degrees_apart(at_once):
    spans = [SPEECH if at_once else ((2 + 1.2 * n, 3.3 + 1.2 * n), (9.2 + 1.2 * n, 10.5 + 1.2 * n)) for n in range(6)]
    scene = Scene(10 if at_once else 16, tuple(Talker(310 + 25 * n, spans[n]) for n in range(6)), rt60_s=0.25)
    estimates = listen(scene, load_array("respeaker-6-circular"))
    assert share_right(scene, between(estimates, 6)) > 0.85


@pytest.mark.parametrize("distance_m, height_m", [(0.3, 0.5), (1.0, 0.9), (3.0, 0.4), (1.5, -0.2)])
def test_leaning_standing_and_seated_talkers(distance_m, height_m):
    scene = Scene(8, (Talker(130, SPEECH, distance_m=distance_m, height_m=height_m),), rt60_s=0.4)
    assert share_right(scene, between(listen(scene), 3)) == 1


SHAPES = {
    "1 cm square": ring(4, 0.005),
    "25 cm triangle": ring(3, 0.14),
    "1 m triangle": ring(3, 0.55),
    "1 m ring of eight": ring(8, 0.5),
    "16 in a grid": [[x, y] for x in np.arange(4) * 0.042 for y in np.arange(4) * 0.042],
    "tetrahedron": 0.03 * np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]),
    "tilted ring": ring(6, 0.04) @ [[1, 0, 0], [0, 0.97, 0.25], [0, 0, 0]],
    "upright board": [[-0.04, 0, -0.04], [-0.04, 0, 0.04], [0.04, 0, -0.04], [0.04, 0, 0.04]],
    "two microphones": [[-0.03, 0], [0.03, 0]],
    "80 cm line": [[x, 0] for x in np.linspace(-0.4, 0.4, 8)],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_any_array(shape):
    scene = Scene(9, (Talker(55, SPEECH, distance_m=2), Talker(120, SPEECH, distance_m=2)), rt60_s=0.3)
    assert share_right(scene, between(listen(scene, Array(name=shape, positions_m=SHAPES[shape])), 5)) > 0.9


@pytest.mark.parametrize("towards_deg", [0, 90, 200])
def test_a_line_reports_the_side_to_its_left(towards_deg):
    along = np.array([np.cos(np.radians(towards_deg)), np.sin(np.radians(towards_deg))])
    line = Array(name="line", positions_m=np.outer([0, 0.05, 0.1, 0.15], along))
    (source,) = listen(Scene(6, (Talker(towards_deg - 60, SPEECH),), rt60_s=0.3), line)[-1].sources
    assert near(source.azimuth_deg, towards_deg + 60, 6)


@pytest.mark.parametrize("gain_db", [-60, -30, 10])
def test_the_recording_level_changes_nothing_but_level_db(gain_db):
    samples = render(Scene(8, (Talker(20, SPEECH), Talker(140, SPEECH, level_db=-35)), rt60_s=0.3), RING)
    usual, changed = (estimates_of(samples * np.float32(10 ** (gain / 20)))[-1].sources for gain in (0, gain_db))
    assert len(usual) == len(changed) == 2
    for first, second in zip(usual, changed, strict=True):
        assert abs(turn_deg(first.azimuth_deg, second.azimuth_deg)) < 0.5
        assert second.level_db - first.level_db == pytest.approx(gain_db, abs=0.3)


def test_level_db_is_each_talkers_own():
    scene = Scene(8, (Talker(20, SPEECH, level_db=-25), Talker(140, SPEECH, level_db=-35)))
    assert [
        source.level_db for source in sorted(listen(scene)[-1].sources, key=lambda each: each.azimuth_deg)
    ] == pytest.approx([-25, -35], abs=3)


def test_the_same_audio_gives_the_same_talkers_after_ten_minutes():
    scene = Scene(20, (Talker(30, ((1, 8),)), Talker(160, ((6, 14),))), (Noise(270, level_db=-45),), rt60_s=0.4)
    samples, pipeline = render(scene, RING), Pipeline(RING)
    laps = [[message for message in pipeline.push(samples) if isinstance(message, Estimate)] for _ in range(30)]
    assert ids(laps[0]) == ids(laps[-1])
    assert np.mean([first.count == last.count for first, last in zip(laps[0], laps[-1], strict=True)]) > 0.95
