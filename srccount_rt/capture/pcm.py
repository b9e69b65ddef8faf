"""Uncompressed audio from a file or a pipe: bare samples, WAV and RF64.

libsndfile believes a WAV's sizes, which are wrong whenever a recorder was killed or wrote to a pipe. It also misreads
the padded 24-bit samples of `arecord`, and can't be interrupted while it waits on a pipe.
"""

import io
import os
import re
import stat
import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from srccount_rt.capture.raw_format import SAMPLE_BYTES, RawFormat
from srccount_rt.errors import InputError

WAV_MARKS = (b"RIFF", b"RF64", b"BW64")
CHUNK_ID = re.compile(rb"[\w ]{4}")
UNKNOWN_SIZE = 2**32 - 1
ENDLESS = 2**64

_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
# By the format's tag, the bytes that a sample takes up, and those that its bits fill.
_WAV_SAMPLES = {
    (_PCM, 1, 1): "u8",
    (_PCM, 2, 2): "s16le",
    (_PCM, 3, 3): "s24le",
    (_PCM, 4, 3): "s24-32le",
    (_PCM, 4, 4): "s32le",
    (_FLOAT, 4, 4): "f32le",
    (_FLOAT, 8, 8): "f64le",
}
# What programs append to a WAV without mending its sizes.
_LOOSE_TAGS = (b"ID3\2", b"ID3\3", b"ID3\4", b"APETAGEX", b"LIST", b"id3 ", b"ID3 ", b"JUNK")
_ID3V1_BYTES = 128


class ByteStream:
    """A file or a pipe, with a look ahead."""

    def __init__(self, file: io.FileIO) -> None:
        self.file, self.position, self._ahead = file, 0, b""
        about = os.fstat(file.fileno())
        self.size = about.st_size - file.tell() if stat.S_ISREG(about.st_mode) else None  # None for a pipe

    def peek(self, count: int) -> bytes:
        """Fewer bytes only at the end."""
        while len(self._ahead) < count and (more := self.file.read(count - len(self._ahead))):
            self._ahead += more
        return self._ahead[:count]

    def read(self, least: int, most: int = 0) -> bytes:
        """Wait for `least` bytes, and take those that have arrived, up to `most`, in whole multiples of `least`."""
        if len(self._ahead) < most:
            self._ahead += self.file.read(most - len(self._ahead)) or b""
        self.peek(least)
        count = min(max(least, most), len(self._ahead)) // least * least
        data, self._ahead = self._ahead[:count], self._ahead[count:]
        self.position += count
        return data

    def go_to(self, position: int) -> None:
        """A pipe goes only forwards."""
        if self.size is not None:
            position = min(position, self.size)
            self.file.seek(position - self.position - len(self._ahead), os.SEEK_CUR)
            self.position, self._ahead = position, b""
        while self.position < position and self.read(1, min(position - self.position, 2**16)):
            pass


class Header(NamedTuple):
    """What a WAV says of itself. The ends are positions in its stream."""

    format: RawFormat
    data_end: int = ENDLESS
    riff_end: int = ENDLESS


def read_wav_header(stream: ByteStream) -> Header | None:
    """Go to the first sample. None if the samples are compressed."""
    start = stream.position
    riff_bytes = int.from_bytes(stream.read(12)[4:8], "little")
    fmt, long_data_bytes = b"", ENDLESS
    while (head := stream.read(8)) and head[:4] != b"data":
        size = int.from_bytes(head[4:], "little")
        body = stream.peek(min(size, 26))
        if head[:4] == b"fmt ":
            fmt = body
        elif head[:4] == b"ds64" and len(body) >= 16:
            riff_bytes, long_data_bytes = struct.unpack_from("<QQ", body)
        stream.go_to(stream.position + size)
        if size % 2 and stream.peek(1) == b"\0":  # some writers leave the padding out
            stream.read(1)
    if not head or len(fmt) < 16 or not any(fmt[2:4]):
        raise InputError("its WAV header is cut short or damaged. Record or copy it again.")
    tag, channels, rate_hz, _, frame_bytes, bits = struct.unpack_from("<HHIIHH", fmt)
    tag = int.from_bytes(fmt[24:26], "little") if tag == _EXTENSIBLE else tag
    if not (sample := _WAV_SAMPLES.get((tag, frame_bytes / channels, (bits + 7) // 8))):
        return None
    data_bytes = int.from_bytes(head[4:], "little")
    data_end = stream.position + (long_data_bytes if data_bytes == UNKNOWN_SIZE else data_bytes)
    return Header(RawFormat(rate_hz, channels, sample), data_end, start + 8 + riff_bytes)


class PcmReader:
    """Reads the samples that are there, whether the header promises more or fewer."""

    def __init__(self, stream: ByteStream, header: Header) -> None:
        self._stream, self._header = stream, header
        self.rate_hz, self.channels, _ = header.format
        self.frames = None if stream.size is None else self._count_frames(stream.size)

    def blocks(self, frames: int) -> Iterator[np.ndarray]:
        stream, layout = self._stream, self._header.format
        while True:
            while count := min(frames, (self._header.data_end - stream.position) // layout.frame_bytes):
                if not (data := stream.read(layout.frame_bytes, count * layout.frame_bytes)):
                    return
                yield _decode(data, layout.sample).reshape(-1, layout.channels)
            if not self._find_more():
                return

    def _count_frames(self, size: int) -> int:
        stream, first_header, start = self._stream, self._header, self._stream.position
        frame_bytes, frames = first_header.format.frame_bytes, 0
        while True:
            count = (min(self._header.data_end, size) - stream.position) // frame_bytes
            stream.go_to(stream.position + count * frame_bytes)
            frames += count
            if self._header.data_end >= size or not self._find_more():
                break
        self._header = first_header
        stream.go_to(start)
        return frames

    def _find_more(self) -> bool:
        """After the last whole frame that the header promised: go to further samples, if there are any."""
        stream, header = self._stream, self._header
        stray = header.data_end - stream.position
        # `arecord --max-file-time` starts a new WAV in the same pipe. A part of a frame, or padding, may come first.
        for offset in sorted({0, stray, stray + 1}):
            if self._is_chunk(offset) or _is_wav(stream.peek(offset + 12)[offset:]):
                stream.go_to(stream.position + offset)
                return self._pass_chunks()
        self._header = Header(header.format)
        return len(stream.peek(stray + 2)) == stray + 2  # one more byte is padding

    def _pass_chunks(self) -> bool:
        """True if another WAV follows them."""
        stream = self._stream
        while self._is_chunk(0):
            if stream.position >= self._header.riff_end:
                return False
            size = int.from_bytes(stream.read(8)[4:], "little")
            stream.go_to(stream.position + size)
            if size % 2 and stream.peek(1) == b"\0":
                stream.read(1)
        if not _is_wav(stream.peek(12)):
            if stream.peek(4096).strip(b"\0")[16:]:
                raise InputError("its header is damaged, and leaves out audio. Record or copy it again.")
            return False
        header = read_wav_header(stream)
        if not header or header.format != self._header.format:
            raise InputError("a second WAV of another format follows the first. Give them as separate files.")
        self._header = header
        return True

    def _is_chunk(self, offset: int) -> bool:
        """Whether tags, and not samples, start so many bytes ahead."""
        head = self._stream.peek(offset + _ID3V1_BYTES + 1)[offset:]
        end = self._stream.position + offset + 8 + int.from_bytes(head[4:8], "little")
        if head.startswith(_LOOSE_TAGS) or (head.startswith(b"TAG") and len(head) == _ID3V1_BYTES):
            return True
        return len(head) >= 8 and bool(CHUNK_ID.match(head)) and end <= self._header.riff_end


def _is_wav(head: bytes) -> bool:
    return head.startswith(WAV_MARKS) and head[8:12] == b"WAVE"


def _decode(data: bytes, sample: str) -> np.ndarray:
    """float32, full scale 1."""
    width, order = SAMPLE_BYTES[sample], ">" if sample.endswith("be") else "<"
    if sample == "u8":
        return np.frombuffer(data, "u1") / np.float32(128) - np.float32(1)
    if sample.startswith("f"):
        with np.errstate(over="ignore", invalid="ignore"):
            return np.frombuffer(data, f"{order}f{width}").astype(np.float32)
    if width == 3:  # each is read with a neighbour's byte as its lowest, which is then cleared
        padded = b"\0" + data if order == "<" else data + b"\0"
        values = np.ndarray(len(data) // 3, f"{order}i4", padded, strides=(3,)) & -256
    else:
        values = np.frombuffer(data, f"{order}i{width}")
    if sample == "s24-32le":
        if ((values >> 24 != 0) & (values >> 23 != -1)).any():
            raise InputError(
                "its samples are not 24 bits in the low three of four bytes, as S24_LE has them.\n"
                "Record it as S24_3LE or S32_LE; with --raw, try s24le or s32le."
            )
        values = values << 8
    return np.multiply(values, 2.0 ** (1 - 8 * values.itemsize), dtype=np.float32)
