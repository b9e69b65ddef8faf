"""Rates each track, and decides which to count."""

import functools
import math
from pathlib import Path
from typing import NamedTuple

from srccount_rt.localize.weights import Weights, load_weights
from srccount_rt.track import features, peaks

# The outputs: the logits of being a real talker and, if real, of having said more than a word or two and of speaking
# now; and the logarithm of the RMS error of its point, over the typical one.
REAL, AT_LENGTH, SPEAKING, LOG_SPREAD = range(4)
SHAPES = {"hidden1": (features.FEATURES, 96), "hidden2": (96, 48), "outputs": (48, LOG_SPREAD + 1)}

# A track is counted when leaving it out is the costlier bet. Missing someone who has spoken at length costs 1, and
# inventing someone new, which swings a camera, costs more. Missing a single word costs far less, and least from a seat
# that is new to the meeting: so a click must be very convincing, and someone known needn't be.
KNOWN_SEAT_COSTS, NEW_SEAT_COSTS = (1.0, 0.25), (2.0, 0.1)  # of inventing someone, and of missing a word
HYSTERESIS = 1.4  # on those odds, so that a doubtful talker doesn't flicker
# A noise can pass for a voice for one step. So a new seat must be worth counting in two running, or by this margin.
AT_ONCE_MARGIN = math.log(1.5)
# Someone starts speaking at the first chance, and stops under the second, which bridges the gaps between words.
STARTS_SPEAKING, STOPS_SPEAKING = 0.5, 0.3


class TrackWeights(NamedTuple):
    peaks: Weights
    classifier: Weights


@functools.cache
def track_weights(folder: Path = Path(__file__).parent) -> TrackWeights:
    return TrackWeights(
        load_weights(folder / "peaks.npz", peaks.TABLE, peaks.SHAPES),
        load_weights(folder / "classifier.npz", features.TABLE, SHAPES),
    )


def chance(logit: float) -> float:
    return (1 + math.tanh(logit / 2)) / 2


def worth_of_counting(verdict: list[float], has_id: bool, was_counted: bool) -> float:
    """The logarithm of the expected cost of leaving a track out, over that of counting it."""
    invention_cost, word_cost = KNOWN_SEAT_COSTS if has_id else NEW_SEAT_COSTS
    missing_cost = word_cost + (1 - word_cost) * chance(verdict[AT_LENGTH])
    bias = HYSTERESIS if was_counted else 1 / HYSTERESIS
    return verdict[REAL] + math.log(bias * missing_cost / invention_cost)
