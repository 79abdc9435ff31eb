"""Time a call, read a process's peak memory, and run a function in a fresh process.

Both our environment and the peers' import this module, so it needs nothing but NumPy.
"""

import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import peers

_THREAD_VARIABLES = (
    "DASK_NUM_WORKERS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
)
# These pin OpenBLAS to older kernels, which would hold back every matrix product measured.
_UNSET_VARIABLES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


class Timing(NamedTuple):
    seconds: float
    result: Any


def timed_once(call):
    """The wall time of one call, for work so long that warming up would change nothing."""
    start = time.perf_counter()
    result = call()
    return Timing(time.perf_counter() - start, result)


def timed(call, budget=1.0, warm_up=None):
    """The best wall time of ``call()``, repeated for ``budget`` seconds after a warm-up.

    The warm-up is the call itself, or ``warm_up()``: a smaller one that runs the same code.
    """
    (warm_up or call)()
    deadline = time.perf_counter() + budget
    best = timed_once(call)
    while time.perf_counter() < deadline:
        best = min(best, timed_once(call), key=lambda timing: timing.seconds)
    return best


def best_in_turns(contestants, rounds):
    """The quickest result of each of some named calls, which take turns for several rounds.

    A shared machine has slow spells of many seconds; in turns, they hit no one contestant.
    """
    results = [{name: call() for name, call in contestants.items()} for _ in range(rounds)]
    return {
        name: min((result[name] for result in results), key=lambda each: each.seconds)
        for name in contestants
    }


def peak_memory(pid="self"):
    """The most resident memory, in bytes, that a running process has held. Needs Linux."""
    # Unlike getrusage, this does not start from the peak of the process's parent.
    status = Path(f"/proc/{pid}/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def environment(threads=1):
    """The environment variables of a measured process."""
    inherited = {name: value for name, value in os.environ.items() if name not in _UNSET_VARIABLES}
    limits = dict.fromkeys(_THREAD_VARIABLES, str(threads))
    return {**inherited, **limits, "PYTHONPATH": str(peers.REPOSITORY)}


def ours(function, *arguments, threads=1, **keywords):
    """The result of a module's function, called in a fresh process of this environment."""
    return _call_in(sys.executable, threads, function, arguments, keywords)


def peer(function, *arguments, threads=1, **keywords):
    """The result of a module's function, called in a fresh process of the peers' environment."""
    return _call_in(peers.installed(peers.PYTHON), threads, function, arguments, keywords)


def r_peer(code, threads=1, **values):
    """The value of some R code, by way of JSON. Numbers and 2-D arrays become its variables."""
    with tempfile.TemporaryDirectory() as folder:
        lines = []
        for name, value in values.items():
            if np.ndim(value) == 2:
                np.asarray(value, np.float64).tofile(Path(folder, name))
                cells = f"readBin('{name}', 'double', {value.size})"
                lines.append(f"{name} <- matrix({cells}, nrow = {len(value)}, byrow = TRUE)")
            else:
                lines.append(f"{name} <- {value}")
        lines.append(f"answer <- local({{\n{code}\n}})")
        lines.append("jsonlite::write_json(answer, 'answer', auto_unbox = TRUE, digits = NA)")
        Path(folder, "job.R").write_text("\n".join(lines))
        _run([peers.installed(peers.RSCRIPT), "job.R"], threads, folder)
        return json.loads(Path(folder, "answer").read_text())


def _call_in(python, threads, function, arguments, keywords):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "call").write_bytes(pickle.dumps((function, arguments, keywords)))
        _run([python, "-m", __name__], threads, folder)
        return pickle.loads(Path(folder, "answer").read_bytes())


def _run(command, threads, folder):
    done = subprocess.run(
        command, cwd=folder, env=environment(threads), capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(f"{command[0]} ended with status {done.returncode}:\n{done.stderr}")


def _answer_call():
    function, arguments, keywords = pickle.loads(Path("call").read_bytes())
    Path("answer").write_bytes(pickle.dumps(function(*arguments, **keywords)))


if __name__ == "__main__":
    _answer_call()
