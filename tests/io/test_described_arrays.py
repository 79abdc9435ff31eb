"""Arrays with ids, labels and metadata."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

import graphsom as gs
from tests.command import run

ROWS = np.random.default_rng(0).normal(size=(40, 3))
DOCS = pd.DataFrame(
    {"doc": [f"d{n}" for n in range(40)], "topic": [*"ab"] * 20, "title": [*"wxyz"] * 10}
)
TABLE = gs.read_vectors(DOCS.join(pd.DataFrame(ROWS).add_prefix("x")), id="doc", label="topic")
WAYS = {
    "joined": {"ids": DOCS.doc, "label": "topic", "metadata": DOCS[::-1]},
    "in order": {"id": "doc", "label": "topic", "metadata": DOCS},
    "apart": {"ids": [*DOCS.doc], "label": [*DOCS.topic], "metadata": DOCS[["title"]]},
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("form", [np.asarray, csr_array, lambda x: da.from_array(x, (15, 3))])
def test_an_array_is_assigned_as_the_table_with_the_same_columns_is(form, way):
    data = gs.read_vectors(form(ROWS), **WAYS[way])
    som, columns = gs.SOM((3, 2)).fit(data), ["id", "node", "error", "label", "title"]
    found, expected = som.map_.assign(data), som.map_.assign(TABLE)
    found = found.compute().reset_index(drop=True) if data.lazy else found
    pd.testing.assert_frame_equal(found[columns], expected[columns], check_dtype=False)
    assert np.array_equal(np.asarray(som.transform(data)), som.transform(TABLE))
    assert som.read(form(ROWS), **WAYS[way]).ids.tolist() == [*DOCS.doc]


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_the_store_and_the_report_have_what_describes_an_array(form, tmp_path):
    data = gs.read_vectors(form(ROWS), **WAYS["joined"])
    som = gs.SOM((3, 2), metric="cosine").fit(data)
    with gs.open_store(tmp_path / "maps") as store:
        store.save("docs", som, data)
        found = store.query("MATCH (i:Item {id: 'd7'}) RETURN i.label AS label, i.title AS title")
        gs.write_report(store, "docs", tmp_path / "docs.html", data, values=True)
    assert found.to_pylist() == [{"label": "b", "title": "z"}]


@given(st.permutations(range(40)))
def test_labels_follow_the_ids_or_without_them_the_positions(order):
    shuffled = DOCS.iloc[order]
    by_id = gs.read_vectors(ROWS, ids=DOCS.doc, label=shuffled.set_index("doc").title)
    assert by_id.labels.tolist() == [*DOCS.title]
    for keywords in ({"label": "title", "metadata": shuffled}, {"label": shuffled.title}):
        assert gs.read_vectors(ROWS, **keywords).labels.tolist() == [*shuffled.title]


def test_the_command_takes_a_table_beside_a_npy_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("rows.npy", ROWS)
    DOCS.to_csv("docs.csv", index=False)
    fit = "fit som rows.npy --metadata docs.csv --id doc --label topic --name docs --store maps"
    assert run(*fit.split()).status == 0
    assert run(*"assign docs rows.npy --out nodes.csv --store maps".split()).status == 0
    with gs.open_store("maps") as store:
        found = store.query("MATCH (i:Item {id: 'd7'}) RETURN i.label AS label")
    assert found.to_pylist() == [{"label": "b"}]


@pytest.mark.parametrize(
    ("source", "keywords", "message"),
    [
        (ROWS, {"label": [*"abc"]}, "there are 40 items and 3 labels"),
        (ROWS, {"ids": range(3)}, "there are 3 ids for 40 items"),
        (ROWS, {"ids": DOCS.topic}, "repeated ids"),
        (ROWS, {"metadata": DOCS[1:]}, "has 40 rows and its metadata has 39"),
        (ROWS, {"ids": DOCS.doc, "metadata": DOCS[1:]}, "no row for id 'd0'"),
        (ROWS, {"label": "topic"}, "no column 'topic'.*metadata="),
        (ROWS, {"id": "doc"}, "no column 'doc'"),
        (pd.DataFrame(ROWS), {"ids": DOCS.doc}, "name those for id= and label="),
    ],
)
def test_what_does_not_fit_the_rows_is_named(source, keywords, message):
    with pytest.raises(gs.InputError, match=message):
        gs.read_vectors(source, **keywords)
