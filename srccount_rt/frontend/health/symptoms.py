"""What is wrong with each microphone at this moment, judged against the other microphones."""

from collections import deque
from statistics import median_high, median_low
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from srccount_rt.frontend.grid import STEP_SAMPLES
from srccount_rt.frontend.health.measures import LSB_POWER, Meter

DEAD, DUPLICATE, NOISY, INVERTED = "dead_channel", "duplicate_channel", "noisy_channel", "inverted_channel"

_UNRELATED, _RELATED, _COHERENCE_GAP = 0.25, 0.45, 0.37
_IN_PHASE = 0.6
_LOUDER, _QUIETER = 100.0, 1000.0  # power ratios to the other microphones
_COMPACT_M = 0.2  # on a wider array, a talker can be much closer to one microphone than to the rest
_TIGHT_M = 0.16  # on an array no wider, every microphone agrees with all its neighbours
_NEARBY_M = 0.3  # microphones further apart needn't agree in echo
_STEADY_STEPS, _STEADY_RATIO, _LIVELY_RATIO = 10, 1.6, 16.0  # no voice stays within 2 dB for a second
_COPY_RESIDUE = 1e-5


class Symptom(NamedTuple):
    """A problem code and, for a duplicate, the microphone that it equals."""

    code: str
    twin: int = -1


class Examiner:
    """Reads the meter. A sound microphone hears the room as its neighbours do, but never exactly so."""

    def __init__(self, meter: Meter, gains: tuple[float, ...]) -> None:
        self.all_agree = False  # in the last step, every microphone heard what its neighbours did
        self._meter, self._power_gains = meter, np.square(gains)
        self._width_allowance = max(1.0, meter.distances_m.max() / _COMPACT_M) ** 2
        nearest_m = np.sort(meter.distances_m, axis=1)[:, 1]
        self._has_neighbour = (nearest_m <= min(_NEARBY_M, 2 * nearest_m.min())).tolist()
        self._is_tight = bool(meter.distances_m.max() <= _TIGHT_M)
        self._recent_levels: deque[list[float]] = deque(maxlen=_STEADY_STEPS)

    def symptoms(self) -> dict[int, Symptom]:
        """By microphone; empty for a healthy step, which is told quickly. Call once a step."""
        meter = self._meter
        levels, coherences = (meter.level * self._power_gains).tolist(), meter.coherence.tolist()
        twins = meter.twin.tolist()
        self._recent_levels.append(levels)
        self.all_agree = min(meter.pair_coherence.tolist() if self._is_tight else coherences) > _UNRELATED
        only_hiss = self._is_tight and max(coherences) < _COHERENCE_GAP  # a room too quiet to judge by
        if (
            max(levels) < _LOUDER * min(levels)
            and (self.all_agree or only_hiss)
            and min(meter.agreement.tolist()) > -_IN_PHASE
            and max(twins) < 0
        ):
            return {}
        # Copies are coherent whatever they carry, so they don't show how alike sound microphones are just now.
        usual = median_high(
            [value for mic, value in enumerate(coherences) if twins[mic] < 0 and mic not in twins] or [0.0]
        )
        if self._is_tight and usual > _RELATED:
            coherences = self._coherences_with_majority(coherences)
        found = {mic: self._symptom(mic, levels, coherences[mic], usual) for mic in range(len(levels))}
        return {mic: symptom for mic, symptom in found.items() if symptom}

    def looks_cured(self, mic: int, symptom: Symptom, faulty_level: float) -> bool:
        """Whether a step without the symptom shows a cure, and not merely sound that hides the fault."""
        level = self._meter.level[mic]
        if symptom.code == DUPLICATE:
            return bool(self._meter.twin[mic] < 0 and level > 2 * LSB_POWER)
        if symptom.code == INVERTED:
            return bool(self._meter.agreement[mic] > _IN_PHASE)
        moved = level > 10 * faulty_level if symptom.code == DEAD else level < faulty_level / 10
        return bool(level > 0 and (moved or self._meter.coherence[mic] > _RELATED))

    def _coherences_with_majority(self, coherences: list[float]) -> list[float]:
        """Two stray channels, such as a playback pair, agree with each other. That must not vouch for them."""
        links = list(zip(self._meter.pairs.tolist(), self._meter.pair_coherence.tolist(), strict=True))
        groups = [{mic} for mic in range(len(coherences))]
        for (one, other), coherence in links:
            if coherence > _UNRELATED:
                for mic in (joined := groups[one] | groups[other]):
                    groups[mic] = joined
        largest = max(groups, key=len)
        # Of two groups of one size, neither is believed.
        majority = largest if all(len(group) < len(largest) or group is largest for group in groups) else set()
        outward = [[value for (one, other), value in links if (one in group) != (other in group)] for group in groups]
        return [own if mic in majority else max(outward[mic], default=own) for mic, own in enumerate(coherences)]

    def _symptom(self, mic: int, levels: list[float], coherence: float, usual_coherence: float) -> Symptom | None:
        level, meter = levels[mic], self._meter
        if level == 0:
            return Symptom(DEAD) if max(levels) > LSB_POWER * self._width_allowance else None
        if meter.twin[mic] >= 0 and meter.twin_residue[mic] < _COPY_RESIDUE:
            return Symptom(DUPLICATE, int(meter.twin[mic]))
        others = [value for other, value in enumerate(levels) if value > 0 and other != mic]
        if not others or max(levels) < 4 * LSB_POWER:
            return None
        loud, quiet = max(median_high(others), LSB_POWER), median_low(others)
        if coherence < _RELATED and level > _LOUDER * self._width_allowance * loud:
            return Symptom(NOISY)
        stands_apart = self._has_neighbour[mic] and usual_coherence > coherence + _COHERENCE_GAP
        if coherence < _UNRELATED and (stands_apart or self._is_deaf(mic)):
            return Symptom(DEAD if level < quiet / 4 else NOISY)
        if level * _QUIETER * self._width_allowance < quiet and usual_coherence > _RELATED:
            return Symptom(DEAD)
        if meter.agreement[mic] < -_IN_PHASE and self._has_neighbour[mic]:
            return Symptom(INVERTED)
        return None

    def _is_deaf(self, mic: int) -> bool:
        """Whether its level has stood still for a second while most others rose and fell. This holds at any spacing."""
        own = [levels[mic] for levels in self._recent_levels]
        if len(own) < _STEADY_STEPS or max(own) > _STEADY_RATIO * min(own):
            return False
        histories = zip(*self._recent_levels, strict=True)
        lively = sum(max(history) > _LIVELY_RATIO * max(min(history), 2 * LSB_POWER) for history in histories)
        return lively >= max(2, len(self._has_neighbour) / 2)


def has_wrapped(signal: NDArray[np.float32], clipped_share: float) -> bool:
    """Whether the signal leaps between the ends of the scale, as overflowed integers do, instead of resting there."""
    before, after = signal[:-5] + signal[1:-4] + signal[2:-3], signal[3:-2] + signal[4:-1] + signal[5:]
    leaps = np.count_nonzero((np.abs(signal[3:-2] - signal[2:-3]) > 1.1) & (np.abs(after - before) > 3.6))
    return bool(leaps >= 2 and leaps > clipped_share * STEP_SAMPLES)
