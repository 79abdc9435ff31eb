import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import graphsom as gs
from graphsom.recognition import interpolation

RNG = np.random.default_rng(0)
X = RNG.uniform(-2, 2, (400, 2))
Y = np.sin(2 * X[:, 0]) + X[:, 1] ** 2


@given(st.integers(0, 999), st.floats(0.01, 10))
def test_the_values_and_slopes_are_those_of_a_plain_ridge_regression(seed, penalty):
    rng = np.random.default_rng(seed)
    prototypes, weights = rng.normal(size=(12, 2)), rng.uniform(0.1, 3, 400)
    som = gs.Map.from_prototypes(prototypes)
    squares = np.square(X[:, None] - prototypes).sum(axis=2)
    shares = np.maximum(1 - squares / np.sort(squares)[:, [8]], 0) ** 2
    inputs = np.c_[shares / shares.sum(1, keepdims=True), X / prototypes.var(0).sum() ** 0.5]
    expected = Ridge(penalty).fit(inputs, Y, weights / weights.mean()).predict(inputs)
    data = som.prepare(X).with_weights(weights)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(interpolation, "_PENALTIES", np.array([[penalty]]))
        fitted = interpolation.Interpolation.fit(som.codebook, data, Y[:, None])
    np.testing.assert_allclose(fitted.of(data.blocks.first())[:, 0], expected, atol=1e-8)


@pytest.mark.parametrize(
    "regressor",
    [gs.SOMRegressor(), gs.SOMRegressor(gs.MedianSOM(metric="euclidean"), label_weight=0)],
)
def test_a_curved_surface_is_learned(regressor):
    assert regressor.fit(X[:300], Y[:300]).score(X[300:], Y[300:]) > 0.9


def test_gaps_in_rows_and_targets_and_lazy_data():
    rows, targets = X.copy(), np.where(np.arange(400) % 4, Y, np.nan)
    rows[1], rows[2::20, 0] = np.nan, np.nan
    with pytest.warns(UserWarning, match="1 of 400 rows have no value"):
        regressor = gs.SOMRegressor().fit(da.from_array(rows, chunks=(150, 2)), targets)
    assert regressor.score(X[::4], Y[::4]) > 0.85
    predicted = regressor.predict(da.from_array(rows, chunks=(150, 2))).compute()
    np.testing.assert_allclose(predicted, regressor.predict(rows))
    assert predicted[1] == pytest.approx(regressor.values_.mean())


def test_labels_shape_the_map_as_a_layer_does_and_then_leave_it():
    table = pd.DataFrame(X, columns=["a", "b"]).assign(sign=np.where(X.prod(1) > 0, "+", "-"))
    layers = {"x": ["a", "b"], "y": "sign"}
    layered = gs.SOM((5, 4), scale=True, layers=layers, layer_weights={"y": 0.5}).fit(table)
    classifier = gs.SOMClassifier(gs.SOM((5, 4), scale=True, n_clusters=2), label_weight=0.5)
    classifier.fit(gs.read_vectors(table, label="sign"))
    np.testing.assert_allclose(classifier.map_.prototypes, layered.map_.prototypes[:, :2])
    np.testing.assert_array_equal(classifier.som_.labels_, classifier.som_.predict(table))
    shares = classifier.predict_proba(table)
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert (classifier.classes_[shares.argmax(axis=1)] == classifier.predict(table)).all()
    assert classifier.score(table) > 0.93
    assert set(classifier.map_.clusters) == {0, 1}


def test_bad_targets_and_maps_are_refused():
    table = pd.DataFrame({"a": X[:, 0], "price": "dear"})
    with pytest.raises(gs.InputError, match=r"column 'price' must be numbers to predict: .*'dear'"):
        gs.SOMRegressor().fit(gs.read_vectors(table, label="price"))
    with pytest.raises(gs.InputError, match="row 3, y: the value is infinity"):
        gs.SOMRegressor().fit(X, np.where(np.arange(400) == 3, np.inf, Y))
    with pytest.raises(gs.InputError, match=r"only a map of vectors .* set label_weight=0"):
        gs.SOMRegressor(gs.MedianSOM(metric="euclidean")).fit(X, Y)


def five_folds(path, model, neighbours):
    """The mean score of each, with the neighbours on the rows as the model's map measures them."""
    table = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path, header=None)
    *columns, label = table.columns
    scores = []
    for train, test in KFold(5, shuffle=True, random_state=0).split(table):
        model.fit(gs.read_vectors(table.iloc[train], columns, label=label))
        rows, y = np.nan_to_num(model.map_.prepare(table).to_numpy()), table[label].to_numpy()
        theirs = neighbours.fit(rows[train], y[train]).score(rows[test], y[test])
        scores.append((model.score(table.iloc[test]), theirs))
    return np.mean(scores, axis=0)


@pytest.mark.parametrize(
    ("file", "model", "neighbours"),
    [
        ("nir.parquet", gs.SOMRegressor(), KNeighborsRegressor(5)),
        ("abalone.csv", gs.SOMRegressor(), KNeighborsRegressor(5)),
        ("german.csv", gs.SOMClassifier(), KNeighborsClassifier(5)),
    ],
)
def test_five_folds_are_as_good_as_five_nearest_neighbours(shared_data, file, model, neighbours):
    ours, theirs = five_folds(shared_data / "tables" / file, model, neighbours)
    assert ours >= theirs > 0.4


@pytest.mark.parametrize(
    ("separator", "decimal", "target"),
    [(";", ",", "{:.1f}"), (";", ",", "{:,.0f}"), ("\t", ".", "{:,.0f}"), (",", ".", "{:.2f}")],
)
def test_targets_are_read_in_the_notation_of_their_file(tmp_path, separator, decimal, target):
    area = np.random.default_rng(0).uniform(20, 150, 60).round(1)
    rent = (12 * area).round()
    text = "\n".join(f"{a}|{target.format(r)}" for a, r in zip(area, rent, strict=True))
    marks = str.maketrans("|.,", separator + (",." if decimal == "," else ".,"))
    (path := tmp_path / "flats.csv").write_text(f"area|rent\n{text}".translate(marks))
    rows = gs.read_vectors(path, label="rent")
    expected = gs.SOMRegressor().fit(area[:, None], rent).predict(area[:, None])
    np.testing.assert_allclose(gs.SOMRegressor().fit(rows).predict(rows), expected, rtol=1e-4)
    with gs.open_store(tmp_path / "maps") as store:
        store.save("rent", gs.SOMRegressor().fit(rows), data=rows)
        assert store.table("rent", "items")["label"].to_pylist() == rent.tolist()


@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize("som", [None, gs.MedianSOM((3, 3), metric="euclidean", random_state=0)])
def test_a_code_for_no_value_is_no_target(tmp_path, form, som):
    area = np.random.default_rng(0).uniform(20, 150, 60).round(1)
    rent = np.where(np.arange(60) % 7, (12.5 * area).round(2), np.nan)
    table = pd.DataFrame({"area": area, "rent": np.nan_to_num(rent, nan=-99.9)})
    getattr(table, f"to_{form}")(path := tmp_path / f"flats.{form}", index=False)
    rows = gs.read_vectors(path, label="rent", missing=-99.9)
    found, expected = (
        gs.SOMRegressor(som, label_weight=0).fit(*given).predict(area[:, None])
        for given in ([rows], [area[:, None], rent])
    )
    np.testing.assert_allclose(found, expected)


def test_the_word_among_targets_with_decimal_commas_is_named(tmp_path):
    (path := tmp_path / "flats.csv").write_text("area;rent\n1,5;2,5\n2,5;NA\n3,5;dear\n4,5;7,5\n")
    with pytest.raises(gs.InputError, match="'rent' must be numbers to predict: 'dear' is not"):
        gs.SOMRegressor().fit(gs.read_vectors(path, label="rent"))
