"""A Dask scheduler and its workers, each started by its own command and listening on loopback."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

# The HTTP servers listen on every interface unless told otherwise, dashboard or no dashboard.
LOOPBACK = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"still false after {seconds} s: {condition}")
        time.sleep(0.02)


class Cluster:
    """Starts with no workers. Its processes run and log in ``folder``, and end with the block."""

    def __init__(self, folder):
        self.folder = Path(folder).resolve()
        self.processes = []

    def __enter__(self):
        contact = self.folder / "scheduler.json"
        contact.unlink(missing_ok=True)
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", contact)
        try:
            wait_until(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
        except BaseException:
            self.__exit__()
            raise
        self.address = json.loads(contact.read_text())["address"]
        return self

    def __exit__(self, *_):
        for process in self.family():
            process.kill()
        for process in self.processes:
            process.wait()

    def add_worker(self, memory="4GB", nanny=False, **launch):
        """Start a worker of one thread, without waiting for it to join."""
        options = ("--nthreads", "1", "--memory-limit", memory, "--local-directory", self.folder)
        supervision = "--nanny" if nanny else "--no-nanny"
        return self._start("worker", self.address, *options, supervision, **launch)

    @property
    def workers(self):
        """The worker commands that are still running."""
        return [process for process in self.processes[1:] if process.poll() is None]

    def family(self):
        """Every running process of the cluster."""
        running = [psutil.Process(each.pid) for each in self.processes if each.poll() is None]
        return [*running, *(child for each in running for child in each.children(recursive=True))]

    def _start(self, *command, python_options=(), python_path=Path(__file__).parents[2]):
        with (self.folder / f"{command[0]}-{len(self.processes)}.log").open("w") as log:
            process = subprocess.Popen(
                [sys.executable, *python_options, "-m", "dask", *command, *LOOPBACK],
                cwd=self.folder,
                env={**os.environ, "PYTHONPATH": str(python_path)},
                stdout=log,
                stderr=log,
            )
        self.processes.append(process)
        return process
