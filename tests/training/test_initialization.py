import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import special_ortho_group
from sklearn.decomposition import PCA

import graphsom as gs
from graphsom.space.lattice import Grid
from graphsom.space.transform import InputTransform
from graphsom.training.initialization import Initializer
from graphsom.training.shapes import side_lengths
from tests.partitioned import cut


def cloud(deviations, n_rows=2000):
    rotation = special_ortho_group.rvs(len(deviations), random_state=1)
    return np.random.default_rng(0).normal(size=(n_rows, len(deviations))) * deviations @ rotation


def initializer(rows):
    return Initializer(cut(rows, [100, 130]), InputTransform(rows.shape[1]), n_axes=4)


@pytest.mark.parametrize("kind", ["square", "hexagonal"])
@pytest.mark.parametrize("shape", [(11, 5), (5, 11)])
def test_the_long_side_starts_along_the_first_principal_axis(shape, kind):
    rows = cloud([9, 3, 1, 0.5, 0.2]) + 40
    start = initializer(rows).prototypes("pca", Grid(shape, kind), 0).reshape(*shape, 5)
    long_side = start[-1, 0] - start[0, 0] if shape[0] > shape[1] else start[0, -1] - start[0, 0]
    assert abs(long_side @ PCA().fit(rows).components_[0]) / np.linalg.norm(long_side) > 0.99


def test_the_start_reaches_one_standard_deviation_either_way():
    rows = cloud([9, 3, 1, 0.5, 0.2]) + 40
    pca = PCA(3, whiten=True).fit(rows)
    scores = pca.transform(initializer(rows).prototypes("pca", Grid((6, 5, 4)), 0))
    np.testing.assert_allclose([scores.min(0), scores.max(0)], [[-1] * 3, [1] * 3], rtol=1e-3)


@pytest.mark.parametrize("form", [np.asarray, csr_array, np.float32])
@pytest.mark.parametrize("width", [6, 1100])
def test_principal_axes_equal_scikit_learns(width, form):
    rng = np.random.default_rng(0)
    rows = (rng.normal(size=(300, 4)) * [9, 6, 4, 2]) @ rng.normal(size=(4, width))
    rows += rng.normal(3, 0.1, size=rows.shape)
    variances, directions = initializer(form(rows)).axes
    pca = PCA(4, svd_solver="full").fit(rows)
    np.testing.assert_allclose(variances, pca.explained_variance_ * 299 / 300, rtol=1e-3)
    np.testing.assert_allclose(np.abs((directions * pca.components_).sum(1)), 1, rtol=1e-4)


def test_a_ring_starts_closed():
    start = initializer(cloud([2, 2, 0.1])).prototypes("pca", Grid((24,), wrap=True), 0)
    steps = np.linalg.norm(start - np.roll(start, 1, axis=0), axis=1)
    assert steps.max() < 1.2 * steps.min()


def test_a_sample_start_is_distinct_rows_that_depend_on_the_seed():
    rows = cloud([1, 1], 200)
    first, again, other = (
        initializer(rows).prototypes("sample", Grid((9, 9)), s) for s in (1, 1, 2)
    )
    assert len({*map(tuple, first)} & {*map(tuple, rows)}) == 81
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_given_start_is_in_the_users_units_and_may_set_the_shape():
    rows = np.array([[0.0, 100], [0, 300], [5, 100], [5, 300]])
    som = gs.SOM(init=rows.reshape(2, 2, 2), scale=True, sigma=0.01, epochs=1).fit(rows)
    assert som.labels_.tolist() == [0, 1, 2, 3]
    with pytest.raises(gs.InputError, match=r"shape \(9, 2\).* has shape \(4, 2\)"):
        gs.SOM((3, 3), init=rows).fit(rows)


@pytest.mark.parametrize(
    ("n_nodes", "variances", "sides"),
    [
        (120, [1.44, 1], (12, 10)),
        (420, [3.5, 1], (28, 15)),
        (101, [1, 1], (10, 10)),
        (80, [1e6, 1], (20, 4)),
        (30, [2], (30, 1)),
        (16, [0, 0], (4, 4)),
        (1, [3, 1], (1, 1)),
    ],
)
def test_side_lengths_follow_the_eigenvalues(n_nodes, variances, sides):
    assert side_lengths(n_nodes, np.array(variances, float)) == sides


def test_a_node_count_or_nothing_lets_the_data_choose_the_sides():
    rows = cloud([4, 2, 1], 1600)
    assert gs.SOM(50, epochs=1).fit(rows).map_.lattice.shape == (10, 5)
    assert gs.SOM(epochs=1).fit(rows).map_.lattice.shape == (20, 10)
    torus = gs.SOM(45, lattice="hexagonal", wrap=True, epochs=1).fit(rows)
    assert torus.map_.lattice.shape == (10, 5)


@pytest.mark.parametrize("n_constants", [0, 2])
@pytest.mark.parametrize("shape", [(6, 6), (4, 3, 3)])
def test_rounding_does_not_decide_a_map_with_more_sides_than_the_data_has_axes(shape, n_constants):
    rows = np.c_[np.random.default_rng(0).normal(size=2000), np.ones((2000, n_constants))]
    som = gs.SOM(shape, sigma=(2, 0.3), epochs=6)
    first, second = (som.fit(each).map_.prototypes for each in (rows, rows[::-1]))
    np.testing.assert_allclose(first, second, atol=1e-9)
