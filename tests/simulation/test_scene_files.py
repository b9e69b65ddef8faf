"""A scene file gives the room that it describes, by measures that owe nothing to the pipeline."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

from srccount_rt.errors import InputError
from srccount_rt.simulation.clips import load_clip, load_clips
from srccount_rt.simulation.script import read_script
from srccount_rt.simulation.truth import heard_at
from srccount_rt.simulation.voices import speech
from tests.faults import invoke
from tests.helpers import near, write_array
from tests.simulation.test_simulation import level_db, ring_azimuth_deg

EXAMPLES = Path(__file__).parents[2] / "examples/scenes"
ROOM = "size_m = [8, 6, 3]\nrt60_s = 0\nsnr_db = 50\n"
ARRAY = '[[arrays]]\narray = "ring.toml"\nat = [4, 3, 1.2]\n'
PERSON = "[[people]]\nat = [4, 5]\nspans = [[0, 3]]\n"


def simulate(folder, text, *flags):
    write_array(folder / "ring.toml")
    (folder / "room.toml").write_text(text)
    return invoke("simulate", folder / "room.wav", "--scene", folder / "room.toml", *flags)


def recorded(folder, text, *flags):
    simulate(folder, text, *flags)
    return load_clip(folder / "room.wav"), soundfile.read(folder / "room.wav")[0]


def test_each_array_hears_a_person_from_its_own_place_and_mount(tmp_path):
    table = '[[arrays]]\nname = "table"\narray = "ring.toml"\nat = [2, 3, 1.2]\nrotation_deg = 30\n'
    above = '[[arrays]]\nname = "above"\narray = "ring.toml"\nat = [5, 5, 2.2]\nmount = "ceiling"\n'
    simulate(tmp_path, ROOM + table + above + PERSON)
    above, table = load_clips(tmp_path)
    assert (above.audio.name, above.overhead, table.overhead) == ("room-above.wav", True, False)
    assert (above.array.at, table.array.rotation_deg) == ((5, 5, 2.2), 30)
    for clip, azimuth_deg, elevation_deg, board_deg, distance_m in (
        (table, 45, 0, 15, 8**0.5),
        (above, 180, -45, 180, 2**0.5),
    ):
        (person,), samples = clip.truth.talkers, soundfile.read(clip.audio)[0]
        assert (person.azimuth_deg, person.elevation_deg, person.position_m) == (
            azimuth_deg,
            elevation_deg,
            (4, 5, 1.2),
        )
        assert near(ring_azimuth_deg(samples), board_deg, 1)
        assert level_db(samples) == pytest.approx(level_db(speech(0, 3, -26) / distance_m), abs=0.3)


def test_a_walker_stands_and_then_follows_the_path(tmp_path):
    clip, samples = recorded(tmp_path, f"{ROOM}{ARRAY}[[people]]\npath = [[0, 6, 1], [2, 6, 1], [6, 6, 5]]\n")
    assert len(samples) == 6 * 16000
    for second, y_m in enumerate([1, 1, 1.5, 2.5, 3.5, 4.5]):
        [[walker]] = heard_at(clip.truth, [second + 0.5])
        assert (walker.x_m, walker.y_m) == pytest.approx((6, y_m), abs=0.01)
        assert near(walker.azimuth_deg, np.degrees(np.arctan2(y_m - 3, 2)), 0.1)
        assert near(ring_azimuth_deg(samples[second * 16000 :][:16000]), walker.azimuth_deg, 8)


def test_the_room_rings_as_long_as_a_flag_says(tmp_path):
    _, samples = recorded(tmp_path, ROOM + ARRAY + PERSON, "--rt60", 0.8, "--duration", 4)
    assert len(samples) == 4 * 16000
    assert level_db(samples[50_000:52_000]) > level_db(samples[-2000:]) + 15


def test_a_recording_plays_once_and_its_pauses_are_no_speech(tmp_path):
    voice = np.concatenate([np.zeros(16000), speech(2, 2), np.zeros(32000), speech(3, 1)])
    stereo = soxr.resample(np.stack([voice, voice], axis=1) / 10, 16000, 44100)
    soundfile.write(tmp_path / "my voice.wav", stereo, 44100, subtype="PCM_24")
    clip, samples = recorded(tmp_path, f'{ROOM}{ARRAY}[[people]]\nat = [4, 4]\naudio = "my voice.wav"\n')
    assert np.ravel(clip.truth.talkers[0].spans) == pytest.approx([1, 3, 5, 6], abs=0.2)
    assert len(samples) == len(voice)
    assert np.corrcoef(samples[80:, [0, 2]].sum(axis=1), voice[:-80])[0, 1] > 0.95
    assert level_db(samples[16000:48000]) == pytest.approx(-26, abs=3)


@pytest.mark.parametrize(("array", "microphone", "reference"), [("ring.toml", 0, 4), ("respeaker-usb-v2", 1, 5)])
def test_the_far_end_reaches_the_reference_first(tmp_path, array, microphone, reference):
    far_end = "[far_end]\nat = [1, 3]\nspans = [[1, 3]]\ndelay_s = 0.1\n"
    clip, samples = recorded(tmp_path, ROOM + ARRAY.replace("ring.toml", array) + far_end)
    assert (clip.array.playback_channels, clip.truth.talkers, clip.truth.far_end.azimuth_deg) == ((reference,), (), 180)
    assert not samples[:16000, reference].any()
    spectra = np.fft.rfft(samples, axis=0)
    lag = np.fft.irfft(spectra[:, microphone] * spectra[:, reference].conj()).argmax()
    assert lag / 16000 == pytest.approx(0.105, abs=0.001)


def test_faults_come_and_go_on_time_and_change_nothing_else(tmp_path):
    scene = ROOM + ARRAY + PERSON.replace("3]]", "6]]")
    _, clean = recorded(tmp_path, scene)
    faults = [
        ("dead", "channel = 2", 0.5, 1),
        ("mute", "", 2, 3),
        ("hiss", "channel = 0", 3, 4),
        ("clipping", "", 4, 5),
    ]
    tables = "".join('[[faults]]\nkind = "{}"\n{}\nfrom_s = {}\nto_s = {}\n'.format(*fault) for fault in faults)
    clip, samples = recorded(tmp_path, scene + tables, "--force")
    assert not samples[8000:16000, 2].any() and not samples[32000:48000].any()
    assert level_db(samples[48000:64000, 0]) == pytest.approx(-14, abs=0.5)
    assert np.mean(np.abs(samples[64000:80000]) > 0.999) > 0.02
    for spoilt in (np.s_[8000:16000, 2], np.s_[32000:48000], np.s_[48000:64000, 0], np.s_[64000:80000]):
        samples[spoilt] = clean[spoilt]
    assert np.array_equal(samples, clean)
    assert clip.truth.unscored == ((2, 8),)


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.toml")), ids=lambda path: path.stem)
def test_the_examples_are_valid(path):
    script, arrays = read_script(path)
    assert script.people and all(array.at for array in arrays.values())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (ROOM + PERSON, "arrays"),
        (ROOM + ARRAY.replace("at =", "# at =") + PERSON, "no place"),
        (ROOM + ARRAY + PERSON.replace("[4, 5]", "[400, 500]"), "outside the room"),
        (ROOM + ARRAY + PERSON.replace("[4, 5]", "[nan, 5]"), "at"),
        (ROOM + ARRAY + PERSON.replace("[4, 5]", "[4, 3]"), "inside the array"),
        (ROOM + ARRAY + PERSON.replace("[0, 3]", "[3, 1]"), "must rise"),
        (ROOM + ARRAY + PERSON.replace("spans", "span"), "spans"),
        (ROOM + ARRAY + PERSON + "path = [[0, 1, 1]]", "either"),
        (ROOM + ARRAY + "[[people]]\npath = [[2, 1, 1], [1, 2, 2]]", "must rise"),
        (ROOM + ARRAY + "[[people]]\npath = [[0, 1, 1], [1, nan, 2]]", "outside the room"),
        (ROOM + ARRAY + PERSON + 'audio = "absent.wav"', "absent.wav"),
        (ROOM + ARRAY + PERSON + "level_db = 60", "level_db"),
        (ROOM + ARRAY + 'name = "../up"\n' + ARRAY, "name"),
        (ROOM + ARRAY + 'name = "a"\n' + ARRAY + 'name = "A"', "of its own"),
        (ROOM + ARRAY + "[far_end]\nat = [1, 1]\ndelay = 1", "delay_s"),
        (ROOM + ARRAY + '[[faults]]\nkind = "muted"', "mute"),
        (ROOM + ARRAY + '[[faults]]\nkind = "dead"', "channel"),
        (ROOM + ARRAY + '[[faults]]\nkind = "dead"\nchannel = 4', "0 to 3"),
        (ROOM + ARRAY + '[[faults]]\nkind = "mute"\narray = "left"', "left"),
        ("size_m = [2, 2, 2]\nrt60_s = 2\n" + ARRAY, "rt60_s"),
    ],
    ids=lambda text: text[-20:],
)
def test_a_faulty_scene_is_refused_by_name_and_writes_nothing(tmp_path, text, words):
    with pytest.raises(InputError, match=rf"room\.toml: (?s:.*){words}"):
        simulate(tmp_path, text)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["ring.toml", "room.toml"]


def test_an_input_is_never_overwritten(tmp_path):
    soundfile.write(tmp_path / "room.wav", speech(0, 1), 16000)
    with pytest.raises(InputError, match="plays"):
        simulate(tmp_path, ROOM + ARRAY + PERSON + 'audio = "room.wav"', "--force")
    assert soundfile.info(tmp_path / "room.wav").channels == 1
