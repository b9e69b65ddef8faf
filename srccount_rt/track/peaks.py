"""The sampler's observations in room mode: the peaks of the network's map, over the last five seconds."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from srccount_rt._util.jit import compiled
from srccount_rt._util.quickmath import sigmoid
from srccount_rt.frontend.grid import WINDOW_STEPS
from srccount_rt.kernel import NEW
from srccount_rt.localize.network import CELL_RAD, CELLS, OFFSET, SPEAKING, SPOKE
from srccount_rt.localize.patches import Patches
from srccount_rt.localize.steering import Floats

# The rows of the table. ANGLE follows its talker about; HEARD_AT stays where the peak was. Both are in radians.
ANGLE, WEIGHT, AGE, HEARD_AT, SPOKE_LOGIT, POWER = range(6)
LEAST_CHANCE = 0.1
_FAMILIARITY_LEAK = 1 / 1200  # a step; about two minutes


class Peaks(NamedTuple):
    """The first `size[0]` columns are in use, oldest first."""

    size: NDArray[np.int64]
    table: NDArray[np.float64]  # (row, peak)
    labels: NDArray[np.int64]  # (peak,)
    familiarity: NDArray[np.float64]  # (cell,): steps of clear speech that left the window, slowly forgotten


def no_peaks() -> Peaks:
    capacity = WINDOW_STEPS * CELLS // 3  # a peak stands over two cells on each side
    return Peaks(np.zeros(1, np.int64), np.zeros((POWER + 1, capacity)), np.zeros(capacity, np.int64), np.zeros(CELLS))


@compiled
def cell_at(angle_rad: float) -> int:
    return int(np.rint(angle_rad / CELL_RAD)) % CELLS


@compiled
def age_peaks(peaks: Peaks) -> None:
    """Make every peak a step older, and drop those that leave the window."""
    table, kept = peaks.table, 0
    for cell in range(CELLS):
        peaks.familiarity[cell] *= 1 - _FAMILIARITY_LEAK
    for peak in range(peaks.size[0]):
        table[AGE, peak] += 1
        if table[AGE, peak] >= WINDOW_STEPS:
            peaks.familiarity[cell_at(table[HEARD_AT, peak])] += table[WEIGHT, peak] ** 4
            continue
        for row in range(len(table)):
            table[row, kept] = table[row, peak]
        peaks.labels[kept] = peaks.labels[peak]
        kept += 1
    peaks.size[0] = kept


@compiled
def add_peaks(peaks: Peaks, outputs: Floats, patches: Patches, trust: Floats) -> None:
    """Add this step's peaks from the network's `outputs` (cell, 3). They share the power that was heard."""
    cell_power = np.zeros(CELLS)
    for patch in range(len(trust)):
        cell_power[cell_at(patches.azimuth_rad[patch])] += trust[patch] * patches.power[patch]
    table, first, total_power = peaks.table, peaks.size[0], 1e-30
    for cell in range(CELLS):
        logit = outputs[cell, SPEAKING]
        highest = sigmoid(logit) > LEAST_CHANCE
        for apart in range(1, 3):
            highest &= logit > outputs[cell - apart, SPEAKING] and logit >= outputs[(cell + apart) % CELLS, SPEAKING]
        if not highest:
            continue
        place = chances = power = 0.0
        for near in range(cell - 1, cell + 2):
            chance = float(sigmoid(outputs[near % CELLS, SPEAKING]))
            place += chance * (near + outputs[near % CELLS, OFFSET])
            chances += chance
            power += cell_power[near % CELLS]
        peak = peaks.size[0]
        table[ANGLE, peak] = table[HEARD_AT, peak] = CELL_RAD * place / chances
        table[WEIGHT, peak], table[AGE, peak], table[SPOKE_LOGIT, peak] = sigmoid(logit), 0, outputs[cell, SPOKE]
        table[POWER, peak] = table[WEIGHT, peak] * power
        total_power += table[POWER, peak]
        peaks.labels[peak] = NEW
        peaks.size[0] += 1
    for peak in range(first, peaks.size[0]):
        table[POWER, peak] *= patches.heard_power[0] / total_power
