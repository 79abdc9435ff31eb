import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import graphsom as gs
from graphsom_storage import DamageError
from tests.command import run
from tests.store.every_kind import fitted
from tests.store.make_fixture import FORMATS
from tests.store.test_untrusted_store import Forgery


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with gs.open_store("maps") as opened:
        opened.save("ramp", gs.Map.from_prototypes([[0.0], [1.0]]), data=[[0.1], [0.8]])
        yield opened


def test_it_writes_one_file_and_nothing_on_standard_output(tmp_path):
    result = run("report", "ramp", "--out", "ramp.html")
    assert (result.status, result.out) == (0, "")
    assert "<h1>ramp</h1>" in (tmp_path / "ramp.html").read_text("utf-8")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["maps", "ramp.html"]


@pytest.mark.parametrize(
    ("name", "out", "message"),
    [
        ("absent", "old.html", "absent"),
        ("templates", "old.html", "without a map"),
        ("ramp", "nowhere/new.html", "no folder nowhere"),
        ("ramp", "wine.csv", "must end in .html"),
    ],
)
def test_a_refusal_is_one_line_and_keeps_what_was_there(store, tmp_path, name, out, message):
    store.save("templates", gs.TemplateClassifier().fit(list(np.eye(4)[..., None]), [0, 0, 1, 1]))
    kept = [tmp_path / "old.html", tmp_path / "wine.csv"]
    for path in kept:
        path.write_text("old")
    result = run("report", name, "--out", out)
    assert result.status == 1
    assert result.error_matches(message)
    assert [path.read_text() for path in kept] == ["old", "old"]


def test_a_log_is_shown_with_both_models_and_its_signal_only_on_request(store, tmp_path):
    for kind in ("states", "detector"):
        store.save(kind, fitted(kind)[0])
    pd.DataFrame({"when": range(240), "level": fitted("states")[1][0][:, 0]}).to_csv(
        "a.csv", index=False
    )
    command = "report states detector --out a.html --data a.csv --order when".split()
    for values in ([], ["--values"]):
        result = run(*command, *values)
        html = (tmp_path / "a.html").read_text("utf-8")
        assert (result.status, "<h2>States" in html, "<h2>Alarms" in html) == (0, True, True)
        assert ('id="holds"' in html) == ("holds the data's values" in result.err) == bool(values)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("--values", "--data"),
        ("--order t", "--order says how to read --data"),
        ("ramp", "only one"),
    ],
)
def test_options_that_need_more_say_so(more, message):
    assert run("report", "ramp", "--out", "a.html", *more.split()).error_matches(message)


@pytest.mark.parametrize("kind", ["som", "time", "states", "detector"])
def test_a_damaged_graph_is_named_or_does_no_harm(store, tmp_path, kind):
    store.save(kind, *fitted(kind))
    forgery, refused = Forgery(tmp_path / "maps", kind), 0
    read = "nodes items sequences visits segments alarms".split()
    for name, table in store.tables(kind, *read).items():
        for at, column in enumerate(table.column_names):
            texts = pa.array(["x"] * len(table))
            for spoiled in (table.drop_columns(column), table.set_column(at, column, texts)):
                forgery.restore()
                forgery.tables[name] = spoiled
                forgery.write()
                try:
                    gs.write_report(store, kind, tmp_path / "report.html")
                except DamageError as error:
                    refused += "in its graph" in str(error)
    assert refused > 5


@pytest.mark.parametrize(
    ("name", "finding"), [("time", "Fit"), ("states", "States"), ("detector", "Alarms")]
)
def test_a_store_of_an_earlier_format_is_reported(tmp_path, name, finding):
    with gs.open_store(shutil.copytree(FORMATS / "2" / "store", tmp_path / "old")) as old:
        gs.write_report(old, name, "old.html")
    assert f"<h2>{finding}</h2>" in (tmp_path / "old.html").read_text("utf-8")


def test_it_says_how_many_items_have_no_single_nearest_node(tmp_path):
    # Two close pairs, and five items that are equally far from everything.
    matrix = 1 - np.eye(9)
    matrix[[0, 1, 2, 3], [1, 0, 3, 2]] = 0.1
    median = gs.MedianSOM((2,)).fit(matrix)
    with gs.open_store(tmp_path / "maps") as store:
        store.save("hits", median, data=matrix)
        gs.write_report(store, "hits", tmp_path / "hits.html")
    assert "No single node is nearest to 5 of" in (tmp_path / "hits.html").read_text("utf-8")
