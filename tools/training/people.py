"""Where the talkers of a scene are, how they move, and when they speak."""

import itertools
import math

import numpy as np
from numpy.random import Generator

from .acoustics import Place, Room, heading
from .plans import Plan
from .sounds import log_uniform

Span = tuple[float, float]

_STRIDE_DEG = 6  # a walk fades from one response to the next, at most this far apart


def _apart_deg(one: Place, other: Place, plan: Plan) -> float:
    """As the array sees it: only one overhead tells apart people who are behind one another."""
    ways = [heading(each.azimuth_deg, each.elevation_deg * (plan.mount == "ceiling")) for each in (one, other)]
    return float(np.degrees(np.arccos(min(float(ways[0] @ ways[1]), 1))))


def _place(rng: Generator, plan: Plan, room: Room, azimuth_deg: float, level: bool) -> Place:
    distance_m = rng.uniform(0.6, 3)
    height_m = rng.uniform(0.2, 0.6) if rng.random() < 0.75 else rng.uniform(-0.2, 1)
    facing_deg = rng.uniform(-80, 80) if rng.random() < 0.93 else rng.uniform(-150, 150)
    if plan.mount != "table":
        mouth_m = rng.uniform(1.05, 1.35) if rng.random() < 0.75 else rng.uniform(1.4, 1.8)
        height_m, distance_m = mouth_m - room.centre_m[2], rng.uniform(1, 4)
    if plan.mount == "ceiling":
        distance_m, facing_deg = room.floor_reach_m(azimuth_deg, 4.5) * rng.random() ** 0.8, rng.uniform(-180, 180)
    elif level:
        height_m = 0
    elif rng.random() < 0.08 and not plan.is_line and not plan.meeting:  # leaning over the array
        distance_m, height_m = rng.uniform(0.25, 0.7), rng.uniform(0.3, 0.6)
    elevation_deg = np.degrees(np.arctan2(height_m, distance_m))
    return Place(azimuth_deg, np.hypot(distance_m, height_m), elevation_deg, facing_deg, rng.uniform(0.6, 1))


def places_for(rng: Generator, plan: Plan, room: Room) -> list[Place]:
    """Talkers first, then distractions."""
    places: list[Place] = []
    level = rng.random() < (0.15 if plan.rt60_s else 0.65)  # mouths at the array's height
    for attempt in itertools.count():
        if len(places) == plan.talkers + plan.distractions:
            break
        is_talker = len(places) < plan.talkers
        azimuth_deg = rng.uniform(0, 360)
        if plan.is_line and (is_talker or plan.mount == "wall"):
            margin_deg = 35 if plan.meeting else rng.choice([22, 22, 22, 4])
            azimuth_deg = rng.uniform(margin_deg, 180 - margin_deg)
        elif plan.side_by_side and is_talker and places:
            azimuth_deg = places[-1].azimuth_deg + plan.apart_deg + rng.uniform(1, 13)
        elif plan.mount == "ceiling" and places and rng.random() < 0.3:  # behind one another
            azimuth_deg = places[-1].azimuth_deg + rng.normal(0, 10)
        place = _place(rng, plan, room, azimuth_deg, level)
        if all(_apart_deg(other, place, plan) > plan.apart_deg for other in places):
            places.append(place)
        elif attempt % 50 == 49:  # the seats so far leave no gap
            places.clear()
    return places


def _moved(place: Place, by_m: np.ndarray) -> Place:
    x, y, z = place.distance_m * heading(place.azimuth_deg, place.elevation_deg) + by_m
    azimuth_deg, elevation_deg = np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
    return place._replace(azimuth_deg=azimuth_deg, elevation_deg=elevation_deg, distance_m=math.hypot(x, y, z))


def poses_of(rng: Generator, place: Place, plan: Plan) -> list[Place]:
    """How someone sits in different turns: leaning and turning their head, or with room, having moved their chair."""
    lean_m = 0.08 if plan.apart_deg >= 20 and rng.random() < 0.3 else rng.uniform(0.01, 0.035)
    return [
        _moved(place, rng.normal(0, lean_m, 3))._replace(facing_deg=place.facing_deg + rng.uniform(-50, 50))
        for _ in range(3)
    ]


def sway_of(rng: Generator, place: Place, plan: Plan) -> list[Place]:
    """Places at even times through the scene, for someone seated."""
    sways = rng.normal(0, 2, 1 + plan.seconds // 2) if rng.random() < 0.15 else [0]
    return [place._replace(azimuth_deg=place.azimuth_deg + sway) for sway in sways]


def walk_of(rng: Generator, place: Place, plan: Plan, others: list[Place]) -> list[Place]:
    """The same for a walker, who stops short of the others. A few dash, as it seems when the array itself turns."""
    dashes = not others and plan.mount == "table" and plan.seconds < 10 and rng.random() < 0.35
    pace_deg_s = rng.uniform(30, 100) if dashes else log_uniform(rng, 4, 28)
    knots_per_s = max(3, int(np.ceil(pace_deg_s / _STRIDE_DEG)))
    stride_deg, course = rng.choice([-1, 1]) * pace_deg_s / knots_per_s, heading(rng.uniform(0, 360))
    path, moving = [place], rng.random() < (0.2 if dashes else 0.8)
    for _ in range(knots_per_s * plan.seconds):
        moving ^= rng.random() < (0.7 if dashes else 0.1 if moving else 0.5) / knots_per_s
        step = path[-1]._replace(azimuth_deg=path[-1].azimuth_deg + stride_deg * moving)
        if plan.mount == "ceiling":
            step = _moved(path[-1], course * np.radians(stride_deg) * 2 * moving)
        strays = step.distance_m > 4 if plan.mount == "ceiling" else plan.is_line and not 20 < step.azimuth_deg < 160
        if strays or rng.random() < 0.02 or any(_apart_deg(other, step, plan) < plan.apart_deg for other in others):
            stride_deg, step = -stride_deg * rng.uniform(0.2, 1), path[-1]
        path.append(step)
    return path


def spans_for(rng: Generator, plan: Plan) -> list[list[Span]]:
    """When each talker speaks."""
    lead_in_s = rng.choice([0, 0.7, 2]) * rng.uniform(0.5, 1.2)
    if plan.meeting:
        return _conversation(rng, plan, lead_in_s)
    if plan.at_once:
        return [[(lead_in_s + rng.exponential(0.7) * (rng.random() < 0.3) - 0.02, np.inf)] for _ in range(plan.talkers)]
    spans: list[list[Span]] = [[] for _ in range(plan.talkers)]
    for own in spans:
        start_s = lead_in_s + rng.uniform(-1, 1.5 * plan.talkers)
        while start_s < plan.seconds:
            end_s = start_s + (rng.uniform(0.25, 1) if rng.random() < 0.3 else rng.gamma(2, 1.3))
            own.append((start_s, end_s))
            start_s = end_s + 0.3 + rng.exponential(1.3 * plan.talkers)
    return spans


def _conversation(rng: Generator, plan: Plan, start_s: float) -> list[list[Span]]:
    """One has the floor at a time, but for overlaps at the changes and the others' interjections."""
    spans: list[list[Span]] = [[] for _ in range(plan.talkers)]
    shares = rng.dirichlet(np.full(plan.talkers, 2.0))

    def speak(start_s: float, length_s: float) -> None:
        own = spans[rng.choice(plan.talkers, p=shares)]
        if not own or start_s > own[-1][1] + 0.2:
            own.append((start_s, start_s + length_s))

    while start_s < plan.seconds:
        length_s = log_uniform(rng, 0.4, 8)
        speak(start_s, length_s)
        for at_s in np.sort(rng.uniform(0, length_s, rng.poisson(0.2 * length_s))):
            speak(start_s + at_s, log_uniform(rng, 0.25, 2))
        start_s += length_s + (rng.normal(0.2, 0.5) if rng.random() < 0.9 else rng.uniform(1, 5))
        start_s = max(start_s, 0)
    return spans
