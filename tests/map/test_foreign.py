"""Maps and methods that other libraries have."""

import warnings

import numpy as np
import pytest
from minisom import MiniSom
from sklearn.datasets import load_wine
from sklearn.metrics.pairwise import polynomial_kernel
from sklearn.preprocessing import StandardScaler

import graphsom as gs

WINE = load_wine(as_frame=True).data
SCALER = StandardScaler().fit(WINE)
SCALED = SCALER.transform(WINE)


@pytest.mark.parametrize("shape", [(7, 6), (6, 7)])
def test_a_hexagonal_minisom_keeps_its_errors_on_unscaled_columns_in_any_order(shape):
    theirs = MiniSom(*shape, 13, sigma=2, topology="hexagonal", random_seed=0)
    theirs.train(SCALED, 2000, random_order=True)
    weights = theirs.get_weights()
    settings = {"columns": WINE.columns, "centre": SCALER.mean_, "spread": SCALER.scale_}
    with warnings.catch_warnings(action="error"):
        ours = gs.Map.from_prototypes(weights.swapaxes(0, 1)[::-1], lattice="hexagonal", **settings)
    table = WINE.iloc[:, ::-1]
    for name in ("topographic_error", "quantization_error"):
        assert getattr(gs.analysis, name)(ours, table) == pytest.approx(
            getattr(theirs, name)(SCALED)
        )
    quantized = SCALER.inverse_transform(theirs.quantization(SCALED))
    np.testing.assert_allclose(ours.prototypes[ours.place(table).nodes], quantized)
    with pytest.warns(UserWarning, match=r"prototypes\.swapaxes\(0, 1\)"):
        gs.Map.from_prototypes(weights, lattice="hexagonal")


def test_the_ends_of_a_wrapped_side_are_neighbours():
    circle = [[1.0, 0.0], [0.0, 1.0], [-1.0, 0.0], [0.0, -1.0]]
    line, ring = (gs.Map.from_prototypes(circle, wrap=wrap) for wrap in (False, True))
    assert [gs.analysis.topographic_error(each, [[1, -0.5]]) for each in (line, ring)] == [1, 0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"columns": ["a"]}, "have 2 columns, and 1 are named"),
        ({"columns": ["a", "a"]}, "more than one column is called 'a'"),
        ({"centre": [0, 0, 0]}, "have 2 columns, and centre has 3"),
        ({"spread": [1, 0]}, "spread must be a number above 0"),
        ({"lattice": "hexagonal"}, "a hexagonal lattice has two sides"),
    ],
)
def test_what_does_not_fit_the_prototypes_is_named(settings, message):
    with pytest.raises(gs.InputError, match=message):
        gs.Map.from_prototypes(np.eye(2), **settings)


def test_a_relational_map_of_kernel_distances_is_the_map_in_feature_space():
    rows = SCALED[:60, :3]
    kernel = polynomial_kernel(rows, degree=2, gamma=1, coef0=0)
    squares = kernel.diagonal()[:, None] + kernel.diagonal() - 2 * kernel
    som = gs.RelationalSOM((3, 2), sigma=0.8, epochs=60).fit(np.sqrt(squares.clip(0)))
    features = (rows[:, :, None] * rows[:, None]).reshape(60, -1)
    means = som.map_.prototypes @ features
    explicit = gs.SOM((3, 2), init=means, sigma=0.8, epochs=1).fit(features)
    np.testing.assert_allclose(explicit.map_.prototypes, means, atol=1e-9)
    assert np.array_equal(explicit.labels_, som.labels_)
