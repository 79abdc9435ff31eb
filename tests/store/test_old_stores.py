"""Stores written by earlier versions still open, predict the same and answer queries."""

import json
import shutil

import pandas as pd
import pytest

import graphsom as gs
from graphsom_storage.schema import EDGES, ELEMENTS
from graphsom_storage.snapshot import FORMAT
from tests.store.every_kind import FRAMES, KINDS, TABLE, answers, length_gap, live_log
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


@pytest.mark.parametrize("number", [1, 2])
def test_its_graph_is_whole_even_beside_the_database_of_the_former_engine(tmp_path, number):
    folder = shutil.copytree(FORMATS / str(number) / "store", tmp_path / "store")
    (file := folder / "database" / "former.lbug").parent.mkdir()
    file.write_bytes(b"LBUG")
    versions = {path.name: {"slot": 0} for path in folder.glob("snapshots/*/*-*")}
    contents = {"file": file.name, "stamp": [4, file.stat().st_mtime_ns], "snapshots": versions}
    contents |= {"builder": "3 ladybug 0.22.0", "next_slot": 1, "deleted_rows": 0}
    file.with_name("contents.json").write_text(json.dumps(contents))

    store = gs.open_store(folder)
    for element in ELEMENTS:
        pattern = f"()-[x:{element.label}]->()" if element in EDGES else f"(x:{element.label})"
        [[count]] = store.query(f"MATCH {pattern} RETURN count(x)").to_pydict().values()
        assert count == sum(len(store.table(name, element.table)) for name in store.names())
    assert not file.exists()
    asked = "MATCH (m:Map {name: 'som'})-->(n) RETURN m.epochs, m.saved.year > 2000, m.rows, n.y"
    expected = [(2, True, None, y) for y in store.load_map("som").prototypes[:, 1]]
    assert sorted(tuple(row.values()) for row in store.query(asked).to_pylist()) == sorted(expected)
    assert store.load("som").partial_fit(TABLE).provenance_["rows"] is None


@pytest.mark.parametrize("number", range(3, FORMAT + 1))
def test_its_monitor_goes_on_where_it_stopped(tmp_path, number):
    store = gs.open_store(shutil.copytree(FORMATS / str(number) / "service", tmp_path / "store"))
    live, log = store.load("live"), live_log()
    live.push(log[1200:].assign(b=log.b + 30 * (log.index >= 1300) + 30 * (log.index >= 1400)))
    alarms = live.alarms
    assert alarms[["id", "closed", "accepted"]].values.tolist() == [
        [1, True, True],
        [2, True, False],
    ]
    assert abs(alarms.start[1] - log["at"][900]) <= pd.Timedelta("3min")
    assert (len(live.segments), live.segments.state_name[0]) == (15, "low")
