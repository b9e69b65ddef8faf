"""From a scene file to what each of its arrays records, with the truth."""

import itertools
import math
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from srccount_rt._util.text import printable
from srccount_rt.arrays.geometry import Array
from srccount_rt.errors import InputError
from srccount_rt.frontend.grid import WINDOW_S
from srccount_rt.simulation.acoustics import Box
from srccount_rt.simulation.clips import Take
from srccount_rt.simulation.faults import FAULTS
from srccount_rt.simulation.labels import Label, Spans, Truth, cut, joined, label_at
from srccount_rt.simulation.mixing import Emitter, mix
from srccount_rt.simulation.scene import SPEECH_DB, STRIDE_DEG
from srccount_rt.simulation.script import LEAST_DISTANCE_M, Actor, FarEnd, Fault, Person, Script, read_script
from srccount_rt.simulation.sounds import Playback, fan_clip, recorded_clip
from srccount_rt.simulation.voices import voice_clip

DEFAULT_DURATION_S = 10.0
REFERENCE_DB = -24.0
LEAST_STRIDE_M = 0.05


class _Part(NamedTuple):
    """What an actor plays, and when."""

    actor: Actor
    clip: np.ndarray
    spans: Spans


def stage(path: Path, rate_hz: int, **overrides: Any) -> dict[str, Take]:
    """A take for each array, by its name. `overrides` replace keys of the file."""
    script, arrays = read_script(path, **overrides)
    random = np.random.default_rng(script.seed)
    recorded = cache(lambda name: recorded_clip(path.parent / name, rate_hz))
    clips, spans = [], []
    for number, actor in enumerate(script.actors):
        if actor.audio:
            try:
                clips.append(recorded(actor.audio))
            except InputError as error:
                raise InputError(f"{printable(path)}: {error}") from None
        elif isinstance(actor, Person):
            clips.append(voice_clip(script.seed + number if actor.voice is None else actor.voice, rate_hz))
        else:
            clips.append(fan_clip(rate_hz, random))
        plays_once = actor.audio and actor.spans is None
        spans.append(((0.0, len(clips[-1]) / rate_hz),) if plays_once else actor.spans)
    duration_s = script.duration_s or _last_time_s(script, spans)
    parts = [_Part(*each[:2], cut(each[2], duration_s)) for each in zip(script.actors, clips, spans, strict=True)]
    recordings = tuple(path.parent / actor.audio for actor in script.actors if actor.audio)
    return {
        name: _take(script, parts, name, array, duration_s, rate_hz)._replace(recordings=recordings)
        for name, array in arrays.items()
    }


def _last_time_s(script: Script, spans: list[Spans | None]) -> float:
    ends_s = [each[-1][1] for each in spans if each] + [actor.path[-1][0] for actor in script.actors if actor.path]
    return max(0.1, max(ends_s, default=DEFAULT_DURATION_S))


def _take(script: Script, parts: list[_Part], name: str, array: Array, duration_s: float, rate_hz: int) -> Take:
    assert array.at
    emitters, reference = [], None
    labels: dict[str, list[Label]] = {kind.kind: [] for kind in (Person, Actor, FarEnd)}
    for actor, clip, spans in parts:
        if isinstance(actor, FarEnd):
            reference = Playback(clip, spans, rate_hz, REFERENCE_DB) if actor.reference else None
            spans = tuple((start + actor.delay_s, end + actor.delay_s) for start, end in spans)
        playback = Playback(clip, spans, rate_hz, actor.level_db)
        stops = _stops(actor.waypoints, np.array(array.at))
        times_s, offsets_m = stops[:, 0], stops[:, 1:] - array.at
        gains = 1 / np.maximum(np.linalg.norm(offsets_m, axis=1), LEAST_DISTANCE_M)
        emitters.append(Emitter(playback, offsets_m, times_s, gains))
        heard = cut(playback.sounding() if actor.audio else spans, duration_s)
        labels[actor.kind].append(label_at(stops[:, 1:], times_s, array.at, heard, actor.name))

    faults = [fault for fault in script.faults if fault.array in (None, name)]
    # Nothing can be heard while every microphone is out, and the window takes as long again to fill.
    deaf = [(each.from_s, each.to_s + WINDOW_S) for each in faults if each.channel is None and each.kind != "clipping"]
    far_end = next(iter(labels[FarEnd.kind]), None)
    truth = Truth(tuple(labels[Person.kind]), tuple(labels[Actor.kind]), far_end, joined(deaf))
    random = np.random.default_rng([script.seed, *name.encode()])
    blocks = mix(
        emitters,
        array,
        Box(script.size_m, array.at, array.rotation_deg),
        rt60_s=script.rt60_s,
        floor_db=SPEECH_DB - script.snr_db,
        duration_s=duration_s,
        rate_hz=rate_hz,
        random=random,
    )
    recorded = _as_recorded(blocks, array, reference, faults, rate_hz, random.spawn(1)[0])
    return Take(array, truth, recorded, duration_s, rate_hz, {"faults": faults})


def _stops(waypoints: np.ndarray, centre_m: np.ndarray) -> np.ndarray:
    """(stops, 4) of time, x, y and z: the waypoints, and enough between them that the array hears a smooth walk."""
    stops = [waypoints[0]]
    for start, end in itertools.pairwise(waypoints):
        length_m, walked_m = math.dist(start[1:], end[1:]), 0.0
        while True:
            walked_m += max(LEAST_STRIDE_M, math.radians(STRIDE_DEG) * math.dist(stops[-1][1:], centre_m))
            if walked_m >= length_m - LEAST_STRIDE_M / 2:
                break
            stops.append(start + (end - start) * walked_m / length_m)
        stops.append(end)
    return np.array(stops)


def _as_recorded(
    blocks: Iterator[np.ndarray],
    array: Array,
    reference: Playback | None,
    faults: list[Fault],
    rate_hz: int,
    random: np.random.Generator,
) -> Iterator[np.ndarray]:
    """With the far end's reference on the playback channels, and with the faults."""
    start = 0
    for block in blocks:
        if reference:
            block[:, list(array.playback_channels)] = reference.read(start, len(block))[:, None]
        for fault in faults:
            frames = slice(*(max(0, round(time_s * rate_hz) - start) for time_s in (fault.from_s, fault.to_s)))
            channels = [fault.channel] if fault.channel is not None else list(array.microphone_channels(block.shape[1]))
            block[frames, channels] = FAULTS[fault.kind](block[frames, channels], random)
        start += len(block)
        yield block
