"""Layers, the arcsinh and the logarithm."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

import graphsom as gs

RNG = np.random.default_rng(0)
SIDE = np.arange(200) % 2
TABLE = pd.DataFrame(
    RNG.lognormal(size=(200, 4)) * [1, 10, 100, 1] + SIDE[:, None] * [30, 0, 0, 30],
    columns=list("abcd"),
).assign(side=np.array(["left", "right"])[SIDE])
NUMBERS = TABLE[list("abcd")]
LAYERS = {"wide": ["c", "a", "b"], "narrow": ["d"], "side": ["side"]}


@given(st.floats(0.01, 100), st.booleans(), st.sampled_from([("euclidean", 2), ("manhattan", 1)]))
def test_each_layer_varies_by_its_weight(weight, scale, metric):
    settings = {"layer_weights": {"side": weight}, "scale": scale, "metric": metric[0]}
    som = gs.SOM((2,), epochs=1, layers=LAYERS, **settings).fit(TABLE)
    parts = som.map_.prepare(TABLE).to_numpy().std(axis=0) ** metric[1]
    np.testing.assert_allclose(np.add.reduceat(parts, [0, 3, 4]), [1, 1, weight])


def test_layers_train_as_columns_weighted_by_hand():
    factors = np.array([3**-0.5] * 3 + [2])
    by_hand = (NUMBERS - NUMBERS.mean()) / NUMBERS.std(ddof=0) * factors
    expected = gs.SOM((4, 3)).fit(by_hand).labels_
    for data, layers in (
        (TABLE, {"y": ["d"], "x": ["a", "b", "c"]}),
        (gs.read_vectors(TABLE), {"y": "d", "x": ["a", "b", "c"]}),
        (NUMBERS.to_numpy(), {"y": [3], "x": range(3)}),
    ):
        som = gs.SOM((4, 3), scale=True, layers=layers, layer_weights={"y": 4}).fit(data)
        np.testing.assert_array_equal(som.labels_, expected)


def test_a_layer_takes_a_column_of_lists():
    table = pd.DataFrame({"v": NUMBERS.to_numpy()[:, :3].tolist(), "d": TABLE.d})
    som = gs.SOM((3,), layers={"v": "v", "d": "d"}).fit(table)
    assert som.map_.transform.layers == ((0, 1, 2), (3,))
    assert not np.isnan(som.impute(table[["d"]])).any()


@pytest.mark.parametrize("read", [lambda table: table, gs.read_vectors])
def test_a_layer_that_the_data_lacks_is_predicted(read):
    som = gs.SOM((6, 3), sigma=(3, 0.3), layers=LAYERS, scale=True).fit(TABLE)
    filled = pd.DataFrame(som.impute(read(NUMBERS)), columns=som.feature_names_in_)
    assert ((filled["side=right"] > 0.5) == SIDE).mean() > 0.97
    np.testing.assert_array_equal(filled[list("abcd")], NUMBERS)
    with pytest.warns(UserWarning, match="has no 'side=left', 'side=right', so the other layers"):
        nodes = som.predict(read(NUMBERS))
    np.testing.assert_array_equal(nodes, som.predict(TABLE.assign(side=None)))
    with pytest.raises(gs.InputError, match="has no column 'b'"):
        som.predict(read(NUMBERS.drop(columns="b")))


def test_compressed_columns_train_as_if_by_hand_and_prototypes_are_in_the_datas_units():
    by_hand = NUMBERS.assign(a=np.log(TABLE.a), **np.arcsinh(NUMBERS[list("bcd")] / 5))
    expected = gs.SOM((4, 3), scale=True).fit(by_hand)
    som = gs.SOM((4, 3), scale=True, arcsinh=5, log=["a"]).fit(NUMBERS)
    np.testing.assert_array_equal(som.predict(NUMBERS[list("dcba")]), expected.labels_)
    theirs = expected.map_.prototypes
    restored = np.c_[np.exp(theirs[:, 0]), 5 * np.sinh(theirs[:, 1:])]
    np.testing.assert_allclose(som.map_.prototypes, restored)
    np.testing.assert_allclose(som.map_.place(som.map_.prototypes).errors, 0, atol=1e-12)


@pytest.mark.parametrize("form", [np.array, csr_array, np.float32])
def test_a_cofactor_is_for_its_own_column(form):
    values = np.where(RNG.random((200, 4)) < 0.5, 0, NUMBERS - 3)
    som = gs.SOM((3,), arcsinh={2: 150}).fit(form(values))
    prepared = som.map_.prepare(form(values))
    assert type(prepared.blocks.first().values) is type(form(values))
    values[:, 2] = np.arcsinh(values[:, 2] / 150)
    np.testing.assert_allclose(prepared.to_numpy(), values, rtol=1e-5)


def test_differences_are_of_the_compressed_columns():
    som = gs.TimeSOM((3,), log=True, differences=1).fit(NUMBERS).map_
    steps = som.prepare(NUMBERS).rows_at(np.arange(1, 200))[:, 4:]
    np.testing.assert_allclose(steps, np.diff(np.log(NUMBERS), axis=0))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"layers": {"x": ["a", "b"], "y": ["b"]}}, "column 'b' is in two layers, 'x' and 'y'"),
        ({"layers": {"x": ["a", "b"], "y": ["B"]}}, "column '[bB]'"),
        ({"layers": {"x": ["a"], "y": []}}, "layer 'y' has no column"),
        ({"layers": {"x": ["e"]}}, "has no column 'e'"),
        ({"layers": {"x": ["a"]}, "layer_weights": {"y": 2}}, "a weight for 'y', and no layer"),
        ({"layers": LAYERS, "log": ["d"]}, "row 7, column 'd': -1 has no logarithm"),
        ({"layers": LAYERS, "log": ["side"]}, "column 'side=left' is a category"),
        ({"layers": LAYERS, "log": ["a"], "arcsinh": {"a": 5}}, "column 'a' is named for both"),
        ({"layers": LAYERS, "log": True, "arcsinh": 5}, "cannot both be for all columns"),
        ({"layers": LAYERS, "arcsinh": {"e": 5}}, "has no column 'e'"),
    ],
)
def test_bad_settings_name_the_column_or_the_layer(settings, message):
    with pytest.raises(gs.InputError, match=message):
        gs.SOM(**settings).fit(TABLE.assign(d=TABLE.d.mask(TABLE.index == 7, -1)))


def test_the_layers_of_an_array_must_take_all_its_columns():
    with pytest.raises(gs.InputError, match="column 1, 3 is in no layer"):
        gs.SOM(layers={"x": [2], "y": [0]}).fit(NUMBERS.to_numpy())


def test_a_column_that_rules_an_unscaled_map_or_layer_is_found():
    table = NUMBERS.assign(c=TABLE.c * 10)

    def found(**settings):
        return gs.analysis.dominant_column(gs.SOM((5, 4), **settings).fit(table))

    assert found() == ("c", pytest.approx(table.c.var() / table.var().sum(), abs=0.01))
    assert found(layers={"x": ["d"], "y": ["a", "c"]})[0] == "c"
    assert found(layers={"x": ["c"], "y": ["a", "d"]}) is None
    assert found(scale=True) is found(log=True) is None
    assert gs.analysis.dominant_column(gs.MedianSOM((2,), metric="euclidean").fit(table)) is None
