"""A real Bolt server for tests: ArcadeDB, from its wheel, on loopback."""

import json
import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import neo4j
import pytest

from graphsom_storage import open_storage

HOST = "127.0.0.1"
SERVE = """
import arcadedb, json, sys, threading
with arcadedb.create_server(sys.argv[1], sys.argv[2], json.loads(sys.argv[3])):
    threading.Event().wait()
"""


def free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def bolt_server(folder):
    """Yield the server's address, and the environment that lets a store log in."""
    port, password = free_port(), secrets.token_hex(12)
    settings = {
        "host": HOST,
        "http_port": free_port(),
        "server.defaultDatabases": "maps[]",
        "server.plugins": "Bolt:com.arcadedb.bolt.BoltProtocolPlugin",
        "bolt.host": HOST,
        "bolt.port": port,
    }
    command = [sys.executable, "-c", SERVE, folder, password, json.dumps(settings)]
    environment = os.environ | {"ARCADEDB_LOG_DIR": str(folder)}
    address, log = f"bolt://{HOST}:{port}", folder / "output.txt"
    with log.open("w") as output:
        server = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=output
        )
    try:
        _wait_for(server, address, ("root", password), log)
        yield (
            address,
            {"NEO4J_USERNAME": "root", "NEO4J_PASSWORD": password, "NEO4J_DATABASE": "maps"},
        )
    finally:
        server.kill()
        server.wait()


def _wait_for(server, address, login, log):
    deadline = time.monotonic() + 180
    while server.poll() is None and time.monotonic() < deadline:
        try:
            with neo4j.GraphDatabase.driver(address, auth=login) as driver:
                with driver.session(database="maps") as session:
                    session.run("RETURN 1").consume()
                return
        except (neo4j.exceptions.DriverError, neo4j.exceptions.Neo4jError):
            time.sleep(0.2)
    raise RuntimeError(f"the Bolt server did not start:\n{log.read_text()}")


@pytest.fixture(scope="session")
def running_server(tmp_path_factory):
    with bolt_server(tmp_path_factory.mktemp("bolt")) as server:
        yield server


@pytest.fixture
def server_address(running_server, monkeypatch):
    """The address of a server that holds no map, with its login in the environment."""
    address, environment = running_server
    for variable, value in environment.items():
        monkeypatch.setenv(variable, value)
    with open_storage(address) as storage:
        yield address
        for name in storage.names():
            storage.delete(name)


@pytest.fixture(params=["folder", "bolt"])
def location(request, tmp_path):
    """Each kind of store in turn, empty."""
    if request.param == "bolt":
        return request.getfixturevalue("server_address")
    return str(tmp_path / "maps")
