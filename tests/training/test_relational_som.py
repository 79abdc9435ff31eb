import igraph
import numpy as np
import pytest
from scipy.spatial.distance import cdist, squareform

import graphsom as gs
from graphsom.space.lattice import Grid
from graphsom.training.relational_som import first_nodes
from tests.item_maps import blobs, near, purity, word_families
from tests.matrices import small_blocks

RANDOM = np.random.default_rng(0)
NOT_EUCLIDEAN = {
    "uniform": squareform(RANDOM.random(200 * 199 // 2)),
    "heavy tails": squareform(RANDOM.lognormal(size=200 * 199 // 2)),
    "cubed": blobs(200)[0] ** 3,
    "hypercube": np.array(igraph.Graph.Lattice([2] * 8).distances(), float),
}


def test_on_euclidean_distances_it_is_the_batch_map_of_the_points():
    points, new = np.random.default_rng(1).normal(size=(2, 150, 4))
    matrix, grid = cdist(points, points), Grid((5, 4))
    relational = gs.RelationalSOM(grid.shape, sigma=(2, 0.6), epochs=8).fit(matrix)

    nodes = first_nodes(gs.read_dissimilarities(matrix), grid)
    for sigma, error in zip(np.geomspace(2, 0.6, 8), relational.history_, strict=True):
        pulls = np.exp(-cdist(grid.positions, grid.positions[nodes], "sqeuclidean") / 2 / sigma**2)
        prototypes = pulls @ points / pulls.sum(axis=1, keepdims=True)
        nodes = cdist(points, prototypes).argmin(axis=1)
        assert error == pytest.approx(cdist(points, prototypes).min(axis=1).mean())

    fitted = relational.map_
    np.testing.assert_array_equal(relational.labels_, nodes)
    np.testing.assert_allclose(fitted.prototypes @ points, prototypes, atol=1e-12)
    placed = fitted.place(cdist(new, points))
    np.testing.assert_array_equal(placed.nodes, cdist(new, prototypes).argmin(axis=1))
    np.testing.assert_allclose(placed.errors, cdist(new, prototypes).min(axis=1))
    among = cdist(prototypes, prototypes)
    np.testing.assert_allclose(fitted.codebook.pairwise(np.arange(20)), among)
    np.testing.assert_allclose(
        fitted.edges.lengths, among[fitted.edges.sources, fitted.edges.targets]
    )


@pytest.mark.parametrize("name", NOT_EUCLIDEAN)
def test_it_keeps_its_nodes_on_data_that_is_not_euclidean(name):
    matrix = NOT_EUCLIDEAN[name]
    relational = gs.RelationalSOM((5, 5), sigma=0.6, epochs=40).fit(matrix)
    assert len(set(relational.labels_)) >= 18
    assert np.bincount(relational.labels_).max() < len(matrix) / 4
    assert (relational.map_.edges.lengths >= 0).all()
    assert relational.history_[-1] == pytest.approx(-relational.score(matrix))


@pytest.mark.parametrize("name", NOT_EUCLIDEAN)
def test_scale_and_blocks_change_nothing(name):
    matrix, relational = NOT_EUCLIDEAN[name], gs.RelationalSOM((5, 4))
    expected = relational.fit_predict(matrix)
    np.testing.assert_array_equal(relational.fit_predict(matrix * 1e-7 / 3), expected)
    with small_blocks(9000):
        np.testing.assert_array_equal(relational.fit_predict(matrix), expected)


def test_clusters_get_regions_of_their_own():
    matrix, centres = blobs(300)
    relational = gs.RelationalSOM().fit(matrix)
    assert purity(relational.labels_, centres) > 0.95
    assert near(matrix, relational.transform(matrix)) > 0.85


@pytest.mark.parametrize("neighbourhood", ["gaussian", "bubble"])
@pytest.mark.parametrize("n_items", [1, 2, 5])
def test_nodes_that_no_item_reaches_still_have_prototypes(n_items, neighbourhood):
    matrix = blobs(n_items)[0]
    relational = gs.RelationalSOM((60,), sigma=(9, 0.3), neighbourhood=neighbourhood).fit(matrix)
    np.testing.assert_allclose(relational.map_.prototypes.sum(axis=1), 1)
    one_by_one = [relational.predict(row[None])[0] for row in matrix]
    assert relational.labels_.tolist() == one_by_one


def test_identical_items_are_valid():
    relational = gs.RelationalSOM((3, 3)).fit(np.zeros((8, 8)))
    assert not relational.labels_.any()
    assert not relational.history_.any()


def test_with_landmarks_it_trains_on_them_and_places_all():
    words = word_families(500)
    relational = gs.RelationalSOM((5, 5), metric="edit", landmarks=200).fit(words)
    assert relational.map_.prototypes.shape == (25, 200)
    np.testing.assert_array_equal(relational.labels_, relational.predict(words))
    exact = gs.RelationalSOM((5, 5), metric="edit").fit(words)
    assert -relational.score(words) < 1.15 * exact.history_[-1]
