import itertools
import math
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from srccount_rt.camera_config import Camera
from srccount_rt.config import load_config
from srccount_rt.errors import InputError
from srccount_rt.events import EventDetector
from srccount_rt.messages import ArrayPlace, Sector
from srccount_rt.readers.camera.commands import Commands
from srccount_rt.readers.camera.director import Shot
from srccount_rt.readers.camera.operator import shots
from srccount_rt.readers.camera.visca import Visca
from tests.helpers import json_lines, srccount, wait_until
from tests.network import LiveRoom, logged, running, talker, write_log
from tools.rig.camera import StandIn

CAMERA = Camera(at=(0.0, 2.0, 2.2))
SEATS = {1: (4.0, 2.0, 1.2), 2: (3.0, 5.0, 1.2), 3: (3.0, 0.0, 1.2)}
RECALL = bytes.fromhex("81 01 04 3f 02 05 ff")


def person(id, speaking=True, at=None, zone=None):
    return replace(talker(id, speaking=speaking, zone=zone), position_m=at or SEATS[id], position_spread_m=0.1)


def floor(seconds, *speaking, counted=SEATS):
    return [[person(id, id in speaking) for id in counted]] * round(10 * seconds)


def directed(steps, camera=CAMERA, far_end=range(0), **status):
    detector = EventDetector()
    messages = [replace(m, far_end=True) if n in far_end else m for n, m in enumerate(logged(steps, **status))]
    return list(filter(None, shots((detector.replay([message]) for message in messages), detector, camera, "room")))


def cuts(*arguments, **options):
    return [shot.id for shot in directed(*arguments, **options)[1:]]


def test_it_aims_from_where_the_camera_hangs(tmp_path):
    (tmp_path / "room.toml").write_text("[camera]\nat = [0, 2, 2.2]\nfacing_deg = 350\n")
    log = write_log(tmp_path / "log", logged(floor(3, 2) + floor(3, 3)))
    wide, left, right = json_lines(srccount("camera", log, "--config", tmp_path / "room.toml", "--print").stdout)
    assert wide["shot"] == "wide"
    assert {"shot": "talker", "id": 2, "pan_deg": 55.0, "tilt_deg": -13.3, "stream_time": 1.6}.items() <= left.items()
    assert (right["id"], right["pan_deg"], right["stream_time"]) == (3, -23.7, 4.5)


def test_a_cough_a_shift_and_a_handover_with_overlap_cause_no_needless_move():
    shifted = [[person(1, at=(4.0, 2.2, 1.2))]] * 30
    assert cuts(floor(3, 1) + floor(0.8, 2) + floor(2, 1) + shifted + floor(1.5, 1, 3) + floor(3, 3)) == [1, 3]


def test_there_is_no_wide_shot_when_the_next_begins_as_the_last_leaves_the_count():
    assert cuts(floor(3, 1) + floor(4.5) + floor(0.5, 2) + floor(3, 2, counted=[2])) == [1, 2]


@pytest.mark.parametrize(
    "between", [floor(4, counted=[]), floor(4, 1, 2), [None] * 40], ids=["silence", "cross", "null"]
)
def test_the_shot_goes_wide_and_comes_back(between):
    assert cuts(floor(4, 1) + between + floor(4, 1)) == [1, None, 1]


def test_two_who_begin_together_get_no_close_shot():
    assert cuts(floor(4, 1) + floor(5, 2, 3)) == [1, None]


def test_the_far_end_gets_the_wide_shot_and_a_cough_doesnt_end_it():
    steps = floor(4, 1) + floor(3) + floor(2) + floor(0.6, 1) + floor(2)
    assert cuts(steps, far_end=range(41, 71)) == [1, None]
    assert cuts(steps + floor(2, 1), far_end=range(41, 71)) == [1, None, 1]


def test_a_walker_is_followed_closely_and_gently():
    path = [(4.0, 2.0 + 0.07 * step, 1.2) for step in range(40)]
    _, first, *moves = directed(floor(3, 1) + [[person(1, at=at)] for at in path + path[-1:] * 30])
    assert all(move.follow for move in moves) and moves[-1].stream_time < 7.5
    assert max(abs(after.pan_deg - before.pan_deg) for before, after in itertools.pairwise([first, *moves])) < 10
    assert moves[-1].pan_deg == pytest.approx(math.degrees(math.atan2(path[-1][1] - 2, 4)), abs=1)
    commands = Commands(CAMERA)
    speeds = [commands.packets(shot)[0][4] for shot in (first, *moves)]
    assert speeds[0] == 0x18 and max(speeds[2:]) <= 7


def test_a_wavering_position_doesnt_turn_a_following_camera_back():
    path = [(4.0, 2.0 + 0.02 * step + 0.1 * (step // 4 % 2), 1.2) for step in range(80)]
    pans_deg = [shot.pan_deg for shot in directed(floor(3, 1) + [[person(1, at=at)] for at in path])[1:]]
    assert pans_deg == sorted(pans_deg) and len(pans_deg) > 5


def test_presets_take_the_place_of_aiming(caplog):
    steps = [[talker(id, zone=zone)] for id, zone in ((1, "a"), (2, "a"), (3, "b"), (4, None)) for _ in range(30)]
    camera = Camera(presets={"a": 1, "b": 2, "bb": 3}, wide_preset=0)
    found = directed(steps, camera, zones=(Sector("a", 0, 9), Sector("b", 9, 20)))
    assert [(shot.shot, shot.preset) for shot in found] == [("wide", 0), ("preset", 1), ("preset", 2), ("wide", 0)]
    assert "'bb', but the room has no such zone" in caplog.text and "Talker 4 has no position" in caplog.text


def test_only_a_camera_beside_the_array_is_aimed_by_azimuth():
    for at, pan_deg in (((0.0, 2.0, 2.0), 60), ((2.0, 2.0, 1.0), 0)):
        assert directed([[talker()]] * 20, array=ArrayPlace("bar", at=at))[-1].pan_deg == pan_deg


@given(st.lists(st.tuples(st.integers(1, 30), st.none() | st.sets(st.sampled_from(list(SEATS)))), max_size=12))
def test_no_shot_is_shorter_than_the_least(scenes):
    steps = [step for n, who in scenes for step in ([[]] * n if who is None else floor(n / 10, *who))]
    times = [shot.stream_time for shot in directed(steps)[1:]]
    assert all(after - before > 1.99 for before, after in itertools.pairwise(times))


@pytest.mark.parametrize(
    ("settings", "pan_deg", "tilt_deg", "packets"),
    [
        ({}, 170, -20, "8101 0602 1814 0d0e0000 0f0c0000 ff 8101 0447 01060a01 ff"),
        ({}, -179, -45, "8101 0602 1814 02020000 0f0c0000 ff 8101 0447 01060a01 ff"),
        (
            {"model": "SRG-X400", "upside_down": True},
            0,
            -90,
            "8101 0602 1800 00000000 0e0e0000 ff 8101 0447 000d0c01 ff",
        ),
    ],
)
def test_the_bytes_are_those_of_sonys_tables(settings, pan_deg, tilt_deg, packets):
    shot = Shot(shot="talker", pan_deg=pan_deg, tilt_deg=tilt_deg, zoom=2.0)
    assert b"".join(Commands(replace(CAMERA, **settings)).packets(shot)) == bytes.fromhex(packets)


def test_a_live_room_moves_a_camera_that_was_absent_at_first(tmp_path):
    with StandIn() as camera, LiveRoom(sources=[person(2)]) as room:
        camera.asleep = True
        settings = f'bind = "{room.endpoint}"\n[camera]\nvisca = "{camera.address}"\nat = [0, 2, 2.2]\n'
        (tmp_path / "room.toml").write_text(settings)
        with running("camera", "--config", tmp_path / "room.toml") as director:
            wait_until(lambda: "doesn't answer" in "".join(director.log))
            camera.asleep = False
            wait_until(lambda: "obeys again" in "".join(director.log))
            wait_until(lambda: (0x18, 0x14, -45 * 51.2, -681) in [done.values for done in camera.done])
    assert not camera.faults


def pump_until(visca, condition):
    wait_until(lambda: visca.pump() and condition())


@pytest.mark.parametrize("mishap", [{"lose_replies": 1}, {"last_sequence": None}, {"last_sequence": 99}], ids=str)
def test_a_lost_reply_a_restart_or_another_controller_is_got_over(mishap):
    with StandIn() as camera, closing(Visca(camera.address)) as visca:
        visca.show([bytes.fromhex("81 01 04 3f 02 01 ff")])
        pump_until(visca, lambda: visca.settled)
        vars(camera).update(mishap)
        visca.show([RECALL])
        pump_until(visca, lambda: visca.settled)
    assert camera.done[-1][:2] == ("recall", (5,)) and not camera.faults


@pytest.mark.parametrize("late", [False, True])
def test_an_error_is_reported_once_and_retried(caplog, late):
    with StandIn() as camera, closing(Visca(camera.address)) as visca:
        camera.error, camera.fails_late = 0x02, late
        visca.show([RECALL])
        pump_until(visca, lambda: "syntax error" in caplog.text)
        camera.error = 0
        pump_until(visca, lambda: "obeys again" in caplog.text)
    assert caplog.text.count("syntax error") == len(camera.done) == 1


def test_replies_to_the_cameras_own_port_are_heard():
    with StandIn("127.0.0.2", replies_to_own_port=True) as camera, closing(Visca(camera.address)) as visca:
        visca.show([RECALL])
        pump_until(visca, lambda: visca.settled)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("at = [0, 0, 1]\nfacing = 3", "unknown key `facing`. Did you mean `facing_deg`"),
        ('at = [0, 0, 1]\nroom = "a"', "`room` stands inside"),
        ('visca = "127.0.0.1"', "needs `at`"),
        ("at = [0, 0, nan]", "in metres"),
        ("presets = { a = 255 }", "no preset 255"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, table, words):
    (tmp_path / "room.toml").write_text(f"[camera]\n{table}\n")
    with pytest.raises(InputError, match=words):
        load_config(tmp_path / "room.toml")
