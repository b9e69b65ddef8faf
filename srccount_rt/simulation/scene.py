"""Talkers and noises by their direction from one array, and the audio that it would record."""

import math
from collections.abc import Iterator

import msgspec
import numpy as np

from srccount_rt.arrays.angles import heading, wrap_deg
from srccount_rt.arrays.geometry import Array
from srccount_rt.frontend.grid import RATE_HZ
from srccount_rt.simulation.labels import Label, Spans, Truth, cut, label_at
from srccount_rt.simulation.mixing import Emitter, mix
from srccount_rt.simulation.sounds import Playback, fan_clip
from srccount_rt.simulation.voices import voice_clip

SPEECH_DB = -30.0
SEATED_M = {"table": 0.3, "ceiling": -1.5, "wall": -0.1}  # a mouth, above an array on each mount
STRIDE_DEG = 3.0  # a walk fades from one impulse response to the next, this far apart


class Sound(msgspec.Struct, frozen=True):
    """Something that makes sound from one direction, in the room's frame."""

    azimuth_deg: float
    spans: Spans | None = None  # (start, end) in seconds, in order; None is all the time
    level_db: float = SPEECH_DB  # RMS of the direct sound at the array, relative to full scale
    end_azimuth_deg: float | None = None  # it moves here at a steady pace, from its first start to its last end
    distance_m: float = 1.5  # along the floor
    height_m: float | None = None  # above the array, so negative under a ceiling; None is a seated person's mouth

    @property
    def walk_deg(self) -> float:
        """As written, so that 350 to 370 crosses 0 and 350 to 10 goes the long way round."""
        return 0.0 if self.end_azimuth_deg is None else self.end_azimuth_deg - self.azimuth_deg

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
    rt60_s: float = 0.0  # 0 is no reverberation at all
    floor_db: float = -65.0  # white noise of each microphone's own
    seed: int = 0

    def spans(self, sound: Sound) -> Spans:
        """When a sound is heard within this scene."""
        return cut(sound.spans, self.duration_s)

    def azimuth_deg(self, sound: Sound, time_s: float) -> float:
        return wrap_deg(sound.azimuth_deg + float(np.interp(time_s, self._walk_s(sound), (0.0, sound.walk_deg))))

    def truth(self, array: Array | None = None) -> Truth:
        """With elevations if the array is given, and with positions if that has an `at`."""
        talkers, noises = (tuple(self._label(each, array) for each in kind) for kind in (self.talkers, self.noises))
        return Truth(talkers, noises)

    def stops(self, sound: Sound, array: Array, turned_deg: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """(stops, 3) places from the array's centre, in a frame that is turned so far, and (stops,) times."""
        stops = 1 + math.ceil(abs(sound.walk_deg) / STRIDE_DEG)
        azimuths_deg = sound.azimuth_deg + np.linspace(0, sound.walk_deg, stops) - turned_deg
        places_m = sound.distance_m * np.array([heading(azimuth_deg) for azimuth_deg in azimuths_deg])
        places_m[:, 2] = sound.height_above_m(array)
        return places_m, np.linspace(*self._walk_s(sound), stops)

    def _walk_s(self, sound: Sound) -> tuple[float, float]:
        spans = self.spans(sound) or ((0.0, self.duration_s),)
        return spans[0][0], spans[-1][1]

    def _label(self, sound: Sound, array: Array | None) -> Label:
        label = Label(self.spans(sound), sound.azimuth_deg, sound.end_azimuth_deg)
        if array is None:
            return label
        places_m, times_s = self.stops(sound, array)
        centre_m = array.at or (0.0, 0.0, 0.0)
        seen = label_at(places_m + centre_m, times_s, centre_m, label.spans)
        placed = {"position_m": seen.position_m, "path": seen.path} if array.at else {}
        return msgspec.structs.replace(label, elevation_deg=seen.elevation_deg, **placed)


def render(scene: Scene, array: Array, rate_hz: int = RATE_HZ) -> np.ndarray:
    """float32 (frames, array.channels_needed). Channels that carry no microphone are zero."""
    return np.concatenate(list(render_blocks(scene, array, rate_hz)))


def render_blocks(scene: Scene, array: Array, rate_hz: int = RATE_HZ) -> Iterator[np.ndarray]:
    """The same, a few seconds at a time: memory does not grow with the scene's length."""
    random = np.random.default_rng(scene.seed)
    clips = [voice_clip(n if talker.voice is None else talker.voice, rate_hz) for n, talker in enumerate(scene.talkers)]
    clips += [fan_clip(rate_hz, random, noise.band_hz) for noise in scene.noises]
    emitters = []
    for sound, clip in zip((*scene.talkers, *scene.noises), clips, strict=True):
        stops_m, times_s = scene.stops(sound, array, array.rotation_deg)  # the room turns with the array
        playback = Playback(clip, scene.spans(sound), rate_hz, sound.level_db)
        emitters.append(Emitter(playback, stops_m, times_s, np.ones(len(times_s))))
    return mix(
        emitters,
        array,
        None,
        rt60_s=scene.rt60_s,
        floor_db=scene.floor_db,
        duration_s=scene.duration_s,
        rate_hz=rate_hz,
        random=random,
    )
