"""The embedded database follows the snapshots, cheaply, whatever happens to its file."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphsom_storage import StoreError, open_storage
from graphsom_storage.embedded import database, engine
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
    names, load = [], database._load

    def recording(engine, snapshot, advance):
        names.append(snapshot.manifest.name)
        return load(engine, snapshot, advance)

    monkeypatch.setattr(database, "_load", recording)
    return names


@pytest.mark.parametrize(
    ("file", "damage"),
    [
        ("*/Node_0.*", os.remove),
        ("*/Node_0.*", cut_short),
        ("*/Node_0.*", change_a_byte),
        ("contents.json", cut_short),
    ],
)
def test_a_damaged_database_is_built_again(storage, tmp_path, file, damage):
    damage(next(tmp_path.glob(f"database/{file}")))
    assert graph_seeds(storage) == {"a": 1}
    assert len(list(tmp_path.glob("database/*"))) == 2


def test_a_database_that_looks_untouched_but_does_not_open_is_built_again(storage, tmp_path):
    [path] = tmp_path.glob("database/*/dictionary.*")
    engine.stop_waiting()
    status = path.stat()
    path.write_bytes(b"\xff" * status.st_size)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert graph_seeds(storage) == {"a": 1}


def test_a_database_of_another_engine_is_built_again(storage, loaded, tmp_path):
    contents = tmp_path / "database" / "contents.json"
    contents.write_text(contents.read_text().replace("arcadedb", "another"))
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
    monkeypatch.setattr(database, "BATCH_ROWS", 5)
    write(storage, "b", seed=2)
    found = rows(storage, "MATCH (i:Item {map: 'b'})-[:MAPS_TO]->(n) RETURN i.id, n.id")
    assert sorted(found) == sorted((str(item), item % 5) for item in range(12))


def test_a_column_keeps_its_own_type_and_letter_case_in_each_map(storage):
    write(storage, "numbers", items=1, age=[9], Größe=[3])
    write(storage, "words", items=1, age=["old"], größe=[4])
    ages = "MATCH (i:Item) WHERE i.age = 9 OR i.age = 'old' RETURN i.map, i.Größe, i.größe"
    assert sorted(rows(storage, ages)) == [("numbers", 3, None), ("words", None, 4)]
    storage.delete("numbers")
    with pytest.raises(StoreError, match="did you mean 'größe'"):
        storage.query("MATCH (i:Item) RETURN i.Größe")


def test_a_build_reports_its_progress_up_to_its_total(storage):
    steps = []

    @contextmanager
    def progress(description, total):
        yield steps.append
        assert sum(steps) == total

    storage.progress = progress
    write(storage, "b", items=25_000)
    storage.query("RETURN 1")
    assert len(steps) > 6


def test_queries_of_several_threads_and_of_a_fork_get_their_own_answers(storage):
    def ask(number):
        return rows(storage, "MATCH (n:Node) RETURN count(n) * $k", k=number)[0][0]

    with ThreadPoolExecutor(3) as executor:
        assert list(executor.map(ask, range(12))) == list(range(0, 60, 5))
    if (child := os.fork()) == 0:
        os._exit(ask(2))
    assert ask(3) == 15
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 10


def test_a_column_does_not_shadow_the_property_of_an_edge(storage):
    write(storage, "b", items=1, count=["few"])
    write(storage, "c", items=1, seed=7, count=[0.5])
    cypher = (
        "MATCH (i:Item {map: 'c'})-[:MAPS_TO]->()-[e:LINK]->() RETURN DISTINCT i.count, e.count"
    )
    assert rows(storage, cypher) == [(0.5, 7)]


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
