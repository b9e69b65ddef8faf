"""How the samples of uncompressed audio are laid out. Options use this too, so it loads no NumPy."""

import re
from typing import NamedTuple

from srccount_rt._util.text import printable, suggestion
from srccount_rt.errors import InputError

SAMPLE_BYTES = {
    "u8": 1,
    "s16le": 2,
    "s16be": 2,
    "s24le": 3,
    "s24be": 3,
    "s24-32le": 4,  # 24 bits in the low three of four bytes
    "s32le": 4,
    "s32be": 4,
    "f32le": 4,
    "f32be": 4,
    "f64le": 8,
}
# As `arecord -f` and `parec --format` spell them. ALSA's S24_LE is not the s24le of ffmpeg and PulseAudio.
_OTHER_NAMES = {
    "s16_le": "s16le",
    "s16_be": "s16be",
    "s24_3le": "s24le",
    "s24_3be": "s24be",
    "s24_le": "s24-32le",
    "s32_le": "s32le",
    "s32_be": "s32be",
    "float_le": "f32le",
    "float32le": "f32le",
    "float64_le": "f64le",
}


class RawFormat(NamedTuple):
    rate_hz: int
    channels: int
    sample: str  # a key of SAMPLE_BYTES

    @property
    def frame_bytes(self) -> int:
        return self.channels * SAMPLE_BYTES[self.sample]


def parse_raw(text: str) -> RawFormat:
    """From RATE:CHANNELS:FORMAT."""
    given = f'--raw "{printable(text)[:80]}"'
    if not (parts := re.fullmatch(r"([0-9]{1,9}):([1-9][0-9]{0,5}):(.+)", text.replace(" ", "").lower())):
        raise InputError(f"{given} is not RATE:CHANNELS:FORMAT. Give the rate in Hz, as in 16000:6:s16le.")
    if (sample := _OTHER_NAMES.get(parts[3], parts[3])) not in SAMPLE_BYTES:
        raise InputError(f"{given} has an unknown sample format. {suggestion(sample, SAMPLE_BYTES)}")
    return RawFormat(int(parts[1]), int(parts[2]), sample)
