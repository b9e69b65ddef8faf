"""A labelled clip on disk: its audio, its array file and its truth. docs/testing.md describes the format."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import soundfile

from srccount_rt._util.text import printable
from srccount_rt.arrays.files import all_presets, load_array
from srccount_rt.arrays.geometry import THIN, Array
from srccount_rt.arrays.presets import preset_names
from srccount_rt.capture.recording import Recording
from srccount_rt.commissioning.array_file import write_array
from srccount_rt.errors import InputError, SrccountError
from srccount_rt.simulation.labels import Truth

FORMAT_OF_SUFFIX = {".wav": "WAV", ".flac": "FLAC", ".aiff": "AIFF"}
MOST_FLAC_CHANNELS = 8
MOST_SAMPLES_IN_32_BITS = 2**31 - 2**10  # past 4 GiB, libsndfile writes a WAV that reads back cut


class Clip(NamedTuple):
    audio: Path
    array: Array
    truth: Truth

    @property
    def overhead(self) -> bool:
        """Whether its array looks down and is no line, so that a direction must be right in elevation too."""
        extents_m = np.linalg.svd(self.array.positions_m, compute_uv=False)
        return self.array.mount == "ceiling" and bool(extents_m[1] > THIN * extents_m[0])


class Take(NamedTuple):
    """A clip that is yet to be written."""

    array: Array
    truth: Truth
    blocks: Iterable[np.ndarray]
    duration_s: float
    rate_hz: int
    notes: Mapping[str, Any] = {}  # further keys for the truth file, which may also replace its own
    recordings: tuple[Path, ...] = ()  # the user's files that play in it


class _ArrayKeys(msgspec.Struct):
    array: str | None = None
    positions_m: list[list[float]] | None = None


def clip_files(audio: Path) -> tuple[Path, Path, Path]:
    """The audio, the array file and the truth."""
    return audio, audio.parent / f"{audio.stem}.array.toml", audio.parent / f"{audio.stem}.json"


def load_clip(audio: Path) -> Clip:
    path = clip_files(audio)[2]
    try:
        text = path.read_text(encoding="utf-8-sig")
        truth, keys = msgspec.json.decode(text, type=Truth), msgspec.json.decode(text, type=_ArrayKeys)
    except OSError as error:
        raise InputError(f"{printable(path)}: {error.strerror}. Write the truth of {printable(audio)} there.") from None
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise InputError(f"{printable(path)}: {printable(error)}. docs/testing.md describes a truth file.") from None
    with Recording(audio) as recording:
        array = _array_of(audio, keys, recording.channels)
        recording.check_fits(array)
    return Clip(audio, array, truth)


def load_clips(folder: Path) -> list[Clip]:
    """One for each audio file in a folder and below it."""
    paths = [path for path in sorted(folder.rglob("[!.]*")) if path.suffix.lower() in FORMAT_OF_SUFFIX]
    if not paths:
        raise InputError(f"{printable(folder)} holds no {', '.join(FORMAT_OF_SUFFIX)} file. Name a folder of clips.")
    return [load_clip(path) for path in paths]


def write_clip(audio: Path, take: Take, progress: Callable[[float], None] = lambda share: None) -> None:
    """The truth comes last, so a clip that has one is whole."""
    _, array_path, truth_path = clip_files(audio)
    write_audio(audio, take, progress)
    keys = {"duration_s": take.duration_s, "rate_hz": take.rate_hz}
    text = msgspec.json.encode(keys | msgspec.to_builtins(take.truth) | dict(take.notes))
    try:
        write_array(array_path, take.array, f"The array of {audio.name}", True)
        truth_path.write_bytes(msgspec.json.format(text) + b"\n")
    except OSError as error:
        raise InputError(f"{printable(truth_path)}: {error.strerror}. Choose another place.") from None


def write_audio(path: Path, take: Take, progress: Callable[[float], None] = lambda share: None) -> None:
    """16-bit samples. The file appears only when it is whole."""
    audio_format, channels = checked_format(path, take), take.array.channels_needed
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with (
            partial.open("wb") as file,
            soundfile.SoundFile(
                file.fileno(), "w", take.rate_hz, channels, "PCM_16", None, audio_format, False
            ) as sound,
        ):
            for block in take.blocks:
                sound.write(block)
                progress(sound.frames / round(take.duration_s * take.rate_hz))
        partial.replace(path)
    except soundfile.LibsndfileError:
        raise SrccountError(f"{printable(path)}: writing failed. Check that the disk has room.") from None
    except OSError as error:
        raise InputError(f"{printable(path)}: {error.strerror}. Choose another place.") from None
    finally:
        partial.unlink(missing_ok=True)


def checked_format(path: Path, take: Take) -> str:
    audio_format, channels = FORMAT_OF_SUFFIX.get(path.suffix.lower()), take.array.channels_needed
    if audio_format is None:
        raise InputError(f"{printable(path)}: end the name in one of {', '.join(FORMAT_OF_SUFFIX)}.")
    if audio_format == "FLAC" and channels > MOST_FLAC_CHANNELS:
        raise InputError(f"{printable(path)}: FLAC holds {MOST_FLAC_CHANNELS} channels, not {channels}. Write a .wav.")
    if audio_format == "FLAC" or take.duration_s * take.rate_hz * channels <= MOST_SAMPLES_IN_32_BITS:
        return audio_format
    if audio_format == "AIFF":
        raise InputError(f"{printable(path)}: AIFF holds 4 GiB, and this scene is longer. Write a .wav.")
    return "RF64"


def _array_of(audio: Path, keys: _ArrayKeys, channels: int) -> Array:
    _, array_path, truth_path = clip_files(audio)
    if keys.array:
        return load_array(keys.array if keys.array in preset_names() else audio.parent / keys.array)
    if array_path.exists():
        return load_array(array_path)
    if keys.positions_m is None:
        raise InputError(f'{printable(truth_path)} names no array. Add "array", with a preset or an array file.')
    try:
        array = Array(name=str(truth_path), positions_m=keys.positions_m)  # type: ignore[arg-type]
    except InputError as error:
        raise InputError(f"{printable(truth_path)}: {error}") from None
    # Positions don't say which channels carry the microphones, but a preset with those positions does.
    for preset in all_presets():
        is_alike = preset.microphones == array.microphones and np.allclose(preset.positions_m, array.positions_m)
        if is_alike and preset.channels_needed == channels:
            return preset
    return array
