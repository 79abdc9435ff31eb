"""A small job is nearly all imports, so each command leaves out those that it can."""

import subprocess
import sys

import numpy as np
import pytest

import graphsom as gs

NEVER = "matplotlib.pyplot distributed dask.array dask.dataframe networkx arcadedb rich"
NEVER += " scipy.signal sklearn.linear_model"
OF_ESTIMATORS = "sklearn scipy.stats"
OF_MAPS = f"{OF_ESTIMATORS} numba dask igraph"
NOT_IMPORTED = {
    "--help": f"{OF_MAPS} numpy pandas pyarrow",
    "list": OF_MAPS,
    "fit som rows.csv --name new --shape 2x2": "",
    "assign map rows.csv --out nodes.csv": f"{OF_ESTIMATORS} igraph",
    "report map --out map.html": f"{OF_ESTIMATORS} igraph",
}
LIST_AT_EXIT = """
import atexit, sys
atexit.register(lambda: print(*sys.modules))
from graphsom.cli import main
main()
"""


@pytest.mark.parametrize("line", NOT_IMPORTED)
def test_a_command_imports_no_heavy_module_that_it_does_not_need(line, tmp_path):
    rows = np.random.default_rng(0).random((50, 2))
    np.savetxt(tmp_path / "rows.csv", rows, delimiter=",", header="a,b", comments="")
    with gs.open_store(tmp_path / "maps") as store:
        store.save("map", gs.SOM((2, 2)).fit(tmp_path / "rows.csv"), data=rows)
    command = [sys.executable, "-c", LIST_AT_EXIT, *line.split()]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    loaded = set(printed.splitlines()[-1].split())
    assert "typer" in loaded
    assert not loaded & {*NEVER.split(), *NOT_IMPORTED[line].split()}
