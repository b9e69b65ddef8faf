"""The bundled voices. README.md in this folder credits them; tools/make_voices.py made them."""

from functools import cache
from pathlib import Path

import numpy as np
import soundfile
import soxr

from srccount_rt.frontend.grid import RATE_HZ

FOLDER = Path(__file__).parent
VOICES = ("kristin", "john", "cori", "norman", "ljspeech", "bryce")  # women and men in turn


@cache
def voice_clip(voice: int, rate_hz: int = RATE_HZ) -> np.ndarray:
    """All that one voice says, at an RMS of 1. Numbers past the last voice use the voices again, from other words."""
    lap, index = divmod(voice, len(VOICES))
    clip, clip_rate_hz = soundfile.read(FOLDER / f"{VOICES[index]}.flac", dtype="float32")
    clip = np.roll(soxr.resample(clip, clip_rate_hz, rate_hz), -lap * 5 * rate_hz)
    clip /= clip.std()
    clip.flags.writeable = False
    return clip


def speech(voice: int, seconds: float, level_db: float = -30.0) -> np.ndarray:
    """Dry speech of any length: float32, mono, at 16 kHz."""
    return np.resize(voice_clip(voice), round(seconds * RATE_HZ)) * np.float32(10 ** (level_db / 20))
