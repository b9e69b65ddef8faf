"""Audio files as people save them."""

import os
import shutil
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from srccount_rt.capture.recording import Recording
from srccount_rt.errors import InputError
from tests.helpers import one_talker, write_wav

SAMPLES = one_talker()
NOISE = np.random.default_rng(0).integers(-(2**15), 2**15, (2000, 3)).astype("<i2")
TAGS = b"LIST\5\0\0\0INFOx\0bext\2\0\0\0ab"


def read(path, **options):
    with Recording(path, **options) as recording:
        samples = np.concatenate(list(recording.blocks(7001)))
        assert recording.frames in (None, len(samples)) or not str(path).endswith(".wav")
        return samples


def through_a_pipe(pieces, use=read, **options):
    out, into = os.pipe()

    def write():
        with os.fdopen(into, "wb") as pipe:
            pipe.writelines(pieces)

    with ThreadPoolExecutor() as pool, os.fdopen(out, "rb"):
        pool.submit(write)
        return use(f"/dev/fd/{out}", **options)


def wav_header(data_bytes, riff_bytes=None, *, channels=3, width=2, bits=16):
    fmt = struct.pack("<IHHIIHH", 16, 1, channels, 16000, 16000 * channels * width, channels * width, bits)
    riff = b"RIFF" + struct.pack("<I", 36 + data_bytes if riff_bytes is None else riff_bytes)
    return riff + b"WAVEfmt " + fmt + b"data" + struct.pack("<I", data_bytes)


@pytest.fixture(scope="module", params=["file", "pipe"])
def read_bytes(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("bytes") / "take.wav"

    def read_bytes(content, **options):
        path.write_bytes(content)
        return read(path, **options) if request.param == "file" else through_a_pipe([content], **options)

    return read_bytes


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


@pytest.mark.parametrize(
    "sizes", [(0x80000024, 0x80000000), (0xFFFFFFFF, 0xFFFFFFFF), (8, 0), (36, 0), (128_036, 128_000)]
)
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


@given(data_bytes=st.integers(0, 2 * NOISE.nbytes))
def test_a_wav_is_read_whole_whatever_size_its_header_gives(read_bytes, data_bytes):
    assert np.array_equal(2**15 * read_bytes(wav_header(data_bytes) + NOISE.tobytes()), NOISE)


@pytest.mark.parametrize(
    ("tail", "riff_extra"), [(TAGS, len(TAGS)), (TAGS, 0), (b"ID3\3" + bytes(500), 0), (b"TAG" + b"x" * 125, 0)]
)
def test_tags_of_any_kind_are_not_audio(read_bytes, tail, riff_extra):
    content = wav_header(NOISE.nbytes, 36 + NOISE.nbytes + riff_extra) + NOISE.tobytes() + tail
    assert np.array_equal(2**15 * read_bytes(content), NOISE)


@pytest.mark.parametrize(("promised", "written"), [(0, 0), (4, 0), (4, 4)])
def test_wavs_that_follow_each_other_are_one_recording(read_bytes, promised, written):
    part = wav_header(NOISE.nbytes + promised) + NOISE.tobytes() + bytes(written)
    assert np.array_equal(2**15 * read_bytes(3 * part), np.tile(NOISE, (3, 1)))
    with pytest.raises(InputError, match="another format"):
        read_bytes(part + wav_header(100, channels=2) + bytes(100))


@pytest.mark.parametrize("data_bytes", [2**31, 2**32 - 1, 1000])
def test_a_wav_goes_on_past_4_gib(tmp_path, data_bytes):
    frames = 2**32 // 6 + 5000
    with (tmp_path / "long.wav").open("wb") as file:
        file.write(wav_header(data_bytes, min(data_bytes + 36, 2**32 - 1)))
        file.truncate(44 + 6 * frames)
    with Recording(tmp_path / "long.wav") as recording:
        assert recording.frames == frames


@pytest.mark.parametrize("top_byte", [0, 0xFF])
def test_24_bits_in_4_bytes_as_arecord_writes_them(read_bytes, top_byte):
    values = NOISE.astype("<i4") * 256 + 77
    content = (values.view("<u4") & (top_byte << 24 | 0xFFFFFF)).tobytes()
    header = wav_header(len(content), width=4, bits=24)
    assert np.array_equal(2**23 * read_bytes(header + content), values)
    assert np.array_equal(2**23 * read_bytes(content, raw="16000:3:S24_LE"), values)
    with pytest.raises(InputError, match="S32_LE"):
        read_bytes(header + (values << 8).tobytes())


@pytest.mark.parametrize(
    ("sample", "subtype"),
    [("u8", "PCM_U8"), ("f64le", "DOUBLE"), ("f32le", "FLOAT"), ("f32be", "FLOAT")]
    + [(f"s{bits}{order}", f"PCM_{bits}") for bits in (16, 24, 32) for order in ("le", "be")],
)
def test_bare_samples_of_every_format(read_bytes, tmp_path, sample, subtype):
    layout = {"subtype": subtype, "endian": "BIG" if sample.endswith("be") else "LITTLE"}
    soundfile.write(tmp_path / "a.raw", NOISE / 33000, 16000, **layout)
    expected = soundfile.read(tmp_path / "a.raw", dtype="float32", samplerate=16000, channels=3, **layout)[0]
    assert np.array_equal(read_bytes((tmp_path / "a.raw").read_bytes(), raw=f"16000:3:{sample}"), expected)


def test_a_header_and_its_absence_are_never_mistaken(read_bytes):
    with pytest.raises(InputError, match="Leave out --raw"):
        read_bytes(wav_header(NOISE.nbytes) + NOISE.tobytes(), raw="16000:3:s16le")
    with pytest.raises(InputError, match="with --raw"):
        read_bytes(b"\xff\xfb\x90\0" + NOISE.tobytes())  # starts as an MP3 does


def test_a_piped_rf64_keeps_its_channels(tmp_path):
    soundfile.write(tmp_path / "a", NOISE, 16000, format="RF64")
    assert np.array_equal(2**15 * through_a_pipe([(tmp_path / "a").read_bytes()]), NOISE)


@given(st.integers(0, 43), st.binary(min_size=1, max_size=4))
def test_a_damaged_header_gives_audio_or_a_refusal(read_bytes, place, damage):
    content = bytearray(wav_header(NOISE.nbytes) + NOISE.tobytes())
    content[place : place + len(damage)] = damage
    try:
        assert read_bytes(bytes(content)).dtype == np.float32
    except InputError as error:
        assert len(str(error).splitlines()) <= 2


@pytest.mark.parametrize(
    ("kind", "subtype", "name"),
    [("OGG", "VORBIS", "Ogg Vorbis"), ("OGG", "OPUS", "Ogg Opus"), ("CAF", "ALAC_16", "ALAC"), ("MP3", None, "MP3")],
)
def test_a_codec_that_may_reorder_channels_is_refused_by_name(tmp_path, kind, subtype, name):
    soundfile.write(tmp_path / "a", SAMPLES[:16000, : 2 if kind == "MP3" else 3], 16000, subtype, format=kind)
    with pytest.raises(InputError, match=name):
        read(tmp_path / "a")


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
@pytest.mark.parametrize("channels", [3, 6, 8])
def test_every_container_that_is_taken_keeps_the_order_of_channels(tmp_path, channels):
    samples = NOISE.reshape(-1)[: 700 * channels].reshape(-1, channels)
    copies = [tmp_path / f"copy.{suffix}" for suffix in ("wav", "flac", "aiff", "caf", "w64", "au")]
    subprocess.run(["ffmpeg", "-v", "error", "-i", write_wav(tmp_path / "a.wav", samples), *copies], check=True)
    for copy in copies:
        assert np.array_equal(2**15 * read(copy), samples), copy


def test_an_aiff_that_understates_its_audio_is_refused(tmp_path):
    soundfile.write(path := tmp_path / "a.aiff", SAMPLES[:8000], 16000)
    path.write_bytes(path.read_bytes() + (2**15 * SAMPLES[8000:9000]).astype(">i2").tobytes())
    with pytest.raises(InputError, match="more follows"):
        read(path)


def test_joined_files_must_be_of_one_take(tmp_path):
    takes = [write_wav(tmp_path / f"take-{n}.flac", NOISE[:, n % 3]) for n in range(12)]
    assert np.array_equal(2**15 * read(takes), np.tile(NOISE, 4))
    assert np.array_equal(2**15 * read(takes[::-1]), np.tile(NOISE, 4)[:, ::-1])
    with pytest.raises(InputError, match=r"take-10.flac comes before .*take-2"):
        read(sorted(takes))
    with pytest.raises(InputError, match=r"short\.wav differ in length: 2000 and 1999"):
        read([takes[0], write_wav(tmp_path / "short.wav", NOISE[1:, 0])])
    with pytest.raises(InputError, match=r"fast\.wav differ in rate: 16000 and 48000"):
        read([takes[0], write_wav(tmp_path / "fast.wav", NOISE[:, 0], 48000)])
    with pytest.raises(InputError, match=r"/dev/fd/\d+ ends at 0\.100 s"):
        through_a_pipe([wav_header(0, channels=1), bytes(3200)], lambda pipe: read([takes[0], pipe]))
