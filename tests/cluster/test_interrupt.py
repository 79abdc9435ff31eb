"""Ctrl-C, as a signal to this process in the middle of a pass."""

import os
import signal
import threading
import time

import pytest

from graphsom.engine import Partitions, add
from tests.cluster.probes import tasks_known
from tests.cluster.processes import wait_until

N_PARTS = 400


def slow_part(log):
    with log.open("a") as file:
        file.write(".")
    time.sleep(0.05)
    return 1


def interrupt_a_pass(log):
    """The interruption, whose traceback holds the pass's variables as an interpreter's would."""

    def press_ctrl_c():
        wait_until(log.exists)
        os.kill(os.getpid(), signal.SIGINT)

    parts = Partitions.from_calls(slow_part, [(log,)] * N_PARTS)
    threading.Thread(target=press_ctrl_c, daemon=True).start()
    with pytest.raises(KeyboardInterrupt) as interruption:
        parts.kept(100).reduce(add)
    return interruption


def test_threads_start_no_more_tasks_and_can_be_used_again(tmp_path):
    interrupt_a_pass(tmp_path / "log")
    assert Partitions(range(20)).reduce(add) == 190
    assert len((tmp_path / "log").read_text()) < N_PARTS / 2


def test_a_cluster_drops_the_job_and_can_be_used_again(client, tmp_path):
    interruption = interrupt_a_pass(tmp_path / "log")
    wait_until(lambda: not tasks_known(client))
    assert interruption.traceback
    assert Partitions(range(20)).reduce(add) == 190
    assert len((tmp_path / "log").read_text()) < N_PARTS / 2
