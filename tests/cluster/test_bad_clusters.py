import os
import socket
import threading
import time
from pathlib import Path

import dask.array as da
import pytest
from distributed import Client

import graphsom as gs
from graphsom.engine import Partitions, add
from graphsom.engine.cluster import connect
from graphsom.engine.scheduler import active_client
from graphsom.errors import ClusterError, InputError
from tests.cluster.processes import Cluster

# With -S, Python reads no .pth file, and so finds the libraries but not an editable graphsom.
WITHOUT_GRAPHSOM = {"python_options": ["-S"], "python_path": Path(da.__file__).parents[2]}


def sum_of_squares():
    return Partitions(range(5)).map(pow, 2).reduce(add)


@pytest.fixture
def own_cluster(tmp_path):
    """A scheduler with no workers, which the test may ruin."""
    with Cluster(tmp_path) as running:
        yield running


def test_connect_makes_the_cluster_active_for_the_block_alone(cluster):
    with connect(cluster.address):
        assert active_client().scheduler.address == cluster.address
    with connect(None):
        assert active_client() is None


def test_an_unreachable_scheduler_fails_within_seconds_and_is_named():
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed_port.getsockname()[1]}"
        with pytest.raises(ClusterError, match=f"no Dask scheduler answers at {address}") as raised:
            connect(address).__enter__()
    assert "after 5 s" in str(raised.value.__cause__)  # Dask's own wait is 30 s.
    assert active_client() is None


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:port", "pigeon://127.0.0.1:1", "127.0.0.1"])
def test_a_malformed_address_is_named(address):
    with pytest.raises(ClusterError, match=address):
        connect(address).__enter__()
    assert active_client() is None


def test_a_job_waits_for_its_first_worker_and_fails_with_its_scheduler(own_cluster, capsys):
    with Client(own_cluster.address, timeout=2):
        own_cluster.add_worker()
        assert sum_of_squares() == 30
        assert f"waiting for a worker to join {own_cluster.address}" in capsys.readouterr().err

        threading.Timer(0.5, own_cluster.scheduler.kill).start()
        with pytest.raises(ClusterError, match=f"scheduler at {own_cluster.address} no longer"):
            Partitions([30, 30]).map(time.sleep).gather()


@pytest.mark.parametrize("uninstalled", [False, True])
def test_a_worker_without_the_package_is_named(own_cluster, uninstalled):
    if uninstalled:
        (own_cluster.folder / "graphsom/kernels/__pycache__").mkdir(parents=True)
    own_cluster.add_worker(**WITHOUT_GRAPHSOM)
    with Client(own_cluster.address) as client:
        with pytest.raises(ClusterError, match="does not have graphsom installed") as failure:
            sum_of_squares()
        assert f"worker at {next(iter(client.nthreads()))}" in str(failure.value)


def test_a_worker_with_another_version_is_named(client, tmp_path, monkeypatch):
    record = tmp_path / "graphsom-99.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: graphsom\nVersion: 99\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ClusterError, match=r"has graphsom \d.*; install graphsom 99 "):
        sum_of_squares()


def test_a_task_that_kills_every_worker_ends_in_a_message(own_cluster):
    own_cluster.add_worker(nanny=True)
    with Client(own_cluster.address) as client:
        client.run_on_scheduler(
            lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", 0)
        )
        with pytest.raises(ClusterError, match=r"died on this job.*--memory-limit"):
            Partitions.from_calls(os._exit, [(1,)]).gather()


def test_a_fit_too_large_for_a_worker_is_refused_with_its_size(own_cluster):
    own_cluster.add_worker(memory="800MiB")
    rows = da.random.default_rng(0).random((2000, 100), chunks=(100, 100))
    refusal = r"90,000 nodes on 100 columns needs 1\.\d+ GiB .* has 800.00 MiB; raise its --memory"
    with Client(own_cluster.address):
        assert len(gs.SOM((3, 3), epochs=1).fit(rows).map_) == 9
        with pytest.raises(InputError, match=refusal):
            gs.SOM((300, 300)).fit(rows)
