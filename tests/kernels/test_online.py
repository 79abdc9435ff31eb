import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from graphsom.metrics import vectors as metrics
from tests.kernels import reference

AXES = np.indices((7, 5)).reshape(2, -1).T.astype(np.float64)
PERIODS = np.array([np.inf, 5.0])
GAPS = np.abs(AXES[:, None] - AXES)
ON_THE_CYLINDER = np.hypot(GAPS[..., 0], np.minimum(GAPS[..., 1], 5 - GAPS[..., 1]))


def check_steps(metric, stored=np.asarray, bubble=False, by_table=False, size=1.0):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(30, 5)).astype(np.float32) * (rng.random((30, 5)) < 0.9) * size
    rows[rng.random(rows.shape) < 0.1] = np.nan
    prototypes, weights = rng.normal(size=(35, 5)) * size, 1.4 * rng.random(30)
    order, rates, sigmas = (
        rng.integers(30, size=40),
        np.linspace(0.7, 0.1, 40),
        np.linspace(2, 0.1, 40),
    )

    expected, expected_error = reference.online_steps(
        rows[order], prototypes, metric, weights[order], rates, sigmas, ON_THE_CYLINDER, bubble
    )
    geometry = (0 * AXES, PERIODS, ON_THE_CYLINDER**2) if by_table else (AXES, PERIODS, None)
    error = metrics.online_steps(
        stored(rows), order, prototypes, metric, weights, rates, sigmas, *geometry, bubble
    )
    assert_allclose(prototypes, expected, rtol=0, atol=1e-10 * size)
    assert_allclose(error, expected_error, rtol=1e-10)


@pytest.mark.parametrize("metric", metrics.VECTOR_METRICS)
@pytest.mark.parametrize("stored", [np.asarray, csr_array])
@pytest.mark.parametrize("bubble", [False, True])
@pytest.mark.parametrize("by_table", [False, True])
def test_steps_follow_the_rule(metric, stored, bubble, by_table):
    check_steps(metric, stored, bubble, by_table)


@pytest.mark.parametrize("metric", metrics.VECTOR_METRICS)
@pytest.mark.parametrize("size", [1e-250, 1e250])
def test_steps_follow_the_rule_at_any_magnitude(metric, size):
    check_steps(metric, size=np.float64(size))


def one_step(table, rate, sigma, weights=None):
    """Where nodes at 0 end up, when the first wins a row at 1."""
    prototypes, steps = np.zeros((len(table), 1)), (np.array([rate]), np.array([sigma]))
    lattice = np.zeros((len(table), 1)), np.array([np.inf]), table
    metrics.online_steps(
        np.ones((1, 1)), np.array([0]), prototypes, "euclidean", weights, *steps, *lattice, False
    )
    return prototypes[:, 0]


def test_the_gaussian_is_accurate_far_into_its_tail():
    squares = np.linspace(0, 450, 200)
    assert_allclose(
        one_step(np.tile(squares, (200, 1)), 1.0, 1.0), np.exp(-squares / 2), rtol=1e-12
    )


@pytest.mark.parametrize("sigma", [1.0, 1e-200])
def test_a_heavy_row_does_not_overshoot_and_unreachable_nodes_stay(sigma):
    table = np.array([[0, np.inf], [np.inf, 0]])
    assert one_step(table, 0.5, sigma, np.array([100.0])).tolist() == [1, 0]
