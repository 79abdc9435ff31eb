"""Cold start.

Whole processes, from launch to exit. The first fit on a machine compiles its kernels, and later
ones load them from the cache. Each fit is a 10×10 map of 1,000 rows, imports included.
"""

import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measure import best_in_turns, environment, timed, timed_once
from benchmarks.section import figure, seconds

ORDER = 75

FIT = "import graphsom as gs, numpy as np; gs.SOM((10, 10)).fit(np.random.rand(1000, {}))"


def run(section):
    cache = section.scratch / "cache"
    variables = {**environment(), "NUMBA_CACHE_DIR": str(cache)}
    variables.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.

    def launch(*command):
        subprocess.run(command, cwd=section.scratch, env=variables, check=True, capture_output=True)

    def python(code):
        return lambda: launch(sys.executable, "-c", code)

    def command(line):
        return lambda: launch(Path(sys.executable).with_name("graphsom"), *line.split())

    def n_compiled():
        return len(list(cache.rglob("*.nbc")))

    budget = section.size(2, 0)
    bare = timed(python("pass"), budget / 4).seconds
    helping = timed(command("--help"), budget)
    times = {"`python -c pass`": bare, "`graphsom --help`": helping.seconds}
    times["the first fit on a machine"] = timed_once(python(FIT.format(16))).seconds
    compiled = n_compiled()
    section.agree(compiled > 0, "the first fit left nothing in the empty cache")
    times["a later fit"] = timed(python(FIT.format(16)), budget).seconds
    times["the first fit with 11 columns for 16"] = timed_once(python(FIT.format(11))).seconds
    compiled_later = n_compiled() - compiled
    rows = np.random.default_rng(0).random((1000, 4))
    np.savetxt(section.scratch / "rows.csv", rows, delimiter=",", header="a,b,c,d", comments="")
    commands = {
        "only importing scikit-learn, numba and pyarrow": python("import sklearn, numba, pyarrow"),
        "`graphsom fit som`": command("fit som rows.csv --shape 10x10 --name map --replace"),
        "`graphsom assign`": command("assign map rows.csv --out nodes.csv"),
        "`graphsom report`": command("report map --out map.html"),
    }
    fitting = commands["`graphsom fit som`"]

    def first_fit():
        shutil.rmtree(cache)
        return timed_once(fitting)

    first = best_in_turns({"first": first_fit}, section.size(3, 1))["first"].seconds
    times["the first `graphsom fit som` on a machine"] = first
    turns = {name: partial(timed_once, call) for name, call in commands.items()}
    times |= {name: best.seconds for name, best in best_in_turns(turns, section.size(4, 1)).items()}
    imports, fit, assign, report = (times[name] for name in commands)

    section.table(("process", "time"), [(name, seconds(took)) for name, took in times.items()])
    section.at_most(
        "`graphsom --help`, within 0.3 s or ten bare starts",
        helping.seconds,
        max(0.3, 10 * bare),
        seconds,
    )
    section.at_most("kernels compiled by the later fits", compiled_later, 0, figure)
    section.at_most("the first `graphsom fit som`, against a later one", first / fit, 2.5)
    section.at_most("`fit`, against only those imports", fit / imports, 1.25)
    section.at_most("the slower of `assign` and `report`", max(assign, report), 1.5, seconds)
