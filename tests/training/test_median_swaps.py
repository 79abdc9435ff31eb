"""The default median map: the swaps that choose its medians, their arrangement, and weights."""

from unittest import mock

import dask
import igraph
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.spatial.distance import squareform
from sklearn.base import clone

import graphsom as gs
from graphsom.data.dataset import Block
from graphsom.io import matrices
from graphsom.io.formats import parquet
from graphsom.metrics.matrix import nearest_others
from graphsom.space import exchanges
from graphsom.space.exchanges import link_costs, shorten_links
from graphsom.space.lattice import Grid
from graphsom.space.ties import rival_shares
from graphsom.training import median_som
from graphsom.training.median_arrangement import item_links
from tests.item_maps import (
    REAL_SHAPES,
    blobs,
    near,
    purity,
    real_items,
    untrained_error,
    word_families,
)
from tests.matrices import small_blocks

MATRIX, _ = blobs(120)
WORDS = word_families(300)
EDITS = gs.item_distances(WORDS, "edit").to_numpy()
WEIGHTS = np.random.default_rng(0).integers(1, 6, len(WORDS))
# The mean errors of FasterPAM from the package kmedoids, as the benchmark median_quality has them.
FASTERPAM = {
    "rRNA": 0.01259,
    "globins": 3.765,
    "molecules": 0.2240,
    "life courses": 6.981,
    "mites": 0.1658,
}


@st.composite
def weighted_matrices(draw):
    """Small whole numbers, so that ties abound and sums are exact. No triangle inequality holds."""
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    n_items, largest = draw(st.integers(3, 45)), draw(st.sampled_from([4, 1000]))
    matrix = squareform(random.integers(largest, size=n_items * (n_items - 1) // 2))
    weights = random.integers(1, draw(st.sampled_from([2, 6])), n_items)
    return matrix.astype(draw(st.sampled_from(["f4", "f8"]))), weights, draw(st.integers(2, 6))


def errors_after_swap(matrix, weights, medians, item):
    """The total error with the item in each median's place."""
    swapped = np.where(np.eye(len(medians), dtype=bool), item, medians)
    return matrix[swapped].min(axis=1) @ weights


@settings(max_examples=150)
@given(weighted_matrices())
def test_an_epoch_makes_the_swaps_of_brute_force(case):
    matrix, weights, n_nodes = case
    first = np.random.default_rng(len(matrix)).integers(len(matrix), size=n_nodes)
    expected = first.copy()
    for item in range(len(matrix)):
        errors = errors_after_swap(matrix, weights, expected, item)
        if errors.min() < matrix[expected].min(axis=0) @ weights:
            expected[errors.argmin()] = item
    with small_blocks(200):
        median = gs.MedianSOM((n_nodes,), init=first, update="swap", epochs=1)
        median.fit(matrix, sample_weight=weights)
    assert sorted(median.medians_) == sorted(expected)
    assert median.history_ == pytest.approx([np.average(matrix[expected].min(0), weights=weights)])


@given(weighted_matrices())
def test_in_the_end_no_swap_lowers_the_error(case):
    matrix, weights, n_nodes = case
    median = gs.MedianSOM((n_nodes,), epochs=20).fit(matrix, sample_weight=weights)
    total = matrix[median.medians_].min(axis=0) @ weights
    for item in range(len(matrix)):
        assert errors_after_swap(matrix, weights, median.medians_, item).min() >= total
    assert (np.diff(median.history_) <= 0).all()
    np.testing.assert_array_equal(median.labels_, median.predict(matrix))
    mutual = median.map_.codebook.pairwise(np.arange(n_nodes))
    np.testing.assert_array_equal(mutual, matrix[np.ix_(median.medians_, median.medians_)])


def test_a_lone_node_takes_the_most_central_item():
    median = gs.MedianSOM((1,)).fit(EDITS, sample_weight=WEIGHTS**4)
    assert median.medians_.tolist() == [(EDITS @ WEIGHTS**4).argmin()]


@pytest.mark.parametrize("name", REAL_SHAPES)
def test_on_real_data_it_fits_as_k_medoids_do_and_is_ordered_as_by_median_epochs(shared_data, name):
    matrix, classes = real_items(shared_data, name)
    median = gs.MedianSOM(REAL_SHAPES[name]).fit(matrix)
    smooth = clone(median).set_params(update="distinct").fit(matrix)
    error = matrix[median.medians_].min(axis=0).mean()
    nearness = near(matrix, median.transform(matrix))
    assert error <= 1.01 * FASTERPAM[name]
    assert nearness >= near(matrix, smooth.transform(matrix))
    for radius in (1, 1.5):
        apart, before = (
            gs.analysis.topographic_error(each.map_.rewire("lattice", radius=radius), matrix)
            for each in (median, smooth)
        )
        assert apart <= before + 0.03
    if name == "rRNA":
        assert error <= 0.0128
        assert nearness >= 0.89
    if classes is not None:
        assert purity(median.labels_, classes) >= 0.99


def test_two_items_a_node_on_a_tree_beat_untrained_medians():
    matrix = np.array(igraph.Graph.Tree(511, 2).distances())
    assert gs.MedianSOM((15, 15)).fit(matrix).history_[-1] < 0.7 * untrained_error(matrix, 225)


@pytest.mark.parametrize("given", [{"sigma": (2, 0.5)}, {"init": "sample"}, {"init": [*range(12)]}])
def test_a_sigma_or_a_start_asks_for_median_epochs(given):
    median = gs.MedianSOM((4, 3), random_state=0, **given)
    expected = clone(median).set_params(update="distinct").fit(MATRIX)
    np.testing.assert_array_equal(median.fit(MATRIX).medians_, expected.medians_)
    assert median.set_params(update="swap").fit(MATRIX).history_[-1] < expected.history_[-1]


def test_a_large_matrix_on_disk_is_read_four_times(tmp_path, monkeypatch):
    with small_blocks(15 * len(WORDS)):
        gs.read_dissimilarities(EDITS).to_parquet(tmp_path)
    monkeypatch.setattr(parquet, "_JOINED_BYTES", 0)
    monkeypatch.setattr("graphsom.data.dissimilarities._SMALL_BYTES", 0)
    monkeypatch.setattr(median_som, "_MANY_ITEMS", 100)
    with mock.patch.object(matrices, "_block_of_part", wraps=matrices._block_of_part) as reads:
        gs.MedianSOM((4, 3)).fit(tmp_path)
    # To check it, twice to swap, and to arrange. The first medians are in the first block.
    assert reads.call_count == 4 * 20 + 1


# The arrangement


@given(weighted_matrices(), st.integers(1, 12))
def test_the_nearest_others_are_those_of_a_sort(case, count):
    matrix = case[0][2:]
    found = nearest_others(Block(matrix, 2), count)
    for row, (cells, columns) in enumerate(zip(matrix, found, strict=True), 2):
        order = [at for at in cells.argsort(kind="stable") if at != row and cells[at] < cells.max()]
        assert columns.tolist() == [*order, *[-1] * count][:count]


def test_links_count_neighbours_and_second_nearest_medians_and_share_ties():
    to_medians = np.array([[0.0, 1, 2], [1, 1, 2], [5, 5, 0]])
    neighbours = np.array([[2, -1], [-1, -1], [1, 0]])
    links = item_links(to_medians, neighbours, np.array([1.0, 2, 4])).toarray()
    by_neighbours = np.array([0, 1 + 4 + 4 / 2, 4 / 2]) / 10
    by_runners_up = np.array([1 + 2, 4 / 2, 4 / 2]) * 0.4
    np.testing.assert_allclose(links, squareform(by_neighbours + by_runners_up))


@given(weighted_matrices(), st.integers(2, 17))
def test_links_are_the_products_of_the_items_shares(case, n_medians):
    matrix, weights, _ = case
    to_medians, neighbours = matrix[:, :n_medians], nearest_others(Block(matrix), 10)
    members = to_medians == to_medians.min(axis=1, keepdims=True)
    placed = members.sum(axis=1) <= 8
    shares = members * placed[:, None] / members.sum(axis=1, keepdims=True)
    is_near = (neighbours[:, :, None] == np.arange(len(matrix))).any(axis=1)
    expected = shares.T @ (is_near * weights[:, None] / 10) @ shares
    expected += 0.4 * rival_shares(to_medians[placed], weights[placed]).toarray()
    np.fill_diagonal(expected, 0)
    found = item_links(to_medians, neighbours, weights).toarray()
    np.testing.assert_allclose(found, expected + expected.T)


@pytest.mark.parametrize("lattice", [Grid((9,)), Grid((6, 5)), Grid((4, 5), "hexagonal", True)])
def test_exchanges_restore_misplaced_vertices_on_a_lattice_that_has_its_own_edges_as_links(lattice):
    nodes = np.arange(len(lattice))
    links, costs = csr_array(np.isclose(lattice.distances(nodes), 1) * 1.0), link_costs(lattice)
    nodes[[1, 7]] = 7, 1
    found = shorten_links(nodes, links, lattice)
    assert (links * costs[np.ix_(found, found)]).sum() == pytest.approx((links * costs).sum())


@given(weighted_matrices())
def test_exchanges_with_no_allowance_only_lower_the_cost(case):
    links, n_nodes = csr_array(case[0].astype(float)), len(case[0])
    lattice, nodes = Grid((n_nodes,)), np.arange(n_nodes)
    with mock.patch.object(exchanges, "_FIRST_ALLOWANCE", 0):
        found, costs = shorten_links(nodes, links, lattice), link_costs(lattice)
    assert sorted(found) == nodes.tolist()
    before, after = (links * costs).sum(), (links * costs[np.ix_(found, found)]).sum()
    assert after < before if n_nodes > 9 else after <= before + 1e-9


# Weights


@pytest.mark.parametrize("update", ["swap", "distinct", "plain"])
def test_a_weight_counts_as_that_many_copies(update):
    copies = np.r_[0:120, np.repeat(np.arange(120), WEIGHTS[:120] - 1)]
    median = gs.MedianSOM((3, 2), init=[*range(6)], update=update, sigma=0.5)
    expected = clone(median).fit(MATRIX[np.ix_(copies, copies)])
    median.fit(MATRIX, sample_weight=WEIGHTS[:120])
    assert sorted(median.medians_) == sorted(copies[expected.medians_])
    assert median.history_[-1] == pytest.approx(expected.history_[-1])
    assert sorted(clone(median).fit(MATRIX).medians_) != sorted(median.medians_)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (EDITS, {}),
        (EDITS, {"init": "graph"}),
        (np.array(WORDS), {"metric": "edit"}),
        (np.array(WORDS), {"metric": "edit", "landmarks": 60}),
    ],
)
def test_items_of_no_weight_are_only_placed(data, options):
    weights = (WEIGHTS - 1) * (np.arange(len(WORDS)) > 40)
    kept = np.flatnonzero(weights)
    median = gs.MedianSOM(random_state=0, **options)
    rest = data[np.ix_(kept, kept)] if data.ndim == 2 else data[kept]
    expected = clone(median).fit(rest, sample_weight=weights[kept])
    with small_blocks(6000), dask.config.set(num_workers=3):
        median.fit(data, sample_weight=weights)
    np.testing.assert_array_equal(median.medians_, kept[expected.medians_])
    np.testing.assert_array_equal(median.median_ids_, median.medians_)
    np.testing.assert_array_equal(median.history_, expected.history_)
    np.testing.assert_array_equal(median.labels_, EDITS[median.medians_].argmin(axis=0))


@pytest.mark.parametrize("update", ["swap", "distinct"])
def test_without_a_matrix_heavy_items_become_medians(update):
    weights = np.where(np.arange(len(WORDS)) % 100 == 50, 1000, 1)
    median = gs.MedianSOM((4, 4), metric="edit", landmarks=40, update=update, random_state=0)
    errors = EDITS[median.fit(WORDS, sample_weight=weights).medians_].min(axis=0)
    assert median.history_[-1] == pytest.approx(np.average(errors, weights=weights))
    assert not errors[weights > 1].any()


def test_weights_pair_with_items_by_id_and_come_with_rows_that_were_read_with_them():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["x", "y"])
    table["id"], table["w"] = [f"item {number}" for number in range(60)], WEIGHTS[:60] ** 3
    median, rows = gs.MedianSOM((3, 2), metric="cityblock"), gs.read_vectors(table, ["x", "y"])
    expected = clone(median).fit(rows, sample_weight=table["w"].to_numpy()).history_
    by_id = table.set_index("id")["w"].to_dict()
    np.testing.assert_array_equal(median.fit(rows, sample_weight=by_id).history_, expected)
    np.testing.assert_array_equal(median.fit(gs.read_vectors(table, weight="w")).history_, expected)


def test_a_checkpoint_of_other_weights_is_refused(tmp_path):
    median, weights = gs.MedianSOM((4, 4)), np.ones(120)
    median.fit(MATRIX, checkpoint=tmp_path / "fit")
    # These leave the mean error as it was.
    weights[median.medians_[:2]] = 0.5, 1.5
    with pytest.raises(gs.InputError, match="other data"):
        median.fit(MATRIX, sample_weight=weights, checkpoint=tmp_path / "fit")


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.ones(7), "120 items and 7 weights"),
        (-np.ones(120), "negative"),
        (np.zeros(120), "every weight is zero"),
        (np.arange(120), "init has item 0, whose weight of 0"),
    ],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(gs.InputError, match=message):
        gs.MedianSOM((2,), init=[5, 0]).fit(MATRIX, sample_weight=weights)
