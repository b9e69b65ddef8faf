"""Which of two channels with one signal is the copy, on an array that can't spare both."""

import numpy as np

from srccount_rt.arrays.geometry import Array
from srccount_rt.frontend.health.wavefront import Wavefronts

_POSSIBLE_MISFIT, _POSSIBLE_STRETCH = 0.04, 1.05
_IMPOSSIBLE_MISFIT, _IMPOSSIBLE_STRETCH = 0.12, 1.3
_DECIDING_ONSETS = 4


class TwinTrial:
    """Puts the signal at each twin's position in turn. Many directions fit both, and the trial then goes on."""

    def __init__(self, array: Array, others: list[int], twins: tuple[int, int]) -> None:
        self.mics = [*others, twins[0]]  # whose arrivals `hear` takes
        self.original: int | None = None
        self.is_over = False
        self._twins, self._wins = twins, [0, 0]
        self._layouts = [Wavefronts(array.mounted_m[[*others, twin]], array.facing) for twin in twins]
        self._both = Wavefronts(array.mounted_m[[*others, *twins]], array.facing)
        self._equidistant = self._both.can_test_order
        self._onsets = 0

    def hear(self, arrivals_us: np.ndarray) -> None:
        fits = [layout.fit(arrivals_us) for layout in self._layouts]
        for side, (own, rival) in enumerate([fits, fits[::-1]]):
            possible = own.misfit < _POSSIBLE_MISFIT and own.stretch < _POSSIBLE_STRETCH
            self._wins[side] += possible and (rival.misfit > _IMPOSSIBLE_MISFIT or rival.stretch > _IMPOSSIBLE_STRETCH)
        # A simulation without noise gives the same samples to microphones that are equally far from the talker.
        self._equidistant &= self._both.fit(np.append(arrivals_us, arrivals_us[-1])).misfit < 0.01
        self._onsets += 1
        self.is_over = max(self._wins) >= _DECIDING_ONSETS * (1 + min(self._wins))
        if self.is_over:
            self.original = self._twins[int(np.argmax(self._wins))]
        else:
            self.original = self._twins[0] if self._equidistant and self._onsets > 1 else None
