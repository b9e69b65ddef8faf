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

# A track is counted when leaving it out is the costlier bet. Missing someone who has spoken at length costs 1. Missing
# a single word costs far less, so a click must be very convincing. Inventing someone swings a camera, and if their
# seat is new, it also adds a person to the meeting.
BRIEF_COST, INVENTION_COST, NEW_ID_COST = 0.15, 1.5, 2.0
HYSTERESIS = 1.4  # on those odds, so that a doubtful talker doesn't flicker
SPEAKING_CHANCE = 0.3  # a little under a half, to bridge the gaps between words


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


def is_worth_counting(verdict: list[float], has_id: bool, was_counted: bool) -> bool:
    missing_cost = BRIEF_COST + (1 - BRIEF_COST) * chance(verdict[AT_LENGTH])
    inventing_cost = INVENTION_COST if has_id else NEW_ID_COST
    bias = HYSTERESIS if was_counted else 1 / HYSTERESIS
    return verdict[REAL] + math.log(bias * missing_cost / inventing_cost) > 0
