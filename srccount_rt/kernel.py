"""Room mode's Gibbs sampler: how many talkers there are, where, and in whose seat. docs/model.md explains.

As in Walter, Drude and Haeb-Umbach (ICASSP 2015), weighted observations choose their components by a Chinese
restaurant process, with the components' parameters integrated out; paper/sampler.py has that model to the letter.
Here a component is a seat, which outlives the window and may move. The observations that leave the window become the
prior of their seat, and the labels of those that stay are the warm start of the next sweep.
seat_model.py has the likelihood.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from srccount_rt._util.jit import Whole, compiled
from srccount_rt._util.quickmath import uniform
from srccount_rt.frontend.grid import WINDOW_STEPS
from srccount_rt.seat_model import (
    CLEAR_MASS,
    LAST_STEP,
    LOG_EVIDENCE,
    LOST_ID,
    MASS,
    NEW_COST,
    NEW_ODDS,
    STEP,
    Doubles,
    Model,
    X,
    Y,
    point_of,
    update,
)

Indices = NDArray[np.int64]

MOST_SEATS = 128  # beyond these, the seat that has been silent longest is forgotten
CAPACITY = 512  # of the ring of observations
KNOWN = 1.5  # a seat outlives the window once it has had so many steps of clear speech

MEMBERS, NEWEST, ID = range(3)  # the columns of a seat: observations in the window, its row of posteriors, and its id
FIRST, END, NOW, USED = range(4)  # the counters: the window is observations FIRST to END, and seats below USED exist

_SCRATCH = MOST_SEATS + CAPACITY  # a row of the posteriors
_NOWHERE = -1
_MOST_CROWDING = 10.0  # log odds against a new seat right on a known one
_GATE = 0.5  # no seat farther than this from a block's start is worth working out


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
        update(posteriors, seat, MOST_SEATS + row, observations, row, model)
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
            update(posteriors, earlier, latest, observations, row, model)
    if keep:
        seats[seat, NEWEST] = latest
    return posteriors[latest, LOG_EVIDENCE] - before
