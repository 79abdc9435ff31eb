import pytest
from distributed import Client

from tests.cluster.processes import Cluster, wait_until


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as running:
        yield running


@pytest.fixture
def client(cluster):
    """The active client of a scheduler and two workers. Those that a test killed are replaced."""
    for _ in range(2 - len(cluster.workers)):
        cluster.add_worker()
    with Client(cluster.address) as connected:
        wait_until(lambda: len(connected.nthreads()) == 2)
        yield connected
