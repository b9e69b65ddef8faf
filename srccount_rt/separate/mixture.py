"""Which talker each bin belongs to, and a beamformer for each talker.

In each bin, every talker and the background is a complex angular central Gaussian with a matrix B, so that the
likelihood of the microphones' unit vector z is 1 / (det B · (zᴴ B⁻¹ z)^mics). B starts from the talker's direction,
which ties the bins together, and online EM then fits it to the room. The posteriors also weight the covariances of an
MVDR beamformer in Souden's form. Matrices and vectors are packed as in hermitian.py.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from srccount_rt._util.jit import compiled
from srccount_rt._util.quickmath import exp, log
from srccount_rt.arrays.geometry import SPEED_OF_SOUND_M_S
from srccount_rt.frontend import grid
from srccount_rt.separate.hermitian import F, add_outer, invert, multiply, pack, quadratic_form

BINS = grid.BINS - 1  # without the one at 8 kHz, they fill whole vectors
_WAVENUMBERS = 2 * np.pi * grid.BIN_HZ * np.arange(BINS) / SPEED_OF_SOUND_M_S

REVERBERATION = 0.12  # the diffuse part of a talker's prior, beside the plane wave
SELF_NOISE = 0.01  # the uncorrelated part of a diffuse field
LOADING = 1e-4  # on the diagonal of every matrix that is inverted
PRIOR_FRAMES = 9.0  # the prior weighs as much as so many frames that are learnt from
FRAME_STRIDE = 2  # frames overlap by three quarters, so every other one teaches nearly as much as all
MEMORY_STEPS = 40.0
BACKGROUND_LOG_ODDS = 0.2
TURN_NOTICED_RAD, TURN_FORGETS_RAD = math.radians(2), math.radians(20)


class Sound(NamedTuple):
    """The frames of one step."""

    spectra: np.ndarray  # complex64 (frames, mics, BINS)
    directions: np.ndarray  # (frames, 2, mics, BINS): the same, scaled to a mean power of 1 in each bin
    amplitude: np.ndarray  # (frames, BINS): the scale that was taken out
    audible: np.ndarray | None  # (frames, BINS): 0 where the loudspeaker's echo may be


def sound_of(spectra: np.ndarray, microphones: np.ndarray, audible: np.ndarray | None) -> Sound:
    chosen = spectra[:, :, :BINS].take(microphones, axis=1)
    directions, amplitude = np.empty((len(chosen), 2, *chosen.shape[1:]), F), np.zeros((len(chosen), BINS), F)
    _normalise(chosen, directions, amplitude)
    return Sound(chosen, directions, amplitude, None if audible is None else audible[:, :BINS].copy())


class Component:
    """The background, until `point` makes it a talker."""

    def __init__(self, positions_m: np.ndarray) -> None:
        mics, self._positions_m = len(positions_m), positions_m
        distances_m = np.linalg.norm(positions_m[:, None] - positions_m, axis=2)[:, :, None]
        self._prior = pack(np.sinc(distances_m * _WAVENUMBERS / np.pi) + SELF_NOISE * np.eye(mics)[:, :, None])
        self._diffuse = self._prior
        self._direction: Sequence[float] | None = None
        self._steering = np.zeros((2, mics, BINS), F)
        self._scatter, self.covariance, self._inverse = np.zeros((3, mics, mics, BINS), F)
        self._frames, self._log_determinant = np.zeros((2, BINS), F)
        self._steps = 0  # learnt from since the last `refit`
        self.refit()

    def point(self, direction: Sequence[float]) -> None:
        """Follow a talker. What was learnt of the room fades as they move."""
        is_new = self._direction is None
        turn_rad = math.dist(self._direction or direction, direction)
        if is_new or turn_rad > TURN_NOTICED_RAD:
            phases = np.outer(self._positions_m @ direction, _WAVENUMBERS).astype(F)
            self._direction, self._steering = direction, np.stack([np.cos(phases), np.sin(phases)])
            self._prior = F(REVERBERATION / (1 + REVERBERATION)) * self._diffuse
            add_outer(self._prior, self._steering, np.full(BINS, 1 / (1 + REVERBERATION), F))
            self.refit(keep=math.exp(-((turn_rad / TURN_FORGETS_RAD) ** 2)))

    def score(self, sound: Sound, misfit: np.ndarray, log_likelihood: np.ndarray) -> None:
        """Fill in both, (frames, BINS). The misfit is zᴴ B⁻¹ z."""
        log_prior = F(BACKGROUND_LOG_ODDS if self._direction is None else 0)
        _score(self._inverse, self._log_determinant, log_prior, sound.directions, misfit, log_likelihood)

    def learn(self, sound: Sound, posterior: np.ndarray, misfit: np.ndarray) -> None:
        self._steps += 1
        _learn(self._scatter, self.covariance, self._frames, sound.directions, sound.amplitude, posterior, misfit)

    def refit(self, keep: float = 1.0) -> None:
        """The M step. `keep` is the share of what was learnt that still holds."""
        keep, self._steps = keep * math.exp(-self._steps / MEMORY_STEPS), 0
        _refit(self._scatter, self.covariance, self._frames, F(keep), self._prior, self._inverse)
        invert(self._inverse, self._log_determinant)

    def beamformer(self, others: Sequence["Component"]) -> np.ndarray:
        """complex64 (mics, BINS): weights that give this talker as a delay-and-sum beam would, and the rest least."""
        interference = others[0].covariance.copy()
        for other in others[1:]:
            interference += other.covariance
        weights = np.empty(self._steering.shape[1:], np.complex64)
        _mvdr(self.covariance.copy(), self._prior, interference, self._diffuse, self._steering, weights)
        return weights


def classify(sound: Sound, components: Sequence[Component]) -> tuple[np.ndarray, np.ndarray]:
    """The E step: the posteriors and the misfits, both (components, frames, BINS)."""
    posteriors, misfits = np.empty((2, len(components), *sound.amplitude.shape), F)
    for index, component in enumerate(components):
        component.score(sound, misfits[index], posteriors[index])
    _softmax(posteriors.reshape(len(components), -1))
    return posteriors, misfits


@compiled
def _normalise(spectra: np.ndarray, directions: np.ndarray, amplitude: np.ndarray) -> None:
    frames, mics, bins = spectra.shape
    for t in range(frames):
        for i in range(mics):
            for f in range(bins):
                directions[t, 0, i, f], directions[t, 1, i, f] = spectra[t, i, f].real, spectra[t, i, f].imag
            for f in range(bins):
                amplitude[t, f] += directions[t, 0, i, f] ** 2 + directions[t, 1, i, f] ** 2
        for f in range(bins):
            amplitude[t, f] = np.sqrt(amplitude[t, f] / F(mics) + F(1e-20))
        for part in range(2):
            for i in range(mics):
                for f in range(bins):
                    directions[t, part, i, f] /= amplitude[t, f]


@compiled
def _score(
    inverse: np.ndarray,
    log_determinant: np.ndarray,
    log_prior: np.float32,
    directions: np.ndarray,
    misfit: np.ndarray,
    log_likelihood: np.ndarray,
) -> None:
    frames, _, mics, bins = directions.shape
    for t in range(frames):
        quadratic_form(inverse, directions[t], misfit[t])
        for f in range(bins):
            misfit[t, f] = max(misfit[t, f] / F(mics), F(0.01))
        for f in range(bins):
            log_likelihood[t, f] = log_prior - log_determinant[f] - F(mics) * log(misfit[t, f])


@compiled
def _softmax(values: np.ndarray) -> None:
    """Over the rows, in place."""
    rows, columns = values.shape
    most, total = values[0].copy(), np.zeros(columns, F)
    for row in range(1, rows):
        for n in range(columns):
            most[n] = max(most[n], values[row, n])
    for row in range(rows):
        for n in range(columns):
            values[row, n] = exp(max(values[row, n] - most[n], F(-16)))  # smaller ones would end in slow denormals
            total[n] += values[row, n]
    for row in range(rows):
        for n in range(columns):
            values[row, n] /= total[n]


@compiled
def _learn(
    scatter: np.ndarray,
    covariance: np.ndarray,
    frames: np.ndarray,
    directions: np.ndarray,
    amplitude: np.ndarray,
    posterior: np.ndarray,
    misfit: np.ndarray,
) -> None:
    weight = np.empty(len(frames), F)
    for t in range(1, len(directions), FRAME_STRIDE):
        for f in range(len(frames)):
            frames[f] += posterior[t, f]
            weight[f] = posterior[t, f] / misfit[t, f]
        add_outer(scatter, directions[t], weight)
        for f in range(len(frames)):
            weight[f] = posterior[t, f] * amplitude[t, f]  # not its square, or a few loud frames would decide all
        add_outer(covariance, directions[t], weight)


@compiled
def _refit(
    scatter: np.ndarray,
    covariance: np.ndarray,
    frames: np.ndarray,
    keep: np.float32,
    prior: np.ndarray,
    matrix: np.ndarray,
) -> None:
    """matrix = B. The sums are then scaled by `keep`."""
    mics, _, bins = scatter.shape
    for f in range(bins):
        frames[f] *= keep
    for i in range(mics):
        for j in range(mics):
            loading = F(LOADING if i == j else 0)
            for f in range(bins):
                scatter[i, j, f] *= keep
                covariance[i, j, f] *= keep
            for f in range(bins):
                total = scatter[i, j, f] + F(PRIOR_FRAMES) * prior[i, j, f]
                matrix[i, j, f] = total / (frames[f] + F(PRIOR_FRAMES)) + loading


@compiled
def _condition(covariance: np.ndarray, prior: np.ndarray) -> None:
    """Scale it to a mean diagonal of 1, and load that. Where nothing has been heard, it becomes the prior."""
    mics, _, bins = covariance.shape
    least = F(1e-9)
    trace = np.full(bins, least * mics, F)
    for i in range(mics):
        for f in range(bins):
            trace[f] += covariance[i, i, f]
    for i in range(mics):
        for j in range(mics):
            loading = F(LOADING if i == j else 0)
            for f in range(bins):
                covariance[i, j, f] = (covariance[i, j, f] + least * prior[i, j, f]) * F(mics) / trace[f] + loading


@compiled
def _mvdr(
    own: np.ndarray,
    own_prior: np.ndarray,
    rest: np.ndarray,
    rest_prior: np.ndarray,
    steering: np.ndarray,
    weights: np.ndarray,
) -> None:
    """weights = conj(rest⁻¹ · own · u / trace(rest⁻¹ · own)), where u = steering / mics. Both matrices are spent."""
    _, mics, bins = steering.shape
    trace, heard, solved = np.empty(bins, F), np.empty_like(steering), np.empty_like(steering)
    _condition(own, own_prior)
    _condition(rest, rest_prior)
    invert(rest, trace)
    multiply(own, steering, heard)
    multiply(rest, heard, solved)
    trace[:] = 0
    for i in range(mics):
        for j in range(mics):
            for f in range(bins):
                trace[f] += F(1 if i == j else 2) * rest[i, j, f] * own[i, j, f]
    for i in range(mics):
        for f in range(bins):
            scale = F(1) / (F(mics) * max(trace[f], F(1)))
            weights[i, f] = complex(scale * solved[0, i, f], -scale * solved[1, i, f])
