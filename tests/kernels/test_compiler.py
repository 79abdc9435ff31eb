import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import graphsom
from graphsom.kernels import nearest
from graphsom.metrics import vectors as metrics

NOTICE = "graphsom: compiling for this machine, on first use only\n"

HELPER = """
from graphsom.kernels.compiler import inline

@inline
def number():
    return {}
"""
KERNELS = """
from graphsom.kernels.compiler import kernel
from graphsom.kernels.helper import number

@kernel
def once():
    return number()

@kernel
def twice():
    return 2 * number()
"""


@pytest.fixture
def installed(tmp_path):
    """The kernels folder of a copy of the package, with two tiny kernels that share a helper."""
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(graphsom.__file__).parent, tmp_path / "graphsom", ignore=ignored)
    folder = tmp_path / "graphsom" / "kernels"
    (folder / "helper.py").write_text(HELPER.format(1))
    (folder / "tiny.py").write_text(KERNELS)
    return folder


def run(installed):
    root = installed.parents[1]
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    home = {"HOME": str(root / "home"), "XDG_CACHE_HOME": str(root / "home" / "cache")}
    code = "from graphsom.kernels.tiny import *; print(once(), twice())"
    done = subprocess.run(
        [sys.executable, "-B", "-c", code],
        cwd=root,
        env=inherited | home,
        capture_output=True,
        text=True,
    )
    return done.stdout, done.stderr


def test_kernels_compile_once_and_again_when_a_helper_changes(installed):
    assert run(installed) == ("1 2\n", NOTICE)
    assert run(installed) == ("1 2\n", "")
    (installed / "helper.py").write_text(HELPER.format(5))
    assert run(installed) == ("5 10\n", NOTICE)


JOBS = """
import sys
import numpy as np
import graphsom as gs

rng = np.random.default_rng(0)
rows, words = rng.normal(size=(300, 3)), ["".join(rng.choice([*"abc"], 6)) for _ in range(40)]
print(gs.SOM((3, 3)).fit(rows).history_[-1], gs.TimeSOM((3, 3)).fit([rows]).history_[-1])
print(gs.MedianSOM((3, 2), metric="edit").fit(words).medians_)
print(gs.item_distances(np.split(rows, 10), "dtw").to_numpy().sum())
print(gs.AnomalyDetector().fit(rows).novelty(rows).frames[0].max())
print("numba.misc.cffiimpl" in sys.modules)  # Only the compiler imports it.

import numba

print(numba.njit(lambda values: np.sort(values)[0])(rows[:, 0].copy()) == rows[:, 0].min())
"""


def test_cached_kernels_run_without_the_compiler_and_leave_it_usable():
    first, second = (
        subprocess.run([sys.executable, "-c", JOBS], capture_output=True, text=True, check=True)
        for _ in range(2)
    )
    assert second.stdout.splitlines() == [*first.stdout.splitlines()[:-2], "False", "True"]


# Permissions do not stop root, so these put a file where a folder would have to be made.


def test_a_read_only_install_caches_in_the_home_folder(installed):
    (installed / "__pycache__").touch()
    assert run(installed) == ("1 2\n", NOTICE)
    assert run(installed) == ("1 2\n", "")


def test_kernels_run_with_nowhere_to_cache(installed):
    (installed / "__pycache__").touch()
    (installed.parents[1] / "home").touch()
    assert run(installed) == ("1 2\n", NOTICE)


def test_the_search_is_compiled_for_two_dtypes_and_nothing_else():
    rng = np.random.default_rng(0)
    for width in 1, 3, 200:
        for dtype in np.float32, np.float64:
            rows, prototypes = rng.random((5000, width), dtype), rng.random((5, width))
            aid = metrics.search_aid(rows, "euclidean", False, 160)
            metrics.nearest(rows, prototypes, "euclidean", False, aid)
            rows.flags.writeable = prototypes.flags.writeable = False
            metrics.two_nearest(rows[::2], np.asfortranarray(prototypes), "cosine", False)
    assert len(nearest._search.signatures) == 2
