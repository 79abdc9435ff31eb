import dask.array as da
import numpy as np
import pytest
from sklearn.base import clone

import graphsom as gs
from graphsom.training.sample import sample_of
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


@pytest.mark.parametrize("moment", ["drawing the sample", "a later epoch", "the last pass"])
def test_a_worker_killed_while_the_default_fit_learns_from_a_sample_changes_no_bit(
    client, monkeypatch, moment
):
    data = da.random.default_rng(0).normal(size=(40_000, 4), chunks=(2500, 4))
    som = gs.SOM((6, 5), epochs=6, n_clusters=3)
    expected = on_threads(lambda: clone(som).fit(data))
    expected_labels, samples = on_threads(expected.labels_.compute), []

    def draw(*arguments):
        if moment == "drawing the sample":
            doom_a_worker(client, at_task=3)
        samples.append(sample_of(*arguments))
        return samples[-1]

    def disturb(epoch):
        if (moment, epoch.number) in [("a later epoch", 1), ("the last pass", 5)]:
            doom_a_worker(client, at_task=1)

    monkeypatch.setattr("graphsom.training.som.sample_of", draw)
    som.fit(data, callback=disturb)

    assert len(client.nthreads()) == 1
    assert samples[0].n_rows < len(data)
    assert som.map_.prototypes.tobytes() == expected.map_.prototypes.tobytes()
    assert som.history_.tobytes() == expected.history_.tobytes()
    assert som.clusters_.tolist() == expected.clusters_.tolist()
    assert np.array_equal(som.labels_.compute(), expected_labels)
