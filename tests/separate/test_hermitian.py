"""The packed matrices, against NumPy's."""

import numpy as np
import pytest

from srccount_rt.separate import hermitian


@pytest.mark.parametrize("mics", [1, 2, 3, 8])
def test_every_operation_agrees_with_numpy(mics):
    vectors = np.random.default_rng(mics).normal(size=(2 * mics + 2, 2, mics, 37)).astype(np.float32)
    y = vectors[:, 0] + 1j * vectors[:, 1]
    full = 0.5 * np.einsum("tif,tjf->fij", y, y.conj())
    packed, (numbers, weight) = np.zeros((mics, mics, 37), np.float32), np.full((2, 37), 0.5, np.float32)
    for vector in vectors:
        hermitian.add_outer(packed, vector, weight)
    assert packed == pytest.approx(hermitian.pack(full.transpose(1, 2, 0)), abs=1e-4)

    product, expected = np.empty_like(vectors[0]), np.einsum("fij,jf->if", full, y[0])
    hermitian.multiply(packed, vectors[0], product)
    assert product[0] + 1j * product[1] == pytest.approx(expected, rel=1e-3, abs=1e-3)
    hermitian.quadratic_form(packed, vectors[0], numbers)
    assert numbers == pytest.approx((y[0].conj() * expected).sum(axis=0).real, rel=1e-4)

    hermitian.invert(packed, numbers)
    assert packed == pytest.approx(hermitian.pack(np.linalg.inv(full).transpose(1, 2, 0)), abs=1e-4)
    assert numbers == pytest.approx(np.linalg.slogdet(full)[1], abs=1e-3)
