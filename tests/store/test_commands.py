"""``graphsom query``, ``list``, ``info``, ``delete`` and ``export``."""

import json
import subprocess
import sys

import networkx
import pytest

import graphsom as gs
from tests.command import run
from tests.snapshots import files
from tests.store.every_kind import fitted


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GRAPHSOM_STORE", raising=False)
    store = gs.open_store()
    store.save("rows", *fitted("som"))
    store.save("takes", *fitted("time"))
    return store


def test_query_prints_in_each_format_and_takes_parameters():
    cypher = (
        "MATCH (n:Node {map: $m}) WHERE n.id < $cypher RETURN n.id, '=' + n.map AS m ORDER BY n.id"
    )
    command = ["query", cypher, "--param", "m=rows", "--param", "cypher=2"]
    assert run(*command).out.split() == ["n.id", "m", "0", "=rows", "1", "=rows"]
    assert run(*command, "--format", "csv").out.splitlines()[1] == '0,"\'=rows"'
    assert json.loads(run(*command, "--format", "json").out)[1] == {"n.id": 1, "m": "=rows"}


def test_a_map_may_be_named_by_a_number(store):
    store.save("2024", fitted("map")[0])
    cypher = "MATCH (n:Node {map: $m}) RETURN count(n)"
    assert run("query", cypher, "--param", 'm="2024"').out.split()[-1] == "6"


def test_list_and_info():
    listed = json.loads(run("list", "--format", "json").out)
    counts = [(row["name"], row["kind"], row["items"], row["sequences"]) for row in listed]
    assert counts == [("rows", "SOM", 60, 0), ("takes", "TimeSOM", 0, 6)]
    info = json.loads(run("info", "rows", "--format", "json").out)
    assert info["edges"] == len(fitted("som")[0].map_.edges)
    assert (info["columns"], info["metadata"]) == (["x", "y", "z"], {"site": "text"})
    assert (info["settings"]["shape"], info["settings"]["scale"]) == ([3, 2], True)
    assert "3x2 hexagonal" in run("info", "rows").out


def test_delete_and_export(store):
    assert run("export", "takes", "takes.graphml").status == 0
    assert len(networkx.read_graphml("takes.graphml")) == 6
    assert run("delete", "takes").status == 0
    assert store.names() == ["rows"]


def test_a_damaged_model_is_named_and_the_others_are_listed_and_queried(tmp_path):
    next(tmp_path.glob("maps/snapshots/rows-*/*/manifest.json")).write_text("")
    for command in (["list"], ["query", "MATCH (m:Map) RETURN m.name, m.kind"]):
        result = run(*command)
        assert result.status == 0
        assert "TimeSOM" in result.out
        assert "'rows' is damaged" in result.err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["info", "other"], "no 'other' in maps, which holds 'rows', 'takes'"),
        (["delete", "Rows"], "holds 'rows', 'takes'"),
        (["export", "other", "out.csv"], "holds 'rows', 'takes'"),
        (["query", "MATCH (n RETURN n"], "syntax error"),
        (["query", "MATCH (n:Node) SET n.hits = 0"], "SET would change the graph"),
        (["query", "COPY (RETURN 1) TO 'out.csv'"], "starts with MATCH.*not 'COPY'"),
        (["query", "RETURN $x", "--param", "x"], "NAME=VALUE"),
        (["query", "RETURN 1", "--store", "elsewhere"], "no store at elsewhere"),
        (["list", "--store", "."], "not a graphsom store"),
    ],
)
def test_a_mistake_is_one_line_and_changes_no_model(tmp_path, command, message):
    before = files(tmp_path / "maps" / "snapshots")
    result = run(*command)
    assert (result.status, result.out, len(result.err.splitlines())) == (1, "", 1)
    assert result.error_matches(message)
    assert files(tmp_path / "maps" / "snapshots") == before
    assert [path.name for path in tmp_path.iterdir()] == ["maps"]


def test_a_query_loads_no_training_code():
    code = (
        "import sys, graphsom; graphsom.open_store().query('RETURN 1');"
        "print({'numba', 'sklearn', 'dask', 'igraph'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
