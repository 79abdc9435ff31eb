from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from graphsom.kernels import medians
from graphsom.kernels.arrays import readonly

CELLS = arrays(np.float64, st.tuples(*[st.integers(1, 9)] * 2), elements=st.integers(0, 4))


@given(CELLS, st.integers(0, 99), st.booleans(), st.sampled_from([np.float32, np.float64]))
def test_sums_by_node_are_a_product_with_the_indicators(rows, seed, squared, dtype):
    nodes = np.random.default_rng(seed).integers(4, size=rows.shape[1])
    sums = medians.sum_by_node(readonly(rows, dtype), readonly(nodes, np.int32), 4, squared, None)
    np.testing.assert_array_equal(sums, rows ** (1 + squared) @ np.eye(4)[nodes])


def test_squares_of_float32_do_not_overflow():
    rows = readonly([[3e30, 4e30]], np.float32)
    sums = medians.sum_by_node(rows, readonly([0, 0], np.int32), 1, True, None)
    np.testing.assert_allclose(sums, [[25e60]], rtol=1e-6)


@given(CELLS, st.integers(0, 99))
def test_the_first_least_row_wins(values, seed):
    offsets = np.random.default_rng(seed).integers(3, size=len(values)).astype(float)
    winners, least = medians.least_in_columns(readonly(values), readonly(offsets))
    expected = np.maximum(values - offsets[:, None], 0)
    np.testing.assert_array_equal(winners, expected.argmin(axis=0))
    np.testing.assert_array_equal(least, expected.min(axis=0))


def test_rounding_decides_no_tie():
    values = readonly([[0.1 + 0.2, 0.3 + 1e-9], [0.3, 0.3]])
    assert medians.least_in_columns(values, readonly(np.zeros(2)))[0].tolist() == [0, 1]


@given(CELLS)
def test_row_summaries(rows):
    for row, summary in zip(rows.tolist(), medians.summarize_rows(readonly(rows)), strict=True):
        first_zero = row.index(0) if 0 in row else -1
        assert summary.tolist() == [first_zero, sum(row), min(filter(None, row), default=0)]


@given(st.integers(1, 9), st.integers(0, 8), st.integers(1, 12), st.integers(0, 99))
def test_largest_pairs_are_the_first_of_a_stable_sort(size, first_row, count, seed):
    matrix = np.random.default_rng(seed).integers(4, size=(size, size)).astype(float)
    above = [pair for pair in combinations(range(size), 2) if pair[0] >= first_row]
    expected = sorted(above, key=lambda pair: -matrix[pair])[:count]
    values, pairs = medians.largest_pairs(readonly(matrix[first_row:]), first_row, count)
    assert list(map(tuple, pairs)) == expected
    assert values.tolist() == [matrix[pair] for pair in expected]
