"""The sampler's observations: the peaks of the network's map, each with its own weight and precision.

A small model gives those two, from the peak's height and from the votes around it.
"""

import math

import numpy as np
from numpy import float32

from srccount_rt import seat_model
from srccount_rt._util.feature_table import Scaling, columns_of, rescale, scalings_of
from srccount_rt._util.jit import compiled
from srccount_rt._util.quickmath import sigmoid
from srccount_rt.localize import localizer as vote
from srccount_rt.localize.cells import Cells
from srccount_rt.localize.network import OFFSET, SPEAKING, SPOKE
from srccount_rt.localize.weights import Floats, Weights, perceptron
from srccount_rt.seat_model import Doubles
from srccount_rt.track.space import DISC, LINE, Space, to_point

LEAST_CHANCE = 0.08
MOST_PEAKS = 10  # in a step
_NEXT_DOOR, _FADED = 0.6, 0.08
_LINE_END = 0.88  # a cosine
RADIUS = 0.24  # within which votes are a peak's own

# An observation's further columns. Of its votes, REACH is the mean horizontal length, and HEIGHT the mean z.
SPOKE_LOGIT, VOTES, REACH, HEIGHT, POWER, COLUMNS = range(seat_model.NEW_ODDS + 1, seat_model.NEW_ODDS + 7)

TABLE = {
    "speaking_logit": Scaling(1 / 3),
    "spoke_logit": Scaling(1 / 4),
    "votes": Scaling(0.6, 0, 0.05),  # each counts by its squared trust, and less the farther it is from the peak
    "all_votes": Scaling(0.6, -1, 0.05),
    "scatter": Scaling(1, 5, 1e-3),  # this and the gaps are squared distances
    "gap_to_votes": Scaling(0.5, 3.5, 1e-4),
    "gap_to_other_peak": Scaling(0.7, 0, 0.01),
    "reach": Scaling(4, -3),
    "height_of_bands": Scaling(1 / 15, -2),
    "along": Scaling(2),  # the squared length of its point: how near to a line's end, or to the disc's edge
    "aperture_m": Scaling(1, 2.7, 1e-9),
    "microphones": Scaling(1.5, -2, 1e-9),
    "is_line": Scaling(2),
    "is_disc": Scaling(2),
}
FEATURE, SCALINGS = columns_of(TABLE), scalings_of(TABLE)
CHANCE_LOGIT, LOG_SPREAD = range(2)  # the model's outputs
SHAPES = {"hidden1": (len(TABLE), 32), "hidden2": (32, 16), "outputs": (16, LOG_SPREAD + 1)}
TYPICAL_SPREAD = 0.03


@compiled
def measure_peaks(cells: Cells, space: Space, outputs: Floats, votes: Floats) -> tuple[Doubles, Floats]:
    """The observations, still without weight and variance, and the model's inputs for each."""
    found, features = np.zeros((MOST_PEAKS, COLUMNS)), np.zeros((MOST_PEAKS, len(SCALINGS[0])), float32)
    count = 0
    for cell in range(len(outputs)):
        logit = outputs[cell, SPEAKING]
        if logit < math.log(LEAST_CHANCE / (1 - LEAST_CHANCE)) or count == MOST_PEAKS:
            continue
        highest = True
        for rival in cells.vote_taps[cell]:
            highest &= logit > outputs[rival, SPEAKING] or (logit == outputs[rival, SPEAKING] and rival >= cell)
        if not highest:
            continue
        x = y = chances = 0.0
        for near in cells.around[cell]:
            chance = float(sigmoid(outputs[near, SPEAKING]))
            x, y, chances = x + chance * cells.centres[near, 0], y + chance * cells.centres[near, 1], chances + chance
            for axis in range(cells.axes.shape[1]):
                x += chance * outputs[near, OFFSET + axis] * cells.axes[near, axis, 0]
                y += chance * outputs[near, OFFSET + axis] * cells.axes[near, axis, 1]
        peak, row = found[count], features[count]
        peak[seat_model.X], peak[seat_model.Y] = to_point(space, x / chances, y / chances)
        peak[SPOKE_LOGIT] = row[FEATURE.spoke_logit] = outputs[cell, SPOKE]
        row[FEATURE.speaking_logit], row[FEATURE.along] = logit, peak[seat_model.X] ** 2 + peak[seat_model.Y] ** 2
        row[FEATURE.aperture_m], row[FEATURE.microphones] = space.aperture_m, min(space.microphones, 8)
        row[FEATURE.is_line], row[FEATURE.is_disc] = space.kind == LINE, space.kind == DISC
        _describe_votes(space, votes, peak, row)
        count += 1
    count = _drop_faded(found[:count], features)
    for one in range(count):
        nearest = 4.0
        for other in range(count):
            nearest = min(nearest, _squared_gap(found, one, other) if other != one else 4.0)
        features[one, FEATURE.gap_to_other_peak] = nearest
    rescale(features[:count], SCALINGS)
    return found[:count], features[:count]


@compiled
def _squared_gap(found: Doubles, one: int, other: int) -> float:
    return (found[one, seat_model.X] - found[other, seat_model.X]) ** 2 + (
        found[one, seat_model.Y] - found[other, seat_model.Y]
    ) ** 2


@compiled
def _drop_faded(found: Doubles, features: Floats) -> int:
    """The map remembers for a moment. A peak whose votes have all gone next door is only that memory."""
    kept, count = np.ones(len(found), np.int64), 0
    for one in range(len(found)):
        for other in range(len(found)):
            if (
                _squared_gap(found, one, other) < _NEXT_DOOR**2
                and found[one, VOTES] + 0.3 < _FADED * found[other, VOTES]
            ):
                kept[one] = 0
    for one in range(len(found)):
        for column in range(COLUMNS):
            found[count, column] = found[one, column]
        for column in range(features.shape[1]):
            features[count, column] = features[one, column]
        count += kept[one]
    return count


@compiled
def _describe_votes(space: Space, votes: Floats, peak: Doubles, row: Floats) -> None:
    total = off_x = off_y = scatter = reach = height = band = 0.0
    for n in range(len(votes)):
        x, y = to_point(space, np.float64(votes[n, vote.X]), np.float64(votes[n, vote.Y]))
        away = (x - peak[seat_model.X]) ** 2 + (y - peak[seat_model.Y]) ** 2
        row[FEATURE.all_votes] += votes[n, vote.TRUST] ** 2
        if away < RADIUS**2:
            weight = votes[n, vote.TRUST] ** 2 * (1 - away / RADIUS**2)
            total, scatter = total + weight, scatter + weight * away
            off_x, off_y = off_x + weight * (x - peak[seat_model.X]), off_y + weight * (y - peak[seat_model.Y])
            reach += weight * math.sqrt(votes[n, vote.X] ** 2 + votes[n, vote.Y] ** 2)
            height, band = height + weight * votes[n, vote.Z], band + weight * votes[n, vote.BAND]
            peak[POWER] += votes[n, vote.TRUST] * votes[n, vote.POWER]
    if space.kind == LINE:  # the map shies from a line's ends, where its votes pile up on the axis
        peak[seat_model.X] += min(max((abs(peak[seat_model.X]) - _LINE_END) / 0.03, 0), 1) * off_x / (total + 1)
    peak[VOTES] = row[FEATURE.votes] = total
    total += 1e-9
    peak[REACH], peak[HEIGHT] = reach / total, height / total
    row[FEATURE.scatter], row[FEATURE.gap_to_votes] = scatter / total, (off_x**2 + off_y**2) / total**2
    row[FEATURE.reach], row[FEATURE.height_of_bands] = reach / total, band / total


@compiled
def find_peaks(
    weights: Weights, cells: Cells, space: Space, outputs: Floats, votes: Floats, heard_power: float
) -> Doubles:
    """This step's observations (peak, column). The heaviest comes first, so that it has the first choice of seat."""
    peaks, features = measure_peaks(cells, space, outputs, votes)
    verdicts, total_power = perceptron(weights, np.int64(0), len(weights.layout), features), 1e-30
    for n in range(len(peaks)):
        peaks[n, seat_model.VARIANCE] = (TYPICAL_SPREAD * math.exp(min(max(verdicts[n, LOG_SPREAD], -3), 2))) ** 2
        peaks[n, seat_model.WEIGHT] = max(float(sigmoid(verdicts[n, CHANCE_LOGIT])), 0.01)
        peaks[n, POWER] *= peaks[n, seat_model.WEIGHT]
        total_power += peaks[n, POWER]
    for n in range(len(peaks)):  # they share the power that was heard
        peaks[n, POWER] *= heard_power / total_power
    ordered = np.empty_like(peaks)
    for n in range(len(peaks)):
        place = 0
        for other in range(len(peaks)):
            place += (peaks[other, seat_model.WEIGHT], other) > (peaks[n, seat_model.WEIGHT], n)
        for column in range(COLUMNS):
            ordered[place, column] = peaks[n, column]
    return ordered
