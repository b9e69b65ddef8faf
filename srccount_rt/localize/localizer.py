"""From each step's spectra to a map of where voices come from, and the patches that say so."""

from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from srccount_rt._util.jit import compiled
from srccount_rt.arrays.geometry import Array
from srccount_rt.frontend.grid import WINDOW_STEPS
from srccount_rt.localize import network
from srccount_rt.localize.cells import cells_for, share_out
from srccount_rt.localize.features import FEATURE
from srccount_rt.localize.patches import Patches, PatchExtractor
from srccount_rt.localize.weights import Floats, Weights

X, Y, Z, TRUST, BAND, LOUDNESS, POWER = range(7)  # the columns of the votes
LEAST_TRUST = 0.08


class Evidence(NamedTuple):
    """What the tracker is given for one step."""

    outputs: Floats  # (cell, output), of the network
    votes: Floats  # (vote, column): the patches that the network trusts at all
    heard_power: float  # as in `Patches`


class Localizer:
    """Patches, then the network. `weights` are the shipped ones unless given."""

    def __init__(self, array: Array, weights: Weights | None = None) -> None:
        self._array = array
        self._frame_ring: deque[NDArray[np.complex64]] = deque(maxlen=WINDOW_STEPS)  # the STFT of the last 5 s
        self.use_microphones(np.ones(array.microphones, bool))
        self.steering = self._extractor.steering  # of the whole array
        self.cells = cells_for(self.steering)
        self._weights, self._memory = weights or network.shipped_network(self.cells), network.new_memory(self.cells)

    def use_microphones(self, usable: NDArray[np.bool_]) -> None:
        self._extractor = PatchExtractor(self._array, usable)
        for spectra in self._frame_ring:  # or it would take whoever is talking now for the room's noise
            self._extractor.extract(spectra)

    def forget(self) -> None:
        self._frame_ring.clear()
        self._memory[:] = 0

    def step(self, spectra: NDArray[np.complex64], audible: Floats | None = None) -> tuple[Evidence, Patches, Floats]:
        """Also returns all the patches, and the trust in each."""
        self._frame_ring.append(spectra)
        patches = self._extractor.extract(spectra, audible)
        corners, shares = share_out(self.cells, patches.direction)
        outputs, trust = network.forward(self._weights, self.cells, patches.features, corners, shares, self._memory)
        votes = _votes(patches.features, patches.direction, patches.frame_band, patches.power, trust)
        return Evidence(outputs, votes, patches.heard_power), patches, trust


@compiled
def _votes(features: Floats, direction: Floats, frame_band: NDArray[np.int32], power: Floats, trust: Floats) -> Floats:
    votes, count = np.empty((len(trust), POWER + 1), np.float32), 0
    for patch in range(len(trust)):
        for axis in range(3):
            votes[count, axis] = direction[patch, axis]
        votes[count, TRUST], votes[count, BAND], votes[count, POWER] = trust[patch], frame_band[patch, 1], power[patch]
        votes[count, LOUDNESS] = features[patch, FEATURE.over_loudest_frames]
        count += trust[patch] > LEAST_TRUST
    return votes[:count]
