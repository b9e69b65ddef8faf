"""What an estimate of a simulated scene ought to say."""

from typing import NamedTuple

from srccount_rt.arrays.angles import turn_deg
from srccount_rt.frontend.grid import WINDOW_S
from srccount_rt.messages import Estimate, Source
from srccount_rt.simulation.scene import Scene

TOLERANCE_DEG = 15.0
MUST_COUNT_S = 1.0  # whoever spoke for less of the window may be counted or not


class Truth(NamedTuple):
    """Someone who spoke in the window."""

    azimuth_deg: float
    spoken_s: float
    speaking: bool


Pair = tuple[Truth | None, Source | None]


def truths(scene: Scene, time_s: float) -> list[Truth]:
    return [
        Truth(scene.azimuth_deg(talker, time_s), spoken_s, scene.spoken_s(talker, time_s - 0.1, time_s) > 0)
        for talker in scene.talkers
        if (spoken_s := scene.spoken_s(talker, time_s - WINDOW_S, time_s)) > 0
    ]


def pair_up(scene: Scene, estimate: Estimate) -> list[Pair]:
    return match(truths(scene, estimate.stream_time), estimate)


def match(talkers: list[Truth], estimate: Estimate) -> list[Pair]:
    """Each true talker with the nearest source within the tolerance, if any; then the sources left over."""
    sources = list(estimate.sources)
    pairs: list[Pair] = []
    for truth in talkers:
        errors_deg = [abs(turn_deg(truth.azimuth_deg, source.azimuth_deg)) for source in sources]
        found = errors_deg and min(errors_deg) <= TOLERANCE_DEG
        pairs.append((truth, sources.pop(errors_deg.index(min(errors_deg))) if found else None))
    return pairs + [(None, source) for source in sources]


def is_right(scene: Scene, estimate: Estimate) -> bool:
    """The count is known, nobody is invented, and nobody is missed."""
    return estimate.count is not None and agree(pair_up(scene, estimate))


def agree(pairs: list[Pair]) -> bool:
    return all(truth and (source or truth.spoken_s < MUST_COUNT_S) for truth, source in pairs)
