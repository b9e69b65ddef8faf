"""A scene on disk: its audio, and its truth beside it."""

from collections.abc import Callable
from pathlib import Path

import msgspec
import soundfile

from srccount_rt._util.text import printable
from srccount_rt.arrays.geometry import Array
from srccount_rt.errors import InputError, SrccountError
from srccount_rt.simulation.scene import Scene, render_blocks

FORMAT_OF_SUFFIX = {".wav": "WAV", ".flac": "FLAC", ".aiff": "AIFF"}
MOST_FLAC_CHANNELS = 8
MOST_SAMPLES_IN_32_BITS = 2**31 - 2**10  # past 4 GiB, libsndfile writes a WAV that reads back cut


def write_audio(path: Path, scene: Scene, array: Array, rate_hz: int, progress: Callable[[float], None]) -> None:
    """16-bit samples. The file appears only when it is whole."""
    total_frames, channels = round(scene.duration_s * rate_hz), array.channels_needed
    audio_format = _format(path, total_frames, channels)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with (
            partial.open("wb") as file,
            soundfile.SoundFile(file.fileno(), "w", rate_hz, channels, "PCM_16", None, audio_format, False) as sound,
        ):
            for block in render_blocks(scene, array, rate_hz):
                sound.write(block)
                progress(sound.frames / total_frames)
        partial.replace(path)
    except soundfile.LibsndfileError:
        raise SrccountError(f"{printable(path)}: writing failed. Check that the disk has room.") from None
    except OSError as error:
        raise InputError(f"{printable(path)}: {error.strerror}. Choose another place.") from None
    finally:
        partial.unlink(missing_ok=True)


def write_truth(path: Path, scene: Scene, array: Array, rate_hz: int) -> None:
    """The scene as JSON, with every sound's spans spelt out."""
    truth = msgspec.to_builtins(scene) | {"rate_hz": rate_hz, "positions_m": array.positions_m.tolist()}
    for key, sounds in (("talkers", scene.talkers), ("noises", scene.noises)):
        truth[key] = [
            msgspec.structs.replace(sound, spans=scene.spans(sound), height_m=sound.height_above_m(array))
            for sound in sounds
        ]
    path.write_bytes(msgspec.json.format(msgspec.json.encode(truth)) + b"\n")


def _format(path: Path, frames: int, channels: int) -> str:
    audio_format = FORMAT_OF_SUFFIX.get(path.suffix.lower())
    if audio_format is None:
        raise InputError(f"{printable(path)}: end the name in one of {', '.join(FORMAT_OF_SUFFIX)}.")
    if audio_format == "FLAC" and channels > MOST_FLAC_CHANNELS:
        raise InputError(f"{printable(path)}: FLAC holds {MOST_FLAC_CHANNELS} channels, not {channels}. Write a .wav.")
    if audio_format == "FLAC" or frames * channels <= MOST_SAMPLES_IN_32_BITS:
        return audio_format
    if audio_format == "AIFF":
        raise InputError(f"{printable(path)}: AIFF holds 4 GiB, and this scene is longer. Write a .wav.")
    return "RF64"
