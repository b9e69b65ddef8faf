"""Single-precision elementary functions, and random numbers, for compiled loops.

Calls to the C library keep a loop from being vectorised; these are plain arithmetic, which does not.
"""

import numpy as np

from srccount_rt._util.jit import compiled

F = np.float32
PI = F(np.pi)

_MANTISSA_BITS = 23
_SQRT_HALF_BITS = 0x3F3504F3


@compiled
def log2(x: np.float32) -> np.float32:
    """For a positive, normal `x`. The relative error is under 1e-6, close to x = 1 too."""
    bits = F(x).view(np.int32)
    exponent = np.int32(np.int32(bits - _SQRT_HALF_BITS) >> _MANTISSA_BITS)
    mantissa = np.int32(bits - (exponent << _MANTISSA_BITS)).view(np.float32)  # 0.71 to 1.41
    z = (mantissa - F(1)) / (mantissa + F(1))
    return F(exponent) + z * (F(2.8853913) + z * z * (F(0.9614706) + z * z * F(0.5989739)))  # 2 atanh(z) / ln 2


@compiled
def exp2(x: np.float32) -> np.float32:
    """The relative error is under 1e-5. `x` is held to ±80, so that products of results stay normal numbers."""
    held = min(max(x, F(-80)), F(80))
    whole = np.rint(held)
    z = held - whole
    scale = np.int32((np.int32(whole) + 127) << _MANTISSA_BITS).view(np.float32)
    return scale * (F(1) + z * (F(0.6931242) + z * (F(0.2402410) + z * (F(0.0559064) + z * F(0.0095829)))))


@compiled
def log(x: np.float32) -> np.float32:
    return F(0.69314718) * log2(x)


@compiled
def exp(x: np.float32) -> np.float32:
    return exp2(F(1.44269504) * x)


@compiled
def sigmoid(x: np.float32) -> np.float32:
    return F(1) / (F(1) + exp(-x))


@compiled
def arctan2(y: np.float32, x: np.float32) -> np.float32:
    """The angle of (x, y), within 1e-4 radians."""
    tangent = min(abs(x), abs(y)) / (max(abs(x), abs(y)) + F(1e-30))
    square = tangent * tangent
    series = F(0.1462645) - square * F(0.0389865)
    angle = tangent * (F(0.9992138) + square * (square * series - F(0.3211750)))
    angle = PI / F(2) - angle if abs(y) > abs(x) else angle
    angle = PI - angle if x < 0 else angle
    return -angle if y < 0 else angle


def random_state(seed: int) -> np.ndarray:
    """The state that `uniform` advances."""
    return np.array([seed % 2**64], np.uint64)


@compiled
def uniform(state: np.ndarray) -> float:
    """The next number in [0, 1): the top bits of a 64-bit linear congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(state[0] >> np.uint64(11)) * 2.0**-53
