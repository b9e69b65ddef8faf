"""Room mode without its sampler, for `tools.evaluate --ablation`: each peak joins the nearest seat within a radius.

The rival keeps all else: the network, the weighing of peaks and the seats' filters. Its radii are tuned by
tools.tune_prior on the scenes and the cost that tuned the sampler, and its classifier is trained on its own tracks.
"""

import math
from pathlib import Path

import numpy as np

from srccount_rt import kernel, seat_model
from srccount_rt._util.jit import compiled
from srccount_rt.arrays.geometry import Array
from srccount_rt.kernel import CAPACITY, Window
from srccount_rt.localize.weights import load_weights
from srccount_rt.pipeline import Pipeline
from srccount_rt.seat_model import Model
from srccount_rt.track import classifier, features
from srccount_rt.track.room import RoomCounter

WEIGHTS_FILE = Path(__file__).with_name("rival.npz")
RADII = (0.216, 0.111, 0.131)  # on a ring, a line and a disc


@compiled
def join_nearest(window: Window, model: Model, added: int, radius: float) -> None:
    observations, labels, posteriors, seats, counters = window
    for n in range(counters[kernel.END] - added, counters[kernel.END]):
        nearest, least = -1, radius
        for seat in range(counters[kernel.USED]):
            newest = seats[seat, kernel.NEWEST]
            if posteriors[newest, seat_model.MASS] and posteriors[newest, seat_model.LAST_STEP] < counters[kernel.NOW]:
                x, y = seat_model.point_of(posteriors, newest)
                apart = math.hypot(
                    x - observations[n % CAPACITY, seat_model.X], y - observations[n % CAPACITY, seat_model.Y]
                )
                if apart < least:
                    nearest, least = seat, apart
        if nearest >= 0:
            kernel.move(window, model, labels[n % CAPACITY], nearest, n, n + 1)


def sweep(window: Window, model: Model, added: int, random_state: np.ndarray) -> None:
    join_nearest(window, model, added, RADII[2 if model.dimensions > 1 else 1 if model.volume < 3 else 0])


def pipeline(array: Array, *, rate_hz: int, channels: int) -> Pipeline:
    own = load_weights(WEIGHTS_FILE, features.TABLE, classifier.SHAPES)
    counter = RoomCounter(array, weights=classifier.track_weights()._replace(classifier=own), sweep=sweep)
    return Pipeline(array, rate_hz=rate_hz, channels=channels, counter=counter)
