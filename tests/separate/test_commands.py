"""`analyze --split` and `run --voices`, as users call them."""

import resource
import subprocess
import sys
import wave

import pytest
import soundfile

from srccount_rt import InputError, Pipeline, Separator, Status, load_array, subscribe_voices
from srccount_rt.simulation.scene import Scene, Talker, render
from srccount_rt.transport.keys import create_keys
from srccount_rt.transport.security import load_security
from srccount_rt.transport.voices import VoiceMessage, VoicePublisher
from tests.helpers import srccount, wait_until, write_wav
from tools.rig.live import Running

ANY_PORT = "tcp://127.0.0.1:*"


@pytest.fixture(scope="module")
def meeting(tmp_path_factory):
    samples = render(Scene(9.05, (Talker(60, ((1, 2.5),)), Talker(200, ((4, 9.05),)))), load_array())
    return write_wav(tmp_path_factory.mktemp("voices") / "meeting.wav", samples)


def voices_of(path):
    pipeline, voices = Pipeline(), []
    separator = Separator(pipeline, voices.append)
    pipeline.push(soundfile.read(path, dtype="float32")[0])
    separator.finish()
    return voices


def test_split_writes_what_python_gives_and_replaces_nothing_unasked(meeting, tmp_path):
    (folder := tmp_path / "meeting").mkdir()
    (folder / "talker9.wav").write_text("from an earlier run")
    (folder / "notes.txt").write_text("mine")
    refused = srccount("analyze", meeting, "--split", tmp_path)
    assert refused.returncode == 2 and "--force" in refused.stderr and (folder / "talker9.wav").exists()
    assert "would share" in srccount("analyze", meeting, "other/Meeting.flac", "--split", tmp_path, "--force").stderr

    (config := tmp_path / "room.toml").write_text('[[zones]]\nname = "by the door"\nfrom_deg = 30\nto_deg = 90\n')
    done = srccount(
        "analyze", meeting, "--split", tmp_path, "--force", "--config", config, "--format", "rttm", "--by-zone"
    )
    assert [line.split()[7] for line in done.stdout.splitlines()] == ["by_the_door", "talker2"]
    assert sorted(path.name for path in folder.iterdir()) == ["notes.txt", "talker1.wav", "talker2.wav"]
    expected = {number: bytearray(2 * 144_800) for number in (1, 2)}
    for voice in voices_of(meeting):
        start = 2 * round(16000 * voice.stream_time)
        expected[voice.id][start : start + 2 * len(voice.samples)] = voice.pcm()
    for number, pcm in expected.items():
        with wave.open(str(folder / f"talker{number}.wav")) as file:
            assert file.getparams()[:4] == (1, 2, 16000, 144_800)
            assert file.readframes(10**6) == pcm


def test_a_full_disk_is_named_and_leaves_files_that_open(meeting, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (220_000, 220_000))

    voices_of(meeting)  # compiles, which the limit would hinder
    done = srccount("analyze", meeting, "--split", tmp_path, preexec_fn=limit)
    assert done.returncode == 1 and "Make room" in done.stderr
    assert [soundfile.read(path)[0].any() for path in sorted(tmp_path.glob("*/*"))] == [True, True]


def test_nothing_is_loaded_for_it_unasked(meeting):
    code = "import sys; sys.modules['srccount_rt.separate'] = None; import srccount_rt.service.worker; "
    code += "import srccount_rt.service.supervisor; from srccount_rt.cli import main; main()"
    subprocess.run([sys.executable, "-c", code, "analyze", meeting], check=True, stdout=subprocess.DEVNULL)


def test_the_service_sends_the_same_audio_and_says_so(meeting):
    with Running("--file", meeting, "--voices", ANY_PORT) as run:
        with subscribe_voices(run.logged(r"audio on (\S+)")[1]) as voices:
            estimate, heard = run.estimate(lambda estimate: estimate.count), []
            wait_until(lambda: heard.extend(voices.receive_all(0.2)) or len(heard) >= 15)
        assert run.stop() == 0
    assert all(message.sending_audio for message in run.heard if isinstance(message, Status))
    expected = {(voice.id, voice.stream_time): voice.pcm() for voice in voices_of(meeting)}
    for voice in heard:
        assert voice.pcm == expected[voice.id, voice.stream_time] and voice.run_id == estimate.run_id
        assert voice.time - voice.stream_time == pytest.approx(estimate.time - estimate.stream_time, abs=0.5)


def piece(seq):
    return VoiceMessage(room="room", run_id="a", seq=seq, time=0, stream_time=0, id=1, pcm=bytes(3072))


def test_a_slow_listener_loses_audio_and_knows_how_much():
    with VoicePublisher(ANY_PORT) as publisher, subscribe_voices(publisher.endpoint) as voices:
        sent, heard = 0, []

        def send(count):
            nonlocal sent
            publisher.serve()
            for sent in range(sent + 1, sent + count + 1):  # noqa: B020
                publisher.publish_voice(piece(sent))
            heard.extend(voices.receive_all(0.05))
            return heard

        wait_until(lambda: send(1))
        send(5000)
        wait_until(lambda: send(1)[-1].seq > 5100 or heard[-1].seq == sent)
        assert voices.lost == heard[-1].seq - heard[0].seq + 1 - len(heard) > 1000


def test_the_socket_follows_the_rules_for_keys_and_loopback(tmp_path):
    with pytest.raises(InputError, match="--key"):
        VoicePublisher("tcp://0.0.0.0:*")
    (room, room_secret), (reader, reader_secret) = create_keys(tmp_path / "room"), create_keys(tmp_path / "reader")
    with (
        VoicePublisher(ANY_PORT, security=load_security(room_secret, [reader])) as publisher,
        subscribe_voices(publisher.endpoint) as stranger,
        subscribe_voices(publisher.endpoint, key=reader_secret, server_key=room) as allowed,
    ):
        wait_until(lambda: publisher.serve() or publisher.publish_voice(piece(0)) or allowed.receive(0.05))
        assert stranger.receive(0.2) is None
