"""Stores written by earlier versions still open, predict the same and answer queries."""

import json
import shutil

import pytest

import graphsom as gs
from graphsom_storage.snapshot import FORMAT
from tests.store.every_kind import FRAMES, KINDS, answers, length_gap
from tests.store.make_fixture import FORMATS


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_store_of_this_format_opens(tmp_path, number):
    expected = json.loads((FORMATS / str(number) / "answers.json").read_text())
    store = gs.open_store(shutil.copytree(FORMATS / str(number) / "store", tmp_path / "store"))
    assert store.names() == sorted(expected)
    for name, answered in expected.items():
        data = KINDS[name].data()
        assert answers(store.load(name, [length_gap]), data) == answered, name
    placed = store.query("MATCH (:Item {map: 'som'})-->(n) RETURN n.id AS node ORDER BY node")
    assert placed["node"].to_pylist() == sorted(expected["som"])
    assert store.query("MATCH (m:Map) RETURN DISTINCT m.name").num_rows == len(expected)


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
@pytest.mark.parametrize("name", ["time", "median of sequences", "paths"])
def test_its_models_read_a_table_as_they_were_trained(tmp_path, number, name):
    expected = json.loads((FORMATS / str(number) / "answers.json").read_text())[name]
    store = gs.open_store(shutil.copytree(FORMATS / str(number) / "store", tmp_path / "store"))
    assert answers(store.load(name), FRAMES[FRAMES.columns[::-1]]) == expected
    store.save("again", store.load(name))
    assert answers(store.load("again"), FRAMES) == expected
