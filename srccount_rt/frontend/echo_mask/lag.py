"""Finds how far the loudspeaker lags its reference, and whether it is heard at all, by matching their onsets.

An onset is a band's rise in level over that of the bands around it. That is blind to the loudspeaker's volume, colour
and clock, and two different voices seldom share a run of them.
"""

import numpy as np

from srccount_rt._util.jit import compiled
from srccount_rt._util.quickmath import log2
from srccount_rt.frontend.echo_mask.bands import DB, F
from srccount_rt.frontend.grid import MOST_STEP_FRAMES

LAGS = 72  # frames: 1.14 s
NO_LAG = 2  # frames. A copy of the microphones matches within so many

_MATCHED_BANDS, _AROUND = 64, 4
_HISTORY = LAGS + MOST_STEP_FRAMES
_NOW, _LATELY = range(2)
_KEPT = np.array([0.6, 0.95], F)  # of the evidence, each step
# Scores are in standard deviations. In a minute, the best lag between two different voices reaches about 5.
_HINT, _LIKELY, _SURE = 2.5, 4.0, 6.0
_GUESS_STEPS, _OPENING_STEPS = 2, 3  # for which a hint holds; and within which most loudspeakers begin


class LagFinder:
    def __init__(self) -> None:
        self.lag = 0  # frames
        self.is_sure = False
        self._guess_steps = self._opening_steps = 0
        self._known_lag: int | None = None
        self._levels = np.zeros((2, _MATCHED_BANDS), F)
        self._onsets = np.zeros((2, _HISTORY * _MATCHED_BANDS), F)  # played and heard, oldest frame first
        self._sums = np.zeros((2, 2, LAGS), F)  # [_NOW or _LATELY, products or their squares]
        self._scores = np.zeros((2, LAGS), F)

    @property
    def has_lag(self) -> bool:
        return self.is_sure or self._guess_steps > 0 or self._opening_steps > 0

    @property
    def is_opening(self) -> bool:
        """Whether a playback has just begun, of whose echo nothing is known."""
        return self._opening_steps > 0 and not self.is_sure

    @property
    def is_heard(self) -> bool:
        """Whether the last moments bear the lag out."""
        now, lately = self._scores[:, self.lag].tolist()
        return self.is_sure and now > (_HINT if lately > 2 * _SURE else _LIKELY)

    @property
    def is_dominant(self) -> bool:
        """Whether most of what is heard now is the loudspeaker."""
        return bool(self._scores[_NOW, self.lag] > _SURE)

    @property
    def matches_at_once(self) -> bool:
        return bool(self._scores[:, :NO_LAG].max() > _HINT)

    def listen(self, powers: np.ndarray, floors: np.ndarray) -> None:
        """powers: (played and heard, frames, BANDS). floors: (played and heard, BANDS)."""
        _note_onsets(powers, floors, self._levels, self._onsets)
        _match(self._onsets, powers.shape[1], self._sums, self._scores)

    def choose(self, eager: bool, begins: bool) -> bool:
        """Update `lag`, on a mere hint if `eager`. True if what was learnt at the last one is of no use."""
        before, was_sure = self.lag, self.is_sure
        now, lately = self._scores
        if self.is_sure:
            best_now, best_lately = self._scores.argmax(axis=1).tolist()
            if now[best_now] > max(_SURE, 2 * now[before]):
                self.lag = best_now
                self._sums[_LATELY] = self._sums[_NOW]
            elif lately[best_lately] > max(_SURE, 1.3 * lately[before]):
                self.lag = best_lately
        else:
            pace, best = divmod(int(self._scores.argmax()), LAGS)
            self.is_sure = bool(self._scores[pace, best] > _SURE)
            self._guess_steps = max(self._guess_steps - 1, 0)
            self._opening_steps = _OPENING_STEPS if eager and begins else max(self._opening_steps - 1, 0)
            if self.is_opening:
                self.lag = 0
            elif self.is_sure or now[best] > (_HINT if eager else _LIKELY):
                self.lag, self._guess_steps = best, _GUESS_STEPS
            elif self._known_lag is not None and now[self._known_lag] > _HINT:  # it is no longer muted
                self.lag, self._guess_steps = self._known_lag, _GUESS_STEPS
        self._known_lag = self.lag if self.is_sure else self._known_lag
        return not was_sure or abs(self.lag - before) > 2

    def forget(self, lags: int = LAGS) -> None:
        """Drop the evidence for the first so many lags."""
        self._sums[:, :, :lags] = self._scores[:, :lags] = 0
        if self.lag < lags:
            self.is_sure, self._guess_steps, self._opening_steps = False, 0, 0


@compiled
def _note_onsets(powers: np.ndarray, floors: np.ndarray, levels: np.ndarray, onsets: np.ndarray) -> None:
    frames, rises = powers.shape[1], np.empty(_MATCHED_BANDS + 2 * _AROUND, F)
    for side in range(2):
        for n in range((_HISTORY - frames) * _MATCHED_BANDS):
            onsets[side, n] = onsets[side, np.uint64(n + frames * _MATCHED_BANDS)]
        for frame in range(frames):
            for band in range(_MATCHED_BANDS):
                level = log2(powers[side, frame, band] + F(4) * floors[side, band])
                rises[_AROUND + band] = min(max(level - levels[side, band], F(-5 * DB)), F(10 * DB))
                levels[side, band] = level
            for band in range(_AROUND):
                rises[band], rises[-1 - band] = rises[2 * _AROUND - band], rises[-1 - 2 * _AROUND + band]
            newest = onsets[side, (_HISTORY - frames + frame) * _MATCHED_BANDS :]
            for band in range(_MATCHED_BANDS):
                around = F(0)
                for offset in range(2 * _AROUND + 1):
                    around += rises[band + offset]
                newest[band] = rises[_AROUND + band] - around * F(1 / (2 * _AROUND + 1))


@compiled
def _match(onsets: np.ndarray, frames: int, sums: np.ndarray, scores: np.ndarray) -> None:
    heard = onsets[1, (_HISTORY - frames) * _MATCHED_BANDS :]
    for lag in range(LAGS):
        played, total, squares = onsets[0, (_HISTORY - frames - lag) * _MATCHED_BANDS :], F(1e-9), F(1e-9)
        for n in range(len(heard)):
            product = played[n] * heard[n]
            total, squares = total + product, squares + product * product
        for pace in range(2):
            kept = _KEPT[pace]
            sums[pace, 0, lag] = kept * sums[pace, 0, lag] + total
            sums[pace, 1, lag] = kept * kept * sums[pace, 1, lag] + squares
            scores[pace, lag] = sums[pace, 0, lag] / np.sqrt(sums[pace, 1, lag] + F(1))
