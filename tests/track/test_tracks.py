"""How room mode groups the network's peaks, given maps that are drawn here."""

import numpy as np
import pytest

from srccount_rt import kernel
from srccount_rt.arrays.angles import turn_deg
from srccount_rt.localize.network import CELLS, OFFSET, SPEAKING
from srccount_rt.localize.patches import Patches
from srccount_rt.track.peaks import add_peaks, age_peaks, no_peaks
from srccount_rt.track.tracks import AZIMUTH_RAD, MASS, find_candidates

NOTHING = np.zeros(0, np.float32)
NO_PATCHES = Patches(
    np.zeros((0, 32), np.float32),
    NOTHING,
    np.zeros((0, 3), np.float32),
    np.zeros((0, 2), np.int32),
    NOTHING,
    np.ones(1, np.float32),
)


def azimuths_after(steps_deg):
    """Of the weighty candidates, after a step with peaks at each list of azimuths."""
    peaks, state = no_peaks(), kernel.random_state(0)
    for azimuths_deg in steps_deg:
        turns = turn_deg(np.arange(CELLS)[:, None] * 360 / CELLS, np.array(azimuths_deg, float)) * CELLS / 360
        outputs = np.zeros((CELLS, 3), np.float32)
        outputs[:, OFFSET] = turns[np.arange(CELLS), np.abs(turns).argmin(1)]
        outputs[:, SPEAKING] = 4 - 4 * np.abs(outputs[:, OFFSET])
        age_peaks(peaks)
        add_peaks(peaks, outputs, NO_PATCHES, NOTHING)
        candidates = find_candidates(peaks, state)
    return sorted(np.degrees(candidates[candidates[:, MASS] > 5, AZIMUTH_RAD]) % 360)


@pytest.mark.parametrize("middle_deg", [0, 100, 183])
@pytest.mark.parametrize("steps_as_one", [1, 3, 8])
def test_neighbours_who_first_showed_as_one_come_apart(middle_deg, steps_as_one):
    pair_deg = [(middle_deg - 12.5) % 360, middle_deg + 12.5]
    found_deg = azimuths_after([[middle_deg]] * steps_as_one + [pair_deg] * 30)
    assert found_deg == pytest.approx(sorted(pair_deg), abs=4)


@pytest.mark.parametrize("speed_deg_s", [-25, 5, 15])
def test_a_moving_peak_leaves_no_trail(speed_deg_s):
    path_deg = 340 + speed_deg_s * np.arange(80) / 10
    assert azimuths_after(path_deg[:, None]) == pytest.approx([path_deg[-1] % 360], abs=10)
