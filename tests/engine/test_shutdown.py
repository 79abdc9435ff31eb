"""Python's thread pools refuse work once the main thread has ended. A fit must not."""

import subprocess
import sys

import pytest

FITS = """
import atexit, threading
import dask, numpy as np
from graphsom import SOM

dask.config.set(num_workers=2)
rows = np.random.default_rng(0).normal(size=(300_000, 2))

def fits():
    # Two blocks go to our helper threads, and sixteen to Dask's.
    return [SOM((3, 3), sigma=1, epochs=1).fit(rows[:n]).history_[0] for n in (40_000, 300_000)]

def check():
    print(fits() == expected)

def after_the_main_thread():
    threading.main_thread().join()
    check()

expected = fits()
"""


@pytest.mark.parametrize(
    "late", ["atexit.register(check)", "threading.Thread(target=after_the_main_thread).start()"]
)
def test_a_fit_after_the_main_thread_has_ended_gives_the_same_map(late):
    done = subprocess.run([sys.executable, "-c", FITS + late], capture_output=True, text=True)
    assert done.stdout == "True\n", done.stderr
