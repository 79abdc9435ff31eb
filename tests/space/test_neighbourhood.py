import tracemalloc

import networkx as nx
import numpy as np
import pytest

from graphsom.space.graph_lattice import GraphLattice
from graphsom.space.lattice import Grid
from graphsom.training.epochs import schedule

LATTICES = [
    Grid((9,)),
    Grid((1700,), wrap=True),
    Grid((5, 4), wrap=(True, False)),
    Grid((3, 4, 2, 3)),
    Grid((11, 7), "hexagonal"),
    Grid((1, 5), "hexagonal"),
    Grid((6, 5), "hexagonal", wrap=True),
    GraphLattice(11, list(nx.disjoint_union(nx.path_graph(5), nx.cycle_graph(6)).edges)),
]


@pytest.mark.parametrize("lattice", LATTICES, ids=repr)
@pytest.mark.parametrize("sigma", [0.3, 1, 2.5])
def test_smoothing_equals_the_whole_kernel_matrix(lattice, sigma):
    values = np.random.default_rng(0).random((len(lattice), 3))
    distances = lattice.distances(np.arange(len(lattice)))
    gaussian, bubble = np.exp(-(distances**2) / (2 * sigma**2)), distances.round(9) <= sigma
    np.testing.assert_allclose(lattice.smooth(values, sigma), gaussian @ values)
    np.testing.assert_allclose(lattice.smooth(values, sigma, "bubble"), bubble @ values)


@pytest.mark.parametrize("kind", ["square", "hexagonal"])
def test_a_large_lattice_is_smoothed_without_a_nodes_by_nodes_array(kind):
    lattice, values = Grid((300, 300), kind), np.ones((90_000, 4))
    tracemalloc.start()
    smoothed = lattice.smooth(values, 5.0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * values.nbytes
    assert smoothed.max() == pytest.approx(2 * np.pi * 25 / lattice.steps.prod())


def test_schedules_run_from_the_first_value_to_the_last():
    np.testing.assert_allclose(schedule((8, 2), 3, "linear"), [8, 5, 2])
    np.testing.assert_allclose(schedule((8, 2), 3, "exponential"), [8, 4, 2])
    np.testing.assert_allclose(schedule(3, 2, "linear"), [3, 3])
    np.testing.assert_allclose(schedule((8, 2), 1, "linear"), [2])
