import tracemalloc
from itertools import permutations

import dask.array as da
import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

import graphsom as gs
from graphsom import analysis
from graphsom.space.lattice import Grid
from graphsom.space.transform import InputTransform
from graphsom.space.vectors import VectorPrototypes
from graphsom.topologies import Context
from tests.chains import counted_map
from tests.partitioned import cut

LATTICES = [
    Grid((7,)),
    Grid((4, 3)),
    Grid((3, 2, 2)),
    Grid((5, 4), wrap=True),
    Grid((5, 3), "hexagonal"),
    Grid((4, 5), "hexagonal", wrap=True),
]
SCIPY_NAMES = {"euclidean": "euclidean", "manhattan": "cityblock", "cosine": "cosine"}


def map_on(lattice, vectors, metric="euclidean"):
    codebook = VectorPrototypes(vectors, InputTransform(vectors.shape[1]), metric)
    return gs.Map.wired(Context(lattice, codebook), "lattice")


def by_brute_force(som, table, sigma=1.0):
    """The measures, from the whole table of distances between rows and prototypes."""
    graph = som.to_networkx().to_undirected()
    ways = nx.floyd_warshall_numpy(graph, weight="length")
    near = np.exp(-(som.lattice.distances(np.arange(len(som))) ** 2) / (2 * sigma**2))
    by_row = []
    for row in table:
        two_least = np.sort(row)[:2].tolist()
        candidates = np.flatnonzero(row <= two_least[1])
        pairs = [pair for pair in permutations(candidates, 2) if row[[*pair]].tolist() == two_least]
        each = [((a, b) not in graph.edges, near[a] @ row**2, ways[a, b]) for a, b in pairs]
        by_row.append(np.mean(each, axis=0))
    apart, distortion, way = np.mean(by_row, axis=0)
    return {
        "quantization_error": table.min(axis=1).mean(),
        "topographic_error": apart,
        "distortion": distortion,
        "kaski_lagus": table.min(axis=1).mean() + way,
        "dead_nodes": len(som) - len(set(table.argmin(axis=1))),
        "tied_rows": np.sum(np.sum(table == table.min(axis=1, keepdims=True), axis=1) > 1),
    }


def assert_has(found, expected, rel=1e-6):
    assert found[list(expected)].to_dict() == pytest.approx(expected, rel=rel)


@given(
    st.integers(0, 10_000),
    st.sampled_from(LATTICES),
    st.sampled_from(list(SCIPY_NAMES)),
    st.sampled_from(["lattice", "minimum-spanning-tree", "complete"]),
    st.sampled_from([0.4, 2.0]),
)
def test_the_measures_are_those_of_brute_force(seed, lattice, metric, topology, sigma):
    rng = np.random.default_rng(seed)
    som = map_on(lattice, rng.normal(size=(len(lattice), 3)), metric).rewire(topology)
    rows = rng.normal(size=(40, 3))
    expected = by_brute_force(som, cdist(rows, som.prototypes, SCIPY_NAMES[metric]), sigma)
    assert_has(analysis.quality(som, cut(rows, [1, 17]), sigma=sigma), expected)
    assert analysis.distortion(som, rows, sigma) == pytest.approx(expected["distortion"])
    for name in ("quantization_error", "topographic_error", "kaski_lagus"):
        assert getattr(analysis, name)(som, rows) == pytest.approx(expected[name])


@given(
    st.integers(0, 10_000),
    st.sampled_from(LATTICES),
    st.sampled_from(["euclidean", "manhattan"]),
    st.sampled_from(["dense", "sparse", "missing cells"]),
)
def test_the_measures_are_their_means_over_tied_nodes(seed, lattice, metric, form):
    rng = np.random.default_rng(seed)
    som = map_on(lattice, rng.integers(3, size=(len(lattice), 3)).astype(float), metric)
    rows = rng.integers(4, size=(30, 3)).astype(float)
    if form == "missing cells":
        rows[::3, 0] = np.nan
    power = 2 if metric == "euclidean" else 1
    table = np.nansum(np.abs(rows[:, None] - som.prototypes) ** power, axis=2) ** (1 / power)
    if form == "missing cells":
        rows = np.vstack([rows, np.full(3, np.nan)])
    data = csr_array(rows) if form == "sparse" else cut(rows, [1, 17])
    expected = by_brute_force(som, table)
    assert_has(analysis.quality(som, data), expected)
    for name in ("topographic_error", "kaski_lagus", "distortion", "tied_rows"):
        assert getattr(analysis, name)(som, data) == pytest.approx(expected[name])


@pytest.mark.parametrize(("estimator", "gap"), [("MedianSOM", 1), ("RelationalSOM", 0)])
def test_items_that_are_equally_far_from_all_nodes_score_as_by_chance(estimator, gap):
    fitted = getattr(gs, estimator)((5, 5)).fit(gap * (1 - np.eye(200)))
    found = analysis.quality(fitted, np.ones((90, 200)))
    assert found.tied_rows == 90
    assert found.topographic_error == pytest.approx(1 - 2 * 40 / (25 * 24))


def test_a_list_of_protein_hits_is_not_flattered_by_its_ties(shared_data):
    path = shared_data / "distances" / "protein_hits.tsv"
    matrix = gs.read_dissimilarities(path, absent=1, symmetrize="mean").to_numpy()
    fitted = gs.MedianSOM((4, 4)).fit(matrix)
    found = analysis.quality(fitted, matrix)
    expected = by_brute_force(fitted.map_, matrix[:, fitted.medians_])
    assert_has(found, expected)
    assert found.tied_rows > 400
    assert found.topographic_error > 0.7


@pytest.mark.parametrize("form", ["missing cells", "sparse", "far from the origin", "lazy"])
def test_every_form_of_rows_is_measured_alike(form):
    rng = np.random.default_rng(1)
    shift = 1e5 if form == "far from the origin" else 0
    som = map_on(Grid((11, 7), "hexagonal"), rng.normal(size=(77, 4)) + shift)
    rows = rng.normal(size=(300, 4)) + shift
    holes = rng.random(rows.shape) < [0, 0, 0.3, 0.3]
    given = {
        "missing cells": lambda: np.where(holes, np.nan, rows),
        "sparse": lambda: csr_array(rows * ~holes),
        "far from the origin": lambda: rows.astype(np.float32),
        "lazy": lambda: da.from_array(rows, chunks=(70, 4)),
    }[form]()
    dense = given.toarray() if form == "sparse" else np.asarray(given, float)
    table = np.sqrt(np.nansum((dense[:, None] - som.prototypes) ** 2, axis=2))
    assert_has(analysis.quality(som, given), by_brute_force(som, table))


@pytest.mark.parametrize("estimator", ["MedianSOM", "RelationalSOM"])
def test_maps_of_items_are_measured_in_their_dissimilarities(estimator):
    points = np.random.default_rng(0).normal(size=(90, 3))
    matrix = cdist(points, points)
    fitted = getattr(gs, estimator)((4, 3), random_state=0).fit(matrix)
    places = (
        points[fitted.medians_] if estimator == "MedianSOM" else fitted.map_.prototypes @ points
    )
    found = analysis.quality(fitted, matrix)
    assert_has(found, by_brute_force(fitted.map_, cdist(points, places)), rel=1e-4)
    twin = gs.Map.from_prototypes(places.reshape(4, 3, 3))
    assert found.trustworthiness == pytest.approx(analysis.trustworthiness(twin, points))
    np.testing.assert_allclose(analysis.u_matrix(fitted), analysis.u_matrix(twin), rtol=1e-4)

    of_new_items = analysis.quality(fitted, cdist(points[:30] + 0.1, points))
    assert of_new_items.index[of_new_items.isna()].tolist() == ["trustworthiness", "continuity"]


def test_a_map_of_strings_is_measured_in_edits():
    words = ["cat", "cart", "card", "cord", "word", "ward", "wart", "what"]
    fitted = gs.MedianSOM((3,), metric="edit", random_state=0).fit(words)
    found = analysis.quality(fitted, words)
    assert found.quantization_error == pytest.approx(fitted.history_[-1])
    assert found.notna().all()


@pytest.mark.parametrize(
    ("lattice", "pair", "error"),
    [
        (Grid((11, 7), "hexagonal"), (8, 2), 0),
        (Grid((11, 7), "hexagonal"), (8, 0), 1),
        (Grid((11, 7)), (8, 2), 1),
        (Grid((11, 7)), (0, 70), 1),
        (Grid((11, 7), wrap=True), (0, 70), 0),
        (Grid((4, 7), "hexagonal", wrap=True), (0, 27), 0),
    ],
)
def test_who_is_a_neighbour_depends_on_the_lattice(lattice, pair, error):
    vectors = np.full((len(lattice), 1), 99.0)
    vectors[list(pair), 0] = 0, 1
    assert analysis.topographic_error(map_on(lattice, vectors), [[0.2]]) == error


def test_an_edge_one_way_is_enough_and_a_dead_runner_up_is_not_infinitely_far():
    som = counted_map([[0, 0, 0], [5, 0, 0], [0, 0, 0]], [[0], [1], [3]])
    rows = [[0.25], [1.75]]
    assert analysis.topographic_error(som, rows) == 0.5
    assert analysis.kaski_lagus(som, rows) == (0.25 + 1 + 0.75 + 2) / 2


def test_equal_prototypes_are_joined_at_no_length():
    som = gs.Map.from_prototypes([[0.0], [5.0], [5.0], [1.0]])
    assert analysis.kaski_lagus(som, [[0.0]]) == 9


def test_one_node_and_one_row():
    found = analysis.quality(gs.Map.from_prototypes([[1.0]]), [[3.0]])
    assert found.dropna().tolist() == [2, 0, 4, 2, 0, 0]


def test_sequences_have_a_path_error_and_scaled_maps_their_own_units():
    walks = list(np.random.default_rng(0).normal(size=(5, 40, 2)).cumsum(axis=1) * [1, 500])
    fitted = gs.TimeSOM((4, 3), scale=True, differences=1).fit(walks)
    found = analysis.quality(fitted, walks)
    assert found.quantization_error == pytest.approx(fitted.history_[-1])
    assert found.path_error == fitted.map_.encode(walks).error


def test_bad_input_is_named():
    som = gs.Map.from_prototypes([[1.0], [2.0]])
    with pytest.raises(gs.InputError, match="sigma"):
        analysis.distortion(som, [[1.0]], sigma=0)
    with pytest.raises(gs.InputError, match="2 features"):
        analysis.quality(som, np.ones((3, 2)))


def peak_bytes(call):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def sheet(side, metric="euclidean"):
    return gs.Map.from_prototypes(np.dstack(np.indices((side, side))) / (side - 1), metric)


def test_five_million_rows_on_2500_nodes_make_no_table_of_rows_by_nodes():
    som, rows = sheet(50), np.random.default_rng(0).random((5_000_000, 2), np.float32)
    analysis.quality(som, rows[:100])
    found, peak = peak_bytes(lambda: analysis.quality(som, rows))
    assert peak < 150e6  # The table would take 50,000e6, and that of one block 300e6.
    mean_distance_in_a_square = (np.sqrt(2) + np.arcsinh(1)) / 6
    assert found.quantization_error == pytest.approx(mean_distance_in_a_square / 49, rel=1e-3)
    assert found.topographic_error < 1e-5


def test_the_distortion_of_other_metrics_goes_a_few_rows_at_a_time():
    som, rows = sheet(50, "manhattan"), np.random.default_rng(0).random((10_000, 2))
    analysis.distortion(som, rows[:10])
    assert peak_bytes(lambda: analysis.distortion(som, rows))[1] < 40e6  # The table has 200e6.


def test_90000_nodes_make_no_table_of_nodes_by_nodes():
    som, rows = sheet(300), np.random.default_rng(0).random((5000, 2))
    found, peak = peak_bytes(lambda: analysis.quality(som, rows))
    assert peak < 150e6
    assert found.kaski_lagus == pytest.approx(found.quantization_error + 1 / 299)
    assert analysis.communities(som).community.nunique() == 1
    walk = som.rewire(lambda _: (som.edges.sources, som.edges.targets, np.ones(len(som.edges))))
    assert analysis.stationary_distribution(walk).max() == pytest.approx(5 / len(som.edges))


def test_each_row_counts_once_in_the_measures_and_by_its_weight_in_the_score():
    rows, weights = np.random.default_rng(0).normal(size=(60, 2)), np.arange(60.0)
    weighted = gs.read_vectors(rows).with_weights(weights)
    som = gs.SOM((3, 3)).fit(weighted)
    errors = cdist(rows, som.map_.prototypes).min(axis=1)
    assert analysis.quantization_error(som, weighted) == pytest.approx(errors.mean())
    assert analysis.quality(som, weighted).equals(analysis.quality(som, rows))
    assert som.score(weighted) == pytest.approx(-np.average(errors, weights=weights))


@pytest.mark.parametrize("measure", ["quality", "topographic_error", "kaski_lagus", "distortion"])
def test_data_without_any_value_is_refused(measure):
    som = gs.Map.from_prototypes([[0.0], [1.0], [2.0]])
    with pytest.raises(gs.InputError, match="no row of the data has a value"):
        getattr(analysis, measure)(som, np.full((4, 1), np.nan))
