"""What only a server can get wrong."""

import os
import traceback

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
