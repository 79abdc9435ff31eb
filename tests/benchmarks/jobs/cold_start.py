"""Cold start.

Whole processes, from launch to exit. The first fit on a machine compiles its kernels, and later
ones load them from the cache. Each fit is a 10×10 map of 1,000 rows, imports included.
"""

import subprocess
import sys
from pathlib import Path

from tests.benchmarks.measure import environment, timed, timed_once
from tests.benchmarks.section import figure, seconds

ORDER = 75

FIT = "import graphsom as gs, numpy as np; gs.SOM((10, 10)).fit(np.random.rand(1000, {}))"


def run(section):
    cache = section.scratch / "cache"
    variables = {**environment(), "NUMBA_CACHE_DIR": str(cache)}

    def launch(*command):
        subprocess.run(command, env=variables, check=True, capture_output=True)

    def python(code):
        return lambda: launch(sys.executable, "-c", code)

    def n_compiled():
        return len(list(cache.rglob("*.nbc")))

    budget = section.size(2, 0)
    bare = timed(python("pass"), budget / 4).seconds
    helping = timed(lambda: launch(Path(sys.executable).with_name("graphsom"), "--help"), budget)
    times = {"`python -c pass`": bare, "`graphsom --help`": helping.seconds}
    times["the first fit on a machine"] = timed_once(python(FIT.format(16))).seconds
    compiled = n_compiled()
    section.agree(compiled > 0, "the first fit left nothing in the empty cache")
    times["a later fit"] = timed(python(FIT.format(16)), budget).seconds
    times["the first fit with 11 columns for 16"] = timed_once(python(FIT.format(11))).seconds
    imports = "import sklearn.base, numba, dask.threaded, pyarrow, igraph"
    times["only importing the libraries of a fit"] = timed(python(imports), budget).seconds

    section.table(("process", "time"), [(name, seconds(took)) for name, took in times.items()])
    section.at_most(
        "`graphsom --help`, within 0.3 s or ten bare starts",
        helping.seconds,
        max(0.3, 10 * bare),
        seconds,
    )
    section.at_most("kernels compiled by the later fits", n_compiled() - compiled, 0, figure)
