"""Finds a reference that carries the microphones' own sound, by crosstalk or because they are monitored.

Such a reference would account for everyone in the room. Unlike a true one, it is an exact copy, and never comes first.
"""

import math

import numpy as np

from srccount_rt.frontend.grid import FIRST_BIN, FRAME_SAMPLES, HOP_SAMPLES

_BINS, _STRONG_BINS = 256, 64  # up to 4 kHz, and the reference's strongest among them
_SHIFTS = 3  # frames by which a copy may be late. A later one matches no lag, so it masks nothing
_OFFSETS = np.arange(-HOP_SAMPLES // 2, HOP_SAMPLES // 2)  # samples, on top of whole frames
_HANN = np.hanning(FRAME_SAMPLES)
_OVERLAPS = np.correlate(_HANN, _HANN, "same")[FRAME_SAMPLES // 2 + _OFFSETS] / (_HANN @ _HANN)

_EXACT, _ALIKE = 0.93, 0.6  # mean coherence
_FAINT = 10 ** (-33 / 10)  # no loudspeaker is so much louder than its reference
_CLEAR_LEAD_SAMPLES = 24  # more than the width of an array
_MARGIN = 4.0  # on the power that the leak explains
_LONGEST_PAUSE_STEPS = 40
_MOST_DOUBT = 10.0


class LeakFinder:
    def __init__(self) -> None:
        self.gain = 0.0  # of power, from the microphones to the reference; 0 without a leak
        self._telling_power = self._last_heard = self._doubt = 0.0
        self.start_afresh()

    def start_afresh(self) -> None:
        self._loudspeaker_gain = math.inf
        self.look_soon()

    def look_soon(self) -> None:
        self._pause = self._wait = self._copies = 0

    def explains(self, played: float, heard: float) -> bool:
        """Whether a step's reference, of this power, is only the known leak. Notes signs that the leak has gone."""
        explained = played < _MARGIN * self.gain * max(heard, self._last_heard)
        if min(heard, self._last_heard) > self._telling_power and played < self.gain * heard / 10:
            self._note_doubt(1)
        elif not explained:
            self._note_doubt(0.1)
        self._last_heard = heard
        return explained

    def look(self, reference: np.ndarray, spectra: np.ndarray, microphones: np.ndarray, heard: float) -> None:
        """Compare (frames, BINS) with (frames, mics, BINS), whose power is `heard`; less often as nothing changes."""
        if self.gain and heard < self._telling_power:
            return
        self._wait -= 1
        if self._wait > 0:
            return
        coherence, late_samples, gain = _best_match(reference, spectra[:, microphones, :_BINS])
        if late_samples < -_CLEAR_LEAD_SAMPLES and coherence > _ALIKE:
            self._loudspeaker_gain = gain
        is_exact = coherence > _EXACT and late_samples >= -1
        has_slipped = 1 / _MARGIN < gain / self._loudspeaker_gain < _MARGIN  # as a reference on another clock may
        is_faint = gain < _FAINT and coherence > _ALIKE and late_samples >= -_CLEAR_LEAD_SAMPLES
        self._copies = self._copies + 1 if (is_exact and not has_slipped) or is_faint else 0
        if self._copies > 1 or (self._copies and self.gain):
            self.gain, self._doubt, self._wait = gain, 0.0, 4
            self._telling_power = max(heard / 4, 0.9 * self._telling_power)
        elif self.gain:
            self._note_doubt(2)
        elif not self._copies:
            self._pause = self._wait = min(self._pause + 1, _LONGEST_PAUSE_STEPS)

    def _note_doubt(self, doubt: float) -> None:
        self._doubt += doubt
        if self._doubt >= _MOST_DOUBT:
            self.gain = self._doubt = self._telling_power = 0.0
            self.start_afresh()


def _best_match(reference: np.ndarray, spectra: np.ndarray) -> tuple[float, int, float]:
    """Cross-correlate with each microphone and their mean: the peak, how late the reference is there, and its gain."""
    played = reference[_SHIFTS - 1 :, :_BINS]
    played_power = (abs(played) ** 2).sum(axis=0)
    bins = FIRST_BIN + np.argpartition(played_power[FIRST_BIN:], -_STRONG_BINS)[-_STRONG_BINS:]
    rows = spectra[:, :, bins]
    rows = np.concatenate([rows, rows.mean(axis=1, keepdims=True)], axis=1)
    heard = np.stack([rows[_SHIFTS - 1 - shift : len(rows) - shift] for shift in range(_SHIFTS)])
    heard_power = (abs(heard) ** 2).sum(axis=1) + 1e-20  # (shift, row, bin)
    coherences = np.zeros((*heard_power.shape[:2], FRAME_SAMPLES // 2 + 1), np.complex64)
    cross = (heard.conj() * played[:, None, bins]).sum(axis=1)
    coherences[:, :, bins] = cross / (np.sqrt(heard_power) * np.sqrt(played_power[bins]) + 1e-20)
    correlations = np.fft.irfft(coherences)[:, :, _OFFSETS] * (FRAME_SAMPLES / 2 / _STRONG_BINS / _OVERLAPS)
    shift, row, offset = np.unravel_index(correlations.argmax(), correlations.shape)
    gain = played_power[bins].sum() / heard_power[shift, row].sum()
    return float(correlations[shift, row, offset]), int(shift * HOP_SAMPLES + _OFFSETS[offset]), float(gain)
