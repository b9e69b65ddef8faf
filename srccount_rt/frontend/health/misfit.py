"""What the onsets of the last seconds say about the description of the array. `check` uses the same words."""

from collections import deque
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from srccount_rt.arrays.geometry import Array
from srccount_rt.frontend.health.wavefront import Fit, Wavefronts, swapped

# These limits end the count, so they lie far beyond what sound arrays reach. docs/setup.md gives the margins.
_MOST_MISFIT, _MOST_DRIFTED_STRETCH = 0.2, 1.2
_STRETCH_WIDTHS_M, _MOST_STRETCHES = (0.1, 0.2), (1.55, 1.4)  # going round a small case, sound takes 1.5 times as long
_CLEAR_MISFIT, _CLEAR_STRETCH, _TELLING_STRETCH = 0.1, 1.15, 0.3
_UNRELATED, _RELATED, _UNRELATED_ONSETS, _COMPACT_M = 0.55, 0.68, 10, 0.3  # chance gives a clarity of 0.45
_RECENT_ONSETS, _DAMNING_ONSETS = 8, 5
_DAMNING_SHARE = 0.3  # a short recording that is played in a loop repeats its stray onsets
_MEMORY_ONSETS, _MEMORY_STEPS = 24, 300
_DRIFT_ONSETS, _LEAST_DRIFT = (6, 12), 0.3

# Cosines of the elevation: 63°, 49° and 37°.
OVERHEAD, STEEP, _LEVEL = 0.45, 0.65, 0.8
_SAME_PLACE, _OTHER_PLACE = 0.1, 0.45
_PLACE_ONSETS, _OVERHEAD_ONSETS, _OVERHEAD_OF, _STEEP_SHARE = 3, 7, 10, 0.4
_UPRIGHT_REACH = 0.55  # talkers are never further than this along the axis of a board that points upwards
_AXES = np.exp(-1j * np.radians(np.arange(0, 180, 15)))

_FIRST_PROBATION, _LONGEST_PROBATION = 8, 100  # good onsets
_CREDITS = {"good": 1.0, "new": 1.0, "doubtful": 0.25, "mute": 0.1}

_CLOCKS = "the microphones have separate clocks"


# Of an onset. A new one is good, and from a side that is little known. A mute one fits with or without a fault.
Verdict = Literal["good", "new", "mute", "doubtful", "bad"]


class _Heard(NamedTuple):
    step: int
    arrivals_us: np.ndarray  # (mics,)
    fit: Fit
    is_impossible: bool


def too_long(stretch: float) -> str:
    return (
        f"the delays are {stretch:.1f} times as long as this array allows: it is another array, or a wider one, "
        f"or {_CLOCKS}"
    )


def no_direction(swaps: list[tuple[int, int]], channels: Sequence[int]) -> str:
    pairs = ", or ".join(f"{channels[one]} and {channels[other]}" for one, other in swaps[:3])
    cause = f"channels {pairs}, seem to be swapped; or else" if swaps else "channels are swapped or late,"
    return f"the delays fit no direction: {cause} it is another array, or {_CLOCKS}"


def too_steep(array: Array) -> str:
    mounts = (
        "lies flat, or is turned on its side" if array.mount == "wall" else "stands upright, or hangs from the ceiling"
    )
    return (
        f"the talkers seem to be overhead: the board {mounts} (set `mount`), it is a smaller array, "
        f"a loudspeaker above it has no playback reference, or {_CLOCKS}"
    )


def steep_line(plans: np.ndarray) -> complex:
    """The unit vector between steep talkers who are far apart, or 0.

    One person may lean over an array. Two such places mean that it is mounted otherwise.
    """
    steep = plans[np.abs(plans) < STEEP]
    longest = max((steep[:, None] - steep).ravel().tolist(), key=abs, default=0j)
    return complex(longest / abs(longest)) if abs(longest) > _OTHER_PLACE else 0j


class Evidence:
    """Weighs the onsets that one set of microphones has heard."""

    def __init__(self, array: Array, wavefronts: Wavefronts, channels: Sequence[int]) -> None:
        self._array, self._wavefronts, self._channels = array, wavefronts, channels
        self._most_stretch = float(np.interp(wavefronts.width_m, _STRETCH_WIDTHS_M, _MOST_STRETCHES))
        self._onsets: deque[_Heard] = deque(maxlen=_MEMORY_ONSETS)
        self._mount_is_in_doubt = array.mount != "ceiling" and wavefronts.tells_elevation
        self._level_onsets = np.zeros(len(_AXES), int)  # that lay far along each axis
        self._unrelated_onsets = 0
        self._swaps: list[tuple[int, int]] = []  # that would explain the last cause
        self._is_steep = False  # as of the last onset
        self._line = 0j  # along which an upright board would explain it

    def note_clarity(self, clarity: float) -> bool:
        """Of a strong onset. True if the microphones seem not to have heard the same sound."""
        unrelated = clarity < _UNRELATED and self._wavefronts.width_m < _COMPACT_M
        self._unrelated_onsets = 0 if clarity > _RELATED else self._unrelated_onsets + unrelated
        return unrelated

    def add(self, step: int, arrivals_us: np.ndarray, is_strong: bool) -> Verdict:
        fit = self._wavefronts.fit(arrivals_us)
        impossible = fit.misfit > _MOST_MISFIT or fit.stretch > self._most_stretch
        steep = self._mount_is_in_doubt and abs(fit.plan) < STEEP
        if steep and not impossible and not is_strong:  # noise shortens the delays of a faint onset
            return "mute"
        while self._onsets and self._onsets[0].step < step - _MEMORY_STEPS:
            self._onsets.popleft()
        self._onsets.append(_Heard(step, arrivals_us, fit, impossible))
        if steep:
            self._judge_mount()
        else:
            self._is_steep = False
        if impossible or steep:
            return "bad"
        if fit.misfit > _CLEAR_MISFIT or fit.stretch > _CLEAR_STRETCH:
            return "doubtful"
        is_new = False
        if self._mount_is_in_doubt and abs(fit.plan) > _LEVEL:
            # Level talkers all round prove the mount. After that, sound from overhead is a loudspeaker's.
            along = np.abs((fit.plan * _AXES).real) > _UPRIGHT_REACH
            is_new = self._level_onsets[along].min() < _PLACE_ONSETS
            self._level_onsets += along
            self._mount_is_in_doubt = self._level_onsets.min() < _PLACE_ONSETS
        on_line = bool(self._line) and abs((fit.plan / self._line).imag) < _UPRIGHT_REACH
        fits_anyway = (
            on_line
            or fit.stretch < _TELLING_STRETCH
            or any(self._wavefronts.fit(swapped(arrivals_us, pair)).misfit < _MOST_MISFIT for pair in self._swaps[:4])
        )
        return "mute" if fits_anyway else "new" if is_new else "good"

    def forget(self) -> None:
        self._onsets.clear()
        self._swaps, self._line = [], 0j

    def cause(self) -> str | None:
        """Why the sound can't be this array's, if it can't."""
        if self._unrelated_onsets >= _UNRELATED_ONSETS:
            return f"the microphones don't hear a sound at the same time: {_CLOCKS}, or are far apart"
        if any(map(self._drifts, _DRIFT_ONSETS)):
            return f"the delays drift beyond what this array allows: {_CLOCKS}"
        if damning := self._damning():
            if (stretch := float(np.median([heard.fit.stretch for heard in damning]))) > self._most_stretch:
                return too_long(stretch)
            self._swaps = self._wavefronts.swaps_that_fit([heard.arrivals_us for heard in damning])
            return no_direction(self._swaps, self._channels)
        return too_steep(self._array) if self._mount_is_in_doubt and self._is_steep else None

    def _damning(self) -> list[_Heard]:
        """Impossible onsets, if they are most of the recent ones, or keep coming from one place."""
        recent = [heard for heard in list(self._onsets)[-_RECENT_ONSETS:] if heard.is_impossible]
        if len(recent) >= _DAMNING_ONSETS:
            return recent
        alike = [
            heard
            for heard in self._onsets
            for latest in recent[-1:]
            if heard.is_impossible
            and np.linalg.norm(heard.arrivals_us - latest.arrivals_us) < 0.2 * np.linalg.norm(latest.arrivals_us)
        ]
        return alike if len(alike) >= max(_DAMNING_ONSETS, _DAMNING_SHARE * len(self._onsets)) else []

    def _drifts(self, count: int) -> bool:
        """Whether the delays are moving in a straight line, at a steady pace, out of what is possible."""
        onsets = list(self._onsets)[-count:]
        if len(onsets) < count:
            return False
        first, *_, before, last = (heard.fit.stretch for heard in onsets)
        if before < _CLEAR_STRETCH or last < max(_MOST_DRIFTED_STRETCH, first + _LEAST_DRIFT):
            return False
        steps = np.array([heard.step - onsets[0].step for heard in onsets])
        changes_us = np.array([heard.arrivals_us - onsets[0].arrivals_us for heard in onsets])
        off_us = changes_us - np.outer(steps / steps[-1], changes_us[-1])
        return bool(np.linalg.norm(off_us, axis=1).max() < 0.1 * np.linalg.norm(changes_us[-1]))

    def _judge_mount(self) -> None:
        """Only onsets that recur at one place count: talkers who overlap give short delays too, but scattered ones."""
        plans = np.array([heard.fit.plan for heard in self._onsets if not heard.is_impossible], complex)
        recurs = (np.abs(plans[:, None] - plans) < _SAME_PLACE).sum(axis=1) >= _PLACE_ONSETS
        overhead, steep = (recurs & (np.abs(plans) < limit) for limit in (OVERHEAD, STEEP))
        line = steep_line(plans[steep])
        enough = max(_OVERHEAD_ONSETS, _STEEP_SHARE * len(plans))
        self._is_steep = bool(overhead[-_OVERHEAD_OF:].sum() >= _OVERHEAD_ONSETS or (line and steep.sum() >= enough))
        if line and steep.sum() >= _OVERHEAD_ONSETS:
            self._line = line


class Probation:
    """How many onsets must fit before the count returns. It grows at each relapse: some seats hide any fault."""

    def __init__(self) -> None:
        self._length, self._served = _FIRST_PROBATION / 4, 0.0

    def begin(self) -> None:
        self._length, self._served = min(4 * self._length, _LONGEST_PROBATION), 0.0

    def is_over(self, verdict: Verdict) -> bool:
        """Call with each onset."""
        self._served = self._served / 2 if verdict == "bad" else self._served + _CREDITS[verdict]
        return self._served >= self._length
