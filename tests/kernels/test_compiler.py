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


TAKES_A_TUPLE = """
from collections import namedtuple
from graphsom.kernels.compiler import kernel

{name} = namedtuple("{name}", "number")

@kernel
def unpack(given):
    return given.number

once, twice = lambda: unpack({name}(1)), lambda: unpack({name}(2))
"""


def test_an_older_versions_cache_may_name_a_class_that_is_gone(installed):
    for name in "Old", "New":
        (installed / "tiny.py").write_text(TAKES_A_TUPLE.format(name=name))
        assert run(installed) == ("1 2\n", NOTICE)


# Forces the worst order on two processes, if nothing stops it: both read the cache's index before
# either writes it, and then the one that writes the index first writes its code last.
RACE = """
import sys, time
from pathlib import Path
import numpy as np
from numba.core.caching import IndexDataCacheFile as Files
from graphsom.kernels.compiler import kernel

def between(step, announce, wait_for):
    def delayed(*arguments):
        Path(announce).touch()
        deadline = time.monotonic() + 5
        while not Path(wait_for).exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        step(*arguments)
    return delayed

@kernel
def first(values):
    return values[0]

if sys.argv[1:] == ["float32"]:
    Files._save_index = between(Files._save_index, "a has read", "b has read")
    Files._save_data = between(Files._save_data, "a has indexed", "float64")
elif sys.argv[1:] == ["float64"]:
    Files._save_index = between(Files._save_index, "b has read", "a has indexed")
for dtype in sys.argv[1:]:
    print(first(np.full(2, 0.5, dtype)))
    Path(dtype).touch()
"""


def test_two_processes_that_compile_at_once_do_not_mix_up_their_code(tmp_path):
    (tmp_path / "race.py").write_text(RACE)

    def start(*dtypes):
        command = [sys.executable, "race.py", *dtypes]
        return subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True)

    for process in [start("float32"), start("float64")]:
        assert process.communicate()[0] == "0.5\n"
    assert start("float64", "float32").communicate()[0] == "0.5\n0.5\n"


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
    for width in 1, 3, 70:
        for dtype in np.float32, np.float64:
            rows, prototypes = rng.random((5000, width), dtype), rng.random((5, width))
            index = metrics.search_index(rows, "euclidean", False, 160)
            metrics.ranked(rows, prototypes, "euclidean", False, 1, index)
            rows.flags.writeable = prototypes.flags.writeable = False
            metrics.ranked(rows[::2], np.asfortranarray(prototypes), "cosine", False, 2)
    assert len(nearest._search.signatures) == 2
