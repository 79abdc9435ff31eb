import dask.array as da
import numpy as np
import pytest

import graphsom as gs
from tests.cluster.probes import doom_a_worker, on_threads, tasks_run
from tests.cluster.processes import wait_until


@pytest.mark.parametrize("lazy", [False, True])
def test_a_worker_killed_in_mid_epoch_and_one_joining_late_change_no_bit(cluster, client, lazy):
    rows = np.random.default_rng(0).normal(size=(400_000, 4)).astype(np.float32)
    data = da.random.default_rng(0).normal(size=(40_000, 4), chunks=(2500, 4)) if lazy else rows
    first_workers = set(client.nthreads())

    def disturb(epoch):
        if epoch.number == 1:
            doom_a_worker(client, at_task=3)
        if epoch.number == 3:
            assert len(client.nthreads()) == 1
            cluster.add_worker()
            wait_until(lambda: len(client.nthreads()) == 2)
        if epoch.number == 5:
            # Dask moves only tasks that are worth moving, so leave the latecomer no choice.
            survivor, _ = cluster.workers
            survivor.kill()
            survivor.wait()

    textbook = {"shape": (6, 5), "sigma": (3, 1), "epochs": 6}  # Each epoch reads all the rows.
    som = gs.SOM(**textbook).fit(data, callback=disturb)
    expected = on_threads(lambda: gs.SOM(**textbook).fit(data))

    assert som.map_.prototypes.tobytes() == expected.map_.prototypes.tobytes()
    assert som.history_.tobytes() == expected.history_.tobytes()
    [latecomer] = set(client.nthreads()) - first_workers
    assert tasks_run(client)[latecomer] > 0
