"""Seeded scenes: who talks when and where, what else makes noise, and what the microphones make of it."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.random import Generator

from srccount_rt.arrays.angles import turn_deg
from srccount_rt.frontend.grid import RATE_HZ, STEP_S, STEP_SAMPLES

from . import sounds, wear
from .acoustics import FREQS_HZ, Doubles, Place, Room, play, random_array
from .sounds import BLOCK_SAMPLES, Signal, amplitude, log_uniform, unit, wiggle

MOST_TALKERS = 6
Span = tuple[float, float]


class Library(NamedTuple):
    """Folders of sounds. Each is drawn from equally often."""

    speech: Sequence[Path]
    noise: Sequence[Path]


class Plan(NamedTuple):
    """What a scene holds."""

    positions_m: Doubles
    seconds: int
    talkers: int
    rt60_s: float  # 0 for no room at all
    flaws: float
    at_once: bool
    walker: bool
    distractions: int
    worn: bool = False  # with the effects of wear.py
    side_by_side: bool = False  # each talker sits just beside the one before


class Scene(NamedTuple):
    positions_m: Doubles
    audio: Signal  # (sample, microphone)
    azimuths_deg: Signal  # (step, talker): where each is, talking or not
    voiced: Signal  # (step, talker): the share of the step in which each made a sound


def tidy_plan(rng: Generator) -> Plan:
    positions_m, dry = random_array(rng), rng.random() < 0.16
    odds = [0.05, 0.1, 0.1, 0.12, 0.18, 0.2, 0.25] if dry else [0.13, 0.22, 0.2, 0.17, 0.19, 0.05, 0.04]
    talkers = int(rng.choice(MOST_TALKERS + 1, p=odds))
    if _is_line(positions_m):
        talkers = min(talkers, int(rng.integers(2, 5)), len(positions_m))
    long = rng.random() < 0.15
    return Plan(
        positions_m,
        seconds=18 if long else 7,
        talkers=talkers,
        rt60_s=0.0 if dry else rng.uniform(0.12, 0.85),
        flaws=rng.random() ** 1.3 * (rng.random() < 0.7),
        at_once=rng.random() < (0.25 if long else 0.65),
        walker=0 < talkers < 4 and not _is_line(positions_m) and rng.random() < 0.2,
        distractions=int(rng.choice(3, p=[0.58, 0.36, 0.06] if talkers else [0.08, 0.72, 0.2])),
    )


def worn_plan(rng: Generator) -> Plan:
    plan = tidy_plan(rng)
    talkers = plan.talkers if rng.random() < 0.55 else min(plan.talkers, int(rng.integers(1, 3)))
    # The smaller the array, the better its microphones must match to be of any use.
    flaws = rng.random() ** (1.5 if np.ptp(plan.positions_m) < 0.025 else 0.6)
    rt60_s = plan.rt60_s or rng.uniform(0.1, 0.5) * (rng.random() < 0.6)
    return plan._replace(talkers=talkers, flaws=flaws, rt60_s=rt60_s, worn=True)


def hard_plan(rng: Generator) -> Plan:
    """What is rare among the others and hard to learn: walkers, crowds, and quick turns beside a noise."""
    plan = worn_plan(rng) if rng.random() < 0.3 else tidy_plan(rng)
    line, kind, echoing = _is_line(plan.positions_m), rng.random(), plan._replace(rt60_s=rng.uniform(0.2, 0.8))
    if kind < 0.36 and not line:
        talkers = int(rng.choice([1, 2, 2, 2, 3]))
        return echoing._replace(talkers=talkers, walker=True, at_once=rng.random() < 0.75, distractions=0)
    if kind < 0.72:
        talkers = min(3, len(plan.positions_m)) if line else int(rng.choice([3, 4, 4, 4, 5, 6]))
        return plan._replace(seconds=7, talkers=talkers, walker=False, at_once=True, distractions=0)
    return plan._replace(seconds=12, talkers=min(plan.talkers, 3), at_once=False)


def table_plan(rng: Generator) -> Plan:
    """Neighbours along a table, mostly in turn. The next one's first word looks much like a walker's next step."""
    plan = worn_plan(rng) if rng.random() < 0.25 else tidy_plan(rng)
    talkers = min(3, len(plan.positions_m)) if _is_line(plan.positions_m) else int(rng.integers(2, 7))
    if rng.random() < 0.3:
        return plan._replace(seconds=7, talkers=min(talkers, 4), at_once=True, walker=False, side_by_side=True)
    return plan._replace(seconds=10, talkers=talkers, at_once=False, walker=False, side_by_side=True)


def render(rng: Generator, plan: Plan, library: Library) -> Scene:
    room = (wear.WornRoom if plan.worn else Room)(rng, plan.positions_m, plan.flaws, plan.rt60_s)
    samples, steps = plan.seconds * RATE_HZ, round(plan.seconds / STEP_S)
    sound = np.zeros((len(plan.positions_m), samples), np.float32)
    azimuths_deg, voiced = np.zeros((2, steps, plan.talkers), np.float32)
    places = _places(rng, plan)
    lead_in_s, range_db = rng.choice([0, 0.7, 2]) * rng.uniform(0.5, 1.2), rng.uniform(0, 5)
    for who in range(plan.talkers):
        voice = sounds.speech(rng, library.speech, samples)
        gate = _gate(_spans(rng, plan, lead_in_s), samples)
        heard = sounds.audible_blocks(voice) & (gate[BLOCK_SAMPLES // 2 :: BLOCK_SAMPLES] > 0.5)
        voiced[:, who] = heard.reshape(steps, STEP_SAMPLES // BLOCK_SAMPLES).mean(1)
        path = _path(rng, places[who], plan, plan.walker and who == 0, places[1 : plan.talkers])
        azimuths_deg[:, who] = np.interp(np.linspace(0, len(path) - 1, steps), range(len(path)), [p[0] for p in path])
        gain = amplitude(rng.uniform(-range_db, range_db)) * room.distance_m(path[0]) ** (-0.7 * bool(plan.rt60_s))
        sound += gain * play(voice * gate, room.responses(path))
    talking = max(float(voiced.max(1, initial=0).mean()), 0.05)
    level = np.float32(sound.std() / np.sqrt(talking) if sound.any() else 1)
    sound /= level
    for place in places[plan.talkers :]:
        noise = play(sounds.non_speech(rng, library.noise, samples), room.responses([place]))
        sound += unit(noise) * amplitude(rng.uniform(-20, 0) if plan.talkers else rng.uniform(-10, 10))
    if plan.worn:
        sound += wear.background(rng, room, library.speech, library.noise, samples)
    audio = _recorded(rng, room, sound)
    return Scene(plan.positions_m, wear.mishandled(rng, audio) if plan.worn else audio, azimuths_deg % 360, voiced)


def _is_line(positions_m: Doubles) -> bool:
    return not np.ptp(positions_m[:, 1])


def _places(rng: Generator, plan: Plan) -> list[Place]:
    """Talkers first, then distractions."""
    azimuths_deg: list[float] = []
    for attempt in itertools.count():
        if len(azimuths_deg) == plan.talkers + plan.distractions:
            break
        is_talker = len(azimuths_deg) < plan.talkers
        azimuth_deg = rng.uniform(22, 158) if _is_line(plan.positions_m) and is_talker else rng.uniform(0, 360)
        if plan.side_by_side and is_talker and azimuths_deg and not _is_line(plan.positions_m):
            azimuth_deg = (azimuths_deg[-1] + rng.uniform(24, 36)) % 360
        if all(abs(turn_deg(other, azimuth_deg)) > 23 for other in azimuths_deg):
            azimuths_deg.append(azimuth_deg)
        elif attempt % 50 == 49:  # the seats so far leave no gap
            azimuths_deg.clear()
    places, level = [], rng.random() < (0.15 if plan.rt60_s else 0.65)  # level: mouths at the array's height
    for azimuth_deg in azimuths_deg:
        distance_m, height_m = (
            rng.uniform(0.6, 3),
            rng.uniform(0.2, 0.6) if rng.random() < 0.75 else rng.uniform(-0.2, 1),
        )
        if rng.random() < 0.08 and not _is_line(plan.positions_m):  # leaning over the array
            distance_m, height_m = rng.uniform(0.25, 0.7), rng.uniform(0.3, 0.6)
        elevation_deg = 0 if level else np.degrees(np.arctan2(height_m, distance_m))
        facing_deg = rng.uniform(-80, 80) if rng.random() < 0.93 else rng.uniform(-150, 150)
        places.append(
            Place(azimuth_deg, np.hypot(distance_m, height_m), elevation_deg, facing_deg, rng.uniform(0.6, 1))
        )
    return places


def _path(rng: Generator, place: Place, plan: Plan, walks: bool, others: list[Place]) -> list[Place]:
    """Places at even times through the scene: a walk that stops short of the others, a sway, or a seat."""
    if not walks:
        sways = rng.normal(0, 2, 1 + plan.seconds // 2) if rng.random() < 0.15 else [0]
        return [place._replace(azimuth_deg=place.azimuth_deg + sway) for sway in sways]
    knots, speed_deg_s = 1 + 3 * plan.seconds, rng.choice([-1, 1]) * log_uniform(rng, 4, 25)
    path = [place]
    while len(path) < knots:
        azimuth_deg = path[-1].azimuth_deg + speed_deg_s / 3
        if rng.random() < 0.02 or any(abs(turn_deg(other.azimuth_deg, azimuth_deg)) < 23 for other in others):
            speed_deg_s *= -rng.random()
            azimuth_deg = path[-1].azimuth_deg
        path.append(place._replace(azimuth_deg=azimuth_deg))
    return path


def _spans(rng: Generator, plan: Plan, lead_in_s: float) -> list[Span]:
    if plan.at_once:
        return [(lead_in_s + rng.exponential(0.7) * (rng.random() < 0.3) - 0.02, np.inf)]
    if plan.side_by_side:  # short turns, so that several fall in one window
        starts_s = lead_in_s + rng.uniform(0, 4.5) + np.array([0, rng.uniform(3, 8)])
        return [(start_s, start_s + rng.uniform(0.7, 2.2)) for start_s in starts_s]
    spans, start_s = [], lead_in_s + rng.uniform(-1, 1.5 * plan.talkers)
    while start_s < plan.seconds:
        end_s = start_s + (rng.uniform(0.25, 1) if rng.random() < 0.3 else rng.gamma(2, 1.3))
        spans.append((start_s, end_s))
        start_s = end_s + 0.3 + rng.exponential(1.3 * plan.talkers)
    return spans


def _gate(spans: list[Span], samples: int) -> Signal:
    time_s, gate = np.arange(samples, dtype=np.float32) / RATE_HZ, np.zeros(samples, np.float32)
    for start_s, end_s in spans:
        gate += np.clip(np.minimum(time_s - float(start_s), float(end_s) - time_s) / 0.02, 0, 1)
    return gate


def _recorded(rng: Generator, room: Room, sound: Signal) -> Signal:
    """Add the room's noise to `sound` (microphone, sample), whose speech is at unit level, and record it."""
    microphones, samples = sound.shape
    size = scipy.fft.next_fast_len(samples + 512, real=True)
    freqs_hz = np.fft.rfftfreq(size, 1 / RATE_HZ).astype(np.float32)
    spectra, dry = scipy.fft.rfft(sound, size), not room.rt60_s
    if not dry or rng.random() < 0.35:
        colour = amplitude(wiggle(rng, freqs_hz, 3)) / (np.maximum(freqs_hz, 80) / 500) ** rng.uniform(0.2, 1.2)
        noise = sum(
            scipy.fft.rfft(room.diffuse(300, 0.05, 0.4, np.inf), size)
            * rng.standard_normal(2 * len(freqs_hz), np.float32).view(np.complex64)
            for _ in range(min(microphones, 4))
        )
        noise = noise * colour
        level_db = -rng.uniform(6, 32) if rng.random() < 0.7 else -rng.uniform(30, 60)
        spectra += noise * (amplitude(level_db) * np.sqrt(size / np.mean(np.abs(noise) ** 2)))
    if rng.random() < 0.15:  # recorded at a low rate, or through a codec
        spectra *= 1 / (1 + (freqs_hz / rng.uniform(3300, 7000)) ** 16)
    shared_db = wiggle(rng, FREQS_HZ, 3 * room.flaws)
    for spectrum in spectra:
        gain = amplitude(rng.normal(0, 0.5 + 1.3 * room.flaws) + wiggle(rng, FREQS_HZ, room.flaws) + shared_db)
        high_pass = (
            1j * FREQS_HZ / (1j * FREQS_HZ + rng.uniform(15, 50 + 40 * room.flaws)) if room.flaws or not dry else 1
        )
        response = gain * high_pass * np.exp(1j * wiggle(rng, FREQS_HZ, 0.04 * room.flaws))
        spectrum *= response.astype(np.complex64)[np.rint(freqs_hz / FREQS_HZ[1]).astype(int)]
    audio = scipy.fft.irfft(spectra, size)[:, :samples]
    if rng.random() < 0.12:  # mains hum or a whine, alike on every channel
        phase = 2 * np.pi * rng.choice([50, 60, log_uniform(rng, 100, 5000)]) * np.arange(samples) / RATE_HZ
        hum = np.tanh(log_uniform(rng, 1, 30) * np.sin(phase)) + rng.random() ** 2 * rng.standard_normal(samples)
        audio += amplitude(-rng.uniform(3, 35)) * hum.astype(np.float32)
    hiss_db = -rng.uniform(7, 32) if dry and rng.random() < 0.7 else -rng.uniform(25, 50 if rng.random() < 0.7 else 80)
    audio += amplitude(hiss_db) * rng.standard_normal(audio.shape, np.float32)
    return np.ascontiguousarray(0.02 * audio.T)
