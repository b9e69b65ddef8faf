"""A small Hermitian matrix for each frequency bin, and the few sums that separation needs of them.

They are packed as float32 (mics, mics, bins): real parts on and above the diagonal, and at [j, i] below it the
imaginary part of element (i, j). Vectors are float32 ([real, imaginary], mics, bins). Every inner loop runs over the
bins, so that it is vectorised; LAPACK would spend longer on each call than on its arithmetic.
"""

import numpy as np

from srccount_rt._util.jit import compiled
from srccount_rt._util.quickmath import log

F = np.float32


def pack(matrices: np.ndarray) -> np.ndarray:
    """From complex (mics, mics, bins)."""
    upper = np.triu(np.ones(matrices.shape[:2], bool))[:, :, None]
    return np.where(upper, matrices.real, -matrices.imag).astype(F, order="C")


@compiled
def add_outer(matrix: np.ndarray, vector: np.ndarray, weight: np.ndarray) -> None:
    """matrix += weight · y yᴴ"""
    _, mics, bins = vector.shape
    for i in range(mics):
        for f in range(bins):
            matrix[i, i, f] += weight[f] * (vector[0, i, f] * vector[0, i, f] + vector[1, i, f] * vector[1, i, f])
        for j in range(i + 1, mics):
            for f in range(bins):
                matrix[i, j, f] += weight[f] * (vector[0, i, f] * vector[0, j, f] + vector[1, i, f] * vector[1, j, f])
            for f in range(bins):
                matrix[j, i, f] += weight[f] * (vector[1, i, f] * vector[0, j, f] - vector[0, i, f] * vector[1, j, f])


@compiled
def invert(matrix: np.ndarray, log_determinant: np.ndarray) -> None:
    """In place, by the sweep operator. The matrices must be positive definite."""
    mics, _, bins = matrix.shape
    column, weight = np.empty((2, mics, bins), F), np.empty(bins, F)
    for pivot in range(mics):
        for f in range(bins):
            value = max(matrix[pivot, pivot, f], F(1e-12))
            weight[f] = F(-1) / value
            log_determinant[f] = log(value) + (log_determinant[f] if pivot else F(0))
        for i in range(mics):
            low, high, sign = min(i, pivot), max(i, pivot), F(np.sign(pivot - i))
            for f in range(bins):
                column[0, i, f] = matrix[low, high, f] if sign else F(-1)
                column[1, i, f] = sign * matrix[high, low, f]
            matrix[low, high] = matrix[high, low] = 0
        add_outer(matrix, column, weight)
    flat = matrix.reshape(-1)
    for n in range(len(flat)):
        flat[n] = -flat[n]


@compiled
def multiply(matrix: np.ndarray, vector: np.ndarray, product: np.ndarray) -> None:
    """product = matrix · y"""
    _, mics, bins = vector.shape
    for i in range(mics):
        product[0, i] = product[1, i] = 0
        for j in range(mics):
            low, high, sign = min(i, j), max(i, j), F(np.sign(j - i))
            for f in range(bins):
                real, imaginary = matrix[low, high, f], sign * matrix[high, low, f]
                product[0, i, f] += real * vector[0, j, f] - imaginary * vector[1, j, f]
                product[1, i, f] += real * vector[1, j, f] + imaginary * vector[0, j, f]


@compiled
def quadratic_form(matrix: np.ndarray, vector: np.ndarray, result: np.ndarray) -> None:
    """result = yᴴ · matrix · y"""
    _, mics, bins = vector.shape
    result[:] = 0
    for i in range(mics):
        for f in range(bins):
            result[f] += matrix[i, i, f] * (vector[0, i, f] * vector[0, i, f] + vector[1, i, f] * vector[1, i, f])
        for j in range(i + 1, mics):
            for f in range(bins):
                real = vector[0, i, f] * vector[0, j, f] + vector[1, i, f] * vector[1, j, f]
                imaginary = vector[1, i, f] * vector[0, j, f] - vector[0, i, f] * vector[1, j, f]
                result[f] += F(2) * (matrix[i, j, f] * real + matrix[j, i, f] * imaginary)
