"""Scene files: a room, its arrays, who speaks where and when, and what goes wrong. docs/testing.md has the keys."""

import dataclasses
import itertools
import math
import re
from pathlib import Path
from typing import Annotated, Any, ClassVar

import msgspec
import numpy as np
from msgspec import Meta

from srccount_rt._util.text import printable, suggestion
from srccount_rt._util.toml_file import read_toml
from srccount_rt.arrays.files import load_array
from srccount_rt.arrays.geometry import Array
from srccount_rt.arrays.presets import DEFAULT_PRESET, preset_names
from srccount_rt.errors import InputError
from srccount_rt.simulation.acoustics import longest_rt60_s
from srccount_rt.simulation.faults import FAULTS

LONGEST_S = 24 * 3600
MOST_ARRAYS, MOST_SOUNDS, MOST_WALK_M = 8, 64, 500
SEATED_M, STANDING_M = 1.2, 1.6  # the height of a mouth
LEAST_DISTANCE_M = 0.1  # from a sound to an array's centre
NAME = re.compile(r"[\w-][\w .-]{0,39}")  # an array's goes into the names of files

Time = Annotated[float, Meta(ge=0, le=LONGEST_S)]
Metres = Annotated[float, Meta(ge=-1000, le=1000)]
Level = Annotated[float, Meta(ge=-120, le=0)]
Side = Annotated[float, Meta(ge=1.5, le=100)]


class Placement(msgspec.Struct, frozen=True):
    """An array in the room. Its other keys override those of the preset or array file."""

    array: str = DEFAULT_PRESET
    name: str | None = None
    mount: str | None = None
    at: tuple[Metres, Metres, Metres] | None = None
    rotation_deg: float | None = None


class Actor(msgspec.Struct, frozen=True):
    """Something that makes sound, from one place or along a path."""

    kind: ClassVar[str] = "noise"

    name: str | None = None
    at: Annotated[tuple[Metres, ...], Meta(min_length=2, max_length=3)] | None = None
    path: tuple[Annotated[tuple[float, ...], Meta(min_length=3, max_length=4)], ...] = ()  # [time, x, y] or with z
    spans: tuple[tuple[Time, Time], ...] | None = None
    audio: str | None = None
    level_db: Level = -40.0  # 1 m away

    @property
    def waypoints(self) -> np.ndarray:
        """(waypoints, 4): time, x, y and z."""
        if self.at:
            return np.array([[0.0, *self.at, SEATED_M][:4]])
        return np.array([[*waypoint, STANDING_M][:4] for waypoint in self.path])


class Person(Actor, frozen=True):
    kind = "person"

    level_db: Level = -26.0
    voice: Annotated[int, Meta(ge=0, le=1000)] | None = None


class FarEnd(Person, frozen=True):
    kind = "far end"

    delay_s: Annotated[float, Meta(ge=0, le=2)] = 0.03  # from the reference to the loudspeaker
    reference: bool = True


class Fault(msgspec.Struct, frozen=True):
    kind: str
    array: str | None = None  # its name; None is every array
    channel: int | None = None  # None is every microphone
    from_s: Time = 0.0
    to_s: Time = LONGEST_S


class Script(msgspec.Struct, frozen=True):
    size_m: tuple[Side, Side, Side]
    arrays: tuple[Placement, ...]
    people: tuple[Person, ...] = ()
    noises: tuple[Actor, ...] = ()
    far_end: FarEnd | None = None
    faults: tuple[Fault, ...] = ()
    duration_s: Annotated[float, Meta(ge=0.1, le=LONGEST_S)] | None = None
    rt60_s: Annotated[float, Meta(ge=0, le=2)] = 0.3
    snr_db: Annotated[float, Meta(ge=-10, le=100)] = 35.0
    seed: Annotated[int, Meta(ge=0, le=2**32)] = 0

    @property
    def actors(self) -> tuple[Actor, ...]:
        return (*self.people, *self.noises, *([self.far_end] if self.far_end else []))


_TABLES: dict[str, type[msgspec.Struct]] = {"arrays": Placement, "people": Person, "noises": Actor, "faults": Fault}


def read_script(path: Path, **overrides: Any) -> tuple[Script, dict[str, Array]]:
    """A checked scene, and its arrays by name, in their places. Paths in it are relative to its file."""
    script = msgspec.structs.replace(read_toml(path, Script, _TABLES), **overrides)
    try:
        if not 1 <= len(script.arrays) <= MOST_ARRAYS or len(script.actors) > MOST_SOUNDS:
            raise InputError(f"a scene has 1 to {MOST_ARRAYS} [[arrays]], and up to {MOST_SOUNDS} people and noises.")
        if script.rt60_s > (longest_s := longest_rt60_s(script.size_m)):
            raise InputError(f"so small a room can't ring for {script.rt60_s:g} s. Give `rt60_s` up to {longest_s:g}.")
        arrays = _arrays(script, path.parent)
        for actor in script.actors:
            _check_actor(actor, script, arrays)
        for fault in script.faults:
            _check_fault(fault, arrays)
    except InputError as error:
        raise InputError(f"{printable(path)}: {error}") from None
    return script, arrays


def _arrays(script: Script, folder: Path) -> dict[str, Array]:
    arrays: dict[str, Array] = {}
    for number, placement in enumerate(script.arrays, 1):
        keys = {key: value for key, value in msgspec.structs.asdict(placement).items() if value is not None}
        name, source = keys.pop("name", str(number)), keys.pop("array")
        if not NAME.fullmatch(name) or name.casefold() in map(str.casefold, arrays):
            raise InputError(
                f'the array "{printable(name[:80])}" needs a `name` of its own, of up to 40 letters, digits and dashes.'
            )
        array = dataclasses.replace(load_array(source if source in preset_names() else folder / source), **keys)
        if array.at is None:
            raise InputError(f'the array "{name}" has no place. Add `at = [x, y, z]`, in metres.')
        _check_inside(f'the array "{name}"', np.array([array.at]), script)
        if script.far_end and script.far_end.reference and not array.playback_channels:
            array = _with_reference(array)
        arrays[name] = array
    return arrays


def _with_reference(array: Array) -> Array:
    """With one more channel, for the far end."""
    channels = array.channels_needed
    return dataclasses.replace(
        array, channels=array.microphone_channels(channels), playback_channels=(channels,), input_channels=channels + 1
    )


def _check_actor(actor: Actor, script: Script, arrays: dict[str, Array]) -> None:
    who = f'the {actor.kind} "{printable(actor.name[:80])}"' if actor.name else f"a {actor.kind}"
    if bool(actor.at) == bool(actor.path):
        raise InputError(f"{who} needs either `at = [x, y]` or `path = [[time, x, y], ...]`.")
    if isinstance(actor, Person) and actor.audio and actor.voice is not None:
        raise InputError(f"{who} has both `audio` and a `voice`. Give one or the other.")
    times_s, places_m = actor.waypoints[:, 0], actor.waypoints[:, 1:]
    if not ((np.diff(times_s) > 0).all() and times_s[0] >= 0 and times_s[-1] <= LONGEST_S):
        raise InputError(f"the times in the `path` of {who} must rise, from 0 to {LONGEST_S} s. Write [time, x, y].")
    edges_s = list(itertools.chain(*actor.spans or ()))
    if edges_s != sorted(edges_s) or any(start == end for start, end in actor.spans or ()):
        raise InputError(f"the times in the `spans` of {who} must rise. Write [[start, end], [start, end]].")
    _check_inside(who, places_m, script)
    if np.linalg.norm(np.diff(places_m, axis=0), axis=1).sum() > MOST_WALK_M:
        raise InputError(f"the `path` of {who} is longer than {MOST_WALK_M} m. Shorten it.")
    for (name, array), place_m in itertools.product(arrays.items(), places_m):
        if array.at and math.dist(array.at, place_m) < LEAST_DISTANCE_M:
            raise InputError(f'{who} is inside the array "{name}". Move it {LEAST_DISTANCE_M:g} m away or more.')


def _check_inside(who: str, places_m: np.ndarray, script: Script) -> None:
    for place_m in places_m[~((places_m >= 0) & (places_m <= script.size_m)).all(axis=1)]:
        raise InputError(
            f"{who} is at {place_m.tolist()}, outside the room. Give metres, from [0, 0, 0] to {list(script.size_m)}."
        )


def _check_fault(fault: Fault, arrays: dict[str, Array]) -> None:
    if fault.kind not in FAULTS:
        raise InputError(f'unknown `kind` of fault "{printable(fault.kind[:80])}". {suggestion(fault.kind, FAULTS)}')
    if fault.array is not None and fault.array not in arrays:
        raise InputError(f'no array has the `name` "{printable(fault.array[:80])}". {suggestion(fault.array, arrays)}')
    if fault.to_s <= fault.from_s:
        raise InputError(f'the fault "{fault.kind}" must end after it starts. Make `to_s` more than `from_s`.')
    if fault.kind == "dead" and fault.channel is None:
        raise InputError('the fault "dead" needs a `channel`. To silence every microphone, use "mute".')
    for name, array in arrays.items():
        if fault.array in (None, name) and not 0 <= (fault.channel or 0) < array.channels_needed:
            raise InputError(
                f'the array "{name}" has no `channel` {fault.channel}. Give 0 to {array.channels_needed - 1}.'
            )
