"""Talkers and noises around an array, and the audio that it would record."""

import math
from collections.abc import Iterator
from functools import lru_cache

import msgspec
import numpy as np

from srccount_rt.arrays.angles import wrap_deg
from srccount_rt.arrays.geometry import Array
from srccount_rt.frontend.grid import RATE_HZ
from srccount_rt.simulation.acoustics import impulse_response, response_frames
from srccount_rt.simulation.voices import voice_clip

SPEECH_DB = -30.0
FADE_S = 0.01
SEATED_M = {"table": 0.3, "ceiling": -1.5, "wall": -0.1}  # a mouth, above an array on each mount
STRIDE_DEG = 3.0  # a walk fades from one impulse response to the next, this far apart
NOISE_LOOP_S = 16
NOISE_CORNER_HZ = 200.0  # a noise is white below this and pink above, like a fan


class Sound(msgspec.Struct, frozen=True):
    """Something that makes sound from one direction, in the room's frame."""

    azimuth_deg: float
    spans: tuple[tuple[float, float], ...] | None = None  # (start, end) in seconds, in order; None is all the time
    level_db: float = SPEECH_DB  # RMS of the direct sound at the array, relative to full scale
    end_azimuth_deg: float | None = None  # it moves here at a steady pace, from its first start to its last end
    distance_m: float = 1.5  # along the floor
    height_m: float | None = None  # above the array, so negative under a ceiling; None is a seated person's mouth

    def height_above_m(self, array: Array) -> float:
        return SEATED_M[array.mount or "table"] if self.height_m is None else self.height_m


class Talker(Sound, frozen=True):
    voice: int | None = None  # None gives each talker of a scene the next voice


class Noise(Sound, frozen=True):
    band_hz: tuple[float, float] = (0.0, 8000.0)


class Scene(msgspec.Struct, frozen=True):
    duration_s: float
    talkers: tuple[Talker, ...] = ()
    noises: tuple[Noise, ...] = ()
    rt60_s: float = 0.0  # 0 is no echo at all
    floor_db: float = -65.0  # white noise of each microphone's own
    seed: int = 0

    def spans(self, sound: Sound) -> tuple[tuple[float, float], ...]:
        """When a sound is heard within this scene."""
        spans = ((0.0, self.duration_s),) if sound.spans is None else sound.spans
        return tuple((start, min(end, self.duration_s)) for start, end in spans if start < self.duration_s)

    def progress(self, sound: Sound, time_s: float | np.ndarray) -> np.ndarray:
        """How much of its walk a sound has behind it, from 0 to 1."""
        spans = self.spans(sound) or ((0.0, self.duration_s),)
        return np.asarray(np.interp(time_s, (spans[0][0], spans[-1][1]), (0.0, 1.0)))

    def azimuth_deg(self, sound: Sound, time_s: float) -> float:
        walk_deg = _walk_deg(sound)
        return wrap_deg(sound.azimuth_deg + (walk_deg and walk_deg * float(self.progress(sound, time_s))))

    def spoken_s(self, talker: Talker, from_s: float, to_s: float) -> float:
        """For how long a talker spoke between two times."""
        return sum(max(0.0, min(end, to_s) - max(start, from_s)) for start, end in self.spans(talker))


def render(scene: Scene, array: Array, rate_hz: int = RATE_HZ) -> np.ndarray:
    """float32 (frames, array.channels_needed). Channels that carry no microphone are zero."""
    return np.concatenate(list(render_blocks(scene, array, rate_hz)))


def render_blocks(scene: Scene, array: Array, rate_hz: int = RATE_HZ) -> Iterator[np.ndarray]:
    """The same, a few seconds at a time, by overlap-add: memory does not grow with the scene's length."""
    random = np.random.default_rng(scene.seed)
    tail_frames = response_frames(scene.rt60_s, rate_hz)
    fft_frames = 2 ** math.ceil(math.log2(max(4 * tail_frames, rate_hz)))
    clips = [voice_clip(n if talker.voice is None else talker.voice, rate_hz) for n, talker in enumerate(scene.talkers)]
    clips += [_noise_clip(noise, rate_hz, random) for noise in scene.noises]
    sounds = (*scene.talkers, *scene.noises)
    players = [_Player(scene, *pair, array, rate_hz, fft_frames) for pair in zip(sounds, clips, strict=True)]
    channels = list(array.microphone_channels(array.channels_needed))
    floors = (10 ** (scene.floor_db / 20) / np.abs(array.gains)).astype(np.float32)

    total_frames = round(scene.duration_s * rate_hz)
    tail: np.ndarray = np.zeros((array.microphones, tail_frames), np.float32)
    for start in range(0, total_frames, fft_frames - tail_frames):
        frames = min(fft_frames - tail_frames, total_frames - start)
        spectra = np.zeros((array.microphones, fft_frames // 2 + 1), np.complex64)
        for player in players:
            player.add_to(spectra, start, frames)
        heard = np.fft.irfft(spectra)  # (mics, fft_frames)
        heard[:, :tail_frames] += tail
        tail = heard[:, frames : frames + tail_frames]
        block = np.zeros((frames, array.channels_needed), np.float32)
        block[:, channels] = heard[:, :frames].T + floors * random.standard_normal((frames, len(floors)), np.float32)
        yield block


class _Player:
    """Plays a clip in a loop during a sound's spans, from wherever that sound is."""

    def __init__(
        self, scene: Scene, sound: Sound, clip: np.ndarray, array: Array, rate_hz: int, fft_frames: int
    ) -> None:
        self._scene, self._sound, self._array = scene, sound, array
        self._rate_hz, self._fft_frames = rate_hz, fft_frames
        self._clip = clip * np.float32(10 ** (sound.level_db / 20))
        self._spans = np.rint(np.reshape(scene.spans(sound), (-1, 2)) * rate_hz).astype(np.int64)  # in frames
        self._played_frames = 0
        self._strides = math.ceil(abs(_walk_deg(sound)) / STRIDE_DEG)
        self._transfer = lru_cache(maxsize=2)(self._compute_transfer)

    def add_to(self, spectra: np.ndarray, start: int, frames: int) -> None:
        dry = self._dry(start, frames)
        if not dry.any():
            return
        times_s = np.arange(start, start + frames) / self._rate_hz
        strides = self._strides * self._scene.progress(self._sound, times_s) if self._strides else np.zeros(1)
        for stride in range(math.floor(strides[0]), math.ceil(strides[-1]) + 1):
            share = np.maximum(0, 1 - np.abs(strides - stride)).astype(np.float32)
            spectra += self._transfer(stride) * np.fft.rfft(dry * share, self._fft_frames)

    def _dry(self, start: int, frames: int) -> np.ndarray:
        dry = np.zeros(frames, np.float32)
        for first, last in self._spans[(self._spans[:, 0] < start + frames) & (self._spans[:, 1] > start)]:
            heard = np.arange(max(first, start), min(last, start + frames))
            fade = np.minimum(1, np.minimum(heard - first, last - heard) / (FADE_S * self._rate_hz))
            dry[heard - start] = fade * self._clip[(self._played_frames + np.arange(len(heard))) % len(self._clip)]
            self._played_frames += len(heard)
        return dry

    def _compute_transfer(self, stride: int) -> np.ndarray:
        """(mics, bins) from one place on the walk."""
        sound = self._sound
        walked_deg = _walk_deg(sound) * stride / max(1, self._strides)
        angle = math.radians(sound.azimuth_deg + walked_deg - self._array.rotation_deg)
        height_m = sound.height_above_m(self._array)
        source_m = np.array([sound.distance_m * math.cos(angle), sound.distance_m * math.sin(angle), height_m])
        return np.fft.rfft(impulse_response(source_m, self._array, self._scene.rt60_s, self._rate_hz), self._fft_frames)


def _walk_deg(sound: Sound) -> float:
    """As written, so that 350 to 370 crosses 0 and 350 to 10 goes the long way round."""
    return 0.0 if sound.end_azimuth_deg is None else sound.end_azimuth_deg - sound.azimuth_deg


def _noise_clip(noise: Noise, rate_hz: int, random: np.random.Generator) -> np.ndarray:
    """Made in the frequency domain, so that it loops without a seam. Its RMS is 1."""
    frequencies_hz = np.fft.rfftfreq(NOISE_LOOP_S * rate_hz, 1 / rate_hz)
    in_band = (noise.band_hz[0] < frequencies_hz) & (frequencies_hz < noise.band_hz[1])
    spectrum = random.standard_normal((len(frequencies_hz), 2)) @ [1, 1j]
    clip = np.fft.irfft(spectrum * in_band / np.sqrt(np.maximum(frequencies_hz, NOISE_CORNER_HZ)))
    return (clip / clip.std()).astype(np.float32)
