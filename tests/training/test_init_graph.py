import numpy as np
import pandas as pd
import pytest
from scipy.optimize import least_squares
from scipy.spatial.distance import pdist, squareform

import graphsom as gs
from graphsom.space.lattice import Grid
from graphsom.space.scaling import lay_out
from graphsom.training.median_starts import graph_medians, nodes_under, seed_map
from tests.item_maps import blobs
from tests.matrices import small_blocks


def start(matrix, shape, k=6):
    everyone = np.arange(len(matrix))
    return graph_medians(gs.read_dissimilarities(matrix), everyone, Grid(shape), k, 0)


@pytest.mark.parametrize("k", [1, 6, 20])
def test_the_items_are_those_of_the_k_largest_dissimilarities(k):
    matrix, _ = blobs(60)
    with small_blocks(400):
        _, graph = start(matrix, (9, 9), k)
    largest = np.sort(squareform(matrix))[-k]
    assert sorted(graph.vs["item"]) == np.flatnonzero((matrix >= largest).any(axis=1)).tolist()


def test_ties_among_the_largest_give_k_pairs_and_no_more():
    assert start(1 - np.eye(30), (5, 5), k=4)[1].vs["item"] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("seed", range(5))
def test_distances_in_a_plane_are_laid_out_exactly(seed):
    wanted = pdist(np.random.default_rng(seed).normal(size=(12, 2)))
    found = pdist(lay_out(squareform(wanted)))
    np.testing.assert_allclose(found, wanted, atol=0.01 * wanted.max())


@pytest.mark.parametrize("seed", range(5))
def test_other_distances_end_at_a_minimum_of_the_mean_square_error(seed):
    wanted = pdist(np.random.default_rng(seed).normal(size=(10, 6)))
    layout = lay_out(squareform(wanted))
    polished = least_squares(lambda flat: pdist(flat.reshape(-1, 2)) - wanted, layout.ravel())
    assert np.square(pdist(layout) - wanted).sum() <= 1.01 * np.square(polished.fun).sum()


def test_the_layout_is_stretched_over_the_lattice_and_items_take_their_neighbours():
    layout = np.array([[0.0, 0], [4, 1], [4, 0], [2, 0.5]])
    grid = Grid((5, 7))
    nodes = nodes_under(layout, grid)
    medians = seed_map(np.zeros(35, int), np.array([1, 2, 3, 4]), nodes, grid)
    assert medians.reshape(5, 7).tolist() == [
        [1, 1, 0, 0, 0, 3, 3],
        [1, 0, 0, 4, 0, 0, 3],
        [0, 0, 4, 4, 4, 0, 0],
        [0, 0, 0, 4, 0, 0, 2],
        [0, 0, 0, 0, 0, 2, 2],
    ]


def test_a_layout_on_a_line_runs_down_the_middle():
    _, graph = start(squareform(pdist([[0], [10], [2], [7], [5]])), (11, 5), k=10)
    rows, columns = np.divmod(graph.vs["node"], 5)
    assert set(columns) == {2}
    assert rows[np.argsort(graph.vs["item"])].tolist() == [0, 10, 2, 7, 5]


def test_items_on_one_spot_get_nodes_of_their_own_while_there_are_any():
    assert sorted(nodes_under(np.zeros((5, 2)), Grid((2, 2)))) == [-1, 0, 1, 2, 3]


def test_the_fitted_graph_can_be_inspected():
    names = [f"item {number}" for number in range(40)]
    table = pd.DataFrame(blobs(40)[0], names, names)
    graph = gs.MedianSOM((6, 6), init="graph", k=4).fit(table).init_graph_
    assert graph.density() == 1
    for edge in graph.es:
        a, b = edge.vertex_tuple
        assert edge["dissimilarity"] == table.loc[a["name"], b["name"]]
        assert edge["length"] == pytest.approx(np.hypot(a["x"] - b["x"], a["y"] - b["y"]))
