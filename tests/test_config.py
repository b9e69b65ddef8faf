"""Config files, and the flags that override them."""

from pathlib import Path

import pytest
from hypothesis import given

from srccount_rt.arrays.files import load_array
from srccount_rt.config import Config, Zone, load_config
from srccount_rt.errors import InputError
from tests.strategies import damaged, toml_tables

ZONE = '[[zones]]\nname = "lectern"\nfrom_deg = 340\nto_deg = 20\n'
AREA = '[[zones]]\nname = "row"\narea = '
BOARDROOM = 'room = "Sitzungssaal Süd"\ndevice = "ReSpeaker"\narray = "respeaker-usb-v2"\n' + ZONE
EXAMPLES = Path(__file__).parents[1] / "config"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("config") / "mine.toml"


def load(path, content, **flags):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_config(path, **flags)


@pytest.mark.parametrize("text", [BOARDROOM, "\ufeff" + BOARDROOM.replace("\n", "\r\n"), BOARDROOM.replace("\n", "\r")])
def test_a_config_from_any_editor(path, text):
    zones = (Zone("lectern", 340, 20),)
    assert load(path, text) == Config(
        room="Sitzungssaal Süd", device="ReSpeaker", array="respeaker-usb-v2", zones=zones
    )


def test_flags_override_only_when_given(path):
    text = 'room = "a"\ndevice = 3\nmode = "paper"\ninsecure = true\nallow = ["/keys"]'
    config = load(path, text, room="b", device=0, mode=None, insecure=False, allow=())
    assert (config.room, config.device, config.mode, config.insecure, config.allow) == (
        "b",
        0,
        "paper",
        True,
        ("/keys",),
    )


def test_paths_are_relative_to_the_file(path):
    config = load(path, 'array = "arrays/ring.toml"\nkey = "~/a.key_secret"\nallow = ["readers"]')
    assert config.array == str(path.parent / "arrays/ring.toml")
    assert (config.key, config.allow) == (str(Path.home() / "a.key_secret"), (str(path.parent / "readers"),))


def test_a_misspelt_preset_in_a_config_gets_the_nearest(path):
    with pytest.raises(InputError, match="Did you mean `triangle`"):
        load_array(load(path, 'array = "triangel"').array)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('rom = "a"', ["Did you mean `room`"]),
        ('room = "floor/1"', ["room", "'/'"]),
        ('room = "a+b"', ["'+'"]),
        ('room = "#1"', ["'#'"]),
        ("room = 101", ["`room`", "text in quotes"]),
        ("room = boardroom", ["line 1", "quotes"]),
        ("room = “boardroom”", ["plain quotes"]),
        ('array = "C:\\Users\\ring.toml"', ["backslash"]),
        ('device = ""', ["`device`"]),
        ("device = -1", ["`device`"]),
        ('mode = "papre"', ["Did you mean `paper`"]),
        ('room = "Süd"'.encode("cp1252"), ["UTF-8"]),
        (ZONE + 'room = "a"', ["`room`", "above"]),
        (ZONE + "ignored = true", ["Did you mean `ignore`"]),
        (ZONE + 'ignore = "yes"', ["zones[0].ignore", "true or false"]),
        (ZONE.replace("[[zones]]", "[zones]"), ["[[zones]]"]),
        (ZONE.replace("to_deg = 20\n", ""), ["zones[0]", "to_deg"]),
        (ZONE.replace("20", "340"), ["lectern", "no width"]),
        (ZONE.replace("20", "nan"), ["to_deg"]),
        (ZONE + "area = [[0, 0], [1, 0], [1, 1]]", ["lectern", "one or the other"]),
        (AREA + "[[0, 0], [1, 0]]", ["row", "3 to 32 corners"]),
        (AREA + "[[0, 0], [1, 1], [1, 0], [0, 1]]", ["row", "cross", "in order"]),
        (AREA + "[[0, 0], [1, 1], [2, 2]]", ["row", "one line"]),
        (AREA + "[[0, 0], [600, 0], [600, 340]]", ["row", "metres"]),
        pytest.param(ZONE * 65, ["limit of 64"], id="many zones"),
    ],
)
def test_a_bad_config_is_refused_with_its_cause(path, text, words):
    with pytest.raises(InputError) as refusal:
        load(path, text)
    assert all(word in str(refusal.value) for word in ["mine.toml", *words]), refusal.value


def test_the_examples_load():
    assert load_array(load_config(EXAMPLES / "boardroom.toml").array).name == "respeaker-usb-v2"
    assert load_array(EXAMPLES / "ring.toml").microphone_channels(6) == (1, 2, 3, 4)


@given(
    toml_tables(list(Config.__struct_fields__))
    | toml_tables(list(Zone.__struct_fields__)).map(lambda text: "[[zones]]\n" + text)
    | damaged(BOARDROOM)
)
def test_any_file_gives_a_config_or_a_short_refusal(path, content):
    try:
        config = load(path, content)
    except InputError as error:
        assert "mine.toml" in str(error) and len(str(error).splitlines()) <= 2
        return
    assert config.room and not set(config.room) & set("/+#")
    assert all(abs(zone.from_deg) <= 360 and abs(zone.to_deg) <= 360 for zone in config.zones)
