"""From each step's evidence to tracks and their features: peaks, a sweep of the sampler, and the footprints."""

import math
from collections.abc import Callable

import numpy as np

from srccount_rt import kernel
from srccount_rt._util.feature_table import rescale
from srccount_rt._util.jit import compiled
from srccount_rt._util.quickmath import random_state
from srccount_rt.frontend.grid import WINDOW_STEPS
from srccount_rt.kernel import Window
from srccount_rt.localize.cells import Cells
from srccount_rt.localize.localizer import Evidence
from srccount_rt.localize.weights import Floats, Weights
from srccount_rt.seat_model import Doubles, Model
from srccount_rt.track import peaks, tracks
from srccount_rt.track.close_votes import RecentVotes, describe_close_votes, no_recent_votes
from srccount_rt.track.features import SCALINGS
from srccount_rt.track.footprints import Footprints, add_footprints, describe_surroundings, no_footprints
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
        window, cells, space, (outputs, votes, heard_power) = self.window, self._cells, self._space, evidence
        found = peaks.find_peaks(self._peak_weights, cells, space, outputs, votes, heard_power)
        kernel.advance(window, 1)
        self._sweep(window, self._model, kernel.observe(window, self._model, found), self._random_state)
        return _describe(window, cells, space, self._footprints, self._recent_votes, outputs, votes)

    def forget(self) -> None:
        kernel.advance(self.window, WINDOW_STEPS)
        self._footprints.cells[:] = self._recent_votes.counts[:] = 0


@compiled
def _describe(
    window: Window, cells: Cells, space: Space, prints: Footprints, recent: RecentVotes, outputs: Floats, votes: Floats
) -> tuple[Doubles, Floats]:
    table, features, neighbours = tracks.measure_tracks(window, space)
    directions = np.empty((len(table), 2), np.float32)
    for track in range(len(table)):
        directions[track, 0], directions[track, 1] = table[track, tracks.X], table[track, tracks.Y]
    add_footprints(prints, cells, votes)
    describe_surroundings(prints, cells, outputs, directions, neighbours, features)
    describe_close_votes(recent, space, votes, table, neighbours, features)
    rescale(features, SCALINGS)
    return table, features
