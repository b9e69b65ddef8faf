"""`srccount calibrate`: the file that it writes must put a talker at a third place right."""

import subprocess
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from srccount_rt import Pipeline
from srccount_rt.arrays.files import load_array
from srccount_rt.arrays.geometry import MOUNTS
from srccount_rt.commissioning.calibrate import default_directions
from srccount_rt.errors import InputError
from srccount_rt.simulation.scene import Scene, render
from tests.faults import LINE, TRIANGLE, WIDE, delayed, invoke, talk
from tests.helpers import RING, SRCCOUNT, json_lines, near, one_talker, srccount, write_array, write_wav
from tools.rig.live import SoundServer


def recordings(folder, record, azimuths_deg):
    paths = [write_wav(folder / f"{azimuth_deg}.wav", record(azimuth_deg)) for azimuth_deg in azimuths_deg]
    return [word for at in zip(azimuths_deg, paths, strict=True) for word in ("--at", *at)]


def calibrate(folder, described, record, azimuths_deg=(60, 150)):
    """The array written, and what was said. `record(azimuth_deg)` gives what the real array hears."""
    array = described if isinstance(described, str) else write_array(folder / "described.toml", described)
    done = invoke(
        "calibrate", *recordings(folder, record, azimuths_deg), "--array", array, "--out", folder / "out.toml"
    )
    return load_array(folder / "out.toml"), done.output


def in_a_room(array):
    """Someone stands 1.3 m away, 30° above the array, in echo."""
    return lambda azimuth_deg: talk(array, azimuth_deg, 7, rt60_s=0.5, seed=azimuth_deg, distance_m=1.3, height_m=0.75)


def reads_right(array, record, azimuth_deg):
    sources = Pipeline(array).push(record(azimuth_deg))[-1].sources
    return len(sources) == 1 and near(sources[0].azimuth_deg, azimuth_deg, 10)


def test_a_layout_drawn_from_the_other_face(tmp_path):
    mirrored = write_array(tmp_path / "mirrored.toml", replace(RING, positions_m=RING.positions_m * [-1, 1, 1]))
    at = recordings(tmp_path, lambda azimuth_deg: one_talker(RING, azimuth_deg), (60, 150))

    def read(array):
        takes = [json_lines(invoke("analyze", file, "--array", array, "--format", "jsonl").stdout) for file in at[2::3]]
        return [take[-1]["sources"][0]["azimuth_deg"] for take in takes]

    assert all(map(near, read(mirrored), (120, 30)))
    done = srccount("calibrate", *at[:3], "--array", mirrored, "--out", tmp_path / "out.toml")
    assert done.returncode == 2 and "one direction can't separate mirroring from rotation" in done.stderr
    assert not (tmp_path / "out.toml").exists()
    done = srccount("calibrate", *at, "--array", mirrored, "--out", tmp_path / "out.toml")
    assert done.returncode == 0 and "mirror" in done.stdout
    assert all(map(near, read(tmp_path / "out.toml"), (60, 150)))


@pytest.mark.parametrize("array", [TRIANGLE, replace(RING, rotation_deg=100), LINE, WIDE, load_array("azure-kinect")])
def test_a_good_array_comes_back_as_it_was(tmp_path, array):
    written, said = calibrate(tmp_path, array, in_a_room(array))
    assert "nothing had to change" in said
    assert np.allclose(written.positions_m, array.positions_m, atol=1e-6)
    for key in ("channels", "rotation_deg", "gains", "delays_us"):
        assert getattr(written, key) == getattr(array, key)


@pytest.mark.parametrize("name", ["triangle", "respeaker-usb-v2", "matrix-voice", "minidsp-uma16"])
def test_everything_wrong_at_once(tmp_path, name):
    preset, random = load_array(name), np.random.default_rng(3)
    channels = random.permutation(preset.microphone_channels(preset.channels_needed))
    gains = 10 ** (random.uniform(-4, 4, preset.microphones) / 20) * np.where(np.arange(preset.microphones) == 1, -1, 1)
    real = replace(
        preset,
        positions_m=preset.positions_m * [1, -1, 1],
        rotation_deg=77,
        channels=tuple(channels),
        gains=tuple(gains),
    )
    written, _ = calibrate(tmp_path, name, in_a_room(real), (60, 180, 300) if name == "triangle" else (60, 150))
    assert reads_right(written, in_a_room(real), 290)
    left = np.array(written.gains)[np.argsort(written.channels or range(3))] / gains[np.argsort(channels)]
    assert left.min() > 0 and left.max() / left.min() < 1.5
    assert (written.playback_channels, written.traps) == (preset.playback_channels, preset.traps)
    assert invoke("check", "--file", tmp_path / "60.wav", "--array", tmp_path / "out.toml").exit_code == 0


@pytest.mark.parametrize(
    ("array", "late_us", "azimuths_deg"), [(RING, [0, 62.5, 0, 0], (60, 150)), (TRIANGLE, [0, 0, 25], (0, 120, 240))]
)
def test_late_microphones(tmp_path, array, late_us, azimuths_deg):
    def record(azimuth_deg):
        return delayed(in_a_room(array)(azimuth_deg), late_us)

    written, _ = calibrate(tmp_path, array, record, azimuths_deg)
    assert np.ptp(np.subtract(written.delays_us, late_us)) < 10
    assert reads_right(written, record, 300)
    again = invoke(
        "calibrate",
        *recordings(tmp_path, record, azimuths_deg),
        "--array",
        tmp_path / "out.toml",
        "--out",
        tmp_path / "again.toml",
    )
    assert "nothing had to change" in again.output
    assert load_array(tmp_path / "again.toml").delays_us == written.delays_us


@pytest.mark.parametrize(
    ("rotation_deg", "channels", "middle_deg"),
    [(0, (3, 2, 1, 0), 90), (0, (0, 2, 1, 3), 90), (40, (0, 1, 2, 3), 130), (0, (0, 1, 2, 3), 270)],
    ids=["reversed", "inner pair swapped", "turned", "facing the other way"],
)
def test_lines(tmp_path, rotation_deg, channels, middle_deg):
    record = in_a_room(replace(LINE, rotation_deg=rotation_deg, channels=channels))
    written, _ = calibrate(tmp_path, LINE, record, (middle_deg - 45, middle_deg + 45))
    assert reads_right(written, record, middle_deg + 25)


@pytest.mark.parametrize("late", range(3))
def test_a_late_microphone_is_not_taken_for_a_rotation(tmp_path, late):
    record = cache(lambda azimuth_deg: delayed(talk(TRIANGLE, azimuth_deg), 10 * np.eye(3)[late]))
    try:
        written, _ = calibrate(tmp_path, "triangle", record, (45, 135))
        assert written.rotation_deg == 0 and not any(written.delays_us)
        (tmp_path / "out.toml").unlink()
    except InputError as error:
        assert "Add a recording from 270°" in str(error)
    written, _ = calibrate(tmp_path, "triangle", record, default_directions(TRIANGLE))
    assert near(written.rotation_deg, 0, 1) and np.ptp(written.delays_us - 10 * np.eye(3)[late]) < 4


def test_the_default_directions_suit_the_array():
    wall = replace(RING, mount="wall", rotation_deg=180)
    assert [default_directions(array) for array in (RING, LINE, wall)] == [[45, 135], [45, 135], [225, 315]]


@pytest.mark.parametrize("real", MOUNTS)
@pytest.mark.parametrize("described", MOUNTS)
def test_the_mount_is_kept_or_corrected(tmp_path, real, described):
    array = replace(RING, mount=real, rotation_deg=30)
    file = write_array(tmp_path / "described.toml", mount=described, at=[3, 2.5, 2.7])
    written, said = calibrate(tmp_path, str(file), lambda at: talk(array, at, 5, distance_m=1.3), (75, 165))
    assert (written.mount, written.at) == (real, (3, 2.5, 2.7)) and ("mount: " in said) == (real != described)
    assert near(written.rotation_deg, 30, 5) and np.allclose(written.positions_m, RING.positions_m)
    assert written.channels is None and not any(written.delays_us)


def test_a_shift_of_this_capture_is_not_written_down(tmp_path):
    kit = load_array("respeaker-6-circular")
    written, said = calibrate(tmp_path, kit.name, lambda azimuth_deg: np.roll(talk(kit, azimuth_deg), 2, axis=1))
    assert written.channels == kit.channels and "nothing had to change" in said


def test_careless_directions_do_not_bend_the_array(tmp_path):
    written, said = calibrate(tmp_path, RING, lambda told_deg: talk(RING, {60: 78, 150: 132}[told_deg]))
    assert not any(written.delays_us) and near(written.rotation_deg, 0, 5) and "rough" in said


@pytest.mark.parametrize(
    ("array", "record", "azimuths_deg", "words"),
    [
        (RING, in_a_room(RING), (60, 240), "can't separate mirroring from rotation"),
        (RING, in_a_room(RING), (355, 5), "can't separate mirroring from rotation"),
        (RING, lambda _: talk(RING), (60, 150), "fit these directions"),
        (TRIANGLE, lambda _: talk(TRIANGLE), (60, 150), "fit these directions"),
        (RING, lambda _: render(Scene(5), RING), (60, 150), "not enough clear speech"),
        (RING, lambda _: np.zeros((32000, 4)), (60, 150), "silent"),
        (RING, lambda at: talk(RING, at) * [1, 1, 1, 0], (60, 150), "channel 3 hears nothing"),
        (LINE, in_a_room(LINE), (45, 300), "both sides"),
    ],
)
def test_it_refuses_what_cannot_be_learnt(tmp_path, array, record, azimuths_deg, words):
    with pytest.raises(InputError, match=words):
        calibrate(tmp_path, array, record, azimuths_deg)
    assert not (tmp_path / "out.toml").exists()


def test_it_overwrites_only_when_asked(tmp_path):
    out = write_array(tmp_path / "ring.toml", rotation_deg=90)
    before = out.read_text()
    arguments = ["calibrate", *recordings(tmp_path, in_a_room(RING), (0, 90)), "--array", out, "--out", out]
    done = srccount(*arguments)
    assert done.returncode == 2 and "--force" in done.stderr and out.read_text() == before
    invoke(*arguments, "--force")
    assert near(load_array(out).rotation_deg, 0, 5)
    assert {path.name for path in tmp_path.iterdir()} == {"ring.toml", "0.wav", "90.wav"}


def test_live(tmp_path):
    turned = replace(RING, rotation_deg=120)
    files = {at: write_wav(tmp_path / f"{at}.wav", np.tile(talk(turned, at), (8, 1))) for at in (45, 135)}
    options = ["--device", "array.monitor", "--array", write_array(tmp_path / "ring.toml"), "--seconds", "3"]
    with SoundServer() as server:
        server.plug("array", channels=4)
        call = [*SRCCOUNT, "calibrate", *options, "--out", tmp_path / "out.toml"]
        with subprocess.Popen(call, env=server.env, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
            player, said = None, ""
            for line in run.stderr:
                said += line
                if line.startswith("Go to "):
                    if player:
                        player.terminate()  # one person talks at a time
                    player = server.play("array", files[int(line.removeprefix("Go to ").partition("°")[0])])
    assert run.returncode == 0, said
    assert near(load_array(tmp_path / "out.toml").rotation_deg, 120, 8)
