"""From each step's evidence to tracks and their features: peaks, a sweep of the sampler, and the footprints."""

import math
from collections.abc import Callable

import numpy as np

from srccount_rt import kernel
from srccount_rt._util.feature_table import rescale
from srccount_rt._util.quickmath import random_state
from srccount_rt.frontend.grid import WINDOW_STEPS
from srccount_rt.kernel import Window
from srccount_rt.localize.cells import Cells
from srccount_rt.localize.localizer import Evidence
from srccount_rt.localize.weights import Floats, Weights
from srccount_rt.seat_model import Doubles, Model
from srccount_rt.track import peaks, tracks
from srccount_rt.track.close_votes import describe_close_votes, no_recent_votes
from srccount_rt.track.features import SCALINGS
from srccount_rt.track.footprints import add_footprints, describe_surroundings, no_footprints
from srccount_rt.track.space import DISC, LINE, RING, Space

Sweep = Callable[[Window, Model, int, np.ndarray], None]

# seat_model.Model says what each is. tools.tune_prior scores them on the training scenes.
_AT_A_TABLE = Model(
    dimensions=1.0,
    volume=math.tau,
    concentration=0.001,
    new_seat_cost=2.0,
    carry_on=0.9,
    resume=0.5,
    take_turn=0.01,
    elbow_room=0.07,
    correlation=3.5,
    jitter=0.008,
    outlier=0.0005,
    sway=0.004,
    lean=0.016,
    shift=0.05,
    start=0.0004,
    restart=0.1,
    jump=0.2,
    dash=2e-5,
    stop=0.02,
    speed=0.03,
    acceleration=0.008,
    sharpness=8.0,
)
# People are about twice as far from an array on a wall or a ceiling, so the same movement looks half as large.
_FROM_AFAR = _AT_A_TABLE._replace(lean=0.012, shift=0.025, start=1e-4, speed=0.02, acceleration=0.005)
MODELS = {
    RING: _AT_A_TABLE,
    LINE: _FROM_AFAR._replace(volume=2.0),
    DISC: _FROM_AFAR._replace(dimensions=2.0, volume=math.pi, concentration=0.002, new_seat_cost=3.0, jitter=0.004),
}


class Tracker:
    """`sweep` is the sampler's, unless a rival is being measured."""

    def __init__(
        self, cells: Cells, space: Space, peak_weights: Weights, seed: int = 0, sweep: Sweep = kernel.sweep
    ) -> None:
        self.window = kernel.empty_window(peaks.COLUMNS)
        self._cells, self._space, self._model = cells, space, MODELS[space.kind]
        self._peak_weights, self._random_state, self._sweep = peak_weights, random_state(seed), sweep
        self._footprints, self._recent_votes = no_footprints(cells), no_recent_votes()

    def step(self, evidence: Evidence) -> tuple[Doubles, Floats]:
        """The tracks (track, column), and the classifier's inputs for each."""
        outputs, votes, heard_power = evidence
        found = peaks.find_peaks(self._peak_weights, self._cells, self._space, outputs, votes, heard_power)
        kernel.advance(self.window, 1)
        self._sweep(self.window, self._model, kernel.observe(self.window, self._model, found), self._random_state)
        table, features, neighbours = tracks.measure_tracks(self.window, self._space)
        add_footprints(self._footprints, self._cells, votes)
        directions = table[:, tracks.X : tracks.Y + 1].astype(np.float32)
        describe_surroundings(self._footprints, self._cells, outputs, directions, neighbours, features)
        describe_close_votes(self._recent_votes, self._space, votes, table, neighbours, features)
        rescale(features, SCALINGS)
        return table, features

    def forget(self) -> None:
        kernel.advance(self.window, WINDOW_STEPS)
        self._footprints.cells[:] = self._recent_votes.counts[:] = 0
