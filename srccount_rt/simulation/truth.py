"""What an estimate ought to say, and whether it does."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from srccount_rt.arrays.angles import heading, turn_deg, wrap_deg
from srccount_rt.frontend.grid import WINDOW_S
from srccount_rt.messages import Estimate, Source
from srccount_rt.simulation.labels import TOLERANCE_DEG as TOLERANCE_DEG
from srccount_rt.simulation.labels import Label, Spans, Truth, joined
from srccount_rt.simulation.scene import Scene

MUST_COUNT_S = 1.0  # whoever spoke for less of the window may be counted or not
GRACE_S = 0.5  # reverberation and framing may carry speech this far past the window's edge


class Heard(NamedTuple):
    """Someone who spoke in the window, and where they last did."""

    person: int  # their place in the truth's `talkers`
    spoken_s: float
    speaking: bool
    azimuth_deg: float
    elevation_deg: float  # these three are NaN where the truth doesn't say
    x_m: float
    y_m: float

    @property
    def must_count(self) -> bool:
        return self.spoken_s >= MUST_COUNT_S


class Pair(NamedTuple):
    """A talker and the source that found them. Without a source they are missed; without a talker it is invented."""

    talker: Heard | None
    source: Source | None
    error_deg: float = math.nan


def heard_at(truth: Truth, times_s: Sequence[float] | np.ndarray) -> list[list[Heard]]:
    """Who may be counted at each of these times."""
    times_s = np.asarray(times_s, float)
    heard: list[list[Heard]] = [[] for _ in times_s]
    for person, label in enumerate(truth.talkers):
        if not (spans := joined(label.spans)):
            continue
        edges_s = np.array(spans)  # (spans, 2)
        begun = np.searchsorted(edges_s[:, 0], times_s)
        last_s = np.minimum(times_s, edges_s[begun - 1, 1])
        totals_s = np.cumsum(np.diff(edges_s) * [0, 1])  # of speech, up to each edge
        before_s, until_s = np.interp([times_s - WINDOW_S, times_s], edges_s.ravel(), totals_s)
        rows = np.stack([until_s - before_s, last_s == times_s, *_places(label, spans, last_s)], axis=1)
        for index in np.flatnonzero((begun > 0) & (last_s > times_s - WINDOW_S - GRACE_S)):
            spoken_s, speaking, *place = rows[index].tolist()
            heard[index].append(Heard(person, round(spoken_s, 6), bool(speaking), *place))
    return heard


def match(talkers: list[Heard], sources: Sequence[Source], tolerance_deg: float, overhead: bool = False) -> list[Pair]:
    """The talkers, each with a source within the tolerance if one is to be had; then the sources left over."""
    errors_deg = np.reshape(
        [_apart_deg(talker, source, overhead) for talker in talkers for source in sources], (len(talkers), len(sources))
    )
    # As many pairs as can be made, with those who must be counted first; the errors only break ties.
    worths = np.reshape([1 + talker.must_count for talker in talkers], (-1, 1)) - errors_deg / 1e5
    near = errors_deg <= tolerance_deg
    rows, columns = linear_sum_assignment(worths * near, maximize=True)
    found = {row: column for row, column in zip(rows, columns, strict=True) if near[row, column]}
    pairs = [
        Pair(talker, sources[found[row]], errors_deg[row, found[row]]) if row in found else Pair(talker, None)
        for row, talker in enumerate(talkers)
    ]
    return pairs + [Pair(None, source) for column, source in enumerate(sources) if column not in found.values()]


def pair_up(truth: Truth, estimate: Estimate) -> list[Pair]:
    return match(heard_at(truth, [estimate.stream_time])[0], estimate.sources, truth.tolerance_deg)


def agree(estimate: Estimate, pairs: list[Pair]) -> bool:
    """The count is known, nobody is invented, and nobody is missed."""
    return estimate.count is not None and all(
        talker and (source or not talker.must_count) for talker, source, _ in pairs
    )


def is_right(scene: Scene, estimate: Estimate) -> bool:
    return agree(estimate, pair_up(scene.truth(), estimate))


def _places(label: Label, spans: Spans, times_s: np.ndarray) -> Iterator[np.ndarray]:
    """Azimuths, elevations, x and y at these times."""
    if label.path:
        knots_s = [waypoint.time_s for waypoint in label.path]
        azimuths_deg = np.unwrap([waypoint.azimuth_deg for waypoint in label.path], period=360)
    else:
        knots_s = [spans[0][0], spans[-1][1]]
        end_deg = label.azimuth_deg if label.end_azimuth_deg is None else label.end_azimuth_deg
        azimuths_deg = np.array([label.azimuth_deg, end_deg])
    yield wrap_deg(np.interp(times_s, knots_s, azimuths_deg))
    others = [(each.elevation_deg, *(each.position_m or (None, None))[:2]) for each in label.path or (label, label)]
    for values in np.array(others, float).T:
        yield np.interp(times_s, knots_s, values)


def _apart_deg(talker: Heard, source: Source, overhead: bool) -> float:
    """Under a ceiling array it is the angle between the two directions, since azimuth says little near the pole."""
    if not overhead or math.isnan(talker.elevation_deg):
        return abs(turn_deg(talker.azimuth_deg, source.azimuth_deg))
    true, told = (
        heading(talker.azimuth_deg, talker.elevation_deg),
        heading(source.azimuth_deg, source.elevation_deg or 0),
    )
    return math.degrees(2 * math.asin(min(1.0, math.dist(true, told) / 2)))
