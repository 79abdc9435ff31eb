"""What every store promises, tested on a folder and on a real server."""

import datetime as dt
import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from graphsom_storage import StoreError, open_storage
from tests.snapshots import graph_seeds, rows, seed_of, tables, write


@pytest.fixture
def storage(location):
    with open_storage(location) as storage:
        yield storage


def test_a_snapshot_is_read_back_by_another_connection(storage, location):
    write(storage, "a", seed=3)
    with open_storage(location) as other:
        assert other.names() == ["a"]
        assert "a" in other
        assert "b" not in other
        assert seed_of(other, "a") == 3
        assert list(other.read("a", {"links"}.__contains__)[1]) == ["links"]


def test_a_table_can_come_in_pieces_and_span_many_chunks(storage):
    values = np.random.default_rng(0).random(200_000)
    with storage.write("a") as draft:
        for piece in np.split(values, 4):
            draft.append("values", pa.table({"x": piece}))
    manifest, found = storage.read("a")
    assert manifest.tables["values"]["rows"] == len(values)
    np.testing.assert_array_equal(found["values"]["x"], values)


def test_the_graph_holds_the_values_of_the_tables(storage):
    write(storage, "a", seed=1)
    write(storage, "b", seed=2)
    expected = tables(2)
    found = rows(
        storage,
        "MATCH (a:Node {map: $m})-[e:LINK]->(b) RETURN a.id, b.id, e.weight, e.count",
        m="b",
    )
    assert sorted(found) == sorted(tuple(row.values()) for row in expected["links"].to_pylist())
    found = rows(storage, "MATCH (i:Item {map: 'b', id: '7'})-[e]->(n) RETURN e.error, n.prototype")
    assert found == [
        (expected["items"]["error"][7].as_py(), expected["nodes"]["prototype"][2].as_py())
    ]
    found = rows(
        storage,
        "MATCH (:Sequence {map: 'b', label: 'forth'})-[v:VISITS]->(n) "
        "RETURN n.id, v.frames ORDER BY v.step",
    )
    assert found == [(0, 1), (1, 2), (2, 3), (3, 4), (4, 5)]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("(:Node {id: 10})-[:LINK]->(v)", [9, 10, 11]),
        ("(v)<-[e:LINK]-(:Node {id: 10})", [9, 10, 11]),
        ("(v {map: 'a'})-[:LINK]-(:Node {id: 10})", [9, 10, 11]),
        ("(:Item {id: '10'})-->(v)", [10]),
        ("(v)<--(:Item {id: '10'})", [10]),
        ("(:Item {id: '10'})--(v)", [10]),
        ("(:Item {id: '10'})-[:MAPS_TO]->()-[:LINK*1..2]->(v)", [8, 9, 10, 11]),
        ("(v)-[:MAPS_TO]->({id: 10})", ["10"]),
        ("(v:Node {id: 3}) WITH v MATCH (v)-[:LINK]->(w) WHERE (w)-[:LINK]->(v)", [3]),
    ],
)
def test_a_vertex_without_a_label_has_ids_of_the_right_type(storage, pattern, expected):
    write(storage, "a", nodes=12)
    found = storage.query(f"MATCH {pattern} RETURN DISTINCT v.id AS id ORDER BY id")
    assert found["id"].to_pylist() == expected


def test_a_taken_name_is_refused_unless_replaced(storage):
    write(storage, "a", seed=1)
    with pytest.raises(StoreError, match=r"'a' is taken.*replace"):
        write(storage, "a", seed=2)
    assert graph_seeds(storage) == {"a": 1}
    write(storage, "a", seed=2, replace=True)
    assert seed_of(storage, "a") == 2
    assert graph_seeds(storage) == {"a": 2}


def test_a_name_taken_during_the_write_is_refused(storage):
    with pytest.raises(StoreError, match="taken"), storage.write("a"):
        write(storage, "a", seed=1)
    assert seed_of(storage, "a") == 1


def test_a_write_that_fails_changes_nothing(storage):
    write(storage, "a", seed=1)

    def fail(name):
        with storage.write(name, replace=True) as draft:
            draft.append("maps", tables(2)["maps"])
            raise KeyboardInterrupt

    for name in "ab":
        with pytest.raises(KeyboardInterrupt):
            fail(name)
    assert storage.names() == ["a"]
    assert seed_of(storage, "a") == 1
    assert graph_seeds(storage) == {"a": 1}


def test_delete_removes_one_snapshot(storage):
    write(storage, "a", seed=1)
    write(storage, "b", seed=2)
    assert graph_seeds(storage) == {"a": 1, "b": 2}
    storage.delete("a")
    assert storage.names() == ["b"]
    assert graph_seeds(storage) == {"b": 2}
    storage.delete("b")
    assert graph_seeds(storage) == {}


def test_names_are_text(storage):
    names = [
        "../x",
        "/",
        ".",
        'it\'s "q" `',
        "карта",
        "Map",
        "map",
        "é",
        "e\u0301",
        "nul",
        "я" * 999,
    ]
    for seed, name in enumerate(names):
        write(storage, name, seed)
    assert storage.names() == sorted(names)
    assert [seed_of(storage, name) for name in names] == list(range(len(names)))
    storage.delete("Map")
    assert graph_seeds(storage) == {name: seed for seed, name in enumerate(names) if name != "Map"}


@pytest.mark.parametrize("name", ["", " ", "a\nb", "\x1b[2J", "\udc80", "x" * 1001, 5, None])
def test_what_cannot_be_a_name_is_refused(storage, name):
    with pytest.raises(StoreError, match="a name must be text"):
        write(storage, name)
    assert name not in storage


@pytest.mark.parametrize("action", ["read", "manifest", "delete"])
def test_an_unknown_name_lists_the_names_there_are(storage, action):
    write(storage, "a")
    write(storage, "b")
    with pytest.raises(StoreError, match=r"no 'c' in .* holds 'a', 'b'"):
        getattr(storage, action)("c")


def test_bad_cypher_gives_the_message_of_the_engine_on_one_line(storage):
    write(storage, "a")
    with pytest.raises(StoreError, match=r"(?i)^[^\n]*(syntax error|parser exception)[^\n]*$"):
        storage.query("MATCH (n RETURN n")
    assert graph_seeds(storage) == {"a": 0}


def test_a_query_that_would_change_the_graph_is_refused(storage):
    write(storage, "a")
    with pytest.raises(StoreError, match="DETACH would change the graph"):
        storage.query("MATCH (n:Node) DETACH DELETE n")
    assert graph_seeds(storage) == {"a": 0}


def test_a_change_that_the_check_misses_is_not_kept(storage, monkeypatch):
    write(storage, "a")
    monkeypatch.setattr("graphsom_storage.guard._CHANGING", set())
    with suppress(StoreError):
        storage.query("MATCH (n:Node) DETACH DELETE n RETURN 1")
    assert graph_seeds(storage) == {"a": 0}


def test_the_shortest_path_along_a_chain_of_100_nodes(storage):
    write(storage, "chain", nodes=100)
    ends = "MATCH (a:Node {map: 'chain', id: 0}), (b:Node {map: 'chain', id: 99})"
    path = "shortestPath((a)-[:LINK*]->(b))"
    assert rows(storage, f"{ends} MATCH p = {path} RETURN length(p)") == [(99,)]


def test_columns_keep_their_types(storage):
    moment = dt.datetime(2020, 2, 29, 1, 2, 3, 4)
    columns = {
        "flag": ([True, None], True),
        "small": (pa.array([-7, None], pa.int8()), -7),
        "huge": (pa.array([2**64 - 1, None], pa.uint64()), str(2**64 - 1)),
        "real": ([0.1, None], 0.1),
        "price": ([Decimal("1.50"), None], 1.5),
        "day": ([moment.date(), None], moment.date()),
        "moment": (pa.array([moment, None], pa.timestamp("ns", "Asia/Tokyo")), moment),
        "kind": (pa.array(["x'`\\\n", None]).dictionary_encode(), "x'`\\\n"),
        "tags": ([["p", "q"], None], "['p', 'q']"),
        "wait": ([dt.timedelta(minutes=5), None], "0:05:00"),
        "void": ([None, None], None),
        "a `b`.c) ": ([1, None], 1),
        "Возраст": ([30, None], 30),
    }
    write(storage, "a", items=2, **{name: values for name, (values, _) in columns.items()})
    returned = ", ".join(f"i.`{name.replace('`', '``')}`" for name in columns)
    first, second = rows(storage, f"MATCH (i:Item) RETURN {returned} ORDER BY i.id")
    assert first == tuple(expected for _, expected in columns.values())
    assert set(second) == {None}


def test_a_column_may_have_another_type_in_another_map(storage):
    write(storage, "numbers", items=3, age=[9, 10, 11])
    older = "MATCH (i:Item {map: 'numbers'}) WHERE i.age > 9 RETURN i.age ORDER BY i.age"
    assert rows(storage, older) == [(10,), (11,)]
    write(storage, "words", items=3, age=["young", "old", "old"])
    write(storage, "reals", items=3, age=[0.5, 1.5, math.inf])
    assert storage.query(older).to_pydict() == {"i.age": [10, 11]}
    assert rows(storage, "MATCH (i:Item {age: 'old', map: $m}) RETURN count(i)", m="words") == [
        (2,)
    ]
    assert rows(storage, "MATCH (i:Item) WHERE i.map = 'reals' RETURN min(i.age)") == [(0.5,)]
    storage.delete("words")
    storage.delete("reals")
    assert rows(storage, older) == [(10,), (11,)]


def test_parameters_may_be_numpy_values_and_sums_are_integers(storage):
    write(storage, "a")
    table = storage.query(
        "MATCH (n:Node) WHERE n.id IN $ids AND n.id > $least RETURN sum(n.id) AS total",
        {"ids": np.arange(4), "least": np.int32(1)},
    )
    assert table == pa.table({"total": [5]})


def test_whole_vertices_and_paths_can_be_returned(storage):
    write(storage, "a")
    [(node, path)] = rows(storage, "MATCH p = (:Map)-[:HAS]->(n:Node {id: 2}) RETURN n, p")
    assert (node["map"], node["id"]) == ("a", 2)
    assert len(path) == 2
    [(path,)] = rows(storage, "MATCH p = (:Item {id: '7'})-->() RETURN p")
    assert [vertex["id"] for vertex in path["nodes"]] == ["7", "2"]


def test_writers_and_readers_of_one_name_see_whole_snapshots(storage):
    write(storage, "a")

    def replace_and_read(first):
        for seed in range(first, first + 4):
            write(storage, "a", seed, replace=True)
            seed_of(storage, "a")

    with ThreadPoolExecutor(3) as executor:
        list(executor.map(replace_and_read, [10, 20, 30]))
    assert seed_of(storage, "a") in (13, 23, 33)
    assert graph_seeds(storage) == {"a": seed_of(storage, "a")}
