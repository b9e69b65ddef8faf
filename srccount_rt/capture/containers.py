"""FLAC, AIFF and the other files that libsndfile reads for us, and those that nobody could read rightly."""

import os
from collections.abc import Iterator

import numpy as np
import soundfile

from srccount_rt.capture.pcm import CHUNK_ID, WAV_MARKS, ByteStream
from srccount_rt.errors import InputError

# How the files start that libsndfile may try. Left to itself, it takes bare samples that start with -1 for an MP3.
MARKS = (*WAV_MARKS, b"RIFX", b"riff", b"fLaC", b"FORM", b"caff", b".snd", b"NIST", b"OggS", b"ID3")
# Some encoders move the channels into the order of loudspeakers, others don't, and the file doesn't say which.
# All but ALAC also blur the phases between channels.
UNFIT_CODECS = {"VORBIS": "Ogg Vorbis", "OPUS": "Ogg Opus", "MPEG": "MP3", "ALAC": "Apple Lossless (ALAC)"}
FLAC_FRAME_BYTES = 4608 * 3  # for each channel, in the largest frame that a streamable FLAC has
UNKNOWN_FRAMES = 2**63 - 1  # libsndfile's length for a FLAC that was written to a pipe


class _SequentialSoundFile(soundfile.SoundFile):
    """soundfile seeks after every read of a seekable file. That fails at the end of a FLAC of unknown length."""

    def seekable(self) -> bool:
        return False


class ContainerReader:
    def __init__(self, stream: ByteStream) -> None:
        stream.go_to(0)
        self._file = stream.file
        try:  # by descriptor, because soundfile would guess the format from the name, and refuses some names
            self._sound = sound = _SequentialSoundFile(os.dup(self._file.fileno()))
        except soundfile.LibsndfileError as error:
            cause = error.error_string.rstrip(".")
            raise InputError(f"can't be read as audio ({cause}). Give a WAV, RF64, FLAC or AIFF file.") from None
        self.close = sound.close
        self.rate_hz: int = sound.samplerate
        self.channels: int = sound.channels
        self.frames: int | None = None if sound.frames == UNKNOWN_FRAMES else sound.frames
        if sound.channels > 1 and (codec := UNFIT_CODECS.get(sound.subtype.split("_")[0])):
            sound.close()
            raise InputError(
                f"{codec} may reorder or mix the channels, so directions would be wrong.\n"
                "Use the original WAV or FLAC, or decode this file with the program that made it."
            )

    def blocks(self, frames: int) -> Iterator[np.ndarray]:
        done = 0
        while True:
            # Asked for more than the header promises, libsndfile would read past what `_check_end` must see.
            block = np.empty((min(frames, self._sound.frames - done), self.channels), np.float32)
            try:
                block = self._sound.read(out=block)
            except soundfile.LibsndfileError:
                break
            if not len(block):
                self._check_end(done)
                return
            done += len(block)
            yield block
        if (reached := self._sound.tell()) > done:  # the decoder gave up within this block
            yield block[: reached - done]
        flac_frame_bytes = FLAC_FRAME_BYTES * self.channels
        was_cut_short = len(self._file.read(flac_frame_bytes)) < flac_frame_bytes
        if not (was_cut_short and max(done, reached)):
            raise InputError(f"damaged after {max(done, reached) / self.rate_hz:.1f} s. Copy it again.")

    def _check_end(self, frames: int) -> None:
        """Only tags may follow the samples."""
        rest = b"" if self._sound.format == "FLAC" else self._file.read(4096).lstrip(b"\0")
        if len(rest) > 1024 and not (CHUNK_ID.match(rest) or rest.startswith(b"ID3")):
            raise InputError(
                f"its header ends the audio at {frames / self.rate_hz:.1f} s, but more follows.\n"
                "Mend it with: sox --ignore-length OLD NEW.wav"
            )
