"""Labelled clips load, and the scorer gives the figures that can be worked out by hand."""

import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from srccount_rt.arrays.angles import wrap_deg
from srccount_rt.errors import InputError
from srccount_rt.messages import Estimate, Source
from srccount_rt.simulation.clips import load_clip, load_clips
from srccount_rt.simulation.labels import Label, Truth, Waypoint
from srccount_rt.simulation.scoring import pooled, score
from srccount_rt.simulation.truth import heard_at
from tests.faults import invoke
from tests.helpers import write_array, write_wav

TWO = Truth((Label(((1, 10),), 0, position_m=(2, 0, 1.2)), Label(((10, 20),), 90)))


def source(number, azimuth_deg, speaking=True, **more):
    told = {"spread_deg": 2, "confidence": 0.9, "level_db": -30} | more
    return Source(id=number, azimuth_deg=wrap_deg(azimuth_deg), speaking=speaking, **told)


def estimate(time_s, sources):
    count, sources = None if sources is None else len(sources), tuple(sources or ())
    return Estimate(room="a", run_id="", seq=0, time=0, stream_time=time_s, window_s=5, count=count, sources=sources)


def run(sources_at, seconds=20):
    return [estimate(step / 10, sources_at(step / 10)) for step in range(1, 10 * seconds + 1)]


def perfect(time_s, second_id=2):
    first = [source(1, 357, time_s <= 10, position_m=(2, 0.3, 1), position_spread_m=0.2)] * (1.25 < time_s <= 15)
    return first + [source(second_id, 93)] * (time_s > 10.25)


def test_a_perfect_run():
    result = score(TWO, run(perfect))
    assert (result.right, result.count, result.people, result.diarisation_error) == (1, 1, 1, 0)
    assert (result.error_deg, result.error_m, result.onset_s) == pytest.approx((3, 0.3, 0.3))
    assert (set(result.confidences), set(result.spreads_deg)) == ({(0.9, True)}, {(2, 3)})
    assert result.spreads_m[0] == pytest.approx((0.2, 0.3))


def test_a_second_id_for_one_person_is_right_but_confused():
    result = score(TWO, run(lambda time_s: perfect(time_s, 2 if time_s < 17 else 3)))
    assert (result.right, result.people) == (1, 0)
    assert result.diarisation_error == pytest.approx(2.8 / 18, abs=0.005)


def test_an_invented_talker():
    result = score(TWO, run(lambda time_s: perfect(time_s) + [source(7, 200, confidence=0.6)] * (6 < time_s <= 9)))
    assert result.right == result.count == pytest.approx(1 - 30 / 151)
    assert (result.people, result.confidences.count((0.6, False))) == (0, 30)
    assert result.diarisation_error == pytest.approx(3 / 18, abs=0.005)


def test_one_id_for_two_people_and_a_wrong_direction():
    shared = score(TWO, run(lambda time_s: [source(1, 0 if time_s <= 10 else 90)]))
    turned = score(TWO, run(lambda time_s: [source(each.id, each.azimuth_deg + 30) for each in perfect(time_s)]))
    assert (shared.people, turned.right, turned.count, turned.onset_s, turned.error_deg) == (0, 0, 1, math.inf, None)


def test_null_is_wrong_even_in_an_empty_room_unless_it_is_unscored():
    estimates = run(lambda time_s: None if time_s >= 15 else [])
    assert score(Truth(()), estimates).right == pytest.approx(100 / 151)
    result = score(Truth((), unscored=((15, 99),)), estimates)
    assert (result.right, result.diarisation_error, result.onset_s) == (1, None, None)
    assert score(Truth((), unscored=((0, 99),)), estimates).right is None


def test_each_clip_weighs_the_same_and_a_short_one_is_judged_at_its_end():
    short = score(TWO, run(lambda time_s: [], seconds=3))
    assert pooled([short, score(TWO, run(perfect))]).right == 0.5


def test_a_source_between_two_talkers_goes_to_the_one_who_must_be_counted():
    truth = Truth((Label(((9.5, 10),), 0), Label(((0, 10),), 12)))
    assert score(truth, [estimate(10, [source(1, 1)])]).right == 1


@given(st.lists(st.tuples(st.floats(0, 360), st.floats(-14.9, 14.9)), max_size=8), st.randoms())
def test_a_matching_is_found_whenever_there_is_one(places_deg, random):
    sources = [source(n, azimuth_deg + error_deg) for n, (azimuth_deg, error_deg) in enumerate(places_deg)]
    random.shuffle(sources)
    truth = Truth(tuple(Label(((0, 9),), azimuth_deg) for azimuth_deg, _ in places_deg))
    assert score(truth, [estimate(9, sources)]).right == 1


@pytest.mark.parametrize(
    ("true_deg", "told", "right"), [(-86, (180, -86), 1), (-40, (0, -60), 0), (-40, (0, None), 0), (-40, (9, -44), 1)]
)
def test_under_a_ceiling_the_whole_direction_counts(true_deg, told, right):
    truth = Truth((Label(((0, 9),), 0, elevation_deg=true_deg),), tolerance_deg=10)
    assert score(truth, [estimate(9, [source(1, told[0], elevation_deg=told[1])])], overhead=True).right == right


def test_a_walker_is_where_they_last_spoke_and_a_path_takes_the_shorter_turn():
    truth = Truth((Label(((2, 6), (0, 3)), path=(Waypoint(0, 350), Waypoint(10, 30))),))
    (early,), (late,), gone = heard_at(truth, [5, 9, 12])
    assert (early[1:4], late[1:4], gone) == ((5, True, 10), (2, False, 14), [])


def test_a_truth_file_of_version_0_2_loads_with_its_preset(tmp_path):
    shutil.copy(Path(__file__).parent / "released/walk.json", tmp_path)
    clip = load_clip(write_wav(tmp_path / "walk.wav", np.zeros((160, 6))))
    assert (clip.array.channels, clip.truth.noises[0].azimuth_deg) == ((1, 2, 3, 4), 180)
    assert [talker.azimuth_deg for talker in heard_at(clip.truth, [5.9])[0]] == pytest.approx([72, 250])


def test_flags_write_every_key_of_version_0_2(tmp_path):
    flags = "--talker 30:90@1-8 --talker 250@5-9,12-15 --noise 180 --array respeaker-usb-v2 --rt60 0.3"
    invoke("simulate", tmp_path / "walk.wav", *flags.split())
    old, new = (json.loads((each / "walk.json").read_text()) for each in (Path(__file__).parent / "released", tmp_path))
    for key in ("talkers", "noises"):
        assert all(mine.items() >= theirs.items() for mine, theirs in zip(new.pop(key), old.pop(key), strict=True))
    assert new.items() >= old.items()


def test_flags_give_positions_to_an_array_with_a_place(tmp_path):
    array = write_array(tmp_path / "up.toml", mount="ceiling", at=[3, 3, 2.7], rotation_deg=20)
    invoke("simulate", tmp_path / "a.wav", "--talker", "90@0-1", "--array", array, "--rt60", 0)
    clip = load_clip(tmp_path / "a.wav")
    assert (clip.truth.talkers[0].position_m, clip.truth.talkers[0].elevation_deg) == ((3, 4.5, 1.2), -45)
    assert (clip.overhead, clip.array.rotation_deg) == (True, 20)


def test_a_truth_typed_in_a_windows_editor(tmp_path):
    text = '{"array": "triangle",\r\n"talkers": [{"name": "Zoë", "azimuth_deg": -30, "spans": [[0, 2]]}]}'
    (tmp_path / "take.1.json").write_text(text, encoding="utf-8-sig")
    write_wav(tmp_path / "take.1.WAV", np.zeros((160, 3)))
    (clip,) = load_clips(tmp_path)
    assert (clip.truth.talkers[0].name, heard_at(clip.truth, [2])[0][0].azimuth_deg) == ("Zoë", 330)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "a.json"),
        ("{", "a.json"),
        ('{"talkers": []}', "names no array"),
        ('{"array": "triangle"}', "talkers"),
        ('{"array": "minidsp-uma8", "talkers": []}', "3 channels"),
        ('{"array": "triangle", "talkers": [{"spans": [[0, 1]]}]}', "azimuth_deg"),
        ('{"array": "triangle", "talkers": [{"azimuth_deg": 0, "spans": [[2, 1]]}]}', "end after"),
    ],
)
def test_a_faulty_truth_is_refused(tmp_path, text, words):
    if text:
        (tmp_path / "a.json").write_text(text)
    with pytest.raises(InputError, match=words):
        load_clip(write_wav(tmp_path / "a.wav", np.zeros((160, 3))))
