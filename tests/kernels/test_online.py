import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from graphsom.metrics import vectors as metrics
from graphsom.space.graph_lattice import GraphLattice
from graphsom.space.lattice import Grid, neighbourhood
from tests.kernels import reference

CYLINDER = Grid((7, 5), wrap=(False, True))
LATTICES = [
    CYLINDER,
    Grid((6, 5), "hexagonal", wrap=True),
    Grid((1, 4), "hexagonal"),
    Grid((3, 2, 4)),
    GraphLattice(35, np.transpose(CYLINDER.pairs_within(1))),
]


def steps(rows, rates, prototypes, metric, lattice, sigma, kind="gaussian"):
    distances, firsts, seconds = lattice.distance_table()
    pulls = neighbourhood(distances, sigma, kind), firsts, seconds
    return metrics.online_steps(rows, rates, prototypes, metric, pulls)


def check_steps(metric, stored=np.asarray, kind="gaussian", lattice=CYLINDER, size=1.0):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(40, 5)).astype(np.float32) * (rng.random((40, 5)) < 0.9) * size
    rows[rng.random(rows.shape) < 0.1] = np.nan if stored is np.asarray else 0
    prototypes, rates = rng.normal(size=(len(lattice), 5)) * size, rng.random(40)
    on_the_lattice = lattice.distances(np.arange(len(lattice)))

    expected = reference.online_steps(
        rows, prototypes, metric, rates, 1.0, on_the_lattice, kind == "bubble"
    )
    found = steps(stored(rows), rates, prototypes, metric, lattice, 1.0, kind)
    assert_allclose(found, expected, rtol=0, atol=1e-10 * size)


@pytest.mark.parametrize("metric", metrics.VECTOR_METRICS)
@pytest.mark.parametrize("stored", [np.asarray, csr_array])
@pytest.mark.parametrize("kind", ["gaussian", "bubble"])
@pytest.mark.parametrize("lattice", LATTICES, ids=repr)
def test_steps_follow_the_rule(metric, stored, kind, lattice):
    check_steps(metric, stored, kind, lattice)


@pytest.mark.parametrize("metric", metrics.VECTOR_METRICS)
@pytest.mark.parametrize("size", [1e-250, 1e250])
def test_steps_follow_the_rule_at_any_magnitude(metric, size):
    check_steps(metric, size=np.float64(size))


def one_step(lattice, rate, sigma):
    """Where nodes at 0 end up, when the first is the best matching unit of a row at 1."""
    prototypes = np.zeros((len(lattice), 1))
    return steps(np.ones((1, 1)), np.array([rate]), prototypes, "euclidean", lattice, sigma)[:, 0]


def test_the_gaussian_is_accurate_far_into_its_tail():
    expected = np.exp(-np.square(np.arange(200) / 9.5) / 2)
    assert_allclose(one_step(Grid((200,)), 1.0, 9.5), expected, rtol=1e-12)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("sigma", [1.0, 1e-200])
def test_a_heavy_row_does_not_overshoot_and_unreachable_nodes_stay(sigma):
    assert one_step(GraphLattice(2, np.empty((0, 2))), 50.0, sigma).tolist() == [1, 0]
