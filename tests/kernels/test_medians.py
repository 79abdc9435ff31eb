from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import squareform

from graphsom.data.dissimilarities import matrix_of
from graphsom.kernels import medians
from graphsom.kernels.arrays import readonly
from graphsom.metrics.matrix import Duplicates, distant_items
from tests.matrices import small_blocks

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


@given(st.lists(st.integers(0, 6), min_size=1, max_size=12), st.sampled_from(["f4", "f8"]))
def test_duplicates_name_their_first_copy_and_their_least_gap(places, dtype):
    matrix = np.abs(np.subtract.outer(places, places)).astype(dtype)
    with small_blocks(30):
        found = Duplicates(matrix_of(matrix))
    assert found.originals.tolist() == [places.index(place) for place in places]
    assert found.gaps.tolist() == [min(filter(None, row), default=0) for row in matrix]


@given(st.integers(2, 30), st.integers(2, 200), st.integers(1, 12), st.integers(0, 99))
def test_distant_items_are_in_the_first_pairs_of_a_stable_sort(size, levels, count, seed):
    pairs = list(combinations(range(size), 2))
    matrix = squareform(np.random.default_rng(seed).integers(levels, size=len(pairs)) * 1.0)
    largest = sorted(pairs, key=lambda pair: -matrix[pair])[:count]
    with small_blocks(100):
        found = distant_items(matrix_of(matrix), count)
    assert found.tolist() == list(dict.fromkeys(np.ravel(largest)))
