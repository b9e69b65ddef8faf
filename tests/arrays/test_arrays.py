"""Array files, presets and the recognition of devices."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from srccount_rt.arrays.angles import turn_deg, wrap_deg
from srccount_rt.arrays.files import all_presets, load_array
from srccount_rt.arrays.geometry import Array
from srccount_rt.arrays.match_device import array_for_device, presets_named
from srccount_rt.errors import InputError
from tests.helpers import RING
from tests.strategies import damaged, toml_tables
from tools.draw_presets import FIGURE, drawing

RING_TEXT = "positions = [[0.032, 0, 0], [0, 0.032, 0], [-0.032, 0, 0], [0, -0.032, 0]]\n"
ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("arrays") / "mine.toml"

    def load(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_array(path)

    return load


@pytest.mark.parametrize(
    "text",
    [
        RING_TEXT,
        "\ufeff# from Notepad, 90°\r\n" + RING_TEXT.replace("\n", "\r\n"),
        "positions = [[0.032, 0], [0, 0.032], [-0.032, 0], [0, -0.032]]",
        "positions = [[0.032, 0], [0, 0.032, 0], [-0.032, 0], [0, -3.2e-2],]",
        "positions = [[4.532, 2.1, 0.75], [4.5, 2.132, 0.75], [4.468, 2.1, 0.75], [4.5, 2.068, 0.75]]",
    ],
)
def test_one_ring_however_it_is_written(load, text):
    assert np.array_equal(load(text).positions_m, RING.positions_m)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (RING_TEXT.replace("0.032", "3.2"), ["6.4 m wide", "metres"]),
        (RING_TEXT.replace("0.032", "32"), ["64 m wide", "metres"]),
        ("positions = [[0, 1.1547], [-1, -0.57735], [1, -0.57735]]", ["2 m wide", "metres"]),
        (RING_TEXT.replace("0.032", "0.00032"), ["0.00064 m wide", "metres"]),
        ("positions = [[0, 0], [0.02, 0], [0.02, 0]]", ["1 and 2", "coincide"]),
        ("positions = [[0, 0], [0, 0]]", ["coincide"]),
        ("positions = [[0, 0, 0], [0, 0, 0.05], [0, 0, 0.1]]", ["vertical"]),
        ("positions = [[0, 0]]", ["2 to 16"]),
        (f"positions = {[[n / 100, 0] for n in range(17)]}", ["17", "2 to 16"]),
        ("positions = [[0, 0], [nan, 0]]", ["nan"]),
        ("positions = [[0, 0], [1e308, -1e308]]", ["metres"]),
        ("positions = [[0, 0, 0.8], [0.05, 0]]", ["z for every"]),
        ("positions = [[0,032, 0], [0, 0,032]]", ["line 1", "0.5"]),
        ("positions = [[0,5, 0, 0], [0, 0,5, 0]]", ["[x, y, z]"]),
        ('positions = [["3 cm", 0], [0, 0]]', ["positions[0][0]", "a number"]),
        ("", ["missing", "positions"]),
        (RING_TEXT.replace("positions", "postions"), ["postions", "Did you mean `positions`"]),
        (RING_TEXT + "rotation = 90", ["Did you mean `rotation_deg`"]),
        ('preset = "minidsp-uma-16"', ["Did you mean `minidsp-uma16`"]),
        (RING_TEXT + 'mount = "celing"', ["Did you mean `ceiling`"]),
        (RING_TEXT + "at = [3, 2.5]", ["`at`", "3"]),
        (RING_TEXT + "at = [300, 250, 270]", ["`at`", "metres"]),
        (RING_TEXT + 'mount = "ceiling"\nat = [3, 2.5, 0]', ["ceiling", "above the floor"]),
        (RING_TEXT + "rotation_deg = inf", ["rotation_deg"]),
        (RING_TEXT + "channels = [1, 2, 3, 3]", ["channel 3", "twice"]),
        (RING_TEXT + "channels = [1, 2, 3, 4]\nplayback_channels = [4]", ["channel 4", "twice"]),
        (RING_TEXT + "channels = [1, 2, 3]", ["`channels` lists 3 for 4"]),
        (RING_TEXT + "channels = [-1, 0, 1, 2]", ["channel -1", "from 0"]),
        (RING_TEXT + "playback_channels = [4]", ["needs `channels`"]),
        (RING_TEXT + "gains = [1, 0, 1, 1]", ["gains", "not dB"]),
        (RING_TEXT + "delays_us = [0, 0, 0, 1e6]", ["delays_us"]),
        (RING_TEXT.replace(" =", "\xa0="), ["line 1", "U+00A0"]),
        (RING_TEXT.encode("utf-16"), ["UTF-8"]),
        pytest.param(RING_TEXT + "#" * 70_000, ["65,536"], id="huge"),
        pytest.param("positions = " + "[" * 30_000, ["TOML"], id="deep"),
    ],
)
def test_a_bad_array_file_is_refused_with_its_cause(load, text, words):
    with pytest.raises(InputError) as refusal:
        load(text)
    message = str(refusal.value)
    assert all(word in message for word in ["mine.toml", *words]), message
    assert len(message.splitlines()) <= 2


@pytest.mark.parametrize(
    "positions",
    [
        [[0, 0], [0.01, 0]],
        [[-0.5, 0], [0, 0.3], [0.5, 0]],
        [[0, 0, 0], [0.05, 0, 0], [0, 0, 0.05], [0.05, 0, 0.05]],
        [[x / 20, y / 20, (x + y) % 2 / 20] for x in range(4) for y in range(4)],
    ],
)
def test_arrays_at_the_limits_are_taken(load, positions):
    assert load(f"positions = {positions}").microphones == len(positions)


def test_a_misspelt_preset_gets_the_nearest():
    with pytest.raises(InputError, match="Did you mean `respeaker-usb-v2`"):
        load_array("ReSpeaker-USB")
    with pytest.raises(InputError, match="No such file"):
        load_array("absent.toml")
    with pytest.raises(InputError, match="neither a preset nor a file"):
        load_array("x" * 5000)


def test_audio_with_other_channels_is_never_taken_for_the_array():
    mapped = replace(RING, channels=(4, 3, 2, 1))
    assert RING.microphone_channels(4) == (0, 1, 2, 3)
    assert mapped.microphone_channels(5) == mapped.microphone_channels(8) == (4, 3, 2, 1)
    for array, channels in [(RING, 3), (RING, 5), (mapped, 4), (load_array("respeaker-usb-v2"), 8)]:
        with pytest.raises(InputError, match=f"found {channels} channels"):
            array.microphone_channels(channels)


def test_the_triangle_is_the_papers():
    x, y, _ = load_array().positions_m.T
    assert wrap_deg(np.degrees(np.arctan2(y, x))) == pytest.approx([90, 210, 330], abs=0.01)
    assert np.hypot(x - np.roll(x, 1), y - np.roll(y, 1)) == pytest.approx(0.02, abs=1e-6)


def test_the_docs_show_every_preset_as_it_is():
    page = (ROOT / "docs/arrays.md").read_text()
    assert len(all_presets()) == 12
    for preset in all_presets():
        assert all(text in page for text in (f"`{preset.name}`", *preset.traps))
    assert FIGURE.read_text() == drawing(), "run tools/draw_presets.py"


@pytest.mark.parametrize(
    ("device", "channels", "preset"),
    [
        ("ReSpeaker 4 Mic Array (UAC1.0): USB Audio (hw:2,0)", 6, "respeaker-usb-v2"),
        ("alsa_input.usb-SEEED_ReSpeaker_4_Mic_Array__UAC1.0_-00.multichannel-input", None, "respeaker-usb-v2"),
        ("reSpeaker XVF3800 4-Mic Array: USB Audio (hw:1,0)", 6, "respeaker-xvf3800"),
        ("USB Camera-B4.09.24.1: Audio (hw:1,0)", 4, "playstation-eye"),
        ("some interface", 3, "triangle"),
    ],
)
def test_a_device_gets_its_preset(device, channels, preset):
    assert array_for_device(device, channels).name == preset


@pytest.mark.parametrize(
    ("device", "channels", "chosen", "words"),
    [
        ("seeed-8mic-voicecard", 8, None, "--array respeaker-4-linear or --array respeaker-6-circular"),
        ("ReSpeaker 4 Mic Array", 1, None, "6-channel firmware"),
        ("ReSpeaker 4 Mic Array", None, "triangle", "--array respeaker-usb-v2"),
        ("ReSpeaker 4 Mic Array", 6, "respeaker-xvf3800", "--array respeaker-usb-v2"),
        ("some interface", 8, None, "found 8 channels"),
    ],
)
def test_a_device_never_gets_a_geometry_that_it_visibly_lacks(device, channels, chosen, words):
    with pytest.raises(InputError, match=words):
        array_for_device(device, channels, chosen and load_array(chosen))


def test_an_own_array_is_trusted_on_a_known_device():
    own = replace(RING, channels=(1, 2, 3, 4))
    assert array_for_device("ReSpeaker 4 Mic Array", 6, own) is own
    assert [preset.name for preset in presets_named("MATRIXIO-SOUND")] == ["matrix-creator", "matrix-voice"]


@given(st.floats(-1e6, 1e6), st.floats(-1e6, 1e6))
def test_angles_wrap(start_deg, end_deg):
    turn = turn_deg(start_deg, end_deg)
    assert 0 <= wrap_deg(start_deg) < 360
    assert -180 <= turn < 180
    assert np.exp(1j * np.radians(start_deg + turn)) == pytest.approx(np.exp(1j * np.radians(end_deg)))


@given(
    st.lists(st.tuples(st.integers(-40, 40), st.integers(-40, 40)), min_size=2, max_size=16, unique=True),
    st.tuples(st.floats(-100, 100), st.floats(-100, 100)),
)
def test_the_place_in_the_room_changes_nothing(load, points_cm, origin_m):
    positions_m = np.array(points_cm) / 100
    moved = load(f"positions = {json.dumps((positions_m + origin_m).tolist())}")
    assert np.allclose(moved.positions_m, Array(positions_m=positions_m).positions_m, rtol=0, atol=2e-9)


KEYS = ["channels", "playback_channels", "rotation_deg", "gains", "delays_us", "input_channels", "traps"]


@given(
    toml_tables(["positions", *KEYS])
    | toml_tables(KEYS).map(lambda text: RING_TEXT + text)
    | damaged(RING_TEXT + "channels = [1, 2, 3, 4]\nrotation_deg = 90\n")
)
def test_any_file_gives_a_sound_array_or_a_short_refusal(load, content):
    try:
        array = load(content)
    except InputError as error:
        assert "mine.toml" in str(error) and len(str(error).splitlines()) <= 2
        return
    assert np.isfinite([*array.positions_m.flat, *array.gains, *array.delays_us, array.rotation_deg]).all()
    assert len(set(array.microphone_channels(array.channels_needed))) == array.microphones


@pytest.mark.parametrize(
    ("mount", "mounted_m", "facing"),
    [("table", [1, 2, 3], [0, 0, 1]), ("Ceiling", [1, -2, -3], [0, 0, -1]), ("WALL", [-1, 3, 2], [0, 1, 0])],
)
def test_a_mount_turns_the_board(load, mount, mounted_m, facing):
    array = load(f'positions = [[0.01, 0.02, 0.03], [-0.01, -0.02, -0.03]]\nmount = "{mount}"\nat = [3, 2.5, 2.7]')
    assert 100 * array.mounted_m[0] == pytest.approx(mounted_m)
    assert (array.facing.tolist(), array.at) == (facing, (3, 2.5, 2.7))


def test_a_file_may_start_from_a_preset(load):
    preset, own = load_array("ReSpeaker-USB-v2"), load('preset = "RESPEAKER-usb-v2"\nrotation_deg = 90')
    assert preset.name == "respeaker-usb-v2" and own.name.endswith("mine.toml")
    assert np.array_equal(own.positions_m, preset.positions_m)
    assert (own.channels, own.playback_channels, own.rotation_deg) == ((1, 2, 3, 4), (5,), 90)
    assert load('preset = "respeaker-usb-v2"\nplayback_channels = []').playback_channels == ()
    assert load('preset = "triangle"\n' + RING_TEXT).microphones == 4


ODAS_TEXT = """version = "2.1";
raw: { fS = 16000; nChannels = 6; interface: { type = "soundcard"; } }
mapping: { map: (2, 3, 4, 5); }  # counted from 1
general: { mics = (
    { mu = ( +0.032, +0.000, +0.000 ); angle = ( 80.0, 100.0 ); },
    { mu = ( +0.000, +0.032, +0.000 ); },
    { mu = [ -0.032, 0.0, 0.0 ]; },
    { mu = ( 0, -3.2E-2, 0 ); }
); };
"""
ACOULAR_TEXT = """<?xml version="1.1" encoding="utf-8"?><MicArray name="ring">
  <pos Name="Point 1" x=" 0.032 " y="0" z="0"/> <pos Name="Point 2" x="0" y="0.032" z="0"/>
  <pos Name="Point 3" x="-0.032" y="0" z="0"/> <pos Name="Point 4" x="0" y="-3.2e-2" z="0"/>
</MicArray>
"""


@pytest.mark.parametrize(
    ("name", "text", "channels"),
    [("a.cfg", ODAS_TEXT, (1, 2, 3, 4)), ("A.XML", ACOULAR_TEXT, None)],
    ids=["cfg", "xml"],
)
def test_layouts_of_other_programs(tmp_path, name, text, channels):
    (tmp_path / name).write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    array = load_array(tmp_path / name)
    assert np.array_equal(array.positions_m, RING.positions_m) and array.channels == channels


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("a.cfg", "2, 3, 4, 5", "0, 1, 2, 3", "from 1"),
        ("a.cfg", "2, 3, 4, 5", "2, 3, 4", "3 channels for 4"),
        ("a.cfg", "mics", "microphones", "general.mics"),
        ("a.cfg", "); };", "", "not a valid ODAS"),
        ("a.xml", "0.032", "0,032", "<pos x="),
        ("a.xml", "0.032", "32", "metres"),
        ("a.xml", "</MicArray>", "", "not valid XML"),
    ],
)
def test_a_bad_layout_is_refused_with_its_cause(tmp_path, name, old, new, words):
    (tmp_path / name).write_text((ODAS_TEXT if name == "a.cfg" else ACOULAR_TEXT).replace(old, new))
    with pytest.raises(InputError, match=f"(?s){name}: .*{words}"):
        load_array(tmp_path / name)


@given(st.tuples(st.just("a.cfg"), damaged(ODAS_TEXT)) | st.tuples(st.just("a.xml"), damaged(ACOULAR_TEXT)))
def test_a_damaged_layout_gives_an_array_or_a_refusal(tmp_path_factory, case):
    path, content = tmp_path_factory.getbasetemp() / case[0], case[1]
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    try:
        assert np.isfinite(load_array(path).positions_m).all()
    except InputError as error:
        assert path.name in str(error)
