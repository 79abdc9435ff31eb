"""Another CPU's matrix products round differently. That must not change what is learned."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import graphsom as gs
from tests.logs import plant


def results():
    found = []
    for columns in (["flow"], ["cycle", "current", "heat", "flow"]):
        detector = gs.AnomalyDetector().fit(plant(4000, 0)[columns])
        found.append(detector.score_samples(plant(1000, 1)[columns]))
    stairs = np.repeat(np.arange(12), 100) + np.random.default_rng(0).normal(0, 0.05, 1200)
    return np.concatenate([*found, gs.StateFinder().fit_predict(stairs)])


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it names OpenBLAS kernels for x86")
def test_scores_and_states_are_the_same_with_the_kernels_of_an_old_cpu(tmp_path):
    subprocess.run(
        [sys.executable, "-m", __name__, tmp_path / "results.npy"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"OPENBLAS_CORETYPE": "Nehalem"},
        check=True,
    )
    np.testing.assert_allclose(results(), np.load(tmp_path / "results.npy"), atol=1e-3)


if __name__ == "__main__":
    np.save(sys.argv[1], results())
