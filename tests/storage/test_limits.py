"""A query that would take the machine is refused or stopped, and says why."""

import sys
import time
from contextlib import suppress

import numpy as np
import psutil
import pytest

import graphsom as gs
from graphsom_storage import StoreError, memory
from graphsom_storage.cypher import Query
from graphsom_storage.embedded import engine
from graphsom_storage.guard import check_reads_only
from tests.command import run

ENDLESS = "MATCH (a:Node {id: 0})-[:LINK*30]->(b) RETURN count(*)"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    gs.open_store(folder).save("grid", gs.Map.from_prototypes(np.zeros((8, 8, 1))))
    return folder


@pytest.mark.parametrize(
    "pattern",
    [
        "(a)-[:LINK*]->(b)",
        "(a)<-[e:link * 2..]-(b)",
        "(a)-[*]-(b)",
        "(a)-[:MAPS_TO|`LINK`*.. {count: 1}]->(b)",
        "p = shortestPath((a)-[:LINK*]->(b)), (b)-[:LINK*]->(c)",
        "(a) WHERE EXISTS { (a)-[:LINK*]->() }",
    ],
)
def test_hops_without_a_bound_are_refused_before_any_store_is_asked(pattern):
    with pytest.raises(StoreError, match=r"the \* at character \d+ has no upper bound.*\*1\.\.3"):
        check_reads_only(Query(f"MATCH {pattern} RETURN a", {}))


@pytest.mark.parametrize(
    "pattern",
    [
        "(a)-[:LINK*3]->(b)",
        "(a)-[e:LINK*..3 WHERE e.count > 0]->(b)",
        "(a)-[:VISITS*]->(b)",
        "p = allShortestPaths((a:Node {map: 'a', id: 1})<-[*]-(b))",
        "p = ANY SHORTEST (a {map: 'a', id: 1})-[:LINK*]->(b)",
        "(a) WHERE a.id - [2 * a.id][0] < 0",
    ],
)
def test_hops_that_end_are_let_through(pattern):
    assert check_reads_only(Query(f"MATCH {pattern} RETURN a", {})) is None


def test_a_query_is_stopped_at_the_time_limit_and_the_store_goes_on(folder):
    store = gs.open_store(folder, timeout=0.2)
    with pytest.raises(StoreError, match=r"stopped after 0\.2 s.*--timeout"):
        store.query(ENDLESS)
    assert run("query", ENDLESS, "--store", folder, "--timeout", 0.1).error_matches("after 0.1 s")
    unlimited = gs.open_store(folder, timeout=None)
    assert unlimited.query("RETURN $timeout AS t", timeout=3).to_pylist() == [{"t": 3}]
    with pytest.raises(gs.InputError, match="timeout must be"):
        gs.open_store(folder, timeout=0)


@pytest.mark.parametrize(
    "cypher",
    [
        "MATCH p = (a:Node)-[:LINK*1..20]->(b) RETURN size(collect(p))",
        "MATCH (a:Node), (b:Node), (c:Node), (d:Node), (e:Node) RETURN a.id,b.id,c.id,d.id,e.id",
    ],
)
def test_a_query_is_stopped_within_a_containers_memory(folder, cypher, monkeypatch):
    limit = psutil.Process().memory_info().rss + 600 * 10**6
    monkeypatch.setattr(engine, "memory_limit", lambda: limit)
    engine.stop_waiting()
    with pytest.raises(StoreError, match=r"needs more than [23]\d\d MB"):
        gs.open_store(folder).query(cypher)


def engines():
    return [child for child in psutil.Process().children() if "worker.py" in child.cmdline()]


def test_the_engine_ends_with_its_query_its_store_or_a_short_wait(folder, monkeypatch):
    with gs.open_store(folder, timeout=0.5) as store:
        with pytest.raises(StoreError, match="stopped after"):
            store.query(ENDLESS)
        assert engines() == []
    with gs.open_store(folder) as store:
        store.query("RETURN 1")
        [first] = engines()
        store.query("RETURN 2")
        assert engines() == [first]
        assert first.net_connections() == []
    assert engines() == []
    monkeypatch.setattr(engine, "WAITING_SECONDS", 0.2)
    gs.open_store(folder).query("RETURN 1")
    assert psutil.wait_procs(engines(), timeout=60)[1] == []


def test_an_engine_that_died_while_it_waited_is_replaced(folder):
    store = gs.open_store(folder)
    store.query("RETURN 1")
    before = [*folder.glob("database/*")]
    engines()[0].kill()
    engine._waiting[next(iter(engine._waiting))][0]._reader.join()
    assert store.query("RETURN 2 AS two").to_pylist() == [{"two": 2}]
    assert [*folder.glob("database/*")] == before


def test_a_running_query_ends_when_its_caller_is_killed(folder):
    gs.open_store(folder).query("RETURN 1")
    caller = psutil.Popen([sys.executable, "-m", "graphsom", "query", ENDLESS, "--store", folder])
    while not any(sum(child.cpu_times()[:2]) > 1 for child in caller.children()):
        assert caller.poll() is None
        time.sleep(0.05)
    [child] = caller.children()
    caller.kill()
    caller.wait()
    with suppress(psutil.NoSuchProcess):
        for _ in range(1200):
            if child.status() == psutil.STATUS_ZOMBIE:
                return
            time.sleep(0.05)
        pytest.fail("the engine runs on")


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"memory.max": "1000"}, 1000),
        ("0::/job/step", {"job/memory.max": "2000", "job/step/memory.max": "max"}, 2000),
        ("4:memory:/docker/1f\n3:cpu:/", {"memory/memory.limit_in_bytes": "3000"}, 3000),
        ("0::/job", {"other/memory.max": "1000", "job/memory.max": "max"}, None),
    ],
)
def test_the_limit_is_that_of_the_nearest_container(
    tmp_path, monkeypatch, membership, files, expected
):
    for name, text in {"self": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "self")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    assert memory.memory_limit() == (expected or psutil.virtual_memory().total)
