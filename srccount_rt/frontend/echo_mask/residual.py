"""Predicts the echo that the canceller leaves, in power alone, and masks the patches that it could account for.

In each band that power is a sum of CAUSES, each with a learnt gain. It is predicted twice: in all, and for the part
without the loudspeaker's spatial signature, which neither distortion nor a slip of the clock can raise much.
A patch is audible only if it is well above both.
"""

import numpy as np

from srccount_rt._util.jit import compiled
from srccount_rt._util.quickmath import exp2, log2
from srccount_rt.frontend.echo_mask.bands import DB, TINY, F
from srccount_rt.frontend.echo_mask.canceller import ALIGNED, ECHO, LEFT, PRODUCT
from srccount_rt.frontend.echo_mask.reference import RING_FRAMES, Reference
from srccount_rt.frontend.grid import BAND_BINS, BANDS, BINS, FIRST_BIN, MOST_STEP_FRAMES

# The reference at its lag, early and late reverberation, distortion in all bands and in its own, the cancelled echo.
CAUSES = 6
DIRECT, EARLY, LATE, RATTLE, DISTORTION, CANCELLED = range(CAUSES)
WHOLE, UNALIGNED = range(2)
# The rows of the memory, after one for each cause.
LESSONS, USUAL_SHARE, SCALARS = CAUSES, CAUSES + 2, CAUSES + 3
PEAK, EVIDENCE, DOUBLE_TALK = range(3)

_EARLY_KEPT, _LATE_KEPT = F(0.6), F(0.85)  # a frame: reverberation times of 0.4 and 1.4 s
_WHOLE_MARGIN, _UNALIGNED_MARGIN = F(10 ** (10 / 10)), F(10 ** (6 / 10))  # over the median echo
_LONE_MARGIN = F(15 * DB)  # further, unless other patches show that someone is talking
_NOISE_SHARE = F(0.1)  # of the noise is added to the prediction, or faint echo would pass with it in a pause
_AMPLE_EVIDENCE = F(3)
_DEEPEST = F(0.02)  # of a masked patch's power is kept, or its neighbours would look like onsets
_MOST_GAIN = 10 ** (40 / 10)
_PACE, _FIRST_PACE = F(0.06), F(0.14)


class ResidualEcho:
    """For each step, call `follow`, `predict` and `mask`."""

    def __init__(self) -> None:
        self._gains = np.zeros((2, CAUSES, BANDS), F)
        self._memory = np.zeros((SCALARS + 1, BANDS), F)
        self._memory[USUAL_SHARE] = -10 * DB
        self._causes = np.zeros((MOST_STEP_FRAMES, CAUSES, BANDS), F)
        self._expected = np.zeros((MOST_STEP_FRAMES, 2, BANDS), F)

    @property
    def uncertainty(self) -> np.ndarray:
        """(BANDS,): the share of the gains that a better filter could remove."""
        return F(0.2) * (self._gains[WHOLE, DIRECT] + self._gains[WHOLE, EARLY])

    def follow(self, reference: Reference, frames: int, lag: int) -> None:
        _find_causes(reference.powers, reference.frames - frames, frames, lag, self._memory, self._causes)

    def start_afresh(self, heard: np.ndarray, caution_db: float) -> None:
        """Take all that is `heard` (frames, BANDS) where the reference is strong for its echo, and so much more."""
        played = self._causes[: len(heard), DIRECT]
        weights = played**0.3 * (played > 1e-3 * played.max())
        gain = 10 ** (caution_db / 10) * min(np.exp(np.average(np.log(heard / played), weights=weights)), _MOST_GAIN)
        self._gains[WHOLE] = gain * np.array([1, 0.5, 0.2, 0.003, 2, 0.05 / gain])[:, None]
        self._gains[UNALIGNED] = 0.1 * self._gains[WHOLE]
        self._memory[LESSONS : LESSONS + 2] = 0

    def predict(self, heard: np.ndarray, floor: np.ndarray, measures: np.ndarray) -> tuple[float, bool]:
        """The factor by which the canceller is evidently wrong, or 1; and whether all bands are too loud for echo."""
        signs = _predict(heard, floor, measures, self._gains, self._causes, self._expected)
        product, echo, left, missed, louder = map(float, signs)
        is_wrong = missed > 4 * DB and abs(product) > 0.4 * max(echo, (echo * left) ** 0.5)
        return max(1 + product / echo, 0.2) if is_wrong else 1.0, louder > 3 * DB

    def allow_for(self, factor: float, frames: int) -> None:
        """Over 1, the volume was turned up. Under 1, the filter no longer fits, and all its echo will be left."""
        if factor < 1:
            sums = self._causes[:frames].sum(axis=0)
            self._gains[:, DIRECT] += np.outer([1, 0.1], np.minimum(sums[CANCELLED] / sums[DIRECT], _MOST_GAIN))
        else:
            self._gains[:, :CANCELLED] *= F(2 * factor**2)
        self._memory[LESSONS : LESSONS + 2] = 0

    def mask(
        self,
        spectra: np.ndarray,
        cleaned: np.ndarray,
        heard: np.ndarray,
        floor: np.ndarray,
        measures: np.ndarray,
        is_dominant: bool,
    ) -> np.ndarray:
        """(frames, BINS), 0 for echo. Echo in `cleaned` is lowered, or it would overshadow a talker.

        Unless the loudspeaker `is_dominant`, more sound than predicted is likely a person's, and teaches little.
        """
        audible, errors = np.zeros((len(spectra), BINS), F), np.empty((len(spectra), 2, BANDS), F)
        scales = np.empty_like(heard)
        _judge(heard, floor, measures, self._expected, self._memory, scales, errors, F(1 if is_dominant else 0.6))
        _learn(errors, floor, self._causes, self._expected, self._memory, self._gains)
        _apply(spectra.view(F), heard, measures, scales, cleaned.view(F), audible)
        return audible


@compiled
def _find_causes(ring: np.ndarray, first: int, frames: int, lag: int, memory: np.ndarray, causes: np.ndarray) -> None:
    arriving = np.empty((2, BANDS + 2), F)  # the reference and its distortion, blurred by the doubt about the lag
    for frame in range(frames):
        now = first + frame - lag
        for row in range(2):
            at, before = ring[now % RING_FRAMES, row], ring[(now - 1) % RING_FRAMES, row]
            after, last = ring[(now + min(1, lag)) % RING_FRAMES, row], ring[(now + min(2, lag)) % RING_FRAMES, row]
            arriving[row, 0] = arriving[row, BANDS + 1] = 0
            for band in range(BANDS):
                arriving[row, band + 1] = at[band] + F(0.5) * (before[band] + after[band]) + F(0.1) * last[band] + TINY
        mean = F(0)
        for band in range(BANDS):
            mean += arriving[0, band + 1] / F(BANDS)
        peak = memory[SCALARS, PEAK] = max(mean, F(0.998) * memory[SCALARS, PEAK])
        old = ring[(now - 5) % RING_FRAMES, 0]
        for band in range(BANDS):
            direct = arriving[0, band + 1] + F(0.03) * (arriving[0, band] + arriving[0, band + 2])
            distortion = arriving[1, band + 1] + F(0.2) * (arriving[1, band] + arriving[1, band + 2])
            memory[DIRECT, band] = direct
            memory[EARLY, band] = _EARLY_KEPT * memory[EARLY, band] + (F(1) - _EARLY_KEPT) * direct
            memory[LATE, band] = _LATE_KEPT * memory[LATE, band] + F(2) * (F(1) - _LATE_KEPT) * old[band] + TINY
            memory[RATTLE, band] = max(_EARLY_KEPT * memory[RATTLE, band], mean * mean / peak + TINY)
            memory[DISTORTION, band] = max(_EARLY_KEPT * memory[DISTORTION, band], distortion)
        for cause in range(CANCELLED):
            blend = F(0.15 * (cause == LATE))  # a click is cancelled poorly, and comes with no reverberation yet
            for band in range(BANDS):
                causes[frame, cause, band] = memory[cause, band] + blend * memory[DIRECT, band]


@compiled
def _predict(
    heard: np.ndarray,
    floor: np.ndarray,
    measures: np.ndarray,
    gains: np.ndarray,
    causes: np.ndarray,
    expected: np.ndarray,
) -> tuple[np.float32, ...]:
    """Fill `expected`. Returns signs that the echo path has changed, from the patches where echo is strong.

    They are weighted sums of PRODUCT, ECHO and LEFT, the mean level of what is left over the
    prediction, and the mean level of what was heard over all the echo, less its standard deviation.
    """
    product = echo = left = missed = cancelled = louder = squares = strong = F(0)
    for frame in range(len(heard)):
        for band in range(BANDS):
            causes[frame, CANCELLED, band] = measures[frame, ECHO, band]
            expected[frame, WHOLE, band] = expected[frame, UNALIGNED, band] = TINY
        for part in range(2):
            for cause in range(CAUSES):
                for band in range(BANDS):
                    expected[frame, part, band] += gains[part, cause, band] * causes[frame, cause, band]
        for band in range(BANDS):
            whole, taken = expected[frame, WHOLE, band] + F(2) * floor[band], measures[frame, ECHO, band]
            counts = F(taken > whole)
            weight = counts / (heard[frame, band] + taken)
            product, echo = product + weight * measures[frame, PRODUCT, band], echo + weight * taken
            left, cancelled = left + weight * measures[frame, LEFT, band], cancelled + counts
            missed += counts * log2(min(measures[frame, LEFT, band], heard[frame, band]) / whole)
            direct = causes[frame, DIRECT, band]
            counts = F((direct > F(1.5) * causes[frame, EARLY, band]) & (heard[frame, band] > F(8) * floor[band]))
            excess = counts * log2(heard[frame, band] / (whole + taken))
            louder, squares, strong = louder + excess, squares + excess * excess, strong + counts
    louder /= strong + F(10)  # a few patches prove nothing
    spread = np.sqrt(max(squares / (strong + F(10)) - louder * louder, F(0)))
    return product, echo, left, missed / (cancelled + F(10)), louder - spread


@compiled
def _judge(
    heard: np.ndarray,
    floor: np.ndarray,
    measures: np.ndarray,
    expected: np.ndarray,
    memory: np.ndarray,
    scales: np.ndarray,
    errors: np.ndarray,
    rise: np.float32,
) -> None:
    """Fill `scales` with 2 for an audible patch, or else its factor, and `errors` with the levels to learn from."""
    over = np.empty(BANDS, F)  # the level over the margin; 0 or less for echo
    for frame in range(len(heard)):
        evidence = passed = loud = F(0)
        for band in range(BANDS):
            left, taken, noise = measures[frame, LEFT, band], measures[frame, ECHO, band], F(2) * floor[band]
            whole, unaligned = min(left, heard[frame, band]), max(left - measures[frame, ALIGNED, band], TINY)
            errors[frame, WHOLE, band] = log2(whole / (expected[frame, WHOLE, band] + noise))
            errors[frame, UNALIGNED, band] = log2(unaligned / (expected[frame, UNALIGNED, band] + F(0.1) * noise))
            # How much of other sound lies outside the signature depends on the array's size, so that is learnt.
            share, is_loud = log2(unaligned / left) - memory[USUAL_SHARE, band], F(whole > F(4) * noise)
            memory[USUAL_SHARE, band] += F(0.02) * share * is_loud * F(whole > F(3) * taken)
            apart = log2(unaligned / (_UNALIGNED_MARGIN * expected[frame, UNALIGNED, band]))
            is_other = F((apart > F(0)) & ((share > F(-3 * DB)) | (taken < F(0.1) * whole)))
            least = _WHOLE_MARGIN * expected[frame, WHOLE, band]
            over[band] = is_other * log2(whole / (least + _NOISE_SHARE * noise))
            evidence += is_other * min(max(min(log2(whole / (least + F(2) * noise)), apart), F(0)), F(2))
            passed, loud = passed + is_loud * F(over[band] > F(0)), loud + is_loud
            scales[frame, band] = min(np.sqrt(max(noise / whole, _DEEPEST)), F(1))
        evidence = memory[SCALARS, EVIDENCE] = F(0.8) * memory[SCALARS, EVIDENCE] + F(0.2) * evidence + TINY
        margin = _LONE_MARGIN / (F(1) + (evidence / _AMPLE_EVIDENCE) ** 2)
        talk = memory[SCALARS, DOUBLE_TALK] + TINY
        talk = memory[SCALARS, DOUBLE_TALK] = max(F(0.9) * talk, F(0.7) * talk + F(0.3) * passed / (loud + F(10)))
        trust = max(F(0.2), F(1) / (F(1) + (talk / F(0.05)) ** 2))
        for band in range(BANDS):
            scales[frame, band] = F(2) if over[band] > margin else scales[frame, band]
        for part in range(2):
            for band in range(BANDS):  # no talker can explain a prediction that is far too high
                error = max(errors[frame, part, band], F(-24 * DB))
                near = min(max(error, F(-9 * DB)), F(9 * DB))
                errors[frame, part, band] = min(trust * near, min(trust, rise) * near) + F(0.7) * min(
                    error - near, F(0)
                )


@compiled
def _learn(
    errors: np.ndarray,
    floor: np.ndarray,
    causes: np.ndarray,
    expected: np.ndarray,
    memory: np.ndarray,
    gains: np.ndarray,
) -> None:
    """A step of gradient descent on the logarithm of each gain, which moves by its cause's share of the prediction."""
    for part in range(2):
        for frame in range(len(errors)):
            for band in range(BANDS):
                total = expected[frame, part, band] + F(2 - 1.8 * part) * floor[band]
                errors[frame, part, band] *= (
                    _PACE + _FIRST_PACE / (F(1) + memory[LESSONS + part, band] / F(60))
                ) / total
                memory[LESSONS + part, band] += expected[frame, part, band] / total
        change = np.empty(BANDS, F)
        for cause in range(CAUSES):
            for band in range(BANDS):
                change[band] = 0
            for frame in range(len(errors)):
                for band in range(BANDS):  # every gain moves a little, or one that has dwindled could never return
                    own = gains[part, cause, band] * causes[frame, cause, band] + F(0.03) * expected[frame, part, band]
                    change[band] += errors[frame, part, band] * own
            for band in range(BANDS):
                gains[part, cause, band] = min(max(gains[part, cause, band] * exp2(change[band]), F(1e-9)), F(1e12))


@compiled
def _apply(
    spectra: np.ndarray,
    heard: np.ndarray,
    measures: np.ndarray,
    scales: np.ndarray,
    cleaned: np.ndarray,
    audible: np.ndarray,
) -> None:
    """Scale each patch, from the spectra as they were wherever cancelling has made it louder."""
    shares = np.empty((2, 2 * BAND_BINS * BANDS), F)  # of each, for real and imaginary parts in turn
    for frame in range(len(spectra)):
        for band in range(BANDS):
            scale, is_worse = min(scales[frame, band], F(1)), F(heard[frame, band] < measures[frame, LEFT, band])
            for k in range(2 * BAND_BINS):
                shares[0, 2 * BAND_BINS * band + k] = scale * is_worse
                shares[1, 2 * BAND_BINS * band + k] = scale * (F(1) - is_worse)
            for k in range(BAND_BINS):
                audible[frame, FIRST_BIN + BAND_BINS * band + k] = scales[frame, band] > 1
        for microphone in range(spectra.shape[1]):
            for k in range(2 * BAND_BINS * BANDS):
                n = 2 * FIRST_BIN + k
                was, now = spectra[frame, microphone, n], cleaned[frame, microphone, n]
                cleaned[frame, microphone, n] = shares[0, k] * was + shares[1, k] * now
