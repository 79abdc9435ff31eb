"""Ctrl-C, as a signal to this process in the middle of a pass."""

import os
import signal
import subprocess
import sys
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

    # A shell ignores this signal in the jobs that it runs in the background.
    signal.signal(signal.SIGINT, signal.default_int_handler)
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


# The real command, but for a job whose tasks last until they are released.
SLOW_COMMAND = """
import pathlib, signal, time
import graphsom
from graphsom.cli import main
from graphsom.engine import Partitions

def slow_part(started):
    started.touch()
    while not started.with_name("released").exists():
        time.sleep(0.05)

started = pathlib.Path("started").resolve()
graphsom.item_distances = lambda *_, **__: Partitions([started] * 4).map(slow_part).gather()
signal.signal(signal.SIGINT, signal.default_int_handler)
main()
"""


@pytest.mark.parametrize("on_cluster", [False, True])
def test_the_command_ends_without_a_traceback_or_waiting_for_its_tasks(
    cluster, client, tmp_path, on_cluster
):
    (tmp_path / "words.txt").write_text("one\ntwo\n")
    arguments = ["distances", "words.txt", "--metric", "edit", "--out", "matrix"]
    arguments += ["--scheduler", cluster.address] if on_cluster else []
    command = [sys.executable, "-c", SLOW_COMMAND, *arguments]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: (tmp_path / "started").exists() or process.poll() is not None)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[1].strip() == "Read 2 items"
            assert process.returncode == 130
        finally:
            (tmp_path / "released").touch()
    wait_until(lambda: not tasks_known(client))
