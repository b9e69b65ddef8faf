"""Seeded scenes: who talks when and where, what else makes noise, and what the microphones make of it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.random import Generator

from srccount_rt.arrays.geometry import MOUNTS, Array
from srccount_rt.frontend.grid import RATE_HZ, STEP_S, STEP_SAMPLES

from . import people, sounds, wear
from .acoustics import FREQS_HZ, RESPONSE_SAMPLES, Place, Room, heading, play
from .people import Span
from .plans import Plan
from .sounds import BLOCK_SAMPLES, Signal, amplitude, log_uniform, unit, wiggle


class Library(NamedTuple):
    """Folders of sounds. Each is drawn from equally often."""

    speech: Sequence[Path]
    noise: Sequence[Path]


class Take(NamedTuple):
    """What the array recorded, with the truth for each step."""

    array: Array
    audio: Signal  # (sample, microphone)
    directions: Signal  # (step, talker, 3): where each is, talking or not
    voiced: Signal  # (step, talker): the share of the step in which each made a sound


def render(rng: Generator, plan: Plan, library: Library) -> Take:
    room = (wear.WornRoom if plan.worn else Room)(rng, plan.positions_m, plan.flaws, plan.rt60_s, plan.mount)
    samples, steps = plan.seconds * RATE_HZ, round(plan.seconds / STEP_S)
    sound = np.zeros((len(plan.positions_m), samples), np.float32)
    directions, voiced = np.zeros((steps, plan.talkers, 3), np.float32), np.zeros((steps, plan.talkers), np.float32)
    places, range_db = people.places_for(rng, plan, room), rng.uniform(0, 5)
    for who, spans in enumerate(people.spans_for(rng, plan)):
        gate = _gate(spans, samples)
        voice = sounds.speech(rng, library.speech, samples)
        heard = sounds.audible_blocks(voice) & (gate[BLOCK_SAMPLES // 2 :: BLOCK_SAMPLES] > 0.5)
        voiced[:, who] = heard.reshape(steps, STEP_SAMPLES // BLOCK_SAMPLES).mean(1)
        voice *= gate * amplitude(rng.uniform(-range_db, range_db))
        voice *= room.distance_m(places[who]) ** (-0.7 * bool(plan.rt60_s))
        if plan.meeting:
            _take_turns(rng, room, voice, spans, people.poses_of(rng, places[who], plan), sound, directions[:, who])
            continue
        walks, others = plan.walker and who == 0, places[1 : plan.talkers]
        path = people.walk_of(rng, places[who], plan, others) if walks else people.sway_of(rng, places[who], plan)
        knots = np.array([heading(place.azimuth_deg, place.elevation_deg) for place in path])
        for axis in range(3):
            directions[:, who, axis] = np.interp(np.linspace(0, len(path) - 1, steps), range(len(path)), knots[:, axis])
        sound += play(voice, room.responses(path))
    talking = max(float(voiced.max(1, initial=0).mean()), 0.05)
    sound /= np.float32(sound.std() / np.sqrt(talking) if sound.any() else 1)
    for place in places[plan.talkers :]:
        noise = sounds.non_speech(rng, library.noise, samples)
        if plan.sudden:
            start_s = rng.uniform(0.5, plan.seconds - 1)
            noise = unit(noise) * _gate([(start_s, start_s + log_uniform(rng, 0.1, 8))], samples)
        noise = play(noise, room.responses([place]))
        sound += (noise if plan.sudden else unit(noise)) * amplitude(
            rng.uniform(-20, 0) if plan.talkers else rng.uniform(-10, 10)
        )
    if plan.worn:
        sound += wear.background(rng, room, library.speech, library.noise, samples)
    if rng.random() < 0.06:
        sound += wear.handling(rng, room, samples)
    audio = _recorded(rng, room, sound)
    array = Array(positions_m=plan.positions_m @ MOUNTS[plan.mount], mount=plan.mount)
    return Take(array, wear.mishandled(rng, audio) if plan.worn else audio, directions, voiced)


def _take_turns(
    rng: Generator, room: Room, voice: Signal, spans: list[Span], poses: list[Place], sound: Signal, directions: Signal
) -> None:
    """Add each turn to `sound` (microphone, sample) in one of the poses, and note its `directions` (step, 3)."""
    responses = room.responses(poses)
    directions[:] = heading(poses[0].azimuth_deg, poses[0].elevation_deg)
    for start_s, end_s in spans:
        pose, start = rng.integers(len(poses)), round(start_s * RATE_HZ)
        heard = sound[:, start : round(end_s * RATE_HZ) + RESPONSE_SAMPLES]
        turn = voice[start : min(round(end_s * RATE_HZ), len(voice))]
        if len(turn):
            heard += play(np.pad(turn, (0, heard.shape[1] - len(turn))), responses[pose : pose + 1])
            directions[start // STEP_SAMPLES :] = heading(poses[pose].azimuth_deg, poses[pose].elevation_deg)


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
