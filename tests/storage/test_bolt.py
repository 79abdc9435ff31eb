"""What only a server can get wrong."""

import os
import traceback
from types import SimpleNamespace
from unittest.mock import Mock, create_autospec

import neo4j
import pytest

from graphsom_storage import DamageError, StoreError, open_storage
from graphsom_storage.bolt import statements
from tests.bolt_server import HOST, free_port
from tests.snapshots import graph_seeds, seed_of, write

SECRET = "not-for-messages"


@pytest.fixture
def run_directly(server_address):
    login = (os.environ["NEO4J_USERNAME"], os.environ["NEO4J_PASSWORD"])
    with neo4j.GraphDatabase.driver(server_address, auth=login) as driver:
        yield lambda cypher: driver.execute_query(cypher, database_="maps").records


def refusal(address):
    with pytest.raises(StoreError) as raised:
        open_storage(address)
    return "".join(traceback.format_exception(raised.value))


def test_a_wrong_password_is_not_repeated(server_address, monkeypatch):
    monkeypatch.setenv("NEO4J_PASSWORD", SECRET)
    message = refusal(server_address)
    assert "refused the login" in message
    assert SECRET not in message


@pytest.mark.parametrize(
    "address", ["bolt://me:{0}@{1}", "bolt://{1}?password={0}", "bolt://me:{0}", "http://{1}/{0}"]
)
def test_a_password_in_the_address_is_not_repeated(server_address, address):
    assert SECRET not in refusal(address.format(SECRET, server_address.removeprefix("bolt://")))


def test_a_server_that_is_down_is_named():
    address = f"bolt://{HOST}:{free_port()}"
    assert f"cannot open the store in {address}" in refusal(address)


def test_a_save_that_breaks_off_on_the_server_changes_nothing(server_address, monkeypatch):
    def break_off_at_the_edges(snapshot, element):
        if element.label == "LINK":
            raise KeyboardInterrupt
        return keyed_rows(snapshot, element)

    keyed_rows = statements._keyed_rows
    with open_storage(server_address) as storage:
        write(storage, "a", seed=1)
        monkeypatch.setattr(statements, "_keyed_rows", break_off_at_the_edges)
        with pytest.raises(KeyboardInterrupt):
            write(storage, "a", seed=2, replace=True)
        assert seed_of(storage, "a") == 1
        assert graph_seeds(storage) == {"a": 1}


def test_a_damaged_snapshot_is_named_and_the_others_open(server_address, run_directly):
    with open_storage(server_address) as storage:
        write(storage, "a")
        write(storage, "b", seed=2)
        run_directly("MATCH (c:GraphsomChunk {name: 'a', table: 'links'}) DELETE c")
        with pytest.raises(DamageError, match="'a' is damaged"):
            storage.read("a")
        assert seed_of(storage, "b") == 2


def test_deleting_takes_all_of_ours_and_nothing_else(server_address, run_directly):
    with open_storage(server_address) as storage:
        write(storage, "a")
        run_directly("CREATE (:Item {map: 'a', owner: 'the user'})")
        storage.delete("a")
    assert [row[0] for row in run_directly("MATCH (v) RETURN v.owner")] == ["the user"]
    run_directly("MATCH (v) DELETE v")


@pytest.mark.parametrize("replace", [False, True])
def test_a_constraint_of_the_users_is_not_blamed_on_the_name(server_address, run_directly, replace):
    run_directly("CREATE CONSTRAINT theirs FOR (i:Item) REQUIRE i.serial IS UNIQUE")
    try:
        with open_storage(server_address) as storage:
            with pytest.raises(StoreError, match=r"^cannot save 'a' in .*breaks a constraint"):
                write(storage, "a", replace=replace, serial=[7] * 12)
            assert storage.names() == []
    finally:
        run_directly("DROP CONSTRAINT theirs")


def test_an_index_that_another_first_save_creates_just_then(server_address, monkeypatch):
    """Neo4j raises this in the one that loses the race, for all its IF NOT EXISTS."""
    run, lost = statements._run, set()

    def losing_each_race_once(transaction, cypher, **parameters):
        if "IF NOT EXISTS" in cypher and cypher not in lost:
            lost.add(cypher)
            raise neo4j.exceptions.ClientError("An equivalent index already exists")
        run(transaction, cypher, **parameters)

    monkeypatch.setattr(statements, "_run", losing_each_race_once)
    with open_storage(server_address) as storage:
        write(storage, "a", seed=1)
        assert lost
        assert graph_seeds(storage) == {"a": 1}


@pytest.mark.parametrize("sign", ["blank", "error"])
def test_a_load_that_a_replacement_overtakes_starts_again(server_address, monkeypatch, sign):
    """Neo4j shows a vertex that goes during a query as blank, or fails the query."""
    download = statements.download

    def overtaken(session, snapshot, table):
        monkeypatch.setattr(statements, "download", download)
        write(storage, "a", seed=2, replace=True)
        if sign == "error":
            raise neo4j.exceptions.ClientError("Node with id 7 has been deleted")
        download(SimpleNamespace(run=lambda *_, **__: [(None, None)]), snapshot, table)

    with open_storage(server_address) as storage:
        write(storage, "a", seed=1)
        monkeypatch.setattr(statements, "download", overtaken)
        assert seed_of(storage, "a") == 2


def test_a_chunk_without_its_bytes_is_damage(server_address, run_directly):
    with open_storage(server_address) as storage:
        write(storage, "a")
        run_directly("MATCH (c:GraphsomChunk {table: 'links'}) REMOVE c.bytes")
        with pytest.raises(DamageError, match=r"links\.parquet fails its checksum"):
            storage.read("a")


def test_the_server_is_given_the_time_limit(server_address, monkeypatch):
    class TimedOut(neo4j.exceptions.ClientError):
        code = "Neo.ClientError.Transaction.TransactionTimedOutClientConfiguration"

    begin = create_autospec(
        neo4j.Session.begin_transaction, side_effect=neo4j.Session.begin_transaction
    )
    monkeypatch.setattr(neo4j.Session, "begin_transaction", begin)
    monkeypatch.setattr(neo4j.Transaction, "run", Mock(side_effect=TimedOut))
    with open_storage(server_address, 7) as storage, pytest.raises(StoreError, match="after 7 s"):
        storage.query("RETURN 1")
    assert begin.call_args.kwargs == {"timeout": 7}
