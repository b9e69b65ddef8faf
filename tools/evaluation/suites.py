"""The kinds of room that are scored. Each suite draws its n-th room from a seeded generator."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from srccount_rt.arrays.angles import heading
from srccount_rt.arrays.files import load_array
from srccount_rt.arrays.geometry import Array
from srccount_rt.simulation.labels import Spans, joined
from tools.evaluation.rooms import Room, Sound
from tools.evaluation.sounds import Library

SHORT_S, MEETING_S = 8.0, 60.0
APART_DEG = 25.0
STRIDE_DEG = 3.0
PUCK = "respeaker-usb-v2"
ON_SALE = (PUCK, "respeaker-6-circular", "minidsp-uma8", "matrix-voice", "azure-kinect", "respeaker-xvf3800")


class Draw:
    """One room in the making."""

    def __init__(self, rng: Generator, number: int, library: Library) -> None:
        self.rng, self.number, self._library, self._voices = rng, number, library, library.voices(rng)

    def room(
        self,
        array: Array | str,
        seconds: float = SHORT_S,
        least_m: Sequence[float] = (5.8, 5.8, 2.6),
        rt60_s: tuple[float, float] = (0.25, 0.7),
    ) -> Room:
        """Up to a third larger than `least_m`, with the array on a table near its middle, turned any way."""
        rng = self.rng
        size_m = least_m * rng.uniform(1, 1.33, 3)
        x, y = size_m[:2] / 2 + rng.uniform(-0.3, 0.3, 2)
        at = (x, y, rng.uniform(0.75, 0.95))
        placed = replace(load_array(array), mount="table", at=at, rotation_deg=round(rng.uniform(0, 360), 1))
        return Room(
            seconds, size_m, rng.uniform(*rt60_s), placed, noise_db=-rng.uniform(10, 30), has_glass=rng.random() < 0.5
        )

    def around(self, room: Room, places: int, distance_m: tuple[float, float] = (0.8, 2.5)) -> list[np.ndarray]:
        """Seated mouths on all sides of the array, at least APART_DEG from each other."""
        gaps_deg = APART_DEG + (360 - places * APART_DEG) * self.rng.dirichlet(np.ones(places))
        azimuths_deg = self.rng.permutation(self.rng.uniform(0, 360) + np.cumsum(gaps_deg))
        return [
            _toward(room, azimuth_deg, self.rng.uniform(*distance_m), self.mouth_m()) for azimuth_deg in azimuths_deg
        ]

    def mouth_m(self) -> float:
        return self.rng.uniform(1.1, 1.3)

    def seat(self, x_m: float, y_m: float) -> np.ndarray:
        """Nobody sits in the very middle of their chair."""
        return np.array([x_m, y_m, self.mouth_m()]) + self.rng.uniform(-0.05, 0.05, 3)

    def talker(self, stops_m: np.ndarray, spans: Spans) -> Sound:
        return Sound(next(self._voices), spans, np.atleast_2d(stops_m), self.rng.uniform(-2, 2))

    def at_once(self, room: Room, places_m: Sequence[np.ndarray]) -> Room:
        room.talkers += [self.talker(place_m, ((self.rng.uniform(0.5, 1.5), room.seconds),)) for place_m in places_m]
        return room

    def in_turn(self, room: Room, places_m: Sequence[np.ndarray]) -> Room:
        """Everyone has the floor before anyone has it again. Turns may overlap, and listeners put in a word."""
        rng, people = self.rng, len(places_m)
        spans: list[list[tuple[float, float]]] = [[] for _ in places_m]
        time_s, queue = 1.0, list(rng.permutation(people))
        while time_s < room.seconds - 1:
            person, end_s = queue.pop(0), time_s + np.clip(rng.lognormal(math.log(3.5), 0.5), 1.5, 10)
            spans[person].append((time_s, end_s))
            if rng.random() < 0.25:
                word_s = rng.uniform(time_s, end_s)
                spans[(person + rng.integers(1, people)) % people].append((word_s, word_s + rng.uniform(0.3, 0.6)))
            time_s, queue = end_s + rng.uniform(-0.6, 1.0), queue or list(rng.permutation(people))
        room.talkers += [self.talker(place, joined(own)) for place, own in zip(places_m, spans, strict=True) if own]
        return room

    def distraction(self, room: Room, place_m: np.ndarray, gain_db: tuple[float, float]) -> Room:
        name, clip = self._library.distraction(self.rng, self.number)
        spans = ((self.rng.choice([0, self.rng.uniform(1, 4)]), room.seconds),)  # on already, or switched on
        room.noises.append(Sound(clip, spans, place_m[None], self.rng.uniform(*gain_db), name))
        return room


def _toward(room: Room, azimuth_deg: float, distance_m: float, height_m: float) -> np.ndarray:
    x, y, _ = np.array(room.array.at) + distance_m * np.array(heading(azimuth_deg))
    return np.array([x, y, height_m])


def _ring(microphones: int, radius_m: float) -> Array:
    return Array(positions_m=radius_m * np.array([heading(360 * n / microphones) for n in range(microphones)]))


OVERHEAD: tuple[Array | str, ...] = ("minidsp-uma16", _ring(8, 0.15), "minidsp-uma8")


def _any_shape(rng: Generator) -> Array:
    """Three to eight microphones, scattered on a board of 5 to 30 cm."""
    positions_m = _ring(int(rng.integers(3, 9)), rng.uniform(0.025, 0.15)).positions_m
    return Array(positions_m=positions_m * rng.uniform(0.5, 1, positions_m.shape))


def _crowd(draw: Draw, array: Array | str, talkers: int) -> Room:
    room = draw.room(array)
    return draw.at_once(room, draw.around(room, talkers))


def _no_echo(draw: Draw) -> Room:
    room = replace(draw.room("triangle"), rt60_s=0.0, noise_db=-30.0, wear=0.0)
    return draw.at_once(room, draw.around(room, draw.number % 7, (1.5, 1.5)))


def _distracted(draw: Draw) -> Room:
    room = draw.room(PUCK)
    noise_m, *places_m = draw.around(room, 2 + int(draw.rng.integers(2)))
    return draw.distraction(draw.at_once(room, places_m), noise_m, (-12, -3))


def _empty(draw: Draw) -> Room:
    room = draw.room(draw.rng.choice(["triangle", *ON_SALE]), seconds=12)
    return draw.distraction(room, draw.around(room, 1)[0], (-12, 0))


def _walking(draw: Draw) -> Room:
    """Someone walks an arc of 30° to 80° while they talk. In every other room a second talker sits across from them."""
    room, rng = replace(draw.room(PUCK), tolerance_deg=20.0), draw.rng
    start_deg, arc_deg, distance_m = rng.uniform(0, 360), rng.uniform(30, 80), rng.uniform(1.3, 2.4)
    azimuths_deg = start_deg + rng.choice([-1, 1]) * np.arange(0, arc_deg, STRIDE_DEG)
    places_m = [np.array([_toward(room, azimuth_deg, distance_m, 1.6) for azimuth_deg in azimuths_deg])]
    places_m += [_toward(room, start_deg + 180, 1.5, draw.mouth_m())] * (draw.number % 2)
    return draw.at_once(room, places_m)


def _hall(draw: Draw) -> Room:
    room = replace(draw.room("minidsp-uma8", least_m=(13, 13, 4.5), rt60_s=(0.8, 1.3)), noise_db=-20.0)
    return draw.at_once(room, draw.around(room, 1 + draw.number % 2, (3, 6)))


def _meeting(draw: Draw) -> Room:
    room = draw.room(PUCK, MEETING_S)
    return draw.in_turn(room, draw.around(room, 2 + draw.number % 5, (0.8, 1.8)))


def _call(draw: Draw) -> Room:
    room = draw.room(PUCK, MEETING_S)
    draw.in_turn(room, draw.around(room, 3 + draw.number % 3, (0.8, 2.0)))
    room.far_end = room.talkers.pop()._replace(gain_db=draw.rng.uniform(0, 8))
    return room


def _table(draw: Draw) -> Room:
    """Chairs 0.7 m apart on both sides of a table, which put its far seats about 11° apart."""
    room = replace(draw.room("minidsp-uma8", 1.5 * MEETING_S, (7.5, 4.5, 2.6), (0.3, 0.6)), tolerance_deg=8.0)
    x, y, _ = np.array(room.array.at)
    chairs = 4 + draw.number % 3
    along_m = x + 0.7 * (np.arange(chairs) - (chairs - 1) / 2)
    return draw.in_turn(room, [draw.seat(each_m, y + side_m) for each_m in along_m for side_m in (-0.95, 0.95)])


def _bar(draw: Draw) -> Room:
    """Two chairs on each side of a table that points at the screen, and one at its end."""
    line = Array(positions_m=np.linspace([-0.15, 0], [0.15, 0], 4 + 2 * (draw.number % 2)))
    room = replace(draw.room(line, MEETING_S, (4, 5, 2.6), (0.3, 0.6)), tolerance_deg=6.0)
    x = room.size_m[0] / 2 + draw.rng.uniform(-0.3, 0.3)
    room.array = replace(line, mount="wall", at=(x, 0.08, 1.1))
    chairs_m = [(-0.85, 1.6), (0.85, 1.6), (-0.85, 2.9), (0.85, 2.9), (0, 3.8)]
    return draw.in_turn(room, [draw.seat(x + across_m, away_m) for across_m, away_m in chairs_m])


def _under_ceiling(draw: Draw, array: Array | str, seconds: float) -> Room:
    room = replace(draw.room(array, seconds, (7, 7, 2.7), (0.3, 0.6)), tolerance_deg=10.0)
    x, y, _ = np.array(room.array.at)
    room.array = replace(room.array, mount="ceiling", at=(x, y, min(3.0, room.size_m[2] - 0.05)))
    return room


def _ceiling(draw: Draw) -> Room:
    """Anywhere within 3 m, seated or standing, and as the array sees them at least APART_DEG from each other."""
    room, rng = _under_ceiling(draw, OVERHEAD[draw.number // 3 % 3], SHORT_S), draw.rng
    while True:
        places_m = [
            _toward(room, rng.uniform(0, 360), rng.uniform(0, 3), draw.mouth_m() + rng.choice([0, 0, 0.4]))
            for _ in range(1 + draw.number % 3)
        ]
        directions = np.array(places_m) - room.array.at
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        if np.triu(directions @ directions.T, 1).max() < math.cos(math.radians(APART_DEG)):
            return draw.at_once(room, places_m)


def _classroom(draw: Draw) -> Room:
    room = _under_ceiling(draw, OVERHEAD[draw.number % 2], 1.5 * MEETING_S)
    x, y, _ = np.array(room.array.at) + draw.rng.uniform(-0.3, 0.3, 3)
    return draw.in_turn(room, [draw.seat(x + a, y + b) for a in (-1.8, -0.6, 0.6, 1.8) for b in (-1.4, 0, 1.4)])


class Suite(NamedTuple):
    holds: str
    clips: int  # in a default run
    draw: Callable[[Draw], Room]


SUITES = {
    "no-echo": Suite("0 to 6 at once, no reverberation, 2 cm triangle", 42, _no_echo),
    "triangle": Suite("1 to 4 at once, 2 cm triangle", 60, lambda d: _crowd(d, "triangle", 1 + d.number % 4)),
    "on-sale": Suite(
        "1 to 4 at once, six arrays on sale", 48, lambda d: _crowd(d, ON_SALE[d.number // 4 % 6], 1 + d.number % 4)
    ),
    "crowd": Suite(
        "5 or 6 at once, 9 cm ring of six", 12, lambda d: _crowd(d, "respeaker-6-circular", 5 + d.number % 2)
    ),
    "any-array": Suite("1 or 2 at once, any flat shape", 20, lambda d: _crowd(d, _any_shape(d.rng), 1 + d.number % 2)),
    "wide-array": Suite(
        "1 to 3 at once, rings of 0.4 to 1 m",
        12,
        lambda d: _crowd(d, _ring(3 + d.number % 4, d.rng.uniform(0.2, 0.5)), 1 + d.number % 3),
    ),
    "worn": Suite(
        "1 or 2 at once, ill-matched microphones", 20, lambda d: replace(_crowd(d, PUCK, 1 + d.number % 2), wear=5.0)
    ),
    "hall": Suite("1 or 2 from 3 to 6 m, RT60 0.8 to 1.3 s", 12, _hall),
    "distracted": Suite("1 or 2 beside a fan, keyboard, door or music", 36, _distracted),
    "empty": Suite("Only such a sound", 24, _empty),
    "walking": Suite("A walker, alone or with a seated talker", 16, _walking),
    "turns": Suite("Meetings of 2 to 6", 10, _meeting),
    "call": Suite("Meetings with a far end on a loudspeaker", 9, _call),
    "table": Suite("8 to 12 at a long table", 6, _table),
    "bar": Suite("5 before a line of microphones on the wall", 6, _bar),
    "ceiling": Suite("1 to 3 at once under a ceiling array", 27, _ceiling),
    "classroom": Suite("12 in rows under a ceiling array", 4, _classroom),
}
