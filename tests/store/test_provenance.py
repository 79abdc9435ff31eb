"""A model knows what it was trained on, and which saved model it came from."""

import functools
import http.server
import threading

import numpy as np
import pytest

import graphsom as gs
from tests.store.every_kind import FRAMES, KINDS, ROWS, TABLE, WORDS, fitted

ESTIMATORS = [kind for kind in KINDS if kind != "map"]


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_every_estimator_counts_its_rows_and_names_no_source_for_data_in_memory(kind):
    model, data = fitted(kind)
    rows = len(data) if "median" in kind else getattr(data, "n_rows", len(data))
    assert model.provenance_ == {"rows": rows, "sources": []}


def test_every_kind_of_file_is_named_by_its_whole_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_parquet("rows.parquet")
    FRAMES.to_csv("frames.csv", index=False)
    np.save("matrix.npy", np.abs(ROWS[:, :1] - ROWS[:, 0]))
    np.save("log.npy", np.sin(np.arange(300.0) ** 2)[:, None])
    (tmp_path / "words.txt").write_text("\n".join(WORDS))
    rows = gs.read_vectors("rows.parquet", id="id", label="kind")
    frames = gs.read_sequences("frames.csv", sequence="take", order="frame", label="word")
    small = {"shape": (2, 2), "epochs": 1}
    for model, data, file in [
        (gs.SOM(**small, scale=True), rows[:30], "rows.parquet"),
        (gs.SOMClassifier(gs.SOM(**small)), rows, "rows.parquet"),
        (gs.MedianSOM(**small, metric="cityblock"), rows, "rows.parquet"),
        (gs.TimeSOM(**small), rows, "rows.parquet"),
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
    assert store.load("a").provenance_["sources"] == [f"http://{place}"]
    assert not any(b"hush" in path.read_bytes() for path in tmp_path.glob("maps/**/*.json"))


def test_portions_add_up_and_only_further_training_keeps_the_parent(tmp_path):
    store = gs.open_store(tmp_path)
    store.save("first", gs.SOM((2, 2)).partial_fit(ROWS[:20]).partial_fit(ROWS[20:]))
    more = store.load("first").partial_fit(ROWS[:5]).provenance_
    assert (more["rows"], more["parent"]) == (65, "first")
    warm = store.load("first").set_params(warm_start=True).fit(ROWS[:5]).provenance_
    assert (warm["rows"], warm["parent"]) == (5, "first")
    assert store.load("first").fit(ROWS).provenance_ == {"rows": 60, "sources": []}
