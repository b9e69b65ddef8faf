"""Audio files, read block by block."""

import io
import os
import select
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import numpy as np
import soundfile

from srccount_rt._util.text import printable
from srccount_rt.arrays.geometry import MOST_CHANNELS, Array
from srccount_rt.errors import InputError
from srccount_rt.frontend.grid import LEAST_RATE_HZ, MOST_RATE_HZ

STANDARD_INPUT = "-"

MOST_TRAILING_BYTES = 2**20  # tags may follow a WAV's samples; more than this is audio that its header leaves out
WAV_FORMATS = ("WAV", "WAVEX")
SAMPLE_BYTES = {"PCM_U8": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}
FLAC_FRAME_BYTES = 4608 * 3  # for each channel, in the largest frame that a streamable FLAC has
UNKNOWN_FRAMES = 2**63 - 1  # libsndfile's length for a FLAC that was written to a pipe


class _SequentialSoundFile(soundfile.SoundFile):
    """soundfile seeks after every read of a seekable file. That fails at the end of a FLAC of unknown length."""

    def seekable(self) -> bool:
        return False


class Recording:
    """A WAV, RF64, FLAC or AIFF file, or "-" for a WAV on standard input. Every error names the file."""

    def __init__(self, path: str | Path) -> None:
        self.name = "standard input" if path == STANDARD_INPUT else printable(path)
        with ExitStack() as stack:
            self._file = stack.enter_context(self._open_file(path))
            self._is_pipe = not self._file.seekable()
            self._sound = stack.enter_context(self._open_sound())
            self.rate_hz: int = self._sound.samplerate
            self.channels: int = self._sound.channels
            length_known = not self._is_pipe and self._sound.frames != UNKNOWN_FRAMES
            self.frames: int | None = self._sound.frames if length_known else None
            self.frames_read = 0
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
            raise self._error(str(error)) from None

    def blocks(self, frames: int) -> Iterator[np.ndarray]:
        """New float32 arrays of up to (frames, channels), full scale 1. A pipe gives what has arrived.

        A file that was cut short just ends. One that is damaged raises InputError after its last good block.
        """
        while True:
            block = np.empty((min(frames, self._frames_in_pipe()) if self._is_pipe else frames, self.channels), "f4")
            try:
                block = self._sound.read(out=block)
            except soundfile.LibsndfileError:
                yield from self._salvage(block)
                return
            if not len(block):
                self._check_end()
                return
            self.frames_read += len(block)
            yield block

    def _open_file(self, path: str | Path) -> io.FileIO:
        """By descriptor, because soundfile would guess the format from the name, and refuses some names."""
        try:
            return io.FileIO(os.dup(0) if path == STANDARD_INPUT else path)
        except OSError as error:
            raise self._error(f"{error.strerror}. Give the path of an audio file.") from None

    def _open_sound(self) -> soundfile.SoundFile:
        if self._file.isatty():
            raise self._error("this is a terminal. Pipe a WAV into it, or name a file.")
        if self._is_pipe:
            select.select([self._file], [], [])  # as in _frames_in_pipe
        elif not os.fstat(self._file.fileno()).st_size:
            raise self._error("the file is empty. Record or copy it again.")
        try:
            return _SequentialSoundFile(os.dup(self._file.fileno()))
        except soundfile.LibsndfileError as error:
            cure = "Pipe a WAV, with its header" if self._is_pipe else "Give a WAV, RF64, FLAC or AIFF file"
            raise self._error(f"can't be read as audio ({error.error_string.rstrip('.')}). {cure}.") from None

    def _check_limits(self) -> None:
        if not LEAST_RATE_HZ <= self.rate_hz <= MOST_RATE_HZ:
            limits = f"{LEAST_RATE_HZ} to {MOST_RATE_HZ} Hz"
            raise self._error(f"its rate of {self.rate_hz} Hz is outside {limits}. Resample it, best to 16000 Hz.")
        if self.channels > MOST_CHANNELS:
            raise self._error(f"{self.channels} channels are more than {MOST_CHANNELS}. Keep only the array's.")
        # From a pipe, libsndfile skips the first bytes of an RF64, and that would shift the channels.
        if self._is_pipe and (self._sound.format not in WAV_FORMATS or self._sound.subtype not in SAMPLE_BYTES):
            raise self._error("only an uncompressed WAV can be read from a pipe. Name the file instead.")

    def _frames_in_pipe(self) -> int:
        """Wait here for audio: inside libsndfile, a stalled pipe would keep us from answering a signal."""
        import fcntl
        import termios

        select.select([self._file], [], [])
        waiting_bytes = int.from_bytes(fcntl.ioctl(self._file, termios.FIONREAD, bytes(4)), sys.byteorder)
        return max(1, waiting_bytes // (SAMPLE_BYTES[self._sound.subtype] * self.channels))

    def _salvage(self, block: np.ndarray) -> Iterator[np.ndarray]:
        """The decoder gave up within this block."""
        if good_frames := max(0, self._sound.tell() - self.frames_read):
            self.frames_read += good_frames
            yield block[:good_frames]
        was_cut_short = not self._has_bytes_left(FLAC_FRAME_BYTES * self.channels)
        if not (was_cut_short and self.frames_read):
            raise self._error(f"damaged after {self.frames_read / self.rate_hz:.1f} s. Copy it again.")

    def _check_end(self) -> None:
        tag_bytes = MOST_TRAILING_BYTES if self.frames_read else 1024
        if self._sound.format in WAV_FORMATS and self._has_bytes_left(tag_bytes):
            raise self._error(
                f"its header ends the audio at {self.frames_read / self.rate_hz:.1f} s, but more follows.\n"
                "Mend it with: sox --ignore-length OLD.wav NEW.w64"
            )
        if not self.frames_read:
            raise self._error("it has a header but no samples. Record or copy it again.")

    def _has_bytes_left(self, count: int) -> bool:
        while count and (trailing := self._file.read(count)):
            count -= len(trailing)
        return not count

    def _error(self, fault: str) -> InputError:
        return InputError(f"{self.name}: {fault}")
