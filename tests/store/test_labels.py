"""Labels of every type that a table can hold come back from a store."""

import datetime as dt
from decimal import Decimal

import igraph
import numpy as np
import pandas as pd
import pytest

import graphsom as gs

DAYS = pd.to_datetime(["2020-01-01", "2021-06-01"])
LABELS = {
    "timestamps": DAYS,
    "nanoseconds": DAYS + pd.Timedelta(1, "ns"),
    "zoned": DAYS.tz_localize("Europe/Oslo"),
    "dates": DAYS.date,
    "times": np.array([dt.time(9), dt.time(17, 30)]),
    "durations": DAYS - DAYS[0],
    "decimals": np.array([Decimal("1.5"), Decimal("2.5")]),
}


@pytest.mark.parametrize("kind", [gs.PathClassifier, gs.TemplateClassifier])
@pytest.mark.parametrize("name", LABELS)
def test_a_classifier_keeps_its_classes(kind, name, tmp_path):
    classes = np.arange(80) // 40
    level = np.random.default_rng(0).normal(10 * classes)
    table = pd.DataFrame({"take": np.arange(80) // 10, "x": level, "when": LABELS[name][classes]})
    data = gs.read_sequences(table, "take", columns=["x"], label="when")
    model = kind().fit(data)
    store = gs.open_store(tmp_path / "maps")
    store.save("model", model, data=data)
    loaded = store.load("model")
    assert loaded.classes_.dtype == model.classes_.dtype
    assert list(loaded.classes_) == list(model.classes_)
    assert list(loaded.predict(data)) == list(model.predict(data))
    assert loaded.score(data) == 1


def test_pandas_timestamps_keep_their_zone_and_their_nanoseconds(tmp_path):
    stamps = [pd.Timestamp("2020-01-01 00:00:00.000000001", tz="Europe/Oslo"), DAYS[1]]
    pair = igraph.Graph(2, [(0, 1)], vertex_attrs={"since": stamps})
    store = gs.open_store(tmp_path / "maps")
    store.save("pair", gs.SOM(lattice=pair, epochs=1).fit(np.eye(2)))
    assert list(map(repr, store.load("pair").lattice.vs["since"])) == list(map(repr, stamps))
