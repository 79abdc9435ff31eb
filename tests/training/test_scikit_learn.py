import dask
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import graphsom as gs

WINE, CULTIVAR = load_wine(return_X_y=True, as_frame=True)


def justified_exceptions(estimator):
    if isinstance(estimator, gs.GrowingNeuralGas):
        reason = "the positions follow the edges, which count rows whatever their weights"
    elif isinstance(estimator, gs.SOM) and estimator.shape is None:
        reason = "the default shape follows the number of rows, which repeating them changes"
    else:
        return {}
    return {
        f"check_sample_weight_equivalence_on_{form}_data": reason for form in ("dense", "sparse")
    }


@parametrize_with_checks(
    [
        gs.SOM(epochs=3),
        gs.SOM((4, 3), epochs=3),
        gs.GrowingNeuralGas(4),
        gs.SOMClassifier(),
        gs.SOMClassifier(gs.SOM(scale=True, epochs=3), label_weight=0.5),
        gs.SOMRegressor(gs.SOM(scale=True, epochs=3)),
        gs.SOMClustering(),
        gs.MedianSOM(),
        gs.RelationalSOM(),
    ],
    expected_failed_checks=justified_exceptions,
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_a_clone_of_a_time_som_keeps_every_setting():
    settings = {name: f"my {name}" for name in [*gs.SOM().get_params(), "time_epochs"]}
    assert clone(gs.TimeSOM(**settings)).get_params() == settings


def test_set_output_gives_named_columns_and_keeps_the_index():
    pipeline = make_pipeline(StandardScaler(), gs.SOM((5, 4))).set_output(transform="pandas")
    positions = pipeline.fit_transform(WINE[10:])
    assert positions.columns.tolist() == ["som0", "som1"]
    assert positions.index.equals(WINE.index[10:])
    assert pipeline[-1].feature_names_in_.tolist() == WINE.columns.tolist()


def test_grid_search_prefers_the_map_that_fits_held_out_rows_best():
    search = GridSearchCV(gs.SOM(scale=True), {"shape": [(1, 2), (6, 5)]}, cv=3)
    assert search.fit(WINE.sample(frac=1, random_state=0)).best_params_ == {"shape": (6, 5)}


def test_the_classifier_tells_the_wines_apart():
    assert cross_val_score(gs.SOMClassifier(), WINE, CULTIVAR, cv=5).mean() > 0.9


def test_a_node_without_rows_answers_as_the_nearest_that_has_some():
    som = gs.SOM((3,), init=[[0.0], [10.0], [8.0]], sigma=0.01, epochs=1)
    classifier = gs.SOMClassifier(som).fit([[0.0], [0.0], [0.0], [10.0]], ["a", "a", "b", "c"])
    assert classifier.predict([[1.0], [7.9]]).tolist() == ["a", "c"]
    np.testing.assert_allclose(classifier.predict_proba([[1.0]]), [[2 / 3, 1 / 3, 0]])


def test_the_classifier_takes_the_labels_that_the_data_was_read_with():
    vectors = gs.read_vectors(WINE.assign(kind=CULTIVAR.map("abc".__getitem__)), label="kind")
    assert gs.SOMClassifier().fit(vectors).classes_.tolist() == ["a", "b", "c"]
    with pytest.raises(gs.InputError, match="178 rows and 3 labels"):
        gs.SOMClassifier().fit(vectors, [0, 1, 2])


@pytest.mark.parametrize("estimator", [gs.SOM((4, 3), log=["ash"]), gs.SOMClassifier()])
def test_dask_tells_two_fits_of_one_estimator_apart(estimator):
    fits = [clone(estimator).fit(WINE[first::2], CULTIVAR[first::2]) for first in (0, 1)]
    predict = dask.delayed(lambda fit: fit.predict(WINE), pure=True)
    found = dask.compute(*map(predict, fits))
    assert not np.array_equal(*found)
    np.testing.assert_array_equal(found, [fit.predict(WINE) for fit in fits])
