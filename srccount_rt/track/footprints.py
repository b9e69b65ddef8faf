"""When, and in which bands, each direction was heard. That tells a second person from the first one's reflection.

A reflection or a side peak sounds only while its source does, and holds only the bands in which it happens to win.
A person has moments of their own, and shares bands with the others over time.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32

from srccount_rt._util.jit import compiled
from srccount_rt._util.quickmath import exp
from srccount_rt.frontend.grid import WINDOW_STEPS
from srccount_rt.localize import localizer as vote
from srccount_rt.localize.cells import Cells, Indices, share_out
from srccount_rt.localize.network import SPEAKING, SPOKE
from srccount_rt.localize.steering import BANDS
from srccount_rt.localize.weights import Floats
from srccount_rt.track.features import FEATURE

BAND_LEAK = 0.02  # a step

# A cell's row: votes by band, then rings of votes and of power by step.
_VOTES, _POWER, _END = BANDS, BANDS + WINDOW_STEPS, BANDS + 2 * WINDOW_STEPS
_TINY = float32(1e-6)


class Footprints(NamedTuple):
    step: Indices  # (1,): the newest place in the rings
    cells: Floats  # (cell, column)


def no_footprints(cells: Cells) -> Footprints:
    return Footprints(np.zeros(1, np.int64), np.zeros((len(cells.centres), _END), float32))


@compiled
def nearest_cells(cells: Cells, directions: Floats) -> Indices:
    corners, shares = share_out(cells, directions)
    nearest = np.empty(len(corners), np.int64)
    for n in range(len(corners)):
        best = 0
        for corner in range(corners.shape[1]):
            best = corner if shares[n, corner] > shares[n, best] else best
        nearest[n] = corners[n, best]
    return nearest


@compiled
def add_footprints(footprints: Footprints, cells: Cells, votes: Floats) -> None:
    """Add one step's votes."""
    step = footprints.step[0] = (footprints.step[0] + 1) % WINDOW_STEPS
    prints, nearest = footprints.cells, nearest_cells(cells, votes)
    for cell in range(len(prints)):
        prints[cell, _VOTES + step] = prints[cell, _POWER + step] = 0
        for band in range(BANDS):
            prints[cell, band] += float32(BAND_LEAK) * (float32(1e-12) - prints[cell, band])  # denormals are slow
    for n in range(len(votes)):
        weight = votes[n, vote.TRUST] ** 2
        prints[nearest[n], int(votes[n, vote.BAND])] += weight
        prints[nearest[n], _VOTES + step] += weight
        prints[nearest[n], _POWER + step] += weight * exp(votes[n, vote.LOUDNESS])  # the cube root of its power


@compiled
def describe_surroundings(
    footprints: Footprints, cells: Cells, outputs: Floats, directions: Floats, neighbours: Indices, features: Floats
) -> None:
    """Fill in the features that come from the map and the footprints around each of `directions` (track, 2)."""
    count, at, step = len(directions), nearest_cells(cells, directions), footprints.step[0]
    prints = np.zeros((count + 1, _END), float32)  # the last is nobody's
    votes = np.zeros(count + 1, float32)
    for track in range(count):
        speaking = spoke = float32(-30)
        for near in cells.around[at[track]]:
            speaking, spoke = max(speaking, outputs[near, SPEAKING]), max(spoke, outputs[near, SPOKE])
            for column in range(_END):
                prints[track, column] += footprints.cells[near, column]
        features[track, FEATURE.speaking_logit], features[track, FEATURE.spoke_logit] = speaking, spoke
        votes[track] = _total(prints[track, _VOTES:_POWER])
    before, all_votes = (step - 1) % WINDOW_STEPS, float32(0)
    for cell in range(len(footprints.cells)):
        all_votes += footprints.cells[cell, _VOTES + step] + footprints.cells[cell, _VOTES + before]
    for track in range(count):
        leader, beside, row = count, float32(0.3), features[track]
        for other in range(count):
            if other != track and votes[other] > votes[leader]:
                leader = other
        for near in cells.block_taps[1, at[track]]:  # two cells away
            beside += _total(footprints.cells[near, _VOTES:_POWER]) * (near != at[track])
        row[FEATURE.votes], row[FEATURE.votes_over_beside] = votes[track], votes[track] / beside
        _describe(prints[track], step, row)
        row[FEATURE.other_votes_in_2_steps] = max(all_votes - row[FEATURE.votes_in_2_steps], 0)
        row[FEATURE.power_in_2_steps] = prints[track, _POWER + step] + prints[track, _POWER + before]
        _compare(prints[track], prints[leader], step, row[FEATURE.votes_over_leader :])
        _compare(prints[track], prints[neighbours[track]], step, row[FEATURE.votes_over_neighbour :])


@compiled
def _describe(own: Floats, step: int, row: Floats) -> None:
    height, lately, column = float32(0), float32(0), FEATURE.votes_in_1_steps
    for band in range(BANDS):
        height += own[band] * float32(band / BANDS)
    for age in range(12):
        lately += own[_VOTES + (step - age) % WINDOW_STEPS]
        if age + 1 in (1, 2, 3, 5, 12):
            row[column], column = lately, column + 1
    row[FEATURE.evenness_over_bands] = _evenness(own[:_VOTES])
    row[FEATURE.evenness_over_time] = _evenness(own[_VOTES:_POWER])
    row[FEATURE.height_of_bands] = height / _total(own[:_VOTES])
    row[FEATURE.loudness], row[FEATURE.age_of_votes] = _total(own[_POWER:]) / row[FEATURE.votes], _mean_age(own, step)


@compiled
def _compare(own: Floats, other: Floats, step: int, row: Floats) -> None:
    """`row` starts at a comparison's first feature. Both comparisons have the leader's order."""
    votes, power = _total(own[_VOTES:_POWER]), _total(own[_POWER:])
    other_votes, other_power = _total(other[_VOTES:_POWER]) + float32(0.01), _total(other[_POWER:]) + float32(0.01)
    beyond = most = float32(0)
    for column in range(_POWER, _END):
        ahead = max(own[column] - float32(2) * other[column], float32(0))
        beyond, most = beyond + ahead, max(most, ahead)
    first = FEATURE.votes_over_leader
    row[FEATURE.votes_over_leader - first] = min(votes / other_votes, float32(20))
    row[FEATURE.loudness_over_leader - first] = min(power / votes * other_votes / other_power, float32(7))
    row[FEATURE.bands_like_leader - first] = _likeness(own[:_VOTES], other[:_VOTES])
    row[FEATURE.timing_like_leader - first] = _likeness(own[_POWER:], other[_POWER:])
    row[FEATURE.share_beyond_leader - first], row[FEATURE.most_beyond_leader - first] = beyond / power, most
    older = _mean_age(own, step) - _mean_age(other, step)
    row[FEATURE.older_than_leader - first] = older * min(other_votes, float32(1))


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
