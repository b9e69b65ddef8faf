"""A WAV file for each talker of a recording."""

import re
import struct
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePath
from typing import BinaryIO, Self

from srccount_rt._util.text import printable
from srccount_rt.capture.pcm import UNKNOWN_SIZE
from srccount_rt.capture.recording import STANDARD_INPUT
from srccount_rt.errors import InputError, SrccountError
from srccount_rt.frontend.grid import RATE_HZ
from srccount_rt.pipeline import Pipeline
from srccount_rt.separate.separator import Separator, Voice

_HEADER = struct.Struct("<4sI4s4sIHHIIHH4sI")
SAMPLE_BYTES = 2
FLUSH_BYTES = 2**16  # two seconds


def folder_for(root: Path, recording: str) -> Path:
    stem = "stdin" if recording == STANDARD_INPUT else PurePath(recording).stem
    return root / (stem if stem.strip(".") else f"_{stem}")


def check_folders(root: Path, recordings: Sequence[str], force: bool) -> None:
    """Before the work, which may take minutes."""
    users: dict[str, str] = {}
    for recording in recordings:
        folder = folder_for(root, recording)
        if (name := folder.name.casefold()) in users:
            both = f"{printable(users[name])} and {printable(recording)}"
            raise InputError(f"{both} would share {printable(folder)}. Split them into different folders.")
        users[name] = recording
        if not force and (existing := _talker_files(folder)):
            raise InputError(f"{printable(existing[0])} exists. Choose another folder, or add --force to replace it.")
    try:
        root.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"--split {printable(root)}: {error.strerror}. Choose another folder.") from None


def _talker_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("talker*.wav") if re.fullmatch(r"talker[0-9]+", path.stem))


class Split:
    """Writes the voices of a pipeline while it is entered. The files are valid WAVs at every moment."""

    def __init__(self, pipeline: Pipeline, folder: Path) -> None:
        self._pipeline, self._folder = pipeline, folder
        self._files: dict[int, _TalkerFile] = {}

    def __enter__(self) -> Self:
        self._folder.mkdir(exist_ok=True)
        for path in _talker_files(self._folder):  # those of an earlier run would pass for this one's
            path.unlink()
        self._separator = Separator(self._pipeline, self._write)
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        if kind is None or issubclass(kind, InputError | KeyboardInterrupt):  # what was heard until then still counts
            samples = round(self._pipeline.stream_time * RATE_HZ)
            if kind is not KeyboardInterrupt:
                self._separator.finish()
            for file in self._files.values():
                file.write(samples, b"")
                file.flush()

    def _write(self, voice: Voice) -> None:
        if voice.id not in self._files:
            self._files[voice.id] = _TalkerFile(self._folder / f"talker{voice.id}.wav")
        self._files[voice.id].write(round(voice.stream_time * RATE_HZ), voice.pcm())


class _TalkerFile:
    """It is open only while it is flushed, since a long recording may have any number of talkers.

    Silence before and between a talker's turns is skipped over, which takes no time, and on most disks no space.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._exists = path, False
        self._held, self._held_from = bytearray(), 0  # in bytes of audio

    def write(self, start: int, pcm: bytes) -> None:
        if SAMPLE_BYTES * start != self._held_from + len(self._held):
            if self._held:
                self.flush()
            self._held_from = SAMPLE_BYTES * start
        self._held += pcm
        if len(self._held) >= FLUSH_BYTES:
            self.flush()

    def flush(self) -> None:
        """The header follows the samples, so it never promises more than is there."""
        end = self._held_from + len(self._held)
        try:
            with self._path.open("r+b" if self._exists else "wb") as file:
                if not self._exists:
                    _write_header(file, 0)
                    self._exists = True
                file.seek(_HEADER.size + self._held_from)
                file.write(self._held)
                file.truncate()
                _write_header(file, end)
        except OSError as error:
            if not self._exists:
                with suppress(OSError):
                    self._path.unlink()
            cure = "Make room, or choose another folder for --split"
            raise SrccountError(
                f"{printable(self._path)}: {error.strerror}, so the voices end early. {cure}."
            ) from None
        self._held, self._held_from = bytearray(), end


def _write_header(file: BinaryIO, data_bytes: int) -> None:
    """Past 37 hours the sizes don't fit, and are left open as in a pipe."""
    riff_bytes, data_bytes = min(data_bytes + _HEADER.size - 8, UNKNOWN_SIZE), min(data_bytes, UNKNOWN_SIZE)
    layout = (16, 1, 1, RATE_HZ, RATE_HZ * SAMPLE_BYTES, SAMPLE_BYTES, 8 * SAMPLE_BYTES)  # PCM, mono
    file.seek(0)
    file.write(_HEADER.pack(b"RIFF", riff_bytes, b"WAVE", b"fmt ", *layout, b"data", data_bytes))
    file.flush()
