"""Run ``graphsom watch pump`` on a growing file, and kill it again and again."""

import os
import random
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from graphsom.cli import main


def watch_with_kills(source, n_kills):
    """Feed the lines of ``source`` in portions. The events are appended to events.jsonl.

    Each watcher is a fork, which spares the imports, and is killed at a random moment of its work.
    """
    import graphsom as gs

    gs.Monitor(gs.open_store().load("pump"))
    lines, chance = Path(source).read_text().splitlines(keepends=True), random.Random(0)
    took = _watch("--once", seconds=60, lines=lines[:2])
    for n in range(n_kills):
        _watch(
            "--every=0.01", chance.uniform(0, 1.5 * took), lines[: 2 + len(lines) * n // n_kills]
        )
    _watch("--finish", 60, lines)


def _watch(option, seconds, lines):
    with Path("log.csv").open("a") as log:
        log.write("".join(lines)[log.tell() :])
    since = time.monotonic()
    if not (child := os.fork()):
        os.dup2(os.open("events.jsonl", os.O_WRONLY | os.O_APPEND | os.O_CREAT), 1)
        sys.argv = ["graphsom", "watch", "pump", "log.csv", option]
        with suppress(SystemExit):
            main()
        os._exit(0)
    while time.monotonic() < since + seconds:
        if os.waitpid(child, os.WNOHANG)[0]:
            return time.monotonic() - since
        time.sleep(0.002)
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    return seconds
