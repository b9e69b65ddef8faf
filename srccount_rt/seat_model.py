"""The likelihood of a seat's observations, which kernel.py samples with: when its talker speaks, and how they move.

A point is what the array measures of a direction: its horizontal part, or for a line only the cosine along it.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from srccount_rt._util.jit import compiled

Doubles = NDArray[np.float64]

# The first columns of an observation; callers may add more. LOST_ID is that of a seat that it left by a merge.
X, Y, VARIANCE, WEIGHT, STEP, LOST_ID, NEW_COST, NEW_ODDS = range(8)
# The columns of a seat's posterior. Its talker is either still, or walking with a position and a velocity.
# RESTLESS is the share of their recent speech for which they walked.
(
    STILL_X, STILL_Y, STILL_VARIANCE, WALK_X, WALK_Y, SPEED_X, SPEED_Y, WALK_VARIANCE, COVARIANCE, SPEED_VARIANCE,
    WALKING, RESTLESS, LAST_STEP, MASS, CLEAR_MASS, LOG_EVIDENCE,
) = range(16)  # fmt: skip

_WALK_PAUSE_STEPS = 8  # a walker who is silent for much longer is taken to have stopped
_LONG_SILENCE_STEPS = 70
_RESTLESS_RATE = 0.03  # for a step of speech; faster for whoever keeps up a dash
_STRIDE = 0.25


class Model(NamedTuple):
    """The prior. Lengths are in the units of a point, which are about radians; times are in steps."""

    dimensions: float  # in which points vary: 1 along a ring or a line, 2 over a disc
    volume: float  # of all points
    # The restaurant process
    concentration: float  # the odds that a new seat speaks in a step, times (1 + known seats)
    new_seat_cost: float  # further log odds against a new seat, which fall due as it gains weight
    elbow_room: float  # nearer than this to a known seat, a new one becomes unlikely
    carry_on: float  # the odds that a seat speaks in the step after it spoke
    resume: float  # after a short pause
    take_turn: float  # at any time
    # Movement
    correlation: float  # successive errors are alike, so each counts as if its variance were this much larger
    jitter: float  # the standard deviation of what no precision removes, such as a nod
    outlier: float  # the chance that an observation is three times as far off as it claims
    sway: float  # the standard deviation of a step of a seated talker's random walk
    lean: float  # of the change of pose in a pause
    shift: float  # of the further change in a long silence, when people move their chairs
    start: float  # the chance of starting to walk in a step
    restart: float  # the further chance for someone who is always restless
    jump: float  # the chance that such a person is suddenly a stride away, since the map holds a peak and then leaps
    dash: float  # the chance of setting off at a stride a step, as it seems when the array is turned
    stop: float
    speed: float  # the standard deviation of a walker's first velocity
    acceleration: float
    sharpness: float  # the odds are raised to this power, so that ids don't flicker between near-equal explanations


@compiled
def point_of(posteriors: Doubles, row: int) -> tuple[float, float]:
    """The posterior mean of where a seat's talker was last heard."""
    walking = posteriors[row, WALKING]
    return (
        walking * posteriors[row, WALK_X] + (1 - walking) * posteriors[row, STILL_X],
        walking * posteriors[row, WALK_Y] + (1 - walking) * posteriors[row, STILL_Y],
    )


@compiled
def update(posteriors: Doubles, source: int, target: int, observations: Doubles, row: int, model: Model) -> None:
    """Write to `target` the posterior at `source` after one more observation, with the log of its predictive density.

    This is an interacting multiple model filter. It stands where the paper has (11) and (13) to (16).
    """
    p, o = posteriors, observations
    x, y, weight, noise = o[row, X], o[row, Y], o[row, WEIGHT], model.correlation * o[row, VARIANCE] + model.jitter**2
    mass, walking, gap = p[source, MASS], p[source, WALKING], o[row, STEP] - p[source, LAST_STEP]
    # A faint peak opens a seat for next to nothing, so that it needn't spoil another's.
    log_evidence = p[source, LOG_EVIDENCE] - o[row, NEW_COST] * (1 / (1 + mass) - 1 / (1 + mass + weight))
    p[target, CLEAR_MASS] = p[source, CLEAR_MASS] + weight**4
    p[target, MASS], p[target, LAST_STEP] = mass + weight, o[row, STEP]
    if not mass:
        p[target, STILL_X] = p[target, WALK_X] = x
        p[target, STILL_Y] = p[target, WALK_Y] = y
        p[target, STILL_VARIANCE] = p[target, WALK_VARIANCE] = noise
        p[target, SPEED_X] = p[target, SPEED_Y] = p[target, COVARIANCE] = p[target, RESTLESS] = 0
        p[target, SPEED_VARIANCE], p[target, WALKING] = model.speed**2, model.start / (model.start + model.stop)
        p[target, LOG_EVIDENCE] = log_evidence + math.log(o[row, NEW_ODDS] / model.volume)
        return

    # Predict. Each way of having got here has odds, and a Gaussian that is given as an offset from the observation.
    pause, stride = (gap - 1) / (gap + 4), min(gap, 20.0)
    talking_on, restless = 1 / (1 + ((gap - 1) / _WALK_PAUSE_STEPS) ** 4), p[source, RESTLESS]
    stopped = 1 - (1 - model.stop) * talking_on
    still_x, still_y = p[source, STILL_X] - x, p[source, STILL_Y] - y
    still = p[source, STILL_VARIANCE] + model.sway**2 * stride + 2 * model.lean**2 * pause
    still += model.shift**2 * gap**2 / (gap**2 + _LONG_SILENCE_STEPS**2)
    # Whoever moves fast also changes pace fast.
    push = (model.acceleration**2 + 0.06 * (p[source, SPEED_X] ** 2 + p[source, SPEED_Y] ** 2)) * stride
    walk_x, walk_y = (
        p[source, WALK_X] + stride * p[source, SPEED_X] - x,
        p[source, WALK_Y] + stride * p[source, SPEED_Y] - y,
    )
    covariance = p[source, COVARIANCE] + stride * (p[source, SPEED_VARIANCE] + push / 2)
    walk = p[source, WALK_VARIANCE] + stride * (p[source, COVARIANCE] + covariance - stride * push / 6)
    start = still + model.speed**2
    halt_x, halt_y = p[source, WALK_X] - x, p[source, WALK_Y] - y
    halt = p[source, WALK_VARIANCE] + min(gap, 5.0) ** 2 * (p[source, SPEED_X] ** 2 + p[source, SPEED_Y] ** 2)
    still_away = still_x**2 + still_y**2
    stayed = (1 - walking) * _normal(still_away, still + noise, model)
    strayed = (1 - walking) * model.outlier * _normal(still_away, still + 9 * noise, model) + 1e-30
    started = (1 - walking) * (model.start + model.restart * restless**2) * _normal(
        still_away, start + noise, model
    ) + 1e-40
    halted = walking * stopped * _normal(halt_x**2 + halt_y**2, halt + noise, model)
    walked = walking * (1 - stopped) * _normal(walk_x**2 + walk_y**2, walk + noise, model)
    last_x, last_y = walking * halt_x + (1 - walking) * still_x, walking * halt_y + (1 - walking) * still_y
    jumped = model.jump * restless**3 * talking_on * _normal(last_x**2 + last_y**2, _STRIDE**2 + noise, model)
    dashed = model.dash * talking_on * _normal(last_x**2 + last_y**2, _STRIDE**2 + noise, model)
    sitting, moving = stayed + strayed + halted, started + walked + jumped + dashed

    # Correct each by Kalman's rule, where `keep` is 1 less its gain, and collapse them to one Gaussian for each mode.
    mean_x = mean_y = square = 0.0
    for odds, off_x, off_y, variance, error in (
        (stayed, still_x, still_y, still, noise),
        (strayed, still_x, still_y, still, 9 * noise),
        (halted, halt_x, halt_y, halt, noise),
    ):
        share, keep = odds / sitting, error / (variance + error)
        mean_x, mean_y = mean_x + share * keep * off_x, mean_y + share * keep * off_y
        square += share * keep * (variance + keep * (off_x**2 + off_y**2) / model.dimensions)
    p[target, STILL_X], p[target, STILL_Y] = x + mean_x, y + mean_y
    p[target, STILL_VARIANCE] = square - (mean_x**2 + mean_y**2) / model.dimensions
    at_x = at_y = speed_x = speed_y = at_variance = both = speed_variance = 0.0
    for odds, off_x, off_y, old_x, old_y, variance, shared, unsure in (
        (started, still_x, still_y, 0.0, 0.0, start, model.speed**2, model.speed**2),
        (dashed, last_x, last_y, 0.0, 0.0, _STRIDE**2, 0.6 * _STRIDE**2, 0.4 * _STRIDE**2),
        (jumped, last_x, last_y, 0.0, 0.0, _STRIDE**2, 0.0, model.speed**2),
        (
            walked,
            walk_x,
            walk_y,
            p[source, SPEED_X],
            p[source, SPEED_Y],
            walk,
            covariance,
            p[source, SPEED_VARIANCE] + push,
        ),
    ):
        share, keep, gain = odds / moving, noise / (variance + noise), shared / (variance + noise)
        at_x, at_y = at_x + share * keep * off_x, at_y + share * keep * off_y
        speed_x, speed_y = speed_x + share * (old_x - gain * off_x), speed_y + share * (old_y - gain * off_y)
        at_variance, both = at_variance + share * keep * variance, both + share * keep * shared
        speed_variance += share * (unsure - gain * shared)
    p[target, WALK_X], p[target, WALK_Y], p[target, SPEED_X], p[target, SPEED_Y] = x + at_x, y + at_y, speed_x, speed_y
    p[target, WALK_VARIANCE], p[target, COVARIANCE], p[target, SPEED_VARIANCE] = at_variance, both, speed_variance
    p[target, WALKING] = moving / (sitting + moving)
    rate = _RESTLESS_RATE + walked / (sitting + moving) * min(3 * (speed_x**2 + speed_y**2) / _STRIDE**2, 0.6)
    p[target, RESTLESS] = restless + rate * weight * (p[target, WALKING] - restless)

    # The restaurant process, (7): a seat that has spoken much, or lately, is likelier to speak now.
    speaks = model.carry_on if gap == 1 else model.resume / gap**2 + model.take_turn * mass / (mass + 5)
    p[target, LOG_EVIDENCE] = log_evidence + math.log(speaks * (sitting + moving))


@compiled
def _normal(squared_distance: float, variance: float, model: Model) -> float:
    spread = 2 * np.pi * variance
    height = 1 / spread if model.dimensions > 1 else 1 / math.sqrt(spread)
    return height * math.exp(-squared_distance / (2 * variance)) if squared_distance < 80 * variance else 0.0
