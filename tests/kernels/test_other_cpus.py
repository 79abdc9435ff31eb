import os
import subprocess
import sys
from pathlib import Path

import pytest

from graphsom.kernels.simd import FLOAT32_LANES


def lanes_after_checks(*triples, **numba_settings):
    done = subprocess.run(
        [sys.executable, "-m", "tests.kernels.other_cpu", *triples],
        cwd=Path(__file__).parents[2],
        env=os.environ | numba_settings,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return int(done.stdout)


@pytest.mark.skipif(FLOAT32_LANES < 16, reason="the other tests already run without AVX-512")
def test_kernels_are_right_with_avx2():
    features = "+avx,+avx2,+fma"
    assert lanes_after_checks(NUMBA_CPU_NAME="haswell", NUMBA_CPU_FEATURES=features) == 8


def test_kernels_are_right_with_the_simd_width_of_arm_and_compile_to_neon(tmp_path):
    # Code from the cache cannot be inspected, so this compiles afresh.
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    assert lanes_after_checks("aarch64-unknown-linux-gnu", **settings) == 4
