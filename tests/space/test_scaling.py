import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.decomposition import PCA

import graphsom as gs
from graphsom.space.lattice import Grid
from graphsom.space.scaling import ClassicalScaling
from graphsom.training.median_starts import sammon
from graphsom.training.relational_som import first_nodes
from tests.item_maps import blobs, near

POINTS = np.random.default_rng(0).normal(size=(400, 4)) * [5, 3, 1, 0.5]


def test_classical_scaling_of_points_is_their_principal_components():
    known, new = POINTS[:50], POINTS[50:]
    scaling, pca = ClassicalScaling.of(cdist(known, known), 6), PCA().fit(known)
    placed = scaling.place(cdist(new, known)) * scaling.unit
    np.testing.assert_allclose(np.abs(placed[:, :4]), np.abs(pca.transform(new)), atol=1e-4)
    assert not placed[:, 4:].any()


def test_the_longest_side_lies_on_the_first_axis():
    grid = Grid((4, 9))
    rows, columns = grid.positions[first_nodes(gs.read_dissimilarities(pdist(POINTS)), grid)].T
    assert abs(np.corrcoef(columns, POINTS[:, 0])[0, 1]) > 0.9
    assert abs(np.corrcoef(rows, POINTS[:, 1])[0, 1]) > 0.85


def test_sammons_mapping_keeps_distances_that_fit_and_duplicates():
    wanted = pdist(POINTS[[*range(60), 0, 1]])
    found = pdist(sammon(squareform(wanted), 50))
    np.testing.assert_allclose(found, wanted / wanted.max(), atol=1e-4)


def test_sammons_mapping_is_a_minimum_of_his_stress():
    matrix = blobs(40, metric="cityblock")[0]
    wanted = squareform(matrix / matrix.max())

    def stress(points):
        return np.sum((pdist(points) - wanted) ** 2 / wanted) / wanted.sum()

    points = sammon(matrix, 2)
    assert stress(points) < 0.7 * stress(ClassicalScaling.of(matrix, 2).place(matrix))
    nudges = np.random.default_rng(0).normal(scale=0.002, size=(50, *points.shape))
    assert min(stress(points + nudge) for nudge in nudges) > stress(points)


@pytest.mark.parametrize(("init", "ordered"), [("vectorial", True), ("sample", False)])
def test_the_vectorial_start_is_already_ordered(init, ordered):
    matrix = squareform(pdist(POINTS[:200, :2]))
    median = gs.MedianSOM((8, 8), init=init, sigma=0.1, epochs=1, random_state=0).fit(matrix)
    assert (near(matrix, median.transform(matrix)) > 0.8) == ordered
