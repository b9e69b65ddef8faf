"""Audio files as people save them."""

import struct

import numpy as np
import pytest
import soundfile

from srccount_rt.capture.recording import Recording
from srccount_rt.errors import InputError
from tests.helpers import one_talker, write_wav

SAMPLES = one_talker()


def read(path):
    with Recording(path) as recording:
        return np.concatenate(list(recording.blocks(7001)))


def assert_is_the_start(samples, at_least_frames):
    assert len(samples) >= at_least_frames
    assert np.abs(samples - SAMPLES[: len(samples)]).max() < 1e-4


def wav_with_sizes(path, riff_bytes, data_bytes):
    content = write_wav(path, SAMPLES).read_bytes()
    path.write_bytes(
        b"RIFF" + struct.pack("<I", riff_bytes) + content[8:40] + struct.pack("<I", data_bytes) + content[44:]
    )
    return path


@pytest.mark.parametrize(
    ("kind", "subtype"),
    [("WAV", subtype) for subtype in ("PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")]
    + [("WAVEX", "PCM_24"), ("WAVEX", "FLOAT"), ("RF64", "PCM_16"), ("FLAC", "PCM_24"), ("AIFF", "PCM_16")],
)
def test_every_format_whole_or_cut_short(tmp_path, kind, subtype):
    path = tmp_path / "no suffix"
    soundfile.write(path, SAMPLES, 16000, subtype, format=kind)
    assert_is_the_start(read(path), len(SAMPLES))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert_is_the_start(read(path), 0.6 * len(SAMPLES))


@pytest.mark.parametrize("sizes", [(0x80000024, 0x80000000), (0xFFFFFFFF, 0xFFFFFFFF), (8, 0), (36, 0), (128_036, 128_000)])
def test_open_ended_headers(tmp_path, sizes):
    assert_is_the_start(read(wav_with_sizes(tmp_path / "piped.wav", *sizes)), len(SAMPLES))


def test_a_flac_of_unknown_length(tmp_path):
    content = bytearray(write_wav(tmp_path / "piped.flac", SAMPLES).read_bytes())
    content[22:26] = bytes(4)  # STREAMINFO's count of samples
    (tmp_path / "piped.flac").write_bytes(content)
    assert_is_the_start(read(tmp_path / "piped.flac"), len(SAMPLES))


def test_tags_after_the_samples_are_not_audio(tmp_path):
    path = wav_with_sizes(tmp_path / "tagged.wav", 36 + 2 * SAMPLES.size + 5008, 2 * SAMPLES.size)
    path.write_bytes(path.read_bytes() + b"JUNK" + struct.pack("<I", 5000) + bytes(5000))
    assert len(read(path)) == len(SAMPLES)


@pytest.mark.parametrize("name", ["take.raw", "take.mp3", "会議 №1.WAV", "caf\udce9.wav", "line\nbreak"])
def test_any_name(tmp_path, name):
    assert_is_the_start(read(write_wav(tmp_path / "a.wav", SAMPLES).rename(tmp_path / name)), len(SAMPLES))


def damaged_flac(path):
    soundfile.write(path, SAMPLES, 16000, format="FLAC")
    content = bytearray(path.read_bytes())
    content[200_000:200_500] = bytes(500)
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.mkdir(), "Is a directory"),
        (lambda path: path.touch(), "empty"),
        (lambda path: path.write_text("minutes of the meeting"), "Give a WAV"),
        (lambda path: write_wav(path, SAMPLES[:0]), "no samples"),
        (lambda path: write_wav(path, SAMPLES, 4000), "4000 Hz"),
        (lambda path: write_wav(path, SAMPLES, 384_000), "384000 Hz"),
        (lambda path: write_wav(path, np.zeros((10, 65))), "65 channels"),
        (damaged_flac, "damaged after"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, make, words):
    make(tmp_path / "bad.wav")
    with pytest.raises(InputError, match=rf"bad\.wav: .*{words}"):
        read(tmp_path / "bad.wav")
