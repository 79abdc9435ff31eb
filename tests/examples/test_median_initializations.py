import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import ttest_ind

import graphsom as gs
from tests.item_maps import blobs

SCRIPT = Path(__file__).parents[2] / "examples" / "median_initializations.py"


def test_it_prints_the_errors_and_the_t_test_and_draws_the_figure(tmp_path, monkeypatch, capsys):
    matrix, _ = blobs(60)
    np.save(tmp_path / "matrix.npy", matrix)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["example", "matrix.npy", "--seeds", "3", "--side", "4"])
    runpy.run_path(str(SCRIPT), run_name="__main__")
    summary, tests = (
        {line.split()[0]: line.split()[1:] for line in table.splitlines()}
        for table in capsys.readouterr().out.split("\n\n")
    )

    paper = gs.MedianSOM((4, 4), update="plain", sigma=1)
    graph, sample = (
        [paper.set_params(init=init, random_state=s).fit(matrix).history_[-1] for s in range(3)]
        for init in ("graph", "sample")
    )
    assert {"vectorial", "default"} <= set(summary)
    assert float(summary["graph"][0]) == pytest.approx(np.mean(graph), rel=1e-3)
    expected = ttest_ind(graph, sample, equal_var=False).pvalue
    assert float(tests["sample"][1]) == pytest.approx(expected, rel=1e-2)
    assert Path("median_initializations.png").read_bytes().startswith(b"\x89PNG")
