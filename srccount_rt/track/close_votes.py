"""The latest votes that fell right on each track. Cells are too coarse to tell which of two neighbours is speaking."""

from typing import NamedTuple

import numpy as np

from srccount_rt._util.jit import compiled
from srccount_rt.kernel import Indices
from srccount_rt.localize import localizer as vote
from srccount_rt.localize.patches import MOST_PATCHES
from srccount_rt.localize.weights import Floats
from srccount_rt.seat_model import Doubles
from srccount_rt.track.features import CLOSE_STEPS, FEATURE
from srccount_rt.track.space import Space, to_point
from srccount_rt.track.tracks import POINT_X, POINT_Y

RADIUS = 0.08


class RecentVotes(NamedTuple):
    counts: Indices  # (CLOSE_STEPS + 1,): how many each place in the ring holds, and then the newest place
    points: Floats  # (CLOSE_STEPS, [x, y, weight], vote)


def no_recent_votes() -> RecentVotes:
    return RecentVotes(np.zeros(CLOSE_STEPS + 1, np.int64), np.zeros((CLOSE_STEPS, 3, MOST_PATCHES), np.float32))


@compiled
def describe_close_votes(
    recent: RecentVotes, space: Space, votes: Floats, tracks: Doubles, neighbours: Indices, features: Floats
) -> None:
    """Add this step's votes, and fill in the features that come from them."""
    counts, points = recent
    newest = counts[CLOSE_STEPS] = (counts[CLOSE_STEPS] + 1) % CLOSE_STEPS
    counts[newest] = len(votes)
    for n in range(len(votes)):
        points[newest, 0, n], points[newest, 1, n] = to_point(
            space, np.float64(votes[n, vote.X]), np.float64(votes[n, vote.Y])
        )
        points[newest, 2, n] = votes[n, vote.TRUST] ** 2
    for track in range(len(tracks)):
        x, y = np.float32(tracks[track, POINT_X]), np.float32(tracks[track, POINT_Y])
        for age in range(CLOSE_STEPS):
            place, total = (newest + CLOSE_STEPS - age) % CLOSE_STEPS, np.float32(0)
            for n in range(counts[place]):
                away = ((points[place, 0, n] - x) ** 2 + (points[place, 1, n] - y) ** 2) * np.float32(RADIUS**-2)
                total += points[place, 2, n] * max(np.float32(1) - away, np.float32(0))
            features[track, FEATURE.close_votes_at_age_0 + age] = total
            features[track, FEATURE.close_votes] += total
    for track in range(len(tracks)):
        rival = features[neighbours[track], FEATURE.close_votes] if neighbours[track] >= 0 else 0
        rival *= features[track, FEATURE.neighbour_nearness]
        features[track, FEATURE.neighbour_close_votes] = rival / (rival + features[track, FEATURE.close_votes] + 0.1)
