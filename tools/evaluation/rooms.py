"""Rooms rendered by pyroomacoustics, with microphones that are never quite as their array file says."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.signal import oaconvolve

from srccount_rt.arrays.geometry import SPEED_OF_SOUND_M_S, Array
from srccount_rt.frontend.grid import RATE_HZ
from srccount_rt.simulation.acoustics import microphones_m
from srccount_rt.simulation.clips import Take
from srccount_rt.simulation.labels import TOLERANCE_DEG, Label, Spans, Truth, cut, label_at
from srccount_rt.simulation.sounds import Playback

SPEECH_DB = -32.0  # of the direct sound, 1 m from a mouth
HISS_DB = -78.0
REFERENCE_DB = -24.0
MOST_ORDER = 36
GLASS_ABSORPTION = 0.04
BANDS = 500  # within each, diffuse noise has one coherence matrix


class Sound(NamedTuple):
    clip: np.ndarray  # at an RMS of 1
    spans: Spans
    stops_m: np.ndarray  # (stops, 3) in the room, passed at an even pace from the first start to the last end
    gain_db: float = 0.0  # against usual speech
    name: str | None = None


@dataclass
class Room:
    seconds: float
    size_m: np.ndarray
    rt60_s: float
    array: Array  # with its `at`
    talkers: list[Sound] = field(default_factory=list)
    noises: list[Sound] = field(default_factory=list)
    far_end: Sound | None = None
    noise_db: float = -20.0  # diffuse, against the direct sound of usual speech 1.5 m away
    has_glass: bool = False
    wear: float = 1.0  # 1 is microphones that differ by 0.5 dB and sit 0.2 mm off
    tolerance_deg: float = TOLERANCE_DEG


def record(room: Room, rng: Generator) -> Take:
    array, frames = room.array, round(room.seconds * RATE_HZ)
    assert array.at
    places_m = array.at + microphones_m(array, array.rotation_deg)
    places_m += 2e-4 * room.wear * rng.standard_normal(places_m.shape)
    audio = np.zeros((frames, array.channels_needed), np.float32)
    heard = _diffuse_noise(rng, places_m, frames) * 10 ** ((SPEECH_DB + room.noise_db) / 20) / 1.5
    for sound in room.talkers + room.noises:
        heard += _heard(room, sound, _playback(sound).read(0, frames), places_m)
    if room.far_end:
        dry = _playback(room.far_end).read(0, frames)
        audio[:, list(array.playback_channels)] = dry[:, None] * 10 ** (REFERENCE_DB / 20)
        heard += _heard(room, room.far_end, _through_loudspeaker(rng, dry), places_m)
    heard = _through_microphones(rng, heard, room.wear) + 10 ** (HISS_DB / 20) * rng.standard_normal(heard.shape)
    audio[:, list(array.microphone_channels(array.channels_needed))] = heard.T * min(1, 0.9 / np.abs(heard).max())
    truth = Truth(
        tuple(_label(room, sound) for sound in room.talkers),
        tuple(_label(room, sound) for sound in room.noises),
        room.far_end and _label(room, room.far_end),
        tolerance_deg=room.tolerance_deg,
    )
    notes = {"size_m": room.size_m.round(2).tolist(), "rt60_s": round(room.rt60_s, 2)}
    return Take(array, truth, [audio], room.seconds, RATE_HZ, notes)


def _playback(sound: Sound) -> Playback:
    return Playback(sound.clip, sound.spans, RATE_HZ)


def _times_s(sound: Sound) -> np.ndarray:
    return np.linspace(sound.spans[0][0], sound.spans[-1][1], len(sound.stops_m))


def _label(room: Room, sound: Sound) -> Label:
    assert room.array.at
    spans = cut(_playback(sound).sounding(), room.seconds)
    return label_at(sound.stops_m, _times_s(sound), room.array.at, spans, sound.name)


def _heard(room: Room, sound: Sound, dry: np.ndarray, places_m: np.ndarray) -> np.ndarray:
    """(mics, frames). A walk fades from each stop to the next."""
    heard = np.zeros((len(places_m), len(dry)), np.float32)
    stops = np.interp(np.arange(len(dry)) / RATE_HZ, _times_s(sound), np.arange(len(sound.stops_m)))
    for stop, responses in enumerate(_responses(room, sound.stops_m, places_m)):
        share = (dry * np.maximum(0, 1 - np.abs(stops - stop))).astype(np.float32)
        for start_s, end_s in sound.spans:
            start = round(start_s * RATE_HZ)
            if len(sounding := np.flatnonzero(share[start : round(end_s * RATE_HZ)])):
                first, last = start + sounding[[0, -1]]
                wet = oaconvolve(share[None, first : last + 1], responses, axes=1)[:, : len(dry) - first]
                heard[:, first : first + wet.shape[1]] += wet
    return heard * np.float32(10 ** ((SPEECH_DB + sound.gain_db) / 20))


def _responses(room: Room, stops_m: np.ndarray, places_m: np.ndarray) -> np.ndarray:
    """(stops, mics, frames), with a gain of 1 for the direct sound at 1 m."""
    import pyroomacoustics as pra  # slow to import, and cached clips don't need it

    pra.constants.set("num_threads", 1)
    absorption, order = pra.inverse_sabine(room.rt60_s, room.size_m) if room.rt60_s else (1.0, 0)
    walls = dict.fromkeys(("east", "west", "north", "south", "ceiling", "floor"), absorption)
    if room.has_glass:
        walls["north"] = GLASS_ABSORPTION
    # Half of the order that reaches -60 dB in every direction gives the same decay down to about -35 dB.
    box = pra.ShoeBox(
        room.size_m, fs=RATE_HZ, materials=pra.make_materials(**walls), max_order=min(math.ceil(order / 2), MOST_ORDER)
    )
    box.set_sound_speed(SPEED_OF_SOUND_M_S)
    box.add_microphone_array(places_m.T)
    for stop_m in stops_m:
        box.add_source(stop_m)
    box.compute_rir()
    frames = min(len(response) for of_microphone in box.rir for response in of_microphone)
    return np.array([[each[:frames] for each in of_microphone] for of_microphone in box.rir], np.float32).swapaxes(0, 1)


def _diffuse_noise(rng: Generator, places_m: np.ndarray, frames: int) -> np.ndarray:
    """(mics, frames) at an RMS of 1: pink, and from all sides, so its coherence is sinc(2 f d / c)."""
    bins = frames // 2 // BANDS + 1
    frequencies_hz = (np.arange(BANDS) + 0.5) * bins * RATE_HZ / frames
    distances_m = np.linalg.norm(places_m[:, None] - places_m, axis=2)
    powers, modes = np.linalg.eigh(np.sinc(2 * frequencies_hz[:, None, None] * distances_m / SPEED_OF_SOUND_M_S))
    mixing = modes * np.sqrt(np.maximum(powers, 0) / np.maximum(frequencies_hz, 100)[:, None])[:, None]
    white = rng.standard_normal((BANDS, len(places_m), 2 * bins), np.float32)
    spectra = (mixing.astype(np.float32) @ white).view(np.complex64)  # (bands, mics, bins)
    noise = np.fft.irfft(spectra.swapaxes(0, 1).reshape(len(places_m), -1), frames)
    return noise / noise.std()


def _through_loudspeaker(rng: Generator, dry: np.ndarray) -> np.ndarray:
    """Late, and with its peaks flattened."""
    peak = rng.uniform(2.5, 6)
    return np.pad(peak * np.tanh(dry / peak), (round(rng.uniform(0.005, 0.12) * RATE_HZ), 0))[: len(dry)]


def _through_microphones(rng: Generator, heard: np.ndarray, wear: float) -> np.ndarray:
    """Each has a gain of its own, and a faint echo in its case that ripples its level and phase."""
    filters = 0.004 * wear * rng.standard_normal((len(heard), 8))
    filters[:, 0] = 10 ** (0.5 * wear * rng.standard_normal(len(heard)) / 20)
    return np.array([np.convolve(channel, taps)[: len(channel)] for channel, taps in zip(heard, filters, strict=True)])
