import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array, random_array
from scipy.spatial.distance import cdist

from graphsom.kernels.integer_screen import rank_wide
from graphsom.kernels.nearest import rank_nodes
from graphsom.kernels.pairs import COSINE, EUCLIDEAN
from graphsom.kernels.projection_bounds import ProjectionBounds
from graphsom.metrics import vectors as metrics
from tests.kernels import reference

every_metric = pytest.mark.parametrize("metric", metrics.VECTOR_METRICS)
every_dtype = pytest.mark.parametrize("dtype", [np.float32, np.float64])
every_storage = pytest.mark.parametrize("stored", [np.asarray, csr_array])


def two_nearest(*arguments):
    return metrics.ranked(*arguments, 2).nodes


def nearest_by_index(rows, prototypes, metric, missing, index):
    return [each[:, 0] for each in metrics.ranked(rows, prototypes, metric, missing, 1, index)]


def assert_like_brute_force(rows, prototypes, metric, stored=np.asarray):
    """A BMU may differ from the reference's only if the two tie, up to float64 rounding."""
    expected = reference.distances(rows, prototypes, metric)
    arguments = stored(rows), prototypes, metric, np.isnan(rows).any()
    close = {"rtol": 1e-11, "atol": 1e-14 if metric == "cosine" else 0}
    assert_allclose(metrics.distances(*arguments[:3]), expected, **close)

    nodes, lengths = metrics.nearest(*arguments)
    blank = np.isnan(rows).all(axis=1)
    assert_array_equal(nodes == -1, blank)
    expected[blank] = np.nan
    assert_allclose(lengths, expected.min(axis=1), **close)
    assert_allclose(expected[np.arange(len(rows)), nodes], lengths, **close)
    paired = metrics.paired_distances(stored(rows), prototypes[nodes], arguments[2])
    assert_allclose(paired[~blank], lengths[~blank], **close)

    if len(prototypes) > 1:
        two = two_nearest(*arguments)
        assert_array_equal(two[:, 0], nodes)
        assert (two[:, 0] != two[:, 1])[~blank].all()
        assert_allclose(np.take_along_axis(expected, two, 1), np.sort(expected)[:, :2], **close)
    if len(prototypes) > 2:
        for k in 3, min(9, len(prototypes)):
            few = metrics.ranked(*arguments, k).nodes
            assert (np.diff(np.sort(few[~blank])) > 0).all()
            assert_allclose(np.take_along_axis(expected, few, 1), np.sort(expected)[:, :k], **close)


@every_metric
@every_storage
@given(
    n_rows=st.sampled_from([1, 2, 17, 65]),
    n_nodes=st.sampled_from([1, 2, 3, 5, 33]),
    width=st.integers(1, 20) | st.sampled_from([63, 64, 65, 130]),
    dtype=st.sampled_from([np.float32, np.float64]),
    holes=st.sampled_from([0, 0, 0.02, 0.5]),
    seed=st.integers(0, 1000),
)
def test_any_shape_agrees_with_brute_force(
    metric, stored, n_rows, n_nodes, width, dtype, holes, seed
):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(n_rows, width)) * (rng.random((n_rows, width)) < 0.7)
    rows[rng.random(rows.shape) < holes] = np.nan if stored is np.asarray else 0
    assert_like_brute_force(rows.astype(dtype), rng.normal(size=(n_nodes, width)), metric, stored)


def far_from_the_origin(points, rng):
    return points + 1e6


def tight_clusters_far_apart(points, rng):
    return points + 1e6 * rng.integers(3, size=(len(points), 1))


def one_huge_outlier(points, rng):
    points[[0, -1]] *= 1e30
    return points


def columns_of_unlike_size(points, rng):
    return points * np.logspace(-8, 8, points.shape[1])


def huge(points, rng):
    return points * 1e37


def tiny(points, rng):
    return points * 1e-40


HARD_CASES = (
    far_from_the_origin,
    tight_clusters_far_apart,
    one_huge_outlier,
    columns_of_unlike_size,
    huge,
    tiny,
)


@every_metric
@every_dtype
@every_storage
@pytest.mark.parametrize("distort", HARD_CASES)
@pytest.mark.parametrize("width", [5, 101])
def test_data_that_defeats_float32_products(metric, dtype, stored, distort, width):
    rng = np.random.default_rng(0)
    points = distort(rng.normal(size=(100, width)), rng)
    assert_like_brute_force(points[:70].astype(dtype), points[70:], metric, stored)


@every_metric
@every_storage
@pytest.mark.parametrize(
    ("rows_size", "nodes_size"), [(1e-300, 1e-300), (1e300, 1e300), (1e200, 1), (1, 1e-200)]
)
@pytest.mark.parametrize(("n_nodes", "width"), [(9, 3), (3, 101)])
def test_numbers_whose_squares_leave_float64(metric, stored, rows_size, nodes_size, n_nodes, width):
    rng = np.random.default_rng(0)
    rows, prototypes = rng.normal(size=(20, width)), rng.normal(size=(n_nodes, width))
    assert_like_brute_force(rows * rows_size, prototypes * nodes_size, metric, stored)


@every_metric
@pytest.mark.parametrize("width", [2, 16, 784])
def test_nodes_closer_together_than_float32_can_tell(metric, width):
    rng = np.random.default_rng(0)
    sites = rng.normal(size=(3, width))
    prototypes = np.repeat(sites, 6, axis=0) + 1e-7 * rng.normal(size=(18, width))
    assert_like_brute_force(rng.normal(size=(40, width)), prototypes, metric)


@every_metric
@every_storage
def test_ties_go_to_the_first_node(metric, stored):
    prototypes = np.tile([[9.0, -9.0], [2.0, 1.0], [1.0, 2.0]], (30, 1))
    missing = stored is np.asarray  # Sparse rows cannot hold NaN.
    rows = np.array([[1.0, 1.0], [1.0, 2.0], [np.nan if missing else 9.0, -9.0]])
    arguments = stored(rows), prototypes, metric, missing
    assert metrics.nearest(*arguments)[0].tolist() == [1, 2, 0]
    assert two_nearest(*arguments).tolist() == [[1, 2], [2, 5], [0, 3]]


@every_metric
def test_a_tie_keeps_its_order_when_a_nearer_node_comes_later(metric):
    prototypes = np.array([[2.0, 1.0], [1.0, 2.0], [1.0, 1.0]])
    assert two_nearest(np.ones((1, 2)), prototypes, metric, False).tolist() == [[2, 0]]


@every_metric
@every_storage
def test_zero_vectors_and_rows_that_are_prototypes(metric, stored):
    points = np.array([[0.0, 0.0, 0.0], [0.1, 0.0, 0.7], [-3.0, 0.3, 0.0], [0.0, 0.0, 0.0]])
    assert_like_brute_force(points, points, metric, stored)
    assert_like_brute_force(points, np.zeros((5, 3)), metric, stored)


@every_metric
def test_a_row_gets_the_same_bits_whatever_rows_come_with_it(metric):
    rng = np.random.default_rng(0)
    rows, prototypes = rng.normal(size=(150, 20)), rng.normal(size=(50, 20))
    rows[7, 3], rows[8] = np.nan, 1e20
    nodes, lengths = metrics.nearest(rows, prototypes, metric, True)
    alone = [metrics.nearest(row[None], prototypes, metric, np.isnan(row).any()) for row in rows]
    assert_array_equal(np.squeeze(alone), np.column_stack([nodes, lengths]))


@every_metric
@every_storage
def test_no_rows(metric, stored):
    nodes, lengths = metrics.nearest(stored(np.empty((0, 3))), np.ones((4, 3)), metric, True)
    assert nodes.shape == lengths.shape == (0,)


def peak_bytes(call):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@every_metric
def test_the_largest_map_needs_no_array_of_rows_by_nodes(metric):
    rng = np.random.default_rng(0)
    rows, prototypes = rng.normal(size=(1000, 3)), rng.normal(size=(90_000, 3))
    metrics.nearest(rows[:1], prototypes, metric, False)
    (nodes, _), peak = peak_bytes(lambda: metrics.nearest(rows, prototypes, metric, False))
    expected = cdist(rows[-50:], prototypes, metric.replace("manhattan", "cityblock"))
    assert_array_equal(nodes[-50:], expected.argmin(axis=1))
    assert peak < len(rows) * len(prototypes) / 2


@every_metric
def test_sparse_rows_stay_sparse(metric):
    rng = np.random.default_rng(0)
    rows = random_array((2000, 20_000), density=1e-3, format="csr", rng=rng)
    prototypes = rng.random((4, 20_000)) / 100

    def batch_pass():
        nodes, _ = metrics.nearest(rows, prototypes, metric, False)
        return nodes, metrics.sums_by_node(rows, nodes, 4, False, None)

    batch_pass()
    found, peak = peak_bytes(batch_pass)
    expected = cdist(rows[:50].toarray(), prototypes, metric.replace("manhattan", "cityblock"))
    assert_array_equal(found[0][:50], expected.argmin(axis=1))
    assert peak < np.prod(rows.shape) / 2


def clusters(rng, n_rows=5000, width=5):
    return 8 * rng.normal(size=(12, width))[rng.integers(12, size=n_rows)] + rng.normal(
        size=(n_rows, width)
    )


@every_dtype
@pytest.mark.parametrize(
    "distort", [lambda points, rng: points, lambda points, rng: points.round(), *HARD_CASES]
)
@pytest.mark.parametrize("shrink", [1, 0.3])
def test_balls_change_no_bmu(dtype, distort, shrink):
    rng = np.random.default_rng(0)
    points = distort(clusters(rng) / 8 if distort is huge else clusters(rng), rng)
    rows, prototypes = points[:-200].astype(dtype), points[-200:] * shrink
    index = metrics.search_index(rows, "euclidean", False, 160)
    assert sorted(index.members) == list(range(len(rows)))
    indexed = nearest_by_index(rows, prototypes, "euclidean", False, index)
    plain = metrics.nearest(rows, prototypes, "euclidean", False)
    assert_array_equal(indexed[0], plain[0])
    assert_array_equal(indexed[1], plain[1])
    assert_allclose(indexed[1], cdist(rows, prototypes).min(axis=1), rtol=1e-12)
    for ranks in (2, 3, 9):
        indexed = metrics.ranked(rows, prototypes, "euclidean", False, ranks, index)
        assert_array_equal(indexed, rank_nodes(rows, prototypes, EUCLIDEAN, ranks))


@given(width=st.integers(1, 6), seed=st.integers(0, 1000), size=st.sampled_from([1e-300, 1, 1e300]))
def test_balls_are_right_at_any_magnitude(width, seed, size):
    rng = np.random.default_rng(seed)
    rows, prototypes = clusters(rng, width=width), 6 * rng.normal(size=(40, width))
    index = metrics.search_index(rows * size, "euclidean", False, 160)
    nodes, _ = nearest_by_index(rows * size, prototypes * size, "euclidean", False, index)
    assert_array_equal(nodes, cdist(rows, prototypes).argmin(axis=1))
    three = metrics.ranked(rows * size, prototypes * size, "euclidean", False, 3, index).nodes
    assert_array_equal(three, cdist(rows, prototypes).argsort(axis=1)[:, :3])


@given(share=st.sampled_from([0.001, 0.03]), seed=st.integers(0, 1000))
@settings(max_examples=10)
def test_the_complete_rows_among_others_get_balls(share, seed):
    rng = np.random.default_rng(seed)
    rows, prototypes = clusters(rng, 6000), 6 * rng.normal(size=(70, 5))
    rows[rng.random(rows.shape) < share], rows[17] = np.nan, np.nan
    index = metrics.search_index(rows, "euclidean", True, 70)
    assert sorted(index.members) == list(range(len(rows)))
    nodes, _ = nearest_by_index(rows, prototypes, "euclidean", True, index)
    expected = np.nansum(np.square(rows[:, None] - prototypes), axis=2).argmin(axis=1)
    assert_array_equal(nodes, np.where(np.isnan(rows).all(axis=1), -1, expected))


@every_metric
@pytest.mark.parametrize("distort", HARD_CASES)
def test_missing_cells_in_data_that_defeats_float32(metric, distort):
    rng = np.random.default_rng(0)
    points = distort(rng.normal(size=(200, 70)), rng)
    rows = np.where(rng.random((130, 70)) < 0.3, np.nan, points[:130])
    twins = points[130:] * (1 + 1e-8 * rng.normal(size=(70, 70)))
    assert_like_brute_force(rows, np.vstack([points[130:], twins]), metric)


def test_data_without_structure_gets_no_balls():
    noise = np.random.default_rng(0).random((5000, 16))
    assert metrics.search_index(noise, "euclidean", False, 160) is False
    assert metrics.search_index(np.ones((5000, 2)), "euclidean", False, 160) is False


@given(
    rank=st.sampled_from([1, 3, 20]),
    noise=st.sampled_from([0, 1e-9, 0.3]),
    size=st.sampled_from([1e-200, 1e-158, 1, 1e150, 1e200]),
    offset=st.sampled_from([0, 1e6]),
    n_nodes=st.sampled_from([1, 7, 160]),
    seed=st.integers(0, 1000),
)
@settings(max_examples=40)
def test_projection_bounds_change_no_bmu(rank, noise, size, offset, n_nodes, seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(300, rank)) @ rng.normal(size=(rank, 260))
    rows = (rows + noise * rng.normal(size=rows.shape) + offset) * size
    # Twins tie, and some prototypes are rows.
    prototypes = rows[rng.integers(300, size=(n_nodes, 2)) // 4].mean(axis=1)
    prototypes[::5] = rows[0]
    index = metrics.search_index(rows, "euclidean", False, 160)
    assert isinstance(index, ProjectionBounds)
    expected = rank_nodes(rows, prototypes, EUCLIDEAN)
    assert_array_equal(metrics.ranked(rows, prototypes, "euclidean", False, 1, index), expected)
    assert size != 1 or n_nodes == 160 or index.nearest(rows, prototypes) is not None


@pytest.mark.parametrize("metric", [EUCLIDEAN, COSINE])
@given(
    width=st.sampled_from([96, 97, 385]),
    gap=st.sampled_from([0, 1e-9, 1e-5, 1e-3]),
    size=st.sampled_from([1e-100, 1, 1e100]),
    ranks=st.integers(1, 3),
    seed=st.integers(0, 1000),
)
@settings(max_examples=25)
def test_the_integer_screen_changes_no_rank(metric, width, gap, size, ranks, seed):
    rng = np.random.default_rng(seed)
    sites = rng.normal(size=(35, width))
    prototypes = np.vstack([sites, sites + gap * rng.normal(size=sites.shape)]) * size
    rows = np.vstack([rng.normal(size=(50, width)) * size, prototypes[::7]])
    found = rank_wide(rows, prototypes, metric, ranks)
    assert_array_equal(found, rank_nodes(rows, prototypes, metric, ranks))


def test_the_integer_screen_allows_for_every_cell_rounding_the_same_way():
    # At the screen's length of 32,000, the first node's 400 cells are all rounded down by almost
    # a half, and so are the row's. The second node lies along an axis, and is not rounded at all.
    width, cell = 401, 1500.49
    row = np.append(np.full(400, cell), np.sqrt(32_000**2 - 400 * cell**2))
    other = np.eye(width)[-1]
    reach = np.linalg.norm(row - (row @ other) * other)
    twin = row * (1 - reach / 32_000 * (1 - 1e-9))
    prototypes = np.zeros((40, width))
    prototypes[0], prototypes[1] = (row @ other) * other, twin
    assert cdist([row], prototypes).argmin() == 1
    assert rank_wide(row[None], prototypes, EUCLIDEAN, 1).nodes.tolist() == [[1]]


def test_the_integer_screen_gives_way_where_it_cannot_tell_the_nodes_apart():
    rng = np.random.default_rng(0)
    points = tight_clusters_far_apart(rng.normal(size=(400, 100)), rng)
    assert rank_wide(points[:200], points[200:], EUCLIDEAN, 1) is None


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@given(
    size=st.sampled_from([1e-200, 1, 1e200]),
    spread=st.sampled_from([1e-9, 1e-6, 1]),
    outlier=st.sampled_from([0, 1, 1e30]),
    seed=st.integers(0, 1000),
)
@settings(max_examples=25)
def test_the_screen_of_sparse_rows_changes_no_rank(metric, size, spread, outlier, seed):
    rng = np.random.default_rng(seed)
    rows = csr_array(rng.normal(size=(40, 30)) * (rng.random((40, 30)) < 0.1) * size)
    prototypes = (1 + spread * rng.normal(size=(150, 30))) * size
    prototypes[70] *= outlier
    table = metrics.distances(rows, prototypes, metric)
    found = metrics.ranked(rows, prototypes, metric, False, 3).nodes
    assert_array_equal(found, np.argsort(table, kind="stable")[:, :3])
    assert_array_equal(metrics.nearest(rows, prototypes, metric, False)[0], found[:, 0])
