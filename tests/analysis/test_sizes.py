import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist

import graphsom as gs
from graphsom.analysis import compare_sizes

ROWS = np.random.default_rng(0).normal(size=(150, 3)) * (3, 2, 1)
FOLDS = np.random.default_rng(0).permutation(150) % 3


def by_brute_force(fit, shape):
    scores = []
    for fold in range(3):
        prototypes, held_out = fit(ROWS[fold != FOLDS]), fold == FOLDS
        distances = cdist(ROWS, prototypes)
        errors, ranked = distances.min(axis=1), distances.argsort(axis=1)
        steps = np.abs(np.diff(np.unravel_index(ranked[held_out, :2], shape))).sum(axis=0)
        explained = 1 - np.mean(errors[held_out] ** 2) / ROWS[held_out].var(axis=0).sum()
        dead = len(prototypes) - len(set(ranked[:, 0]))
        scores.append(
            (errors[held_out].mean(), np.mean(steps > 1), explained, errors[~held_out].mean(), dead)
        )
    return np.mean(scores, axis=0)


def test_the_measures_are_those_of_the_held_out_rows():
    table = compare_sizes(gs.SOM(n_clusters=20), ROWS, [(3, 2), (9, 8)], n_folds=3)
    assert table.nodes.to_dict() == {"3x2": 6, "9x8": 72}
    expected = by_brute_force(lambda rows: gs.SOM((9, 8)).fit(rows).map_.prototypes, (9, 8))
    np.testing.assert_allclose(table.loc["9x8"].iloc[1:], expected)
    assert table.dead_nodes["9x8"] > 0


@pytest.mark.parametrize(
    ("metric", "data"), [("precomputed", cdist(ROWS, ROWS)), ("euclidean", ROWS)]
)
def test_items_and_matrices_are_held_out_too(metric, data):
    table = compare_sizes(gs.MedianSOM(metric=metric), data, [(3, 2)], n_folds=3)
    expected = by_brute_force(lambda x: x[gs.MedianSOM((3, 2)).fit(cdist(x, x)).medians_], (3, 2))
    expected[2] = np.nan
    np.testing.assert_allclose(table.iloc[0, 1:], expected)
    assert len(gs.plot.sizes(table, ax=Figure().add_subplot())) == 3


def test_sequences_are_held_out_whole():
    walks = [np.full((10, 1), level) for level in (0.0, 1.0)]
    table = compare_sizes(gs.TimeSOM(), walks, [(2,)], n_folds=2)
    assert table[["quantization_error", "training_error"]].to_numpy().round(6).tolist() == [[1, 0]]


@pytest.mark.parametrize("estimator", [gs.SOM(epochs=3), gs.GrowingNeuralGas()])
def test_the_default_sizes_and_their_plot(estimator):
    table = compare_sizes(estimator, ROWS, n_folds=2)
    assert len(table) == 5
    assert table.training_error.is_monotonic_decreasing
    axes = gs.plot.sizes(table, ax=Figure().add_subplot())
    assert (
        axes[1].lines[0].get_xydata().tolist()
        == table[["nodes", "topographic_error"]].to_numpy().tolist()
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((gs.SOMClustering(), ROWS), "an estimator of maps, not a SOMClustering"),
        ((gs.SOM(), ROWS[:4]), "5 folds need as many rows or items, and the data has 4"),
        ((gs.SOM(), ROWS, 20), "shapes must be a list"),
        ((gs.SOM(), ROWS, ["3x2"]), "shapes must be"),
    ],
)
def test_what_cannot_be_compared_is_named(arguments, message):
    with pytest.raises(gs.InputError, match=message):
        compare_sizes(*arguments)
