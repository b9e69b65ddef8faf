"""Which talkers of different arrays are one person.

With two talkers, bearings cross in four places. The true two are those whose bearings speak and pause together.
"""

import cmath
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from srccount_rt.messages import Point, Source
from srccount_rt.readers.fuse.crossing import MOUNTING_M, Bearing, Crossing, cross

STEP_S = 0.1
MEMORY = (1 << 100) - 1  # ten seconds, a bit for each step
VAGUE_RAD = 0.1
OUT_OF_DATE_STEPS = 10
MOST_TRACKS = 16  # of one array

# Log-odds that two tracks are one person, for each step.
TOGETHER, APART, ONE_SIDED = 0.5, 0.5, 0.05
MOST_FROM_TIMING = 8.0  # when two talk at once for long, where the bearings meet must still decide
MEETING_LOG_ODDS = -6.0  # below this, the bearings don't meet
IN_STEP_SHARE, IN_STEP_GAIN = 0.9, 0.01


@dataclass(eq=False)
class Track:
    """A talker of one array."""

    array: int
    at: Point
    source: Source
    bearing: Bearing
    counted: bool = True
    speech: int = 0  # bit n is set if they spoke n steps ago

    @property
    def speaking(self) -> bool:
        return self.counted and self.source.speaking


Group = list[Track]


def bearing_of(source: Source, at: Point) -> Bearing:
    origin = complex(*at[:2])
    if source.position_m is None:
        return Bearing(origin, math.radians(source.azimuth_deg), math.radians(source.spread_deg))
    range_m, azimuth_rad = cmath.polar(complex(*source.position_m[:2]) - origin)
    # `spread_deg` is an angle in space, so it covers more azimuth for someone nearly below the array.
    aside_m = max(math.radians(source.spread_deg) * math.dist(source.position_m, at), MOUNTING_M)
    spread_rad = math.atan2(aside_m, range_m)
    return Bearing(origin, azimuth_rad, spread_rad, range_m, max(source.position_spread_m or 0.3, MOUNTING_M))


def crossing_of(group: Sequence[Track]) -> Crossing:
    """It is sought along the loudest array's bearing, unless that is too vague, as for someone right below it."""
    in_order = sorted(group, key=lambda track: (track.bearing.spread_rad > VAGUE_RAD, -track.source.level_db))
    return cross(tuple(track.bearing for track in in_order))


def widened(speech: int) -> int:
    """Arrays notice the start and end of speech up to two steps apart, and their estimates don't come in step."""
    return speech | speech << 1 | speech << 2 | speech >> 1 | speech >> 2


def match(arrays: Sequence[Sequence[Track]]) -> list[Group]:
    """The tracks of each person, with at most one from each array."""
    groups: list[Group] = []
    for tracks in arrays:
        gains = [[_gain(group, track) for track in tracks] for group in groups]
        pairs = best_pairs(gains)
        for row, column in pairs.items():
            groups[row].append(tracks[column])
        groups += [[track] for column, track in enumerate(tracks) if column not in pairs.values()]
    for group in groups:
        if len(group) == 1 and group[0].speaking:
            group += _shared_track(group[0], groups)
    return groups


def _gain(group: Group, track: Track) -> float:
    """The log-odds that this track is the group's person. They are matched only if it is positive."""
    own, theirs = track.speech, _speech(group)
    if not (own or theirs):  # both spoke before we listened, so only the bearings can tell
        return crossing_of([*group, track]).log_odds
    together = min((own & widened(theirs)).bit_count(), (theirs & widened(own)).bit_count())
    # A bearing is that of a track's last speech. If one has spoken since, it may have moved on with someone else.
    if not together or abs(_silent_steps(own) - _silent_steps(theirs)) > OUT_OF_DATE_STEPS:
        return 0.0
    # One array may miss some of a person's speech, or merge them with someone else. Both at once is unlikely.
    fewer, more = sorted(((own & ~widened(theirs)).bit_count(), (theirs & ~widened(own)).bit_count()))
    timing = min(TOGETHER * together, MOST_FROM_TIMING) - APART * fewer - min(ONE_SIDED * more, 2.0)
    if timing < -2:
        return 0.0
    log_odds = crossing_of([*group, track]).log_odds - (crossing_of(group).log_odds if len(group) > 1 else 0.0)
    if log_odds > MEETING_LOG_ODDS and timing + log_odds > IN_STEP_GAIN:
        return timing + log_odds
    # Bearings that speak in step and don't meet are still one person: an array is turned, or heard a reflection.
    return IN_STEP_GAIN * (together >= IN_STEP_SHARE * (together + fewer + more))


def _shared_track(lone: Track, groups: Sequence[Group]) -> Group:
    """Two people behind one another are one track to an array. It serves the second while the first is silent."""
    best_gain, best = 1.0, []
    for group in groups:
        for track in group:
            rivals = [other for other in group if other.array == lone.array]
            if rivals and track.array != lone.array and track.speech & lone.speech:
                rest = track.speech & ~widened(rivals[0].speech)
                shared = Track(track.array, track.at, track.source, track.bearing, False, rest)
                if (gain := _gain([lone], shared)) > best_gain:
                    best_gain, best = gain, [shared]
    return best


def _silent_steps(speech: int) -> int:
    return (speech & -speech).bit_length() - 1


def _speech(group: Group) -> int:
    speech = 0
    for track in group:
        speech |= track.speech
    return speech


def best_pairs(gains: Sequence[Sequence[float]]) -> dict[int, int]:
    """A column for each row, where the gain is positive: the greatest first, then any swap that adds to the sum.

    SciPy's exact assignment would take longer to import than this takes in an hour.
    """
    positive = {(row, column): gain for row, own in enumerate(gains) for column, gain in enumerate(own) if gain > 0}
    pairs: dict[int, int] = {}
    for row, column in sorted(positive, key=positive.__getitem__, reverse=True):
        if row not in pairs and column not in pairs.values():
            pairs[row] = column
    improved = len(pairs) < len(positive)
    while improved:
        improved = False
        for (row, column), (other_row, other_column) in itertools.combinations(positive, 2):
            lost = {(r, c) for r, c in pairs.items() if r in (row, other_row) or c in (column, other_column)}
            gained = positive[row, column] + positive[other_row, other_column]
            if row != other_row and column != other_column and gained > sum(map(positive.__getitem__, lost)) + 1e-9:
                pairs = {r: c for r, c in pairs.items() if (r, c) not in lost} | {row: column, other_row: other_column}
                improved = True
    return pairs
