"""Dry sounds for simulated scenes: voices and noises from folders, and noises made up on the spot."""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import scipy.fft
import soundfile as sf
import soxr
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from srccount_rt.frontend.grid import RATE_HZ

Signal = NDArray[np.float32]
BLOCK_SAMPLES = 320  # the grain at which pauses are found
SUFFIXES = {".flac", ".wav", ".ogg"}


def amplitude(level_db: ArrayLike) -> Signal:
    return np.asarray(10 ** (np.asarray(level_db) / 20), np.float32)


def unit(signal: NDArray[np.floating]) -> Signal:
    return (signal / (signal.std() + 1e-12)).astype(np.float32)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def wiggle(rng: Generator, freqs_hz: NDArray[np.floating], spread: float, knots: int = 10) -> Signal:
    """A smooth random curve over frequency."""
    return np.interp(freqs_hz, np.geomspace(60, 8000, knots), rng.normal(0, spread, knots)).astype(np.float32)


def read_mono(file: Path) -> Signal:
    sound, rate_hz = sf.read(file, dtype="float32", always_2d=True)
    return soxr.resample(sound.mean(1), rate_hz, RATE_HZ)


def audible_blocks(voice: Signal) -> NDArray[np.bool_]:
    """Which blocks are within 30 dB of the voice's loud ones."""
    power = (voice[: len(voice) // BLOCK_SAMPLES * BLOCK_SAMPLES].reshape(-1, BLOCK_SAMPLES) ** 2).mean(1)
    return power > 1e-3 * np.percentile(power, 95)


@functools.cache
def _clips(folder: Path) -> list[Signal]:
    clips = [read_mono(file) for file in sorted(folder.rglob("*")) if file.suffix.lower() in SUFFIXES]
    if not clips:
        raise SystemExit(f"{folder} holds no {', '.join(sorted(SUFFIXES))} file")
    return clips


def _draw(rng: Generator, folders: Sequence[Path], stretch: float) -> Signal:
    """A clip from any folder, played faster or slower: that makes another voice or thing of it."""
    clips = _clips(folders[int(rng.integers(len(folders)))])
    return soxr.resample(clips[rng.integers(len(clips))], RATE_HZ, RATE_HZ * np.exp(rng.uniform(-1, 1) * stretch), "QQ")


def _looped(rng: Generator, clip: Signal, samples: int) -> Signal:
    return np.resize(np.roll(clip, -rng.integers(len(clip))), samples)


def speech(rng: Generator, folders: Sequence[Path], samples: int) -> Signal:
    """One voice at unit level, with its pauses cut to a random length."""
    clip = _draw(rng, folders, 0.13)
    keep = np.convolve(audible_blocks(clip), np.ones(rng.choice([5, 7, 7, 11, 25])), "same") > 0
    blocks = clip[: len(keep) * BLOCK_SAMPLES].reshape(-1, BLOCK_SAMPLES)
    return _looped(rng, unit(blocks[keep].ravel()), samples)


def non_speech(rng: Generator, folders: Sequence[Path], samples: int) -> Signal:
    """Something that is not a person talking, at unit level."""
    if not folders or rng.random() < 0.4:
        return unit([_machine, _impacts, _impacts, _notes][rng.integers(4)](rng, samples))
    clip = _draw(rng, folders, 0.4)
    if len(clip) > 2 * RATE_HZ or rng.random() < 0.3:
        pause = int(rng.integers(3 * RATE_HZ)) * (rng.random() < 0.4)
        return unit(_looped(rng, np.pad(clip, (0, pause)), samples))
    return unit(_scattered(rng, [clip, _draw(rng, folders, 0.4)], samples, log_uniform(rng, 0.3, 10)))


def _scattered(rng: Generator, events: list[Signal], samples: int, per_s: float) -> Signal:
    out = np.zeros(samples, np.float32)
    for start in rng.integers(samples, size=1 + int(per_s * samples / RATE_HZ)):
        event = events[rng.integers(len(events))][: samples - start]
        out[start : start + len(event)] += rng.uniform(0.2, 1) * event
    return out


def coloured_noise(rng: Generator, samples: int, spread_db: float) -> Signal:
    size = scipy.fft.next_fast_len(samples, real=True)
    colour = amplitude(wiggle(rng, np.fft.rfftfreq(size, 1 / RATE_HZ), spread_db, int(rng.integers(6, 40))))
    return unit(scipy.fft.irfft(scipy.fft.rfft(rng.standard_normal(size, np.float32)) * colour, size)[:samples])


def _partials(
    time_s: NDArray[np.floating], freqs_hz: NDArray[np.floating], gains: NDArray[np.floating], decays_s: ArrayLike
) -> Signal:
    rows = np.stack(np.broadcast_arrays(freqs_hz, gains, decays_s))[:, freqs_hz < 7800, None].astype(np.float32)
    return (rows[1] * np.sin(np.float32(2 * np.pi) * rows[0] * time_s) * np.exp(-time_s / rows[2])).sum(0)


def _machine(rng: Generator, samples: int) -> Signal:
    """A fan, pump or printer: noise and blade tones that may throb, and switch on and off."""
    time_s, order = np.arange(samples, dtype=np.float32) / RATE_HZ, np.arange(1, 8)
    tones = _partials(time_s, order * rng.uniform(50, 400), rng.random(7) / order, np.inf)
    sound = coloured_noise(rng, samples, 6) + rng.uniform(0, 3) * tones
    if rng.random() < 0.5:
        sound *= 1 + rng.random() * np.sin(2 * np.pi * log_uniform(rng, 0.2, 20) * time_s)
    if rng.random() < 0.4:
        sound *= np.sin(2 * np.pi * log_uniform(rng, 0.05, 1) * time_s + rng.uniform(0, 7)) > 0
    return sound


def _impacts(rng: Generator, samples: int) -> Signal:
    """Keys, knocks, claps, crockery, paper or a creaking hinge: bursts of noise and ringing modes."""
    decay_s, ring, attack_s = log_uniform(rng, 0.002, 0.12), rng.random() ** 2, log_uniform(rng, 1e-4, 0.03)
    time_s = np.arange(RATE_HZ // 2, dtype=np.float32) / RATE_HZ
    events, creaks = [], rng.random() < 0.1
    for _ in range(rng.integers(1, 7)):
        modes_hz = np.exp(rng.uniform(np.log(log_uniform(rng, 80, 2500)), np.log(7500), 8))
        modes = _partials(time_s, modes_hz, rng.random(8), decay_s * rng.uniform(0.5, 4, 8))
        burst = coloured_noise(rng, len(time_s), 7) * np.exp(-time_s / decay_s) * (1 - np.exp(-time_s / attack_s))
        event = (1 - ring) * burst + ring * modes
        if creaks:  # stick and slip: a jittery train of small impacts
            train = np.diff(np.floor(np.cumsum(rng.exponential(log_uniform(rng, 20, 400), len(time_s))) / RATE_HZ))
            event = np.convolve(train, modes[:200], "same")
        events.append(event)
    return _scattered(rng, events, samples, log_uniform(rng, 0.3, 40))


def _notes(rng: Generator, samples: int) -> Signal:
    """A struck, plucked or held instrument, or a ring tone."""
    time_s, order = np.arange(RATE_HZ, dtype=np.float32) / RATE_HZ, np.arange(1, 15)
    timbre, decay_s = rng.random(14) / order ** rng.uniform(0.5, 2), log_uniform(rng, 0.08, 2)
    stretched = order * np.sqrt(1 + rng.uniform(0, 6e-4) * order**2) * rng.uniform(60, 400)
    envelope = np.clip(np.minimum(time_s / log_uniform(rng, 0.002, 0.05), (rng.uniform(0.15, 1) - time_s) / 0.05), 0, 1)
    notes = [
        envelope * _partials(time_s, stretched * 2 ** (semitones / 12), timbre, decay_s / np.sqrt(order))
        for semitones in rng.integers(0, 30, 8)
    ]
    return _scattered(rng, notes, samples, log_uniform(rng, 1, 10))
