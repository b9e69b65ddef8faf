"""Room mode's Gibbs sampler: how many talkers there are, where, and in whose seat. docs/model.md explains.

As in Walter, Drude and Haeb-Umbach (ICASSP 2015), weighted observations choose their components by a Chinese
restaurant process, with the components' parameters integrated out; paper/sampler.py has that model to the letter.
Here a component is a seat, which outlives the window and may move. The observations that leave the window become the
prior of their seat, and the labels of those that stay are the warm start of the next sweep.

A point is what the array measures of a direction: its horizontal part, or for a line only the cosine along it.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from srccount_rt._util.jit import Whole, compiled
from srccount_rt._util.quickmath import uniform
from srccount_rt.frontend.grid import WINDOW_STEPS

Doubles = NDArray[np.float64]
Indices = NDArray[np.int64]

MOST_SEATS = 128  # beyond these, the seat that has been silent longest is forgotten
CAPACITY = 512  # of the ring of observations
KNOWN = 1.5  # a seat outlives the window once it has had so many steps of clear speech

# The first columns of an observation; callers may add more. LOST_ID is that of a seat that it left by a merge.
X, Y, VARIANCE, WEIGHT, STEP, LOST_ID, NEW_COST, NEW_ODDS = range(8)
# The columns of a seat's posterior. Its talker is either still, or walking with a position and a velocity.
# RESTLESS is the share of their recent speech for which they walked.
(
    STILL_X, STILL_Y, STILL_VARIANCE, WALK_X, WALK_Y, SPEED_X, SPEED_Y, WALK_VARIANCE, COVARIANCE, SPEED_VARIANCE,
    WALKING, RESTLESS, LAST_STEP, MASS, CLEAR_MASS, LOG_EVIDENCE,
) = range(16)  # fmt: skip
MEMBERS, NEWEST, ID = range(3)  # the columns of a seat: observations in the window, its row of posteriors, and its id
FIRST, END, NOW, USED = range(4)  # the counters: the window is observations FIRST to END, and seats below USED exist

_SCRATCH = MOST_SEATS + CAPACITY  # a row of the posteriors
_NOWHERE = -1
_WALK_PAUSE_STEPS = 8  # a walker who is silent for much longer is taken to have stopped
_LONG_SILENCE_STEPS = 70
_RESTLESS_RATE = 0.03  # for a step of speech; faster for whoever keeps up a dash
_STRIDE = 0.25
_MOST_CROWDING = 10.0  # log odds against a new seat right on a known one
_GATE = 0.5  # no seat farther than this from a block's start is worth working out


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


class Window(NamedTuple):
    """The sampler's state. Observation n is in row n % CAPACITY."""

    observations: Doubles  # (CAPACITY, column)
    labels: Indices  # (CAPACITY,): the seat of each
    # (row, column). Row s is seat s before the window; row MOST_SEATS + r is its seat just after observation row r.
    posteriors: Doubles
    seats: Indices  # (MOST_SEATS, column)
    counters: Indices


def empty_window(columns: int) -> Window:
    seats = np.zeros((MOST_SEATS, ID + 1), np.int64)
    seats[:, NEWEST] = range(MOST_SEATS)
    posteriors = np.zeros((_SCRATCH + 1, LOG_EVIDENCE + 1))
    return Window(np.zeros((CAPACITY, columns)), np.zeros(CAPACITY, np.int64), posteriors, seats, np.zeros(4, np.int64))


@compiled
def advance(window: Window, steps: int) -> None:
    """Let time pass. Observations that leave the window become the prior of their seats."""
    observations, labels, posteriors, seats, counters = window
    counters[NOW] += steps
    while counters[FIRST] < counters[END]:
        row = counters[FIRST] % CAPACITY
        if counters[NOW] - observations[row, STEP] < WINDOW_STEPS:
            break
        counters[FIRST] += 1
        seat = labels[row]
        for column in range(posteriors.shape[1]):
            posteriors[seat, column] = posteriors[MOST_SEATS + row, column]
        seats[seat, MEMBERS] -= 1
        if not seats[seat, MEMBERS]:
            seats[seat, NEWEST] = seat
            _drop_if_unknown(posteriors, seats, seat)


@compiled
def _drop_if_unknown(posteriors: Doubles, seats: Indices, seat: int) -> None:
    """For a seat without observations in the window."""
    if not posteriors[seat, MASS] or (posteriors[seat, CLEAR_MASS] < KNOWN and not seats[seat, ID]):
        posteriors[seat, MASS] = posteriors[seat, CLEAR_MASS] = posteriors[seat, LOG_EVIDENCE] = seats[seat, ID] = 0


@compiled
def observe(window: Window, model: Model, new: Doubles) -> int:
    """Add this step's observations (n, column), each in a seat of its own. Returns how many found room."""
    observations, labels, posteriors, seats, counters = window
    for index in range(len(new)):
        seat = _free_seat(window)
        if seat == _NOWHERE or counters[END] - counters[FIRST] == CAPACITY:
            return index
        row = counters[END] % CAPACITY
        for column in range(new.shape[1]):
            observations[row, column] = new[index, column]
        observations[row, STEP] = counters[NOW]
        _price_new_seat(window, model, row)
        _update(posteriors, seat, MOST_SEATS + row, observations, row, model)
        labels[row], seats[seat, MEMBERS], seats[seat, NEWEST] = seat, 1, MOST_SEATS + row
        counters[END] += 1
    return len(new)


@compiled
def _price_new_seat(window: Window, model: Model, row: int) -> None:
    """The fuller the room, the likelier another seat, as in a Pitman-Yor process; but not on someone's lap."""
    observations, _, posteriors, seats, counters = window
    known, crowding = 0, 0.0
    for seat in range(counters[USED]):
        clear_mass = posteriors[seats[seat, NEWEST], CLEAR_MASS]
        if clear_mass >= KNOWN:
            x, y = point_of(posteriors, seats[seat, NEWEST])
            away = ((x - observations[row, X]) ** 2 + (y - observations[row, Y]) ** 2) / model.elbow_room**2
            known, crowding = known + 1, max(crowding, min(clear_mass, _MOST_CROWDING) / (1 + away**3))
    observations[row, NEW_ODDS] = model.concentration * (1 + known)
    observations[row, NEW_COST] = model.new_seat_cost + crowding


@compiled
def _free_seat(window: Window) -> int:
    _, _, posteriors, seats, counters = window
    longest_silent = _NOWHERE
    for seat in range(MOST_SEATS):
        if not seats[seat, MEMBERS]:
            if not posteriors[seat, MASS]:
                counters[USED] = max(counters[USED], seat + 1)
                return seat
            if longest_silent == _NOWHERE or posteriors[seat, LAST_STEP] < posteriors[longest_silent, LAST_STEP]:
                longest_silent = seat
    if longest_silent != _NOWHERE:
        posteriors[longest_silent, MASS] = 0
        _drop_if_unknown(posteriors, seats, longest_silent)
    return longest_silent


@compiled
def sweep(window: Window, model: Model, added: int, random_state: NDArray[np.uint64]) -> None:
    """Resample where the newest observations belong, alone and with those before them, and one run of older ones."""
    counters, now = window.counters, window.counters[NOW]
    for reach in (0, 1, 2, 3, 4 + int(8 * uniform(random_state)), 12 + int(60 * uniform(random_state))):
        for anchor in range(counters[END] - added, counters[END]):
            resample(window, model, anchor, now - reach, now, uniform(random_state))
    if counters[END] > counters[FIRST]:
        anchor = counters[END] - 1 - int((counters[END] - counters[FIRST]) * uniform(random_state) ** 2)
        step = int(window.observations[anchor % CAPACITY, STEP])
        before, after = int(50 * uniform(random_state) ** 3), int(50 * uniform(random_state) ** 3)
        resample(window, model, anchor, step - before, step + after, uniform(random_state))


@compiled
def resample(window: Window, model: Model, anchor: int, from_step: int, to_step: int, chance: float) -> None:
    """One Gibbs draw for a block: the observations of the anchor's seat from one step to another.

    It may stay, go to any seat that was silent then, or open a new one. So this one move makes, splits and merges
    talkers, and gives a turn to its seat. It generalises (8) of the paper from one observation to a block.
    """
    observations, labels, posteriors, seats, counters = window
    start = stop = anchor
    while start > counters[FIRST] and observations[(start - 1) % CAPACITY, STEP] >= from_step:
        start -= 1
    while stop < counters[END] and observations[stop % CAPACITY, STEP] <= to_step:
        stop += 1
    own, spare = labels[anchor % CAPACITY], _free_seat(window)
    spoke = np.zeros(counters[USED], np.int64)
    row = anchor % CAPACITY
    for n in range(stop - 1, start - 1, -1):
        spoke[labels[n % CAPACITY]] += 1
        row = n % CAPACITY if labels[n % CAPACITY] == own else row  # in the end, the block's first
    is_whole = spoke[own] == seats[own, MEMBERS] and not posteriors[own, MASS]  # then a new seat would be the same
    log_odds = np.full(counters[USED], -np.inf)
    log_odds[own] = best = 0.0
    leaving = np.nan
    for seat in range(counters[USED]):
        if posteriors[seats[seat, NEWEST], MASS]:
            x, y = point_of(posteriors, seats[seat, NEWEST])
            is_option = (x - observations[row, X]) ** 2 + (y - observations[row, Y]) ** 2 < _GATE**2
        else:
            is_option = seat == spare and not is_whole
        if is_option and not spoke[seat]:
            if math.isnan(leaving):
                leaving = _filter(window, model, own, own, np.int64(_NOWHERE), start, stop, start < 0)
            log_odds[seat] = leaving + _filter(window, model, seat, own, seat, start, stop, start < 0)
            best = max(best, log_odds[seat])
    total = 0.0
    for seat in range(len(log_odds)):
        total += math.exp(model.sharpness * (log_odds[seat] - best)) if log_odds[seat] > best - 30 else 0.0
        log_odds[seat] = total
    chosen = 0
    while log_odds[chosen] <= chance * total:
        chosen += 1
    if chosen != own:
        move(window, model, own, chosen, start, stop)


@compiled
def move(window: Window, model: Model, giver: int, taker: int, start: int, stop: int) -> None:
    """Give `taker` the observations that `giver` has from `start` to `stop`."""
    observations, labels, posteriors, seats, _ = window
    had = posteriors[seats[taker, NEWEST], CLEAR_MASS]
    _filter(window, model, giver, giver, taker, start, stop, start >= 0)
    _filter(window, model, taker, giver, taker, start, stop, start >= 0)
    # Ids follow the speech: when two seats merge, the older id stays, and a later split brings back the other.
    lost_id, left = 0, posteriors[seats[giver, NEWEST], CLEAR_MASS]
    if left < min(KNOWN, posteriors[seats[taker, NEWEST], CLEAR_MASS] - had) / 3:
        older, newer = min(seats[giver, ID], seats[taker, ID]), max(seats[giver, ID], seats[taker, ID])
        seats[giver, ID] = 0
        seats[taker, ID], lost_id = (older, newer) if older else (newer, 0)
    for n in range(start, stop):
        row = n % CAPACITY
        if labels[row] == giver:
            labels[row] = taker
            seats[giver, MEMBERS] -= 1
            seats[taker, MEMBERS] += 1
            if lost_id:
                observations[row, LOST_ID] = lost_id
            elif observations[row, LOST_ID] and not seats[taker, ID]:
                seats[taker, ID] = found_id = int(observations[row, LOST_ID])
                for other in range(CAPACITY):
                    observations[other, LOST_ID] *= observations[other, LOST_ID] != found_id
    if not seats[giver, MEMBERS]:
        _drop_if_unknown(posteriors, seats, giver)


@compiled
def _filter(
    window: Window, model: Model, seat: int, giver: int, taker: Whole, start: int, stop: int, keep: bool
) -> float:
    """By how much a seat's log evidence would change with that `move`. With `keep`, its posteriors are stored."""
    observations, labels, posteriors, seats, counters = window
    before, latest = posteriors[seats[seat, NEWEST], LOG_EVIDENCE], seat
    for n in range(start - 1, counters[FIRST] - 1 if seats[seat, MEMBERS] else start, -1):
        if labels[n % CAPACITY] == seat:
            latest = MOST_SEATS + n % CAPACITY
            break
    for n in range(start, counters[END]):
        row = n % CAPACITY
        if (taker if n < stop and labels[row] == giver else labels[row]) == seat:
            earlier, latest = latest, MOST_SEATS + row if keep else _SCRATCH
            _update(posteriors, earlier, latest, observations, row, model)
    if keep:
        seats[seat, NEWEST] = latest
    return posteriors[latest, LOG_EVIDENCE] - before


@compiled
def point_of(posteriors: Doubles, row: int) -> tuple[float, float]:
    """The posterior mean of where a seat's talker was last heard."""
    walking = posteriors[row, WALKING]
    return (
        walking * posteriors[row, WALK_X] + (1 - walking) * posteriors[row, STILL_X],
        walking * posteriors[row, WALK_Y] + (1 - walking) * posteriors[row, STILL_Y],
    )


@compiled
def _update(posteriors: Doubles, source: int, target: int, observations: Doubles, row: int, model: Model) -> None:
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
