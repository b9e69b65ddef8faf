"""The evaluation's command, its rooms, and the rule that turns ODAS's tracks into talkers."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from srccount_rt.arrays.angles import heading
from srccount_rt.errors import SrccountError
from srccount_rt.pipeline import Pipeline
from srccount_rt.simulation.clips import Clip, load_clips
from srccount_rt.simulation.labels import Label, Truth
from srccount_rt.simulation.voices import speech
from tests.faults import LINE, invoke
from tests.helpers import RING, near
from tests.simulation.test_simulation import ring_azimuth_deg
from tools.evaluate import main, score_suite
from tools.evaluation import odas
from tools.evaluation.rooms import Room, Sound, record
from tools.evaluation.sounds import Library
from tools.evaluation.suites import SUITES, Draw


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    invoke("simulate", folder / "one.flac", "--talker", "60@1-6", "--array", "respeaker-usb-v2", "--rate", 48000)
    return folder


def test_the_command_scores_a_suite_and_a_folder_and_keeps_its_clips(tmp_path, folder):
    (tmp_path / "voices").mkdir()
    soundfile.write(tmp_path / "voices/a.wav", speech(1, 9), 16000)
    call = ["no-echo", folder, "--scenes", 2, "--speech", tmp_path / "voices", "--cache", tmp_path, "--jobs", 1]
    first = CliRunner().invoke(main, list(map(str, call)), catch_exceptions=False).stdout
    made = {path: path.stat().st_mtime_ns for path in tmp_path.glob("seed0-*/no-echo/*")}
    assert f"| `no-echo` | {SUITES['no-echo'].holds} | 2 | 100.0 |" in first
    assert f"| `{folder}` |  | 1 | 100.0 |" in first and "Share that were real" in first
    assert CliRunner().invoke(main, list(map(str, call))).stdout == first
    assert len(made) == 6 and made == {path: path.stat().st_mtime_ns for path in made}


def test_any_pipeline_can_be_scored(folder):
    def turned(array, **stream):
        return Pipeline(replace(array, rotation_deg=90), **stream)

    result = score_suite(load_clips(folder), turned)
    assert (result.right, result.count) == (0, 1)


@pytest.mark.parametrize(("mount", "z_m", "board_deg"), [("table", 0.8, 15), ("ceiling", 2.7, 345)])
def test_a_room_sounds_as_its_truth_says(mount, z_m, board_deg):
    array = replace(RING, mount=mount, at=(2, 2, z_m), rotation_deg=30)
    talker = Sound(speech(0, 3, 0), ((1, 3),), np.array([[3.0, 3, 1.2]]))
    take = record(Room(3, np.array([5, 5, 3]), 0, array, [talker], noise_db=-40), np.random.default_rng(0))
    (samples,), (label,) = take.blocks, take.truth.talkers
    assert label.azimuth_deg == 45 and near(ring_azimuth_deg(samples[16000:]), board_deg, 2)
    assert samples[16000:].std() > 30 * samples[:16000].std()


@pytest.mark.parametrize("suite", SUITES)
def test_everyone_is_inside_the_room(suite, monkeypatch):
    monkeypatch.setattr("tools.evaluation.sounds.recorded_clip", lambda path, rate_hz: np.ones(100, np.float32))
    for number in range(12 if suite not in ("empty", "distracted") else 2):
        room = SUITES[suite].draw(Draw(np.random.default_rng(number), number, Library.of()))
        places_m = np.vstack([room.array.at, *(sound.stops_m for sound in room.talkers + room.noises)])
        assert ((places_m > 0) & (places_m < room.size_m)).all()


def talkers(array, tracks, step, **truth):
    """(id, azimuth, speaking) at a step, from tracks of (id, azimuth, elevation, start, end)."""
    hops = [
        (t, number, *heading(*angles)) for number, *angles, start, end in tracks for t in np.arange(start, end, 0.008)
    ]
    found = odas.find_talkers(Clip(Path(), array, Truth((), **truth)), np.array(sorted(hops)), step)[-1]
    return [(each.source.id, round(each.source.azimuth_deg), each.source.speaking) for each in found]


def test_odas_gets_every_benefit_of_the_counting_rule():
    tracks = [(1, 60, 20, 0, 2), (2, 70, 60, 3.5, 4), (3, 200, 10, 1, 2), (4, 62, 20, 10, 11)]
    assert talkers(RING, tracks, 40) == [(0, 60, True), (1, 200, False)]
    assert talkers(RING, tracks, 40, far_end=Label((), 205)) == [(0, 60, True)]
    assert talkers(replace(RING, rotation_deg=10), tracks, 110) == [(0, 72, True)]
    assert talkers(LINE, [(1, 0, 60, 0, 1)], 10) == [(0, 60, True)]


def test_a_program_that_is_not_odas_is_named(folder):
    with pytest.raises(SrccountError, match="Is it odaslive"):
        odas.score_suite(load_clips(folder), Path(shutil.which("true")))


@pytest.mark.skipif(not shutil.which("odaslive"), reason="needs odaslive on the PATH")
def test_odas_finds_a_lone_talker(folder):
    assert odas.score_suite(load_clips(folder), Path(shutil.which("odaslive")))[0].right == 1
