"""What speaks for and against each candidate being a person, as the judge is told it."""

import math

import numpy as np

from srccount_rt._util.jit import compiled
from srccount_rt.frontend.grid import WINDOW_STEPS
from srccount_rt.localize.network import CELLS, SPEAKING, SPOKE
from srccount_rt.localize.steering import Floats
from srccount_rt.track import footprints
from srccount_rt.track import tracks as column
from srccount_rt.track.peaks import cell_at
from srccount_rt.track.tracks import SIGMA_RAD, Doubles, turn_rad

TRAITS = 23 + footprints.TRAITS
_NEARBY_RAD = math.radians(20)


@compiled
def traits_of(candidates: Doubles, outputs: Floats, familiarity: Doubles, heard: footprints.Footprints) -> Floats:
    """(candidate, TRAITS), each scaled to about ±1."""
    count, total_mass = len(candidates), 0.0
    traits = np.zeros((count, TRAITS), np.float32)
    cells, neighbours = np.empty(count, np.int64), np.empty(count, np.int64)
    for index in range(count):
        total_mass += candidates[index, column.MASS]
    for index in range(count):
        own, row = candidates[index], traits[index]
        cells[index] = cell_at(own[column.AZIMUTH_RAD])
        speaking, spoke, familiar = -np.inf, -np.inf, 0.0
        for cell in range(cells[index] - 1, cells[index] + 2):
            speaking = max(speaking, outputs[cell % CELLS, SPEAKING])
            spoke = max(spoke, outputs[cell % CELLS, SPOKE])
            familiar += familiarity[cell % CELLS]
        mass, newest, oldest = own[column.MASS], own[column.NEWEST_AGE], own[column.OLDEST_AGE]
        row[0], row[1], row[2] = np.log(mass) / 2, np.log(own[column.SQUARED_MASS]) / 2, 2 * own[column.STRONGEST] - 1
        row[3], row[4] = 2 * newest / WINDOW_STEPS, 2 * oldest / WINDOW_STEPS - 1
        row[5], row[6] = 2 * own[column.MEAN_AGE] / WINDOW_STEPS - 1, np.log(oldest + 1) / 2 - 1
        row[7], row[8], row[9], row[10] = (
            speaking / 4,
            spoke / 3,
            own[column.BEST_SPOKE] / 3,
            own[column.MEAN_SPOKE] / 3,
        )
        row[11], row[12] = own[column.RECENT], mass / (oldest - newest + 1)
        row[13], row[14] = min(abs(own[column.TRAVEL_RAD]) / SIGMA_RAD, 4) / 2, np.sqrt(own[column.SCATTER]) / SIGMA_RAD
        row[15], row[16] = np.log(min(familiar, 30) + 1) / 2, np.log(total_mass - mass + 1) / 2 - 1
        neighbours[index] = _compare_with_neighbour(candidates, index, row)
    footprints.compare_footprints(heard, cells, neighbours, traits)
    return traits


@compiled
def _compare_with_neighbour(candidates: Doubles, index: int, row: Floats) -> int:
    """Traits 17 to 22. A side peak lies beside a stronger one; a trail lies behind a newer one.

    Returns the neighbour, or -1 if nobody is near.
    """
    own, closest, neighbour = candidates[index], 0.01, -1
    for other in range(len(candidates)):
        rival = candidates[other]
        turn = turn_rad(own[column.AZIMUTH_RAD], rival[column.AZIMUTH_RAD])
        closeness = np.exp(-abs(turn) / _NEARBY_RAD) * rival[column.MASS] / (rival[column.MASS] + own[column.MASS])
        if other != index and closeness > closest:
            closest, neighbour = closeness, other
            row[17], row[18] = 5 * closeness, np.exp(1 - abs(turn) / _NEARBY_RAD)
            near, travel = min(row[18], 1.0), np.sign(turn) * (own[column.TRAVEL_RAD] + rival[column.TRAVEL_RAD])
            row[19] = near * (own[column.MEAN_AGE] - rival[column.MEAN_AGE]) / 15
            row[20] = near * min(max(own[column.NEWEST_AGE] - rival[column.OLDEST_AGE], -15), 15) / 10
            row[21] = near * min(max(travel / SIGMA_RAD, -4), 4) / 2
            row[22] = near * (rival[column.MEAN_SPOKE] - own[column.MEAN_SPOKE]) / 3
    return neighbour
