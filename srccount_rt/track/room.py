"""Room mode: patches vote, the network weighs the votes, the sampler seats its peaks, and a classifier rates each."""

import math

import numpy as np
from numpy.typing import NDArray

from srccount_rt import kernel
from srccount_rt.arrays.geometry import Array
from srccount_rt.frontend.stft import POWER_TO_MEAN_SQUARE
from srccount_rt.localize.localizer import Evidence, Localizer
from srccount_rt.localize.weights import Floats, perceptron
from srccount_rt.messages import Source
from srccount_rt.track import classifier, tracks
from srccount_rt.track.classifier import TrackWeights, chance, track_weights, worth_of_counting
from srccount_rt.track.counter import Track, Tracking
from srccount_rt.track.peaks import TYPICAL_SPREAD
from srccount_rt.track.placing import Placer
from srccount_rt.track.space import space_of
from srccount_rt.track.tracker import Sweep, Tracker

_LEAST_MEAN_SQUARE = 1e-15


class RoomCounter:
    """A `Counter` for rooms with reverberation, noise and things that are not people."""

    def __init__(
        self,
        array: Array,
        seed: int = 0,
        first_id: int = 1,
        *,
        weights: TrackWeights | None = None,
        sweep: Sweep = kernel.sweep,
    ) -> None:
        self._localizer, self._weights = Localizer(array), weights or track_weights()
        steering = self._localizer.steering
        self._tracker = Tracker(self._localizer.cells, space_of(steering), self._weights.peaks, seed, sweep)
        self._placer, self._next_id = Placer(array, steering), first_id
        self._counted: dict[int, bool] = {}  # the ids of the last step, and whether each was speaking
        self._promising: set[int] = set()  # the seats that were worth counting in the last step

    def use_microphones(self, usable: NDArray[np.bool_]) -> None:
        self._localizer.use_microphones(usable)

    def forget(self) -> None:
        self._localizer.forget()
        self._tracker.forget()

    def step(self, spectra: NDArray[np.complex64], audible: Floats | None = None) -> Tracking:
        evidence, patches, trust = self._localizer.step(spectra, audible)
        return Tracking(*self.follow(evidence), patches, trust)

    def follow(self, evidence: Evidence) -> tuple[list[Source], list[Track]]:
        """The rest of a step, after the network."""
        table, features = self._tracker.step(evidence)
        verdicts = perceptron(self._weights.classifier, 0, len(classifier.SHAPES), features)
        seats, sources, followed = self._tracker.window.seats, [], []
        were_promising, self._promising = self._promising, set()
        for row, verdict in zip(table.tolist(), verdicts.tolist(), strict=True):
            seat = int(row[tracks.SEAT])
            seat_id, speaking = int(seats[seat, kernel.ID]), chance(verdict[classifier.SPEAKING])
            direction = self._placer.direction(row)
            if (worth := worth_of_counting(verdict, bool(seat_id), seat_id in self._counted)) > 0:
                self._promising.add(seat)
            if worth <= (0 if seat_id or seat in were_promising else classifier.AT_ONCE_MARGIN):
                followed.append(Track(None, direction, speaking * chance(verdict[classifier.REAL])))
                continue
            if not seat_id:
                seats[seat, kernel.ID] = seat_id = self._next_id
                self._next_id += 1
            followed.append(Track(seat_id, direction, speaking))
            sources.append(
                Source(
                    id=seat_id,
                    confidence=chance(verdict[classifier.REAL]),
                    level_db=10 * math.log10(max(POWER_TO_MEAN_SQUARE * row[tracks.POWER], _LEAST_MEAN_SQUARE)),
                    speaking=speaking
                    > (classifier.STOPS_SPEAKING if self._counted.get(seat_id) else classifier.STARTS_SPEAKING),
                    **self._placer.place(
                        seat_id, row, direction, TYPICAL_SPREAD * math.exp(verdict[classifier.LOG_SPREAD])
                    ),
                )
            )
        self._counted = {source.id: source.speaking for source in sources}
        return sources, followed
