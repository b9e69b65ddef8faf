"""When, and in which bands, each direction was heard. That tells a second person from the first one's echo.

An echo or a side peak sounds only while its source does, and holds only the bands in which it happens to win.
A person has moments of their own, and shares bands with the others over time.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from srccount_rt._util.jit import compiled
from srccount_rt._util.quickmath import exp, log
from srccount_rt.frontend.grid import WINDOW_STEPS
from srccount_rt.localize.network import CELLS
from srccount_rt.localize.patches import FEATURE_STEP, FREQUENCY_FEATURE, LOUDNESS_FEATURE, Patches
from srccount_rt.localize.steering import Floats
from srccount_rt.track.peaks import cell_at

_OWN_TRAITS, _PAIR_TRAITS = 13, 7
TRAITS = _OWN_TRAITS + 2 * _PAIR_TRAITS
_SLOTS = 64  # of frequency, each 4% wide, from 630 Hz up; lower bands share the first
_BAND_LEAK = float32(0.02)

# A cell's row: votes by slot, then rings of votes and of power by step.
_VOTES, _POWER, _END = _SLOTS, _SLOTS + WINDOW_STEPS, _SLOTS + 2 * WINDOW_STEPS
_TINY = float32(1e-6)


class Footprints(NamedTuple):
    step: NDArray[np.int64]  # (1,): the newest place in the rings
    cells: Floats  # (cell, column)


def no_footprints() -> Footprints:
    return Footprints(np.zeros(1, np.int64), np.zeros((CELLS, _END), float32))


@compiled
def add_footprints(footprints: Footprints, patches: Patches, trust: Floats) -> None:
    """Add one step's patches. `trust` (patch,) is the chance that each one's azimuth is right."""
    step = footprints.step[0] = (footprints.step[0] + 1) % WINDOW_STEPS
    cells = footprints.cells
    for cell in range(CELLS):
        cells[cell, _VOTES + step] = cells[cell, _POWER + step] = 0
        for slot in range(_SLOTS):
            cells[cell, slot] += _BAND_LEAK * (float32(1e-12) - cells[cell, slot])  # not to 0: denormals are slow
    for patch in range(len(trust)):
        cell, vote = cell_at(patches.azimuth_rad[patch]), trust[patch] ** 2
        slot = int(np.rint(patches.features[patch, FREQUENCY_FEATURE] / FEATURE_STEP)) + 29
        cells[cell, min(max(slot, 0), _SLOTS - 1)] += vote
        cells[cell, _VOTES + step] += vote
        cells[cell, _POWER + step] += vote * exp(patches.features[patch, LOUDNESS_FEATURE])  # its cube root


@compiled
def compare_footprints(
    footprints: Footprints, cells: NDArray[np.int64], neighbours: NDArray[np.int64], out: Floats
) -> None:
    """Fill the last TRAITS columns of `out` (candidate, trait), for candidates at `cells`.

    Each is compared with the best heard of the others, and with its one of `neighbours` (-1 for none).
    """
    count, first = len(cells), out.shape[1] - TRAITS
    prints = np.zeros((count + 1, _END), float32)  # the last is nobody's
    votes = np.zeros(count + 1, float32)
    for index in range(count):
        for near in range(cells[index] - 1, cells[index] + 2):
            for column in range(_END):
                prints[index, column] += footprints.cells[near % CELLS, column]
        votes[index] = _total(prints[index, _VOTES:_POWER])
    for index in range(count):
        leader, beside = count, float32(0.3)
        for other in range(count):
            if other != index and votes[other] > votes[leader]:
                leader = other
        for near in range(cells[index] - 2, cells[index] + 3, 4):
            beside += _total(footprints.cells[near % CELLS, _VOTES:_POWER])
        row = out[index, first:]
        _describe(prints[index], beside, footprints.step[0], row)
        _compare(prints[index], prints[leader], footprints.step[0], row[_OWN_TRAITS:])
        _compare(prints[index], prints[neighbours[index]], footprints.step[0], row[_OWN_TRAITS + _PAIR_TRAITS :])


@compiled
def _describe(own: Floats, votes_beside: float32, step: int, row: Floats) -> None:
    votes, height, lately = _total(own[_VOTES:_POWER]), float32(0), float32(0)
    for slot in range(_SLOTS):
        height += own[slot] * float32(slot / _SLOTS)
    for age in range(WINDOW_STEPS // 4):
        lately += own[_VOTES + (step - age) % WINDOW_STEPS]
        if age < 5:
            row[8 + age] = log(lately + float32(0.002)) / 2
    row[0], row[1] = log(votes + float32(0.1)) / 2 - 1, log(votes / votes_beside + float32(0.1)) - 1
    row[2], row[3] = 4 * _evenness(own[:_VOTES]) - 2, 4 * _evenness(own[_VOTES:_POWER]) - 2
    row[4], row[5] = 4 * height / _total(own[:_VOTES]) - 2, log(_total(own[_POWER:]) / votes + float32(0.01))
    row[6], row[7] = 4 * _mean_age(own, step) - 2, log(lately + float32(0.1)) / 2


@compiled
def _compare(own: Floats, other: Floats, step: int, row: Floats) -> None:
    votes, power = _total(own[_VOTES:_POWER]), _total(own[_POWER:])
    other_votes, other_power = _total(other[_VOTES:_POWER]) + float32(0.01), _total(other[_POWER:]) + float32(0.01)
    alone = best = float32(0)  # power beyond what the other's echo could have
    for column in range(_POWER, _END):
        ahead = max(own[column] - float32(2) * other[column], float32(0))
        alone += ahead
        best = max(best, ahead)
    row[0] = min(log(votes / other_votes + float32(1e-3)), float32(3)) / 2
    row[1] = min(log(power / votes * other_votes / other_power + float32(0.05)), float32(2))
    row[2], row[3] = 4 * _likeness(own[:_VOTES], other[:_VOTES]) - 2, 4 * _likeness(own[_POWER:], other[_POWER:]) - 2
    row[4], row[5] = 3 * alone / power - 1, log(best + float32(0.1)) / 2
    row[6] = 4 * (_mean_age(own, step) - _mean_age(other, step)) * min(other_votes, float32(1))


@compiled
def _mean_age(own: Floats, step: int) -> float32:
    """Of the votes, as a share of the window."""
    total = float32(0)
    for place in range(WINDOW_STEPS):
        total += own[_VOTES + place] * float32(step - place + (WINDOW_STEPS if place > step else 0))
    return total / (float32(WINDOW_STEPS) * _total(own[_VOTES:_POWER]))


@compiled
def _total(values: Floats) -> float32:
    total = _TINY
    for index in range(len(values)):
        total += values[index]
    return total


@compiled
def _likeness(first: Floats, second: Floats) -> float32:
    """The cosine between two profiles."""
    both, firsts, seconds = float32(0), _TINY, _TINY
    for index in range(len(first)):
        both += first[index] * second[index]
        firsts += first[index] ** 2
        seconds += second[index] ** 2
    return both / np.sqrt(firsts * seconds)


@compiled
def _evenness(values: Floats) -> float32:
    """1 for a flat profile, near 0 for a single spike."""
    roots = float32(0)
    for index in range(len(values)):
        roots += np.sqrt(values[index])
    return roots * roots / (len(values) * _total(values))
