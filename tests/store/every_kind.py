"""A small fitted model of every kind, from synthetic data, and a way to compare models."""

import dataclasses
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import igraph
import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator

import graphsom as gs
from graphsom.space.lattice import Lattice

# From formulas, since NumPy does not promise the same random numbers in later versions.
ROWS = np.sin(np.arange(180.0).reshape(60, 3) ** 2) + np.arange(60)[:, None] % 2 * [4, 0, 2]
CLASSES = np.array(["low", "high"])[np.arange(60) % 2]
WORDS = ["a", "an", "ant", "anti", "antic", "be", "bee", "beer", "beers", "sea", "seal", "seals"]
TABLE = pd.DataFrame(ROWS, columns=["x", "y", "z"]).assign(
    id=[f"row {number}" for number in range(60)], kind=CLASSES, site=["north", "south", None] * 20
)
RAMP = np.tile(np.linspace(-2, 2, 10), 6) * np.repeat([1, -1] * 3, 10)
FRAMES = pd.DataFrame(
    {
        "take": np.repeat([f"take {number}" for number in range(6)], 10),
        "frame": np.tile(np.arange(10), 6),
        "x": RAMP + ROWS[:, 1] / 10,
        "y": RAMP**2,
        "word": np.repeat(["up", "down"] * 3, 10),
        "sign": np.where(RAMP > 0, "plus", "minus"),
    }
)


def length_gap(a, b):
    return abs(len(a) - len(b))


def vectors():
    return gs.read_vectors(TABLE, id="id", label="kind")


def mixed():
    return gs.read_vectors(TABLE, ["x", "z", "site"], id="id", label="y")


def sequences(label="word"):
    return gs.read_sequences(FRAMES, sequence="take", order="frame", label=label)


def log():
    clock = {"Date": "20/05/2021", "Time": [f"10:{minute:02}" for minute in range(60)]}
    table = TABLE[["x", "y"]].mask(ROWS[:, 1:] > 2.9, -99).assign(**clock)
    return gs.read_sequences(table, order=["Date", "Time"], max_gap="5min", missing=-99)


def shifts():
    """A log with two states, and a spike."""
    frames = np.arange(240.0)
    level = np.sin(frames**2) + 6 * (frames // 60 % 2) + 90 * (frames == 230)
    clock = pd.date_range("2024-01-01", periods=240, freq="min")
    return gs.read_sequences(pd.DataFrame({"at": clock, "level": level}), order="at")


def field():
    """Thirty days on a grid of three by two, of which one cell is masked."""
    days = pd.date_range("2024-01-01", periods=30)
    coordinates = {"time": days, "lat": [0.0, 30.0, 60.0], "lon": [10, 20]}
    values = np.where([[1, 1], [0, 1], [1, 1]], ROWS.reshape(30, 3, 2), np.nan)
    return gs.read_vectors(xr.DataArray(values, coordinates, name="z"), area_weights=True)


def matrix():
    return gs.read_dissimilarities(cdist(ROWS[:15], ROWS[:15]), ids=TABLE.id[:15])


def with_named_clusters():
    return gs.SOM((3, 2), n_clusters=3).fit(ROWS).map_.with_clusters({2: "z", 0: "a", 1: "a"})


class Kind(NamedTuple):
    """Functions that make the data, and the model before it is fitted."""

    data: Callable
    model: Callable


SMALL = {"shape": (3, 2), "epochs": 2, "random_state": 0}
KINDS = {
    "map": Kind(ROWS.copy, lambda: gs.Map.from_prototypes(ROWS[:6].reshape(3, 2, 3))),
    "som": Kind(vectors, lambda: gs.SOM(**SMALL, lattice="hexagonal", scale=True)),
    "som on a graph": Kind(vectors, lambda: gs.SOM(lattice=igraph.Graph.Ring(5), epochs=2)),
    "gas": Kind(vectors, lambda: gs.GrowingNeuralGas(6, scale=True, n_clusters=2)),
    "time": Kind(sequences, lambda: gs.TimeSOM(**SMALL, time_epochs=1, differences=1)),
    "median": Kind(matrix, lambda: gs.MedianSOM(**SMALL, init="graph")),
    "median of words": Kind(WORDS.copy, lambda: gs.MedianSOM(**SMALL, metric="edit")),
    "median by function": Kind(WORDS.copy, lambda: gs.MedianSOM(**SMALL, metric=length_gap)),
    "median of sequences": Kind(sequences, lambda: gs.MedianSOM(**SMALL, metric="dtw")),
    "median of rows": Kind(vectors, lambda: gs.MedianSOM(**SMALL, metric="mahalanobis")),
    "time of a log": Kind(log, lambda: gs.TimeSOM(**SMALL, time_epochs=1)),
    "relational": Kind(matrix, lambda: gs.RelationalSOM(**SMALL)),
    "som classifier": Kind(vectors, lambda: gs.SOMClassifier(gs.SOM(**SMALL))),
    "som with layers": Kind(
        mixed,
        lambda: gs.SOM(
            **SMALL, layers={"size": ["x", "z"], "site": "site"}, arcsinh={"x": 2}, n_clusters=3
        ),
    ),
    "clustering": Kind(vectors, lambda: gs.SOMClustering(som=gs.SOM(**SMALL))),
    "named clusters": Kind(ROWS.copy, with_named_clusters),
    "som of a field": Kind(field, lambda: gs.SOM(**SMALL)),
    "som regressor": Kind(mixed, lambda: gs.SOMRegressor(gs.SOM(**SMALL))),
    "supervised som": Kind(vectors, lambda: gs.SOMClassifier(gs.SOM(**SMALL), label_weight=1)),
    "templates": Kind(sequences, lambda: gs.TemplateClassifier(2)),
    "templates on a map": Kind(sequences, lambda: gs.TemplateClassifier(som=gs.TimeSOM(**SMALL))),
    "paths": Kind(sequences, lambda: gs.PathClassifier(**SMALL, discriminative_epochs=1)),
    "symbols": Kind(lambda: sequences("sign"), lambda: gs.SymbolDecoder(**SMALL)),
    "detector": Kind(shifts, lambda: gs.AnomalyDetector(max_delay=10)),
    "states": Kind(shifts, lambda: gs.StateFinder()),
    "words": Kind(
        lambda: sequences("sign"),
        lambda: gs.WordRecognizer({"up": "minus plus", "down": "plus minus"}, som=gs.SOM(**SMALL)),
    ),
}


@cache
def fitted(kind):
    """A model, and the data that it was fitted on."""
    data, model = KINDS[kind].data(), KINDS[kind].model()
    return model if isinstance(model, gs.Map) else model.fit(data), data


def answers(model, data):
    """What a model says of data, in plain values."""
    if isinstance(model, gs.AnomalyDetector):
        alarms = model.alarms(data)
        return [str(each) for each in (*alarms.start, *alarms.kind, *alarms.score.round(1))]
    if isinstance(model, gs.Map) and model.clusters is not None:
        return model.assign(data).cluster.tolist()
    found = model.place(data).nodes if isinstance(model, gs.Map) else model.predict(data)
    if isinstance(model, gs.SOMRegressor):
        return found.round(4).tolist()
    return [np.asarray(each).tolist() for each in found]


def assert_same(found, expected):
    """Equal to the last bit and in type, all the way down."""
    assert type(found) is type(expected), (found, expected)
    if isinstance(expected, BaseEstimator):
        assert_same(_public(found), _public(expected))
    elif isinstance(expected, gs.Items):  # A map needs no labels or metadata of its medians.
        assert_same([found.values, found.ids], [expected.values, expected.ids])
    elif dataclasses.is_dataclass(expected):
        for field in dataclasses.fields(expected):
            assert_same(getattr(found, field.name), getattr(expected, field.name))
    elif isinstance(expected, Lattice):
        assert_same(found.to_tables(), expected.to_tables())
        assert_same(found.positions, expected.positions)
    elif isinstance(expected, igraph.Graph):
        assert_same(found.to_dict_list(use_vids=True), expected.to_dict_list(use_vids=True))
    elif isinstance(expected, dict):
        assert found.keys() == expected.keys()
        assert_same([found[key] for key in expected], list(expected.values()))
    elif isinstance(expected, list | tuple):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, np.ndarray) and expected.dtype == object:
        assert found.shape == expected.shape
        assert_same(found.tolist(), expected.tolist())
    elif isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(found, expected)
    elif isinstance(expected, pd.Categorical):
        pd.testing.assert_extension_array_equal(found, expected)
    elif isinstance(expected, pa.Array | pa.Table):
        assert found.equals(expected)
    else:
        np.testing.assert_array_equal(found, expected, strict=True)


def _public(estimator):
    public = {name: value for name, value in vars(estimator).items() if not name.startswith("_")}
    if "provenance_" in public:  # Loading adds the parent.
        public["provenance_"] = {key: public["provenance_"][key] for key in ("rows", "sources")}
    return public


def live_log():
    """Two states, with one fault that is over and one that stands from frame 900 on."""
    frames, noise = np.arange(1500), np.random.default_rng(0).normal(size=(2, 1500))
    faults = 30 * (abs(frames - 550) < 10) - 30 * (frames >= 900)
    times = pd.date_range("2024-01-01", periods=1500, freq="min", tz="Europe/Oslo")
    return pd.DataFrame(
        {"at": times, "a": frames // 100 % 2 * 9 + noise[0], "b": faults + noise[1]}
    )


def monitor_in_alarm():
    """A monitor that has accepted the first fault of `live_log`, and seen 1,200 of its frames."""
    normal = gs.read_sequences(live_log()[:500], order="at")
    finder = gs.StateFinder(2).fit(gs.read_sequences(live_log()[:500], None, "at", ["a"]))
    live = gs.Monitor(gs.AnomalyDetector(max_delay=10).fit(normal), finder.name_states({0: "low"}))
    live.push(live_log()[:1200])
    live.accept(1)
    return live
