import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from graphsom.kernels import simd
from graphsom.kernels.arrays import aligned
from graphsom.kernels.compiler import kernel
from graphsom.kernels.simd import load, store


@kernel
def compute(a, b, out):
    x, y = load(a, 0, 8), load(b, 0, 8)
    store(out, 0, (x + y) * (1 - x) / y)
    store(out, 1, simd.fma(x, 2, simd.sqrt(simd.fabs(y))))
    store(out, 2, simd.minimum(x, y) - simd.maximum(x, 0.5))
    store(out, 3, simd.where(x <= y, x, 7))
    store(out, 4, simd.load_first(a, 5, 8, 3))
    mask = simd.bits(x > y)
    return simd.reduce_sum(x), simd.reduce_min(y), mask, simd.lowest_bit(mask)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_simd_values_compute_as_numpy_does(dtype):
    a, b = np.random.default_rng(1).normal(size=(2, 8)).astype(dtype)
    out = np.empty((5, 8), dtype)
    total, least, mask, first = compute(a, b, out)
    expected = [
        (a + b) * (1 - a) / b,
        2 * a + np.sqrt(abs(b)),
        np.minimum(a, b) - np.maximum(a, 0.5),
        np.where(a <= b, a, 7),
        np.pad(a[5:], (0, 5)),
    ]
    assert_allclose(out, expected, rtol=1e-6)
    assert_allclose([total, least], [a.sum(), b.min()], rtol=1e-6)
    assert [mask, first] == [np.packbits(a > b, bitorder="little")[0], np.argmax(a > b)]


@pytest.mark.parametrize("shape", [(1,), (3, 5), (100, 7, 2)])
def test_aligned_zeros_start_on_a_cache_line(shape):
    array = aligned(shape, np.float32)
    assert_array_equal(array, np.zeros(shape, np.float32), strict=True)
    assert array.ctypes.data % 64 == 0
