"""A model knows what it was trained on, and which saved model it came from."""

import datetime as dt
import functools
import http.server
import json
import threading
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator

import graphsom as gs
from tests.store.every_kind import FRAMES, KINDS, ROWS, TABLE, WORDS, fitted

ESTIMATORS = [kind for kind in KINDS if isinstance(KINDS[kind].model(), BaseEstimator)]


def rows(store, cypher, **parameters):
    return [tuple(row.values()) for row in store.query(cypher, **parameters).to_pylist()]


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_every_estimator_counts_its_rows_and_names_no_source_for_data_in_memory(kind):
    model, data = fitted(kind)
    n_rows = len(data) if "median" in kind else getattr(data, "n_rows", len(data))
    assert model.provenance_ == {"rows": n_rows, "sources": []}


def test_every_kind_of_file_is_named_by_its_whole_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_parquet("rows.parquet")
    FRAMES.to_csv("frames.csv", index=False)
    np.save("matrix.npy", np.abs(ROWS[:, :1] - ROWS[:, 0]))
    np.save("log.npy", np.sin(np.arange(300.0) ** 2)[:, None])
    (tmp_path / "words.txt").write_text("\n".join(WORDS))
    table = gs.read_vectors("rows.parquet", id="id", label="kind")
    frames = gs.read_sequences("frames.csv", sequence="take", order="frame", label="word")
    small = {"shape": (2, 2), "epochs": 1}
    for model, data, file in [
        (gs.SOM(**small, scale=True), table[:30], "rows.parquet"),
        (gs.SOMClassifier(gs.SOM(**small)), table, "rows.parquet"),
        (gs.MedianSOM(**small, metric="cityblock"), table, "rows.parquet"),
        (gs.TimeSOM(**small), table, "rows.parquet"),
        (gs.TimeSOM(**small, differences=1), frames, "frames.csv"),
        (gs.PathClassifier(**small), frames, "frames.csv"),
        (gs.MedianSOM(**small, metric="dtw"), frames, "frames.csv"),
        (gs.MedianSOM(**small), "matrix.npy", "matrix.npy"),
        (gs.RelationalSOM(**small, metric="edit"), "words.txt", "words.txt"),
        (gs.StateFinder(), "log.npy", "log.npy"),
    ]:
        assert model.fit(data).provenance_["sources"] == [str(tmp_path / file)], model


def test_a_urls_secrets_are_nowhere_in_the_store(tmp_path):
    TABLE[["x", "y"]].to_csv(tmp_path / "rows.csv", index=False)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        place = f"127.0.0.1:{server.server_port}/rows.csv"
        som = gs.SOM((2, 2)).fit(f"http://me:hush@{place}?token=hush")
        server.shutdown()
    store = gs.open_store(tmp_path / "maps")
    store.save("a", som)
    assert rows(store, "MATCH (m:Map) RETURN m.sources") == [([f"http://{place}"],)]
    assert not any(b"hush" in path.read_bytes() for path in tmp_path.glob("maps/**/*.json"))


def test_portions_add_up_and_only_further_training_keeps_the_parent(tmp_path):
    store = gs.open_store(tmp_path)
    store.save("first", gs.SOM((2, 2)).partial_fit(ROWS[:20]).partial_fit(ROWS[20:]))
    more = store.load("first").partial_fit(ROWS[:5]).provenance_
    assert (more["rows"], more["parent"]) == (65, "first")
    warm = store.load("first").set_params(warm_start=True).fit(ROWS[:5]).provenance_
    assert (warm["rows"], warm["parent"]) == (5, "first")
    assert store.load("first").fit(ROWS).provenance_ == {"rows": 60, "sources": []}


def test_a_map_vertex_tells_when_how_and_from_what(location, tmp_path):
    TABLE[["x", "y", "z"]].to_parquet(file := tmp_path / "rows.parquet")
    som = gs.SOM((4, 3), sigma=(2, 0.5), scale=True, arcsinh={"x": 2}).fit(file)
    before = dt.datetime.now(dt.UTC).replace(tzinfo=None)
    with gs.open_store(location) as store:
        store.save("a", som)
        [(m,)] = rows(store, "MATCH (m:Map {scale: true}) WHERE m.epochs = 20 RETURN m")
        unset = "MATCH (m:Map) WHERE m.shape = [4, 3] RETURN m.n_clusters = 3"
        assert rows(store, unset) == [(None,)]
    assert before <= m["saved"] <= dt.datetime.now(dt.UTC).replace(tzinfo=None)
    assert (m["version"], m["rows"], m["sources"]) == (version("graphsom"), 60, [str(file)])
    assert (m["columns"], m["shape"], m["sigma"]) == (["x", "y", "z"], [4, 3], [2, 0.5])
    assert json.loads(m["settings"])["arcsinh"] == json.loads(m["arcsinh"]) == {"x": 2}
    assert m["quantization_error"] == pytest.approx(-som.score(file))


def test_one_query_finds_the_map_of_these_columns_that_fits_best(location):
    expected = []
    with gs.open_store(location) as store:
        for name, side in {"small": 2, "large": 5, "middling": 3}.items():
            data = TABLE[["x", "y"]]
            som = gs.SOM((side, side)).fit(data)
            store.save(name, som, data=data)
            distances = cdist(data, som.map_.prototypes)
            first, second = som.map_.positions[distances.argsort()[:, :2].T]
            errors, apart = distances.min(axis=1), np.abs(first - second).sum(axis=1) > 1
            explained = 1 - np.mean(errors**2) / data.var(ddof=0).sum()
            expected.append((explained, errors.mean(), apart.mean(), name))
        store.save("other", gs.SOM((9, 9)).fit(TABLE[["x", "z"]]), data=TABLE)
        found = rows(
            store,
            "MATCH (m:Map {columns: ['x', 'y']}) RETURN m.explained_variance AS fit, "
            "m.quantization_error, m.topographic_error, m.name ORDER BY fit DESC",
        )
    assert found == [pytest.approx(row) for row in sorted(expected, reverse=True)]
    assert found[0][-1] == "large"


def test_the_quality_of_many_rows_with_missing_cells_is_close_to_that_of_all(tmp_path):
    random = np.random.default_rng(0)
    values = np.cumsum(random.normal(size=(200_000, 3)), axis=0)
    values[random.random(values.shape) < 0.1] = np.nan
    with pytest.warns(UserWarning, match="no value"):
        som = gs.SOM((4, 4)).fit(values)
    store = gs.open_store(tmp_path)
    store.save("a", som, data=values)
    info, residuals = store.info("a"), values - som.map_.prototypes[som.labels_]
    explained = 1 - np.nansum(residuals**2) / np.nansum((values - np.nanmean(values, axis=0)) ** 2)
    assert info["quantization_error"] == pytest.approx(-som.score(values))
    assert info["explained_variance"] == pytest.approx(explained, abs=0.002)
    assert info["topographic_error"] == pytest.approx(
        gs.analysis.topographic_error(som, values), abs=0.01
    )


def test_a_model_that_was_trained_further_points_to_the_one_it_came_from(location):
    lineage = "MATCH (a:Map)-[:DERIVED_FROM*]->(b) RETURN a.name, b.name ORDER BY a.name, b.name"
    with gs.open_store(location) as store:
        store.save("1", gs.SOM((2, 2)).fit(ROWS))
        store.save("2", store.load("1").partial_fit(ROWS))
        assert rows(store, lineage) == [("2", "1")]
        store.save("3", store.load("2").set_params(warm_start=True).fit(ROWS))
        store.save("anew", store.load("2").fit(ROWS))
        assert rows(store, lineage) == [("2", "1"), ("3", "1"), ("3", "2")]

        [(saved,)] = rows(store, "MATCH (m:Map {name: '1'}) RETURN m.saved")
        store.save("1", gs.SOM((3, 3)).fit(ROWS), replace=True)
        assert rows(store, lineage) == [("3", "2")]
        assert rows(store, "MATCH (m:Map {name: '2'}) RETURN m.parent, m.parent_saved") == [
            ("1", saved)
        ]


def test_prototypes_go_by_the_names_of_their_columns(location):
    names = ["CD4", "hits", "temp (°C)", "@rid", "cd4"]
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 5)), columns=names)
    som = gs.SOM((3, 2), scale=True).fit(gs.read_vectors(table, names))
    asked = "n.CD4, n.prototype_hits, n.`temp (°C)`, n.`prototype_@rid`, n.prototype_cd4"
    with gs.open_store(location) as store:
        store.save("a", som)
        store.save("wide", gs.Map.from_prototypes(np.ones((2, 101))))
        found = rows(store, f"MATCH (n:Node {{map: 'a'}}) RETURN {asked} ORDER BY n.id")
        [(keys,)] = rows(store, "MATCH (n:Node {map: 'wide', id: 0}) RETURN keys(n)")
    np.testing.assert_array_equal(found, som.map_.prototypes)
    assert "x0" not in keys
