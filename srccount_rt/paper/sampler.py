"""The paper's weighted Chinese-restaurant Gibbs sampler over wrapped Student's t components.

Equation numbers are those of Walter, Drude and Haeb-Umbach (ICASSP 2015); docs/paper.md maps them.
"""

import math
from typing import NamedTuple

import numpy as np

from srccount_rt._util.jit import compiled
from srccount_rt._util.quickmath import exp2, log2, uniform

NEW = -1  # the label of an observation that has no component yet
WEIGHT, MEAN, XI, ETA, R = range(5)  # columns of the components that `sweep` returns; the variance is R / ETA

_TURN = 2 * math.pi
_MEMBERS, _S0, _S1, _S2, _MOVED = range(5)  # columns of the sums
_CENTRE, _SHARPNESS, _POWER, _HEIGHT, _ODDS = range(5)  # rows of the table of densities
_LANES = 16  # the table is padded to whole vectors, so that no slow scalar loop finishes it
_GROUP = 8
# A component's density is worked out anew once this share of its weight has come or gone. Most of the paper's
# observations weigh under a thousandth of theirs, and this lets their draws overlap in the processor.
_STALE_SHARE = 0.01


class Prior(NamedTuple):
    """The normal-gamma prior (5), in radians."""

    xi: float
    eta: float
    mean: float
    r: float


@compiled
def sweep(
    angles: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    order: np.ndarray,
    prior: Prior,
    gamma: float,
    state: np.ndarray,
) -> np.ndarray:
    """Resample the label of each observation listed in `order`, and return the components, (count, 5).

    angles: float64 (n,), radians. Each is shifted in place by whole turns, to lie nearest to its component.
    weights: float64 (n,), positive.
    labels: int64 (n,), a row of the components or NEW. Changed in place; the rows are renumbered to leave no gap.
    order: int64, indices of observations. It may leave some out, or list them several times.

    The sums are rebuilt from the labels, so between calls observations may come, go, move or change weight.
    """
    used = 0
    for label in labels:
        used = max(used, label + 1)
    capacity = used + min(len(order), len(labels)) + 2 * _LANES
    sums = np.zeros((capacity, 5), np.float64)
    table = np.zeros((5, capacity), np.float32)
    for i in range(len(labels)):
        if labels[i] != NEW:
            _add(sums, labels[i], angles[i], weights[i], 1.0)
    # Column 0 of the table is the component not yet born; component c has column c + 1.
    _tabulate(table, 0, gamma, prior.mean, prior.xi, prior.eta, prior.r)
    for c in range(used):
        _refresh(table, sums, c, prior)

    for i in order:
        angle, weight, c = angles[i], weights[i], labels[i]
        if c != NEW:
            _add(sums, c, angle, weight, -1.0)
            if sums[c, _MOVED] > _STALE_SHARE * sums[c, _S0]:
                _refresh(table, sums, c, prior)
        column = _draw(table, used + 1, np.float32(angle), uniform(state))
        angle -= _TURN * np.rint((angle - table[_CENTRE, column]) / _TURN)  # (12)
        c = column - 1
        if c == NEW:
            c = 0
            while sums[c, _MEMBERS] > 0:
                c += 1
            used = max(used, c + 1)
        angles[i], labels[i] = angle, c
        _add(sums, c, angle, weight, 1.0)
        if sums[c, _MOVED] > _STALE_SHARE * sums[c, _S0]:
            _refresh(table, sums, c, prior)
    return _living(sums, used, labels, prior)


@compiled
def _add(sums: np.ndarray, c: int, angle: float, weight: float, sign: float) -> None:
    """(21)-(23). The last member takes the rounding errors with it."""
    sums[c, _MEMBERS] += sign
    alive = 1.0 if sums[c, _MEMBERS] > 0 else 0.0
    sums[c, _S0] = alive * max(sums[c, _S0] + sign * weight, 1e-12)
    sums[c, _S1] = alive * (sums[c, _S1] + sign * weight * angle)
    sums[c, _S2] = alive * (sums[c, _S2] + sign * weight * angle * angle)
    sums[c, _MOVED] += weight


@compiled
def _posterior(s0: float, s1: float, s2: float, prior: Prior) -> tuple[float, float, float, float]:
    """(13)-(16), as mean, xi, eta, r."""
    xi = max(prior.xi + s0, 1e-12)
    mean = (prior.xi * prior.mean + s1) / xi
    scatter = s2 + prior.xi * prior.mean * prior.mean - xi * mean * mean
    return mean, xi, prior.eta + s0 / 2, prior.r + max(scatter, 0.0) / 2


@compiled
def _refresh(table: np.ndarray, sums: np.ndarray, c: int, prior: Prior) -> None:
    mean, xi, eta, r = _posterior(sums[c, _S0], sums[c, _S1], sums[c, _S2], prior)
    _tabulate(table, c + 1, sums[c, _S0], mean, xi, eta, r)
    sums[c, _MOVED] = 0


@compiled
def _tabulate(table: np.ndarray, column: int, weight: float, mean: float, xi: float, eta: float, r: float) -> None:
    """Store (24) times (11), as height * (1 + sharpness * (x - centre)²) ** power."""
    sharpness = xi / (2 * r * (xi + 1))
    # Γ(η + ½) / Γ(η): two steps of Γ(x + 1) = x Γ(x), then the asymptotic series. Right to 3e-4.
    y = eta + 1.75
    ratio = eta * (eta + 1) * (y * y + 1 / 64) / ((eta + 0.5) * (eta + 1.5) * y * y)
    density = ratio * math.sqrt(y * sharpness / math.pi)
    table[_CENTRE, column] = mean
    table[_SHARPNESS, column] = sharpness
    table[_POWER, column] = -(eta + 0.5)
    table[_HEIGHT, column] = weight * density


@compiled
def _draw(table: np.ndarray, columns: int, angle: np.float32, chance: float) -> int:
    """Pick a column with the odds of (8), summing (10) over the nearest shift and its two neighbours."""
    one, turn = np.float32(1), np.float32(_TURN)
    total = np.float32(0)
    for c in range((columns + _LANES - 1) // _LANES * _LANES):
        x = angle - table[_CENTRE, c]
        x -= turn * np.rint(x / turn)
        sharpness, power = table[_SHARPNESS, c], table[_POWER, c]
        odds = table[_HEIGHT, c] * (
            exp2(power * log2(one + sharpness * x * x))
            + exp2(power * log2(one + sharpness * (x - turn) * (x - turn)))
            + exp2(power * log2(one + sharpness * (x + turn) * (x + turn)))
        )
        table[_ODDS, c] = odds
        total += odds
    # A branch at each column would be mispredicted. Old, heavy components come first, so one group is mostly enough.
    left, passed, first = np.float32(chance) * total, 0, 0
    while left >= 0 and first < columns:
        for c in range(_GROUP):
            left -= table[_ODDS, np.uint64(first + c)]
            passed += left >= 0
        first += _GROUP
    return passed if passed < columns else 0


@compiled
def _living(sums: np.ndarray, used: int, labels: np.ndarray, prior: Prior) -> np.ndarray:
    """The components that have members, with `labels` renumbered to match."""
    components = np.zeros((used, 5), np.float64)
    count = 0
    for c in range(used):
        if sums[c, _MEMBERS] > 0:
            mean, xi, eta, r = _posterior(sums[c, _S0], sums[c, _S1], sums[c, _S2], prior)
            components[count, WEIGHT] = sums[c, _S0]
            components[count, MEAN] = mean
            components[count, XI] = xi
            components[count, ETA] = eta
            components[count, R] = r
            sums[c, _MEMBERS] = count  # the sums are spent, so this column can hold the new number
            count += 1
    for i in range(len(labels)):
        if labels[i] != NEW:
            labels[i] = int(sums[labels[i], _MEMBERS])
    return components[:count]
