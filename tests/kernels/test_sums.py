import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from graphsom.kernels.sums import power_sums
from graphsom.metrics import vectors as metrics
from tests.kernels import reference
from tests.kernels.test_nearest import every_dtype


@every_dtype
@pytest.mark.parametrize(
    ("stored", "missing"), [(np.asarray, False), (np.asarray, True), (csr_array, False)]
)
@pytest.mark.parametrize("weighted", [False, True])
def test_sums_by_node(dtype, stored, missing, weighted):
    rng = np.random.default_rng(0)
    rows, nodes = rng.normal(size=(70, 19)).astype(dtype), rng.integers(29, size=70)
    rows[rng.random(rows.shape) < 0.3] = np.nan if missing else 0
    weights = rng.random(70) if weighted else np.ones(70)
    sums, mass = metrics.sums_by_node(
        stored(rows), nodes, 30, missing, weights if weighted else None
    )
    expected_sums, expected_mass = reference.sums_by_node(rows, nodes, 30, weights)
    assert_allclose(sums, expected_sums, atol=1e-13)
    assert_allclose(mass, expected_mass if missing else expected_mass[:, :1])


@every_dtype
def test_power_sums(dtype):
    rng = np.random.default_rng(0)
    rows, weights, origin = rng.normal(size=(70, 19)).astype(dtype), rng.random(70), rng.random(19)
    rows[rng.random(rows.shape) < 0.3] = np.nan
    expected = [weights @ np.where(np.isnan(rows), 0, (rows - origin) ** p) for p in range(3)]
    assert_allclose(power_sums(rows, weights, origin), expected)
