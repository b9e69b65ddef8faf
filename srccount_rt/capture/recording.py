"""Audio files, read block by block."""

import io
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

import numpy as np

from srccount_rt._util.text import printable
from srccount_rt.arrays.geometry import MOST_CHANNELS, Array
from srccount_rt.capture.containers import MARKS, ContainerReader
from srccount_rt.capture.pcm import WAV_MARKS, ByteStream, Header, PcmReader, read_wav_header
from srccount_rt.capture.raw_format import parse_raw
from srccount_rt.errors import InputError
from srccount_rt.frontend.grid import LEAST_RATE_HZ, MOST_RATE_HZ

STANDARD_INPUT = "-"


class Recording:
    """A WAV, RF64, FLAC or AIFF file, or "-" for a WAV on standard input. Every error names the file.

    A list of files is one recording, with their channels side by side.
    With `raw`, such as "16000:6:s16le", the files hold samples of that rate, channel count and format, and no header.
    """

    def __init__(self, path: str | Path | Sequence[str | Path], *, raw: str | None = None) -> None:
        paths = [path] if isinstance(path, str | os.PathLike) else list(path)
        if not 1 <= len(paths) <= MOST_CHANNELS:
            raise InputError(f"can't join {len(paths)} files. Give one for each microphone.")
        with ExitStack() as stack:
            self._parts = parts = [_Part(path, raw, stack) for path in paths]
            self.name = parts[0].name + (f" to {parts[-1].name}" if parts[1:] else "")
            self.rate_hz: int = parts[0].reader.rate_hz
            self.channels: int = sum(part.reader.channels for part in parts)
            self.frames: int | None = parts[0].reader.frames
            self.frames_read = 0
            _check_joinable(parts)
            with _naming(self.name):
                self._check_limits()
            self._close = stack.pop_all().close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._close()

    def check_fits(self, array: Array) -> None:
        """Refuse a file whose channels can't be this array's."""
        try:
            array.microphone_channels(self.channels)
        except InputError as error:
            join = " With a file for each microphone, use `srccount analyze --join`." * (self.channels == 1)
            raise InputError(f"{self.name}: {error}{join}") from None

    def blocks(self, frames: int) -> Iterator[np.ndarray]:
        """New float32 arrays of up to (frames, channels), full scale 1. A pipe gives what has arrived.

        A file that was cut short just ends. One that is damaged raises InputError after its last good block.
        """
        for block in self._joined(frames) if self._parts[1:] else self._parts[0].blocks(frames):
            self.frames_read += len(block)
            yield block
        if not self.frames_read:
            raise InputError(f"{self.name}: it has no samples. Record or copy it again.")

    def _joined(self, frames: int) -> Iterator[np.ndarray]:
        sources = [part.blocks(frames) for part in self._parts]
        held = [np.empty(0)] * len(sources)
        while True:
            held = [block if len(block) else next(source, block) for block, source in zip(held, sources, strict=True)]
            lengths = [len(block) for block in held]
            if not (count := min(lengths)):
                break
            yield np.hstack([block[:count] for block in held])
            held = [block[count:] for block in held]
        if any(lengths):
            raise InputError(
                f"{self._parts[lengths.index(0)].name} ends at {self.frames_read / self.rate_hz:.3f} s, before the "
                "others. Joined files must be of one length."
            )

    def _check_limits(self) -> None:
        if not LEAST_RATE_HZ <= self.rate_hz <= MOST_RATE_HZ:
            limits = f"{LEAST_RATE_HZ} to {MOST_RATE_HZ} Hz"
            raise InputError(f"its rate of {self.rate_hz} Hz is outside {limits}. Resample it, best to 16000 Hz.")
        if self.channels > MOST_CHANNELS:
            raise InputError(f"{self.channels} channels are more than {MOST_CHANNELS}. Keep only the array's.")


class _Part:
    """One file of a recording."""

    def __init__(self, path: str | Path, raw: str | None, stack: ExitStack) -> None:
        self.name = "standard input" if path == STANDARD_INPUT else printable(path)
        try:
            file = stack.enter_context(io.FileIO(os.dup(0) if path == STANDARD_INPUT else path))
        except OSError as error:
            raise InputError(f"{self.name}: {error.strerror}. Give the path of an audio file.") from None
        with _naming(self.name):
            self.reader = _reader(ByteStream(file), raw)
        if isinstance(self.reader, ContainerReader):
            stack.callback(self.reader.close)

    def blocks(self, frames: int) -> Iterator[np.ndarray]:
        with _naming(self.name):
            yield from self.reader.blocks(frames)


def _reader(stream: ByteStream, raw: str | None) -> PcmReader | ContainerReader:
    if stream.file.isatty():
        raise InputError("this is a terminal. Pipe a WAV into it, or name a file.")
    if not (start := stream.peek(4)):
        raise InputError("it is empty. Record or copy it again.")
    if raw is not None:
        if start in MARKS:
            raise InputError("it has a header, which would be taken for samples. Leave out --raw.")
        return PcmReader(stream, Header(parse_raw(raw)))
    if not start.startswith(MARKS):
        raise InputError(
            "can't be read as audio. Give a WAV, RF64, FLAC or AIFF file, and no MP3, AAC or video.\n"
            "If it is bare samples, describe them with --raw RATE:CHANNELS:FORMAT, as in --raw 16000:6:s16le."
        )
    if start in WAV_MARKS and (header := read_wav_header(stream)):
        return PcmReader(stream, header)
    if stream.size is None:
        raise InputError("only an uncompressed WAV can be read from a pipe. Name the file instead.")
    return ContainerReader(stream)


def _check_joinable(parts: list[_Part]) -> None:
    first = parts[0].reader
    for part in parts[1:]:
        other, names = part.reader, f"{parts[0].name} and {part.name}"
        if other.rate_hz != first.rate_hz:
            raise InputError(f"{names} differ in rate: {first.rate_hz} and {other.rate_hz} Hz. Join files of one take.")
        if first.frames is not None and other.frames is not None and other.frames != first.frames:
            raise InputError(
                f"{names} differ in length: {first.frames} and {other.frames} samples. Join files of one take.\n"
                "If they do start at the same sample, trim their ends."
            )
    order = [part.name for part in parts]
    by_number = sorted(order, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
    # A shell's * sorts by character, and in most languages passes over punctuation.
    if order != by_number and order in (sorted(order), sorted(order, key=lambda name: re.sub(r"\W", "", name))):
        early, late = next(pair for pair in zip(order, by_number, strict=True) if pair[0] != pair[1])
        raise InputError(
            f"{early} comes before {late}, as a * sorts them, which would mix up the microphones.\n"
            "Name the files in the microphones' order, as in take-{1..16}.wav."
        )


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
