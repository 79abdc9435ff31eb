"""ArcadeDB in a process of its own.

In our process nothing could stop a query: the engine cannot be interrupted, and its limits are set
once for all. A process can be killed at a limit of time or memory or at Ctrl-C, and gives its
memory back.
"""

from __future__ import annotations

import os
import pickle
import queue
import re
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from graphsom_storage.errors import MemoryLimitError, StoreError, TimeLimitError
from graphsom_storage.memory import memory_limit

# Starting takes 0.15 s, so a process waits this long for the next query.
WAITING_SECONDS = 10.0
SMALLEST_BUDGET = 1 << 28
_SETTINGS = (
    "-Djava.util.logging.config.file=logging.properties",
    "-Darcadedb.opencypher.loadCsv.allowFileUrls=false",
    "-Darcadedb.opencypher.loadCsv.allowRemoteUrls=false",
    "-Darcadedb.queryMaxHeapElementsAllowedPerOp=-1",  # Or it refuses to sort over 500,000 rows.
    "-Darcadedb.bucketDefaultPageSize=24576",  # Loads a sixth faster than pages of 64 KB.
    "-Darcadedb.maxPageRAM=256",
)
_JAVA = re.compile(r"^[\w ]*failed: |\b(\w+\.)+\w+(Exception|Error): | \(caused by .*")
# The last query's engine, by its database and our process: a fork must not use its parent's.
_waiting: dict[tuple[Path, int], tuple[Engine, threading.Timer]] = {}


class EngineError(StoreError):
    """The engine has refused a call, or has died."""


class Engine:
    """A running `worker.Session`, whose calls may take ``seconds`` from ``started`` on."""

    def __init__(self) -> None:
        self.seconds: float | None = None
        self.started, self.complaints, self._budget = time.monotonic(), b"", _memory_budget()
        # Left alone, it reserves 32 GB of addresses, which `ulimit -v` may forbid.
        heap = f"-Xmx{self._budget} -XX:ReservedAddressSpaceSize={min(2 * self._budget, 1 << 35)}"
        settings = {
            "ARCADEDB_NATIVE_ISOLATE_ARGS": " ".join([heap, *_SETTINGS]),
            "PYTHONPATH": os.pathsep.join(filter(os.path.isabs, sys.path)),
            "OPENBLAS_NUM_THREADS": "1",
        }
        self._process = psutil.Popen(
            [sys.executable, "-P", "worker.py"],
            cwd=Path(__file__).parent,
            env=os.environ | settings,
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
        )
        self._replies: queue.SimpleQueue[tuple[Any, str | None]] = queue.SimpleQueue()
        self._logger = threading.Thread(target=self._read_complaints, daemon=True)
        self._reader = threading.Thread(target=self._read_replies, daemon=True)
        self._logger.start()
        self._reader.start()

    def send(self, method: str, *arguments: object) -> None:
        """Start a call, whose result `receive` gives."""
        with suppress(OSError, ValueError):  # If the process has died, `receive` says so.
            pickle.dump((method, arguments), self._process.stdin)
            self._process.stdin.flush()

    def receive(self) -> Any:
        """The result of the oldest call, if it comes within the limits."""
        while True:
            with suppress(queue.Empty):
                result, error = self._replies.get(timeout=0.05)
                break
            if self.seconds and time.monotonic() > self.started + self.seconds:
                raise TimeLimitError(self.seconds)
            with suppress(psutil.Error):  # The heap's limit does not cover the rows of a result.
                if self._process.memory_info().rss > self._budget:
                    raise MemoryLimitError(self._budget)
        if error is None:
            return result
        if re.search("OutOfMemory|HeapLimitExceeded|HeapBudgetExceeded", error):
            raise MemoryLimitError(self._budget)
        raise EngineError(_JAVA.sub("", error.splitlines()[0]))

    def call(self, method: str, *arguments: object) -> Any:
        """Call a method of the session, and wait for its result."""
        self.send(method, *arguments)
        return self.receive()

    def stop(self) -> None:
        """End the process. After this, ``complaints`` holds all the failures that it reported."""
        with suppress(psutil.Error):
            self._process.kill()
        self._reader.join()

    def _read_replies(self) -> None:
        with suppress(OSError), self._process:
            with suppress(EOFError, pickle.UnpicklingError):
                while True:
                    self._replies.put(pickle.load(self._process.stdout))
            self._logger.join()
        cause = self.complaints.decode(errors="replace").strip().rpartition("\n")[2]
        self._replies.put((None, f"the database's process has died. {cause}"))

    def _read_complaints(self) -> None:
        self.complaints = self._process.stderr.read()


@contextmanager
def engine_for(path: Path, seconds: float | None) -> Iterator[Engine]:
    """An engine for one query: the last query's, if that is still waiting with this database."""
    key = (path, os.getpid())
    if not (engine := _take(key)):
        stop_waiting()
        engine = Engine()
    engine.seconds, engine.started = seconds, time.monotonic()
    try:
        yield engine
    except BaseException:
        engine.stop()
        raise
    timer = threading.Timer(WAITING_SECONDS, stop_waiting)
    timer.daemon = True
    if _waiting.setdefault(key, (engine, timer))[0] is engine:
        timer.start()
    else:
        engine.stop()  # That of another thread waits already.


def stop_waiting() -> None:
    """End the engine that waits for a query, which lets go of its files and memory."""
    for key in list(_waiting):
        if key[1] == os.getpid() and (engine := _take(key)):
            engine.stop()


def _take(key: tuple[Path, int]) -> Engine | None:
    engine, timer = _waiting.pop(key, (None, None))
    if timer:
        timer.cancel()
    return engine if engine and engine._reader.is_alive() else None


def _memory_budget() -> int:
    """Half of the memory left to this process, and at most a quarter of ``ulimit -v``."""
    process = psutil.Process()
    budget = (memory_limit() - process.memory_info().rss) // 2
    if hasattr(psutil, "RLIMIT_AS") and (addresses := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        budget = min(budget, addresses // 4)
    return max(budget, SMALLEST_BUDGET)
