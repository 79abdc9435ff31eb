import dask
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import Client

from tests.cluster.processes import Cluster, wait_until


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as running:
        yield running


@pytest.fixture(autouse=True)
def default_scheduler():
    """A client that is closed inside its own ``with`` block stays Dask's default for good."""
    with dask.config.set(scheduler=None):
        yield


@pytest.fixture
def client(cluster):
    """The active client of a scheduler and two workers. Those that a test killed are replaced."""
    for _ in range(2 - len(cluster.workers)):
        cluster.add_worker()
    with Client(cluster.address) as connected:
        wait_until(lambda: len(connected.nthreads()) == 2)
        yield connected


@pytest.fixture(scope="session")
def walks(tmp_path_factory):
    """A folder of Parquet with 200 random walks in 16 columns. Some of them span two files."""
    n_walks, length = 200, 700
    steps = np.random.default_rng(0).standard_normal((n_walks, length, 16), dtype=np.float32)
    columns = {f"x{n}": column.ravel() for n, column in enumerate(steps.cumsum(axis=1).T.mT)}
    names = np.repeat([f"walk {n}" for n in range(n_walks)], length)
    table = pa.table({"walk": names, "step": np.tile(np.arange(length), n_walks), **columns})
    folder = tmp_path_factory.mktemp("walks")
    for number, first in enumerate(range(0, len(table), 24_000)):
        part = table[first : first + 24_000]
        pq.write_table(part, folder / f"{number}.parquet", use_dictionary=False)
    return folder
