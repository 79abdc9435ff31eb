"""The embedded database follows the snapshots, cheaply, whatever happens to its file."""

import os
import signal
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphsom_storage import StoreError, open_storage
from graphsom_storage.embedded import database, loader
from graphsom_storage.schema import RESERVED, metadata_names
from tests.snapshots import change_a_byte, cut_short, graph_seeds, rows, write


@pytest.fixture
def storage(tmp_path):
    storage = open_storage(tmp_path)
    write(storage, "a", seed=1)
    assert graph_seeds(storage) == {"a": 1}
    return storage


@pytest.fixture
def loaded(monkeypatch):
    """The names of the snapshots that are copied into a database from now on."""
    names, add = [], loader.add

    def recording(connection, snapshots, properties):
        names.extend(snapshot.manifest.name for snapshot in snapshots.values())
        add(connection, snapshots, properties)

    monkeypatch.setattr(loader, "add", recording)
    return names


@pytest.mark.parametrize(
    ("file", "damage"),
    [
        ("*.lbug", os.remove),
        ("*.lbug", cut_short),
        ("*.lbug", change_a_byte),
        ("contents.json", cut_short),
    ],
)
def test_a_damaged_database_is_built_again(storage, tmp_path, file, damage):
    damage(next(tmp_path.glob(f"database/{file}")))
    assert graph_seeds(storage) == {"a": 1}
    assert len(list(tmp_path.glob("database/*"))) == 2


def test_a_database_that_looks_untouched_but_does_not_open_is_built_again(storage, tmp_path):
    [path] = tmp_path.glob("database/*.lbug")
    status = path.stat()
    path.write_bytes(b"\xff" * status.st_size)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert graph_seeds(storage) == {"a": 1}


def test_a_database_of_another_engine_is_built_again(storage, loaded, tmp_path):
    contents = tmp_path / "database" / "contents.json"
    contents.write_text(contents.read_text().replace(database.BUILDER, "another"))
    assert graph_seeds(storage) == {"a": 1}
    assert loaded == ["a"]


def test_a_small_change_to_a_large_store_loads_only_what_changed(storage, loaded):
    write(storage, "large", items=2000, age=range(2000))
    count = "MATCH (i:Item)-[:MAPS_TO]->() RETURN count(*)"
    assert rows(storage, count) == [(2012,)]
    write(storage, "small", items=1, age=["old"])
    assert rows(storage, count) == [(2013,)]
    write(storage, "small", items=2, replace=True)
    storage.delete("a")
    assert rows(storage, count) == [(2002,)]
    assert rows(storage, "MATCH (i:Item) RETURN max(i.age)") == [(1999,)]
    assert loaded == ["large", "small", "small"]


def test_tables_longer_than_a_batch(storage, monkeypatch):
    monkeypatch.setattr(loader, "BATCH_ROWS", 5)
    monkeypatch.setattr(loader, "BATCH_BYTES", 200)
    write(storage, "b", seed=2)
    found = rows(storage, "MATCH (i:Item {map: 'b'})-[:MAPS_TO]->(n) RETURN i.id, n.id")
    assert sorted(found) == sorted((str(item), item % 5) for item in range(12))


def test_a_column_of_two_types_needs_a_map_or_a_type(storage):
    write(storage, "numbers", items=1, Age=[9], age_text=[True])
    write(storage, "words", items=1, age=["old"])
    with pytest.raises(StoreError, match=r"age_integer \(in 'numbers'\) or age_text_ \(in 'words'"):
        storage.query("MATCH (i:Item) RETURN i.age")
    assert rows(storage, "MATCH (i:Item) RETURN max(i.age_integer), max(i.age_text_)") == [
        (9, "old")
    ]
    through_an_edge = "MATCH (i)-[:MAPS_TO]->(n {map: 'numbers'}) RETURN i.Age"
    assert storage.query(through_an_edge).to_pydict() == {"i.Age": [9]}


def test_maps_may_spell_a_column_in_different_case(storage):
    write(storage, "b", items=1, Äge=[1], Size=[3])
    write(storage, "c", items=1, äge=[2], size=[4])
    assert rows(storage, "MATCH (i:Item) RETURN sum(i.äge), sum(i.SIZE)") == [(3, 7)]
    assert rows(storage, "MATCH (i:Item {map: 'b'}) RETURN i")[0][0]["Size"] == 3
    storage.delete("b")
    assert rows(storage, "MATCH (i:Item {map: 'c'}) RETURN i.äge, i.size") == [(2, 4)]


def test_a_column_does_not_shadow_the_property_of_an_edge(storage):
    write(storage, "b", items=1, count=["few"])
    write(storage, "c", items=1, seed=7, count=[0.5])
    cypher = (
        "MATCH (i:Item {map: 'c'})-[:MAPS_TO]->()-[e:LINK]->() RETURN DISTINCT i.count, e.count"
    )
    assert rows(storage, cypher) == [(0.5, 7)]


def test_the_nodes_along_a_path_have_integer_ids(storage):
    cypher = (
        "MATCH p = (a:Node {id: 0})-[:LINK* SHORTEST]->(b {id: 3}) "
        "RETURN properties(nodes(p), 'id')"
    )
    assert rows(storage, cypher) == [([0, 1, 2, 3],)]


def test_ctrl_c_stops_a_query(storage):
    write(storage, "b", items=3000)
    threading.Timer(1, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        storage.query("MATCH (a:Item), (b:Item), (c:Item) RETURN max(a.id + b.id + c.id)")


COLUMNS = st.dictionaries(
    st.sampled_from(["x", "Y", "x_text"]), st.sampled_from([7, 0.5, "seven"]), max_size=3
)


@settings(max_examples=3)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.none() | COLUMNS), min_size=5, max_size=6))
def test_the_graph_follows_any_run_of_saves_and_deletions(tmp_path_factory, steps):
    storage = open_storage(tmp_path_factory.mktemp("steps"))
    write(storage, "large", items=2000, x=[7] * 2000)
    held = {"large": {"x": 7}}
    for name, columns in steps:
        if columns is not None:
            write(storage, name, replace=True, **{k: [v] * 12 for k, v in columns.items()})
            held[name] = columns
        elif held.pop(name, None) is not None:
            storage.delete(name)
        found = rows(storage, "MATCH (i:Item)-[:MAPS_TO]->(n) RETURN n.map, count(*)")
        assert dict(found) == dict.fromkeys(held, 12) | {"large": 2000}
        for map_name, values in held.items():
            returned = "".join(f", i.{column}" for column in values)
            cypher = f"MATCH (i:Item {{map: $m}}) RETURN DISTINCT i.map{returned}"
            assert rows(storage, cypher, m=map_name) == [(map_name, *values.values())]


@given(st.lists(st.sampled_from(["id", "ID", "meta_id", "map", "x", "X", "_id", "", "@rid"])))
def test_metadata_names_are_free_distinct_and_changed_only_when_they_must_be(columns):
    names = metadata_names(columns)
    lowered = {name.lower() for name in names}
    assert len(lowered) == len(columns)
    assert not lowered & RESERVED
    assert all(
        name[0].isalnum() and name.endswith(c) for name, c in zip(names, columns, strict=True)
    )
    if "meta_id" in columns:
        assert names[columns.index("meta_id")] == "meta_id"
