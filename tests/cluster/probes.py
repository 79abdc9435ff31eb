"""Ways to watch a cluster, and to disturb it at a chosen moment."""

import os
import pickle
import signal
from contextlib import contextmanager
from unittest.mock import patch

import dask
import psutil
from distributed import WorkerPlugin


def on_threads(call):
    """The result of a call on this process's threads, although a client is active."""
    with dask.config.set(scheduler="threads"):
        return call()


def tasks_run(client):
    """How many tasks each worker has run since it started."""
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


def tasks_known(client):
    """The keys of all the tasks that the scheduler knows, whether waiting, running or done."""
    return client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.tasks))


class _DiesOnTask(WorkerPlugin):
    def __init__(self, countdown):
        self.countdown = countdown

    def transition(self, key, start, finish, **_):
        if finish == "executing" and key[0].startswith("graphsom_part"):
            self.countdown -= 1
            if not self.countdown:
                os.kill(os.getpid(), signal.SIGKILL)


def doom_a_worker(client, at_task):
    """Have the worker that holds the most results kill itself as it starts on its nth part."""

    def arm(dask_worker):
        dask_worker.plugins["doom"] = _DiesOnTask(at_task)

    holdings = client.has_what()
    client.run(arm, workers=[max(holdings, key=lambda address: len(holdings[address]))])


@contextmanager
def bytes_received(client):
    """Gives a list of what this process takes in: each result, and lastly all it read of files."""
    sizes = []
    gather = client.gather

    def weigh(*arguments, **keywords):
        results = gather(*arguments, **keywords)
        sizes.append(len(pickle.dumps(results)))
        return results

    read_before = psutil.Process().io_counters().read_chars
    with patch.object(client, "gather", weigh):
        yield sizes
    sizes.append(psutil.Process().io_counters().read_chars - read_before)
