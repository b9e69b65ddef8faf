"""Room mode: patches vote, the network weighs the votes, the sampler groups its peaks, and a judge rates each group."""

import math
from collections import deque

import numpy as np
from numpy.typing import NDArray

from srccount_rt import kernel
from srccount_rt._util.jit import compiled
from srccount_rt.arrays.angles import heading, turn_deg
from srccount_rt.arrays.geometry import Array
from srccount_rt.frontend.grid import WINDOW_STEPS
from srccount_rt.frontend.stft import POWER_TO_MEAN_SQUARE
from srccount_rt.localize import network
from srccount_rt.localize.patches import Patches, PatchExtractor
from srccount_rt.localize.steering import Floats
from srccount_rt.messages import Source
from srccount_rt.track import tracks as column
from srccount_rt.track.counter import Track, Tracking
from srccount_rt.track.footprints import add_footprints, no_footprints
from srccount_rt.track.peaks import add_peaks, age_peaks, no_peaks
from srccount_rt.track.seats import Seats
from srccount_rt.track.track_features import TRAITS, traits_of
from srccount_rt.track.tracks import Doubles, find_candidates

# The judge's outputs: the logits of being a real talker and, if real, of having said more than a word or two
# and of speaking now; and the logarithm of the spread in degrees.
JUDGE_WIDTHS = (TRAITS, 48, 32, 4)

# A candidate is counted when leaving it out is the costlier bet. Missing someone who has spoken at length costs 1.
# Missing a single word costs far less, so a click must be very convincing; inventing someone swings a camera.
BRIEF_COST, INVENTION_COST = 0.12, 1.8
HYSTERESIS = 1.3  # on those odds, so that a doubtful talker doesn't flicker
SPEAKING_CHANCE = 0.3  # a little under a half, to bridge the gaps between words
_SAME_PLACE_DEG = 10
_LEAST_MEAN_SQUARE = 1e-15


class Tracker:
    """From each step's patches to candidate talkers and their traits."""

    def __init__(self, weights: Floats, seed: int) -> None:
        self._weights, self._random_state = weights, kernel.random_state(seed)
        self._memory, self._peaks, self._heard = network.new_state(), no_peaks(), no_footprints()

    def step(self, patches: Patches) -> tuple[Doubles, Floats, Floats]:
        outputs, trust = network.listen(self._weights, patches, self._memory)
        add_footprints(self._heard, patches, trust)
        age_peaks(self._peaks)
        add_peaks(self._peaks, outputs, patches, trust)
        candidates = find_candidates(self._peaks, self._random_state)
        return candidates, traits_of(candidates, outputs, self._peaks.familiarity, self._heard), trust

    def forget(self) -> None:
        self._memory[:] = self._heard.cells[:] = 0
        self._peaks.size[0] = 0


class RoomCounter:
    """A `Counter` for rooms with echo, noise and things that are not people."""

    def __init__(self, array: Array, seed: int = 0, first_id: int = 1) -> None:
        weights = network.shipped_weights()
        self._array, self._judge = array, weights["judge"]
        self._tracker, self._seats = Tracker(weights["network"], seed), Seats(first_id)
        self._counted_deg: list[float] = []
        self._frame_ring: deque[NDArray[np.complex64]] = deque(maxlen=WINDOW_STEPS)  # the STFT of the last 5 s
        self.use_microphones(np.ones(array.microphones, bool))

    def use_microphones(self, usable: NDArray[np.bool_]) -> None:
        self._extractor = PatchExtractor(self._array, usable)
        for spectra in self._frame_ring:  # or it would take whoever is talking now for the room's noise
            self._extractor.extract(spectra)

    def forget(self) -> None:
        self._tracker.forget()
        self._frame_ring.clear()

    def step(self, spectra: NDArray[np.complex64], audible: Floats | None = None) -> Tracking:
        self._frame_ring.append(spectra)
        patches = self._extractor.extract(spectra, audible)
        candidates, traits, trust = self._tracker.step(patches)
        rated = list(zip(candidates.tolist(), judge(self._judge, traits).tolist(), strict=True))
        counted = [
            (self._on_reported_side(candidate[column.AZIMUTH_RAD]), candidate, verdict)
            for candidate, verdict in rated
            if self._is_worth_counting(candidate[column.AZIMUTH_RAD], *verdict[:2])
        ]
        self._counted_deg = [azimuth_deg for azimuth_deg, _, _ in counted]
        seats = self._seats.assign(self._counted_deg)
        ids = {candidate[column.AZIMUTH_RAD]: seat for seat, (_, candidate, _) in zip(seats, counted, strict=True)}
        tracks = [
            Track(
                ids.get(at_rad := candidate[column.AZIMUTH_RAD]), heading(math.degrees(at_rad), 15), _chance(verdict[2])
            )
            for candidate, verdict in rated
        ]
        sources = [_source(seat, *talker) for seat, talker in zip(seats, counted, strict=True)]
        return Tracking(sources, tracks, patches, trust)

    def _is_worth_counting(self, azimuth_rad: float, real_logit: float, at_length_logit: float) -> bool:
        missing_cost = BRIEF_COST + (1 - BRIEF_COST) * _chance(at_length_logit)
        log_odds = real_logit + math.log(missing_cost / INVENTION_COST)
        if abs(log_odds) > math.log(HYSTERESIS):
            return log_odds > 0
        return any(abs(turn_deg(math.degrees(azimuth_rad), at_deg)) < _SAME_PLACE_DEG for at_deg in self._counted_deg)

    def _on_reported_side(self, azimuth_rad: float) -> float:
        """In degrees. Near the end of a line, an estimate may stray across it."""
        if not self._extractor.steering.is_line:
            return math.degrees(azimuth_rad)
        x, y, _ = self._extractor.steering.blind_axis.tolist()
        broadside_deg = math.degrees(math.atan2(y, x))
        return broadside_deg + min(max(turn_deg(broadside_deg, math.degrees(azimuth_rad)), -90), 90)


def _chance(logit: float) -> float:
    return (1 + math.tanh(logit / 2)) / 2


def _source(seat: int, azimuth_deg: float, candidate: list[float], verdict: list[float]) -> Source:
    real_logit, _, speaking_logit, log_spread = verdict
    return Source(
        id=seat,
        azimuth_deg=azimuth_deg,
        spread_deg=math.exp(log_spread),
        confidence=_chance(real_logit),
        level_db=10 * math.log10(max(POWER_TO_MEAN_SQUARE * candidate[column.MEAN_POWER], _LEAST_MEAN_SQUARE)),
        speaking=_chance(speaking_logit) > SPEAKING_CHANCE,
    )


@compiled
def judge(weights: Floats, traits: Floats) -> Floats:
    """Rate each row of `traits`, with a small network that was fitted to be calibrated."""
    start, x = 0, traits
    for layer in range(1, len(JUDGE_WIDTHS)):
        x = network.dense(weights, start, JUDGE_WIDTHS[layer], x, layer < len(JUDGE_WIDTHS) - 1)
        start += (JUDGE_WIDTHS[layer - 1] + 1) * JUDGE_WIDTHS[layer]
    return x
