"""Voices, and sounds that must not be counted."""

from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr
from numpy.random import Generator

from srccount_rt.errors import InputError
from srccount_rt.frontend.grid import RATE_HZ
from srccount_rt.simulation.sounds import fan_clip, recorded_clip
from srccount_rt.simulation.voices import FOLDER

SUFFIXES = (".wav", ".flac", ".ogg", ".aiff", ".mp3")
LOOP_FRAMES = 12 * RATE_HZ
_TIMES_S = np.arange(LOOP_FRAMES) / RATE_HZ


class Library(NamedTuple):
    speech: tuple[Path, ...]
    noise: tuple[Path, ...]

    @classmethod
    def of(cls, speech_folders: Iterable[Path] = (), noise_folders: Iterable[Path] = ()) -> "Library":
        """Without folders of speech, it has the bundled voices."""
        return cls(_files(speech_folders) or _files([FOLDER]), _files(noise_folders))

    def voices(self, rng: Generator) -> Iterator[np.ndarray]:
        """A file for each talker, from any point in it. When the files run out they come again at another pitch."""
        for lap in count():
            for index in rng.permutation(len(self.speech)):
                clip = recorded_clip(self.speech[index], RATE_HZ)
                clip = soxr.resample(clip, RATE_HZ, RATE_HZ * 1.1 ** ((-1) ** lap)) if lap else clip
                yield np.roll(clip, rng.integers(len(clip)))

    def distraction(self, rng: Generator, number: int) -> tuple[str, np.ndarray]:
        """Each synthesised kind in turn, and with files of noise, one of those every other time."""
        if self.noise:
            number, is_file = divmod(number, 2)
            if is_file:
                path = self.noise[number % len(self.noise)]
                return path.stem, recorded_clip(path, RATE_HZ)
        name = list(_KINDS)[number % len(_KINDS)]
        clip = _KINDS[name](rng)
        return name, (clip / clip.std()).astype(np.float32)


def _files(folders: Iterable[Path]) -> tuple[Path, ...]:
    files: list[Path] = []
    for folder in folders:
        if not (found := sorted(path for path in folder.rglob("[!.]*") if path.suffix.lower() in SUFFIXES)):
            raise InputError(f"{folder} holds no {', '.join(SUFFIXES)} file. Name a folder of audio.")
        files += found
    return tuple(files)


def _struck(rng: Generator, gap_s: float, modes_hz: tuple[float, float], decay_s: float) -> np.ndarray:
    """Something that is hit at random times, and rings in a dozen modes of its own."""
    times_s = _TIMES_S[: round(8 * decay_s * RATE_HZ)]
    phases = 2 * np.pi * np.outer(np.exp(rng.uniform(np.log(modes_hz[0]), np.log(modes_hz[1]), 12)), times_s)
    modes = np.vstack([np.sin(phases), rng.standard_normal(len(times_s))]) * np.exp(-times_s / decay_s)
    clip = np.zeros(LOOP_FRAMES + len(times_s))
    for start in rng.integers(LOOP_FRAMES, size=round(LOOP_FRAMES / RATE_HZ / gap_s)):
        clip[start : start + len(times_s)] += rng.uniform(0.3, 1) * rng.standard_normal(len(modes)) @ modes
    return clip


def _music(rng: Generator) -> np.ndarray:
    """Plucked chords of a pentatonic scale."""
    times_s, key_hz = _TIMES_S[: round(rng.uniform(0.25, 0.6) * RATE_HZ)], rng.uniform(110, 260)
    overtones = np.arange(1, 9)[:, None, None]
    beats = []
    for _ in range(LOOP_FRAMES // len(times_s)):
        notes_hz = key_hz * 2 ** (rng.choice([0, 2, 4, 7, 9, 12, 14, 16, 19], (2, 1)) / 12)
        partials = np.sin(2 * np.pi * overtones * notes_hz * times_s) * np.exp(-(2 + overtones) * times_s) / overtones
        beats.append(partials.sum(axis=(0, 1)))
    return np.concatenate(beats)


def _motor(rng: Generator) -> np.ndarray:
    pitch_hz = rng.integers(50, 160)
    return sum(
        (rng.uniform() * np.sin(2 * np.pi * (n * pitch_hz * _TIMES_S + rng.uniform())) / n for n in range(1, 16)),
        0.1 * rng.standard_normal(LOOP_FRAMES),
    )


_KINDS = {
    "fan": lambda rng: fan_clip(RATE_HZ, rng),
    "keyboard": lambda rng: _struck(rng, 0.18, (800, 7000), 0.008),
    "door": lambda rng: _struck(rng, 1.5, (70, 1500), 0.05),
    "music": _music,
    "cups": lambda rng: _struck(rng, 0.8, (1500, 7000), 0.06),
    "motor": _motor,
}
