"""What real rooms and cheap arrays add to a tidy simulation. Each effect is drawn afresh, and often left out.

A network that has never met these takes every stray cluster of directions for one more talker.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import scipy.fft
from numpy.random import Generator
from numpy.typing import NDArray

from srccount_rt.arrays.geometry import SPEED_OF_SOUND_M_S
from srccount_rt.frontend.grid import RATE_HZ

from . import sounds
from .acoustics import FREQS_HZ, LEAD_SAMPLES, Doubles, Place, Room, heading, impulses, play
from .sounds import Signal, amplitude, log_uniform, unit, wiggle

Spectra = NDArray[np.complex64]


def _resonances(rng: Generator, microphones: int) -> Spectra:
    """Unit ripples of log gain and phase (microphone, frequency), as ports and cavities give."""
    knots = int(rng.integers(6, 40))
    values = rng.normal(size=(microphones, knots)) + 1j * rng.normal(size=(microphones, knots))
    values *= rng.exponential(0.8, knots)  # some bands are much worse than others
    return np.array([np.interp(FREQS_HZ, np.linspace(0, 8000, knots), row) for row in values], np.complex64)


class WornRoom(Room):
    """A room with hard surfaces in odd places, and an array that is far from ideal."""

    def __init__(self, rng: Generator, positions_m: Doubles, flaws: float, rt60_s: float, mount: str) -> None:
        super().__init__(rng, positions_m, flaws, rt60_s, mount)
        # How much of a radian the array spans. Errors are kept in proportion, or no direction could be told at all.
        self._span = flaws * np.minimum(FREQS_HZ * max(self.width_m, 0.015) / SPEED_OF_SOUND_M_S * 2.5, 1)
        lateness = rng.normal(0, 0.05 * flaws * min(self.width_m, 0.06), (len(positions_m), 1)) / SPEED_OF_SOUND_M_S
        ports = rng.uniform(0, 0.25) * self._span * _resonances(rng, len(positions_m))
        self._ports = np.exp(ports - 2j * np.pi * FREQS_HZ * lateness).astype(np.complex64)
        count = rng.integers(0, 4)  # a laptop, a cup, the board underneath
        reach_m = self.width_m + rng.exponential(0.12, (count, 1))
        self._objects_m = reach_m * heading(rng.uniform(0, 360, count), rng.uniform(-50, 30, count))

    def early(self, places: list[Place]) -> Spectra:
        rng, place = self.rng, places[len(places) // 2]
        direct = scipy.fft.rfft(np.stack([self.image_sources(each, reflections=False) for each in places]))
        reflected = super().early(places) - direct
        octaves = np.log2(np.maximum(FREQS_HZ, 300) / 1000)
        # A mouth radiates low notes all round, and walls soak up high ones.
        reflected = reflected * amplitude(
            rng.uniform(-3.5, 0.5) * octaves + wiggle(rng, FREQS_HZ, 2) + rng.uniform(-2, 3)
        )
        direct_m = self.distance_m(place)
        for _ in range(rng.integers(0, 4) if self.rt60_s else 0):  # a corner, a whiteboard, a cupboard
            delay_s = log_uniform(rng, 0.002, 0.035)
            azimuth_deg = place.azimuth_deg + (rng.normal(180, 15) if rng.random() < 0.3 else rng.uniform(0, 360))
            gain = rng.uniform(0.4, 1.5) * direct_m / (direct_m + delay_s * SPEED_OF_SOUND_M_S)
            wave = self.plane_waves(np.array([delay_s]), heading([azimuth_deg], rng.uniform(-10, 25)), np.ones(1))
            colour = gain * amplitude(rng.uniform(-5, 0.5) * octaves + wiggle(rng, FREQS_HZ, 3))
            reflected += scipy.fft.rfft(wave) * np.minimum(colour, 0.85).astype(np.float32)
        for object_m in self._objects_m:
            onward_m = np.linalg.norm(object_m - self.microphones_m, axis=1)
            detour_m = onward_m - object_m @ heading(place.azimuth_deg, place.elevation_deg)
            gains = rng.uniform(-0.45, 0.45) * self.flaws * onward_m.mean() / np.maximum(onward_m, 0.02)
            echo = impulses(detour_m[None] / SPEED_OF_SOUND_M_S * RATE_HZ + LEAD_SAMPLES, gains[None])
            direct = direct + scipy.fft.rfft(echo) * np.minimum(FREQS_HZ / np.float32(rng.uniform(500, 3000)), 1)
        shade = np.exp(np.float32(rng.uniform(0, 0.22)) * self._span * _resonances(rng, len(self.microphones_m)))
        return (direct * shade + reflected) * self._ports


def background(rng: Generator, room: Room, speech: Sequence[Path], noise: Sequence[Path], samples: int) -> Signal:
    """Faint sounds (microphone, sample) under speech at unit level: a computer, a rustle, a murmur from next door."""
    out = np.zeros((len(room.microphones_m), samples), np.float32)
    for kind in rng.choice(["steady", "event", "murmur"], rng.integers(0, 3), p=[0.5, 0.35, 0.15]):
        place = Place(rng.uniform(0, 360), rng.uniform(0.4, 3), rng.uniform(-30, 60), 0, 1)
        if kind == "murmur":  # many voices, and no direct sound
            voices = np.sum([sounds.speech(rng, speech, samples) for _ in range(rng.integers(3, 6))], axis=0)
            out += unit(play(voices, room.diffuse(2500, 0.01, 0.6, 1.0)[None])) * amplitude(-rng.uniform(15, 35))
            continue
        if kind == "steady":
            flutter = np.interp(np.arange(samples), np.linspace(0, samples, 40), rng.normal(0, rng.uniform(0, 3), 40))
            signal = sounds.coloured_noise(rng, samples, 7) * amplitude(flutter)
        else:
            signal = sounds.non_speech(rng, noise, samples)
        out += unit(play(signal, room.responses([place]))) * amplitude(-rng.uniform(12, 40))
    return out


def handling(rng: Generator, room: Room, samples: int) -> Signal:
    """Knocks and rubbing (microphone, sample) that reach the microphones through the table or the case."""
    out = np.zeros((len(room.microphones_m), samples), np.float32)
    for start in rng.integers(samples - RATE_HZ // 2, size=rng.integers(1, 5)):
        time_s = np.arange(RATE_HZ // 2, dtype=np.float32) / RATE_HZ
        envelope = np.exp(-time_s / log_uniform(rng, 0.005, 0.2)) * (1 - np.exp(-time_s / log_uniform(rng, 1e-4, 0.05)))
        shared, own = sounds.coloured_noise(rng, len(time_s), 9), rng.random()
        for row in out:
            shaken = np.roll(shared, rng.integers(3)) * rng.uniform(0.4, 1) + own * np.roll(shared, rng.integers(999))
            row[start : start + len(time_s)] += envelope * shaken
    return out * amplitude(rng.uniform(-15, 12))


def mishandled(rng: Generator, audio: Signal) -> Signal:
    """What recorders do to `audio` (sample, microphone): start softly, change their gain, clip, drop out."""
    time_s = np.arange(len(audio), dtype=np.float32)[:, None] / RATE_HZ
    if rng.random() < 0.2:
        audio = audio * np.where(time_s < log_uniform(rng, 0.02, 0.4), amplitude(-rng.uniform(5, 60)), np.float32(1))
    if rng.random() < 0.08:
        audio = audio * amplitude(rng.uniform(-15, 15) * (time_s > rng.uniform(0, time_s[-1, 0])))
    if rng.random() < 0.07:
        limit = np.quantile(np.abs(audio[::7]), rng.uniform(0.92, 0.999))
        audio = audio.clip(-limit, limit)
    if rng.random() < 0.08:
        audio = audio * (np.abs(time_s - rng.uniform(0, time_s[-1, 0])) > log_uniform(rng, 0.003, 0.1))
    return audio.astype(np.float32)
