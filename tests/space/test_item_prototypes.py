import igraph
import numpy as np
import pandas as pd
import pytest

import graphsom as gs
from graphsom.io.reading import read
from tests.item_maps import blobs, word_families

MATRIX, _ = blobs(60)
NAMES = [f"item {number}" for number in range(60)]
WORDS = word_families(60)
DATA = {
    "unnamed matrix": ("precomputed", MATRIX),
    "named matrix": ("precomputed", pd.DataFrame(MATRIX, NAMES, NAMES)),
    "words": ("edit", WORDS),
    "vertices": ("shortest-path", igraph.Graph.Lattice([8, 7], circular=False)),
    "sequences": ("dtw", list(np.random.default_rng(0).normal(size=(30, 6, 2)))),
}


@pytest.mark.parametrize("kind", [gs.MedianSOM, gs.RelationalSOM])
@pytest.mark.parametrize("name", DATA)
def test_a_stored_map_places_items_and_measures_its_edges_as_before(kind, name, tmp_path):
    metric, data = DATA[name]
    fitted = kind((4, 3), metric=metric).fit(data)
    np.testing.assert_array_equal(fitted.predict(data), fitted.labels_)
    with gs.open_store(tmp_path) as store:
        store.save("map", fitted, data=data)
        loaded = store.load("map")
    np.testing.assert_array_equal(loaded.labels_, fitted.labels_)
    np.testing.assert_array_equal(loaded.map_.place(data), fitted.map_.place(data))
    np.testing.assert_array_equal(loaded.predict(data), fitted.labels_)
    np.testing.assert_array_equal(
        loaded.map_.rewire("complete").edges.lengths, fitted.map_.rewire("complete").edges.lengths
    )


def test_the_init_graph_is_stored_too(tmp_path):
    fitted = gs.MedianSOM((4, 3), init="graph").fit(MATRIX)
    with gs.open_store(tmp_path) as store:
        store.save("map", fitted)
        assert store.load("map").init_graph_.vs["x"] == fitted.init_graph_.vs["x"]


def test_edges_are_as_long_as_their_medians_are_apart_even_where_medians_repeat():
    median = gs.MedianSOM((5, 4), update="plain", sigma=1).fit(MATRIX)
    assert len(set(median.medians_)) < 20
    edges, between = median.map_.edges, MATRIX[np.ix_(median.medians_, median.medians_)]
    np.testing.assert_array_equal(edges.lengths, between[edges.sources, edges.targets])
    np.testing.assert_array_equal(median.map_.codebook.pairwise(np.array([7, 2])), between[[7, 2]])


@pytest.mark.parametrize("kind", [gs.MedianSOM, gs.RelationalSOM])
def test_neural_gas_joins_each_items_two_nearest_prototypes(kind):
    fitted = kind((4, 3), topology="neural-gas").fit(MATRIX).map_
    (block,) = fitted.prepare(MATRIX).blocks.gather()
    pairs = np.argsort(fitted.codebook.distances(block), axis=1, kind="stable")[:, :2].tolist()
    found = {frozenset(edge) for edge in fitted.graph.get_edgelist() if edge[0] != edge[1]}
    assert found == set(map(frozenset, pairs))


def test_distances_among_rows_need_the_training_matrix_or_a_metric():
    rows = np.array([9, 2, 30])
    codebook = gs.MedianSOM((2, 2)).fit(MATRIX).map_.codebook
    np.testing.assert_array_equal(
        codebook.among(read(MATRIX, codebook.schema), rows), MATRIX[np.ix_(rows, rows)]
    )
    for other in (MATRIX[:40], MATRIX[::-1]):
        with pytest.raises(gs.InputError, match="give the training matrix"):
            codebook.among(read(other, codebook.schema), rows)
    codebook = gs.MedianSOM((2, 2), metric="edit").fit(WORDS).map_.codebook
    assert codebook.among(gs.read_items(["a", "abc", "xy"]), np.array([1, 0])).tolist() == [
        [0, 2],
        [2, 0],
    ]
