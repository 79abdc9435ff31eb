"""Every kind of model comes back as it was saved."""

import functools
import pickle

import igraph
import networkx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import graphsom as gs
from graphsom.space.tables import Tables
from graphsom.store.packing import estimator_class
from graphsom.store.unpacking import unpack
from tests.store.every_kind import KINDS, ROWS, WORDS, answers, assert_same, fitted, length_gap


@pytest.fixture
def store(tmp_path):
    return gs.open_store(tmp_path / "maps")


def test_every_public_estimator_is_storable_and_tested():
    public = {name for name in gs.__all__ if hasattr(getattr(gs, name), "fit")}
    assert all(estimator_class(name) for name in public)
    assert {type(fitted(kind)[0]).__name__ for kind in KINDS} == {"Map", *public}


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_loads_whole_and_predicts_the_same(location, kind, monkeypatch):
    model, data = fitted(kind)
    with gs.open_store(location) as store:
        store.save(kind, model, data=data)
        with monkeypatch.context() as no_pickle:
            no_pickle.delattr(pickle, "loads")
            loaded = store.load(kind, functions=[length_gap])
        assert store.info(kind)["kind"] == type(model).__name__
        assert store.query("MATCH (m:Map) RETURN DISTINCT m.name").num_rows == 1
    assert_same(loaded, model)
    assert_same(answers(loaded, data), answers(model, data))


@pytest.mark.parametrize(
    "settings",
    [
        {"shape": np.array([3, 2]), "sigma": [np.float32(2), 1], "wrap": (True, False)},
        {"shape": (2, 2), "init": ROWS[:4]},
        {"shape": (2, 2), "init": pd.DataFrame(ROWS[:4])},
        {"lattice": igraph.Graph.Famous("petersen")},
        {"lattice": networkx.grid_2d_graph(2, 3)},
        {"init": "sample", "random_state": np.random.RandomState(3)},
    ],
)
def test_the_loaded_settings_train_the_same_map(store, settings):
    som = gs.SOM(epochs=2, **settings).fit(ROWS)
    store.save("a", som)
    assert_same(clone(store.load("a")).fit(ROWS).map_, clone(som).fit(ROWS).map_)


def test_a_loaded_map_trains_on(store):
    som = gs.SOM((3, 2), epochs=2, random_state=0).fit(ROWS)
    store.save("a", som)
    assert_same(store.load("a").partial_fit(ROWS).map_, som.partial_fit(ROWS).map_)


def test_the_kind_of_output_is_kept(store):
    som = gs.SOM((3, 2), epochs=1).set_output(transform="pandas").fit(ROWS)
    store.save("a", som)
    pd.testing.assert_frame_equal(store.load("a").transform(ROWS), som.transform(ROWS))


def test_a_log_is_cut_at_the_same_gaps_after_loading(store):
    times = pd.Timestamp("2020-01-01") + pd.to_timedelta(
        np.arange(60) // 20 * 99 + range(60), "min"
    )
    log = pd.DataFrame({"time": times, "x": ROWS[:, 0], "y": ROWS[:, 1]})
    sequences = gs.read_sequences(log, order="time", max_gap=pd.Timedelta("5min"))
    store.save("a", gs.TimeSOM((2, 2), epochs=1, time_epochs=0).fit(sequences))
    assert [len(path) for path in store.load_map("a").encode(log).paths] == [20, 20, 20]


def test_a_metric_must_be_supplied_again_but_not_to_look_at_the_map(store):
    model, _ = fitted("median by function")
    store.save("a", model)
    assert store.info("a")["functions"] == ["length_gap"]
    with pytest.raises(gs.InputError, match=r"your function length_gap.*functions="):
        store.load("a")
    assert_same(store.load("a", {"length_gap": length_gap}).predict(WORDS), model.labels_)
    assert_same(store.load_map("a").distances("length"), model.map_.distances("length"))
    with pytest.raises(gs.InputError, match="length_gap"):
        store.load_map("a").place(WORDS)


def star(context, centre):
    nodes = np.arange(len(context.lattice))
    return np.full_like(nodes, centre), nodes


def test_a_topology_is_needed_only_to_train_again(store):
    topology = functools.partial(star, centre=1)
    som = gs.SOM((2, 2), epochs=1, topology=topology).fit(ROWS)
    store.save("a", som)
    store.save("again", store.load("a"))
    assert_same(store.load("again").map_, som.map_)
    assert store.load("again", [topology]).topology is topology
    with pytest.raises(gs.InputError, match="your function star"):
        store.load("a").fit(ROWS)


class SOM(gs.SOM):
    """A user's class, with the name of ours."""


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (gs.SOM, "not fitted"),
        (lambda: SOM(epochs=1).fit(ROWS), "not this SOM"),
        (lambda: make_pipeline(gs.SOM(epochs=1)).fit(ROWS), "not this Pipeline"),
        (lambda: gs.SOM(epochs=1).fit(ROWS).set_params(init=object()), r"cannot store SOM\.init"),
    ],
)
def test_what_cannot_be_stored_is_refused_and_leaves_no_folder(store, tmp_path, make, message):
    with pytest.raises(gs.InputError, match=message):
        store.save("a", make())
    assert list(tmp_path.iterdir()) == []


def test_a_class_name_in_a_file_is_never_looked_up():
    model = {"type": "estimator", "class": "open_store", "settings": {}, "fitted": {}}
    with pytest.raises(gs.InputError, match="holds a 'open_store'"):
        unpack(Tables({"model": model}, {}), {}, to_predict=True)


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4)
ARRAYS = st.one_of(
    arrays.arrays(dtype, arrays.array_shapes(min_dims=0, min_side=0, max_side=3), elements=elements)
    for dtype, elements in [
        *((dtype, None) for dtype in ("?", "i1", "u8", "f2", "f4", "f8", "M8[s]")),
        ("U3", st.text("aя ", max_size=3)),
        (object, SCALARS),
    ]
)
VALUES = st.recursive(
    SCALARS | ARRAYS,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner, inner)
        | st.dictionaries(st.sampled_from(["type", "topology", 1, (1, 2)]), inner, max_size=2)
    ),
    max_leaves=6,
)


@given(VALUES)
def test_any_fitted_value_comes_back(tmp_path_factory, value):
    som = gs.SOM()
    som.map_ = gs.Map.from_prototypes([[0.0]])
    som.value_ = value
    store = gs.open_store(tmp_path_factory.mktemp("value"))
    store.save("a", som)
    assert_same(store.load("a").value_, value)


def test_settings_that_are_columns_of_pandas_come_back_as_arrays(store):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=["a", "b", "c"])
    som = gs.SOM((2, 2), layers={"x": frame.columns[:2], "y": pd.Series(["c"])}).fit(frame)
    store.save("som", som)
    loaded = store.load("som")
    assert [list(names) for names in loaded.layers.values()] == [["a", "b"], ["c"]]
    assert np.array_equal(clone(loaded).fit(frame).map_.prototypes, som.map_.prototypes)


@pytest.mark.parametrize(
    "form", [pd.Series, pd.Categorical, pd.array, functools.partial(np.array, dtype=object)]
)
def test_a_map_of_states_from_pandas_is_that_of_the_lists(store, form):
    lives = [["job"] * n + ["school"] * (6 - n) for n in range(7)]
    expected = gs.MedianSOM((2,), metric="edit").fit(lives)
    store.save("lives", gs.MedianSOM((2,), metric="edit").fit([form(life) for life in lives]))
    loaded = store.load("lives")
    assert list(map(list, loaded.map_.prototypes)) == expected.map_.prototypes.tolist()
    assert loaded.predict([form(life) for life in lives]).tolist() == expected.labels_.tolist()
