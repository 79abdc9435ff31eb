import igraph
import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from graphsom.errors import InputError
from graphsom.space import graph_lattice
from graphsom.space.graph_lattice import GraphLattice
from graphsom.space.lattice import Grid


def all_distances(lattice):
    return lattice.distances(np.arange(len(lattice)))


def neighbour_counts(lattice):
    return np.bincount(np.concatenate(lattice.pairs_within(1)), minlength=len(lattice))


def test_nodes_are_numbered_row_major():
    assert Grid((2, 3)).positions.tolist() == [[0, 0], [0, 1], [0, 2], [1, 0], [1, 1], [1, 2]]


def test_inner_nodes_of_an_11_by_7_hexagonal_lattice_have_six_neighbours_at_distance_one():
    lattice = Grid((11, 7), "hexagonal")
    inner = np.arange(77).reshape(11, 7)[1:-1, 1:-1].ravel()
    nearest = np.sort(lattice.distances(inner), axis=1)
    np.testing.assert_allclose(nearest[:, 1:7], 1)
    np.testing.assert_allclose(nearest[:, 7], np.sqrt(3))
    assert set(neighbour_counts(lattice)[inner]) == {6}


@pytest.mark.parametrize("rows", range(1, 10))
@pytest.mark.parametrize("columns", range(1, 7))
def test_a_hexagonal_torus_has_six_neighbours_everywhere_or_is_refused(rows, columns):
    if rows % 2 or min(rows, columns) < 3:
        with pytest.raises(InputError, match="number is even" if rows % 2 else "six different"):
            Grid((rows, columns), "hexagonal", wrap=True)
    else:
        assert set(neighbour_counts(Grid((rows, columns), "hexagonal", wrap=True))) == {6}


def test_a_hexagonal_cylinder_may_have_an_odd_number_of_rows():
    counts = neighbour_counts(Grid((5, 6), "hexagonal", wrap=(False, True))).reshape(5, 6)
    assert counts.tolist() == [[4] * 6, [6] * 6, [6] * 6, [6] * 6, [4] * 6]


@pytest.mark.parametrize(
    ("shape", "wrap"), [((7,), (True,)), ((4, 5), (False, True)), ((3, 4, 5), (True,) * 3)]
)
def test_ring_cylinder_and_torus_are_networkx_periodic_grids(shape, wrap):
    expected = nx.grid_graph(shape[::-1], periodic=wrap[::-1])
    expected = nx.convert_node_labels_to_integers(expected, ordering="sorted")
    found = zip(*Grid(shape, wrap=wrap).pairs_within(1), strict=True)
    assert set(found) == {tuple(sorted(edge)) for edge in expected.edges}


@given(
    st.lists(st.tuples(st.integers(1, 5), st.booleans()), min_size=1, max_size=4),
    st.sampled_from([0, 0.5, 1, 2**0.5, 2, 3.3, np.inf]),
)
def test_pairs_within_a_radius_are_those_of_the_distance_table(sides, radius):
    shape, wrap = zip(*sides, strict=True)
    lattice = Grid(shape, wrap=wrap)
    expected = np.argwhere(np.triu(all_distances(lattice) <= radius, 1))
    assert sorted(np.stack(lattice.pairs_within(radius), 1).tolist()) == expected.tolist()


@pytest.mark.parametrize("shape", [(0, 4), (), (3, -1), (2.5, 4), "12x10", None])
def test_a_shape_that_is_not_positive_whole_numbers_is_refused(shape):
    with pytest.raises(InputError, match="shape must be whole numbers of 1 or more"):
        Grid(shape)


def test_a_lattice_past_the_limit_is_refused():
    with pytest.raises(InputError, match="10,000,000,000 nodes, and the limit is 1,000,000"):
        Grid((100_000, 100_000))


@pytest.mark.parametrize("few_nodes", [1500, 5])
def test_a_graph_lattice_measures_hops_as_networkx_does(few_nodes, monkeypatch):
    monkeypatch.setattr(graph_lattice, "_FEW_NODES", few_nodes)
    graph = nx.disjoint_union(nx.petersen_graph(), nx.balanced_tree(2, 3))
    lattice, expected = GraphLattice(len(graph), list(graph.edges)), nx.floyd_warshall_numpy(graph)
    np.testing.assert_array_equal(all_distances(lattice), expected)
    sources, targets = np.random.default_rng(0).integers(len(graph), size=(2, 50))
    np.testing.assert_array_equal(lattice.between(sources, targets), expected[sources, targets])
    for radius in (1, 2, 3.5):
        pairs = np.stack(lattice.pairs_within(radius), 1)
        assert pairs.tolist() == np.argwhere(np.triu(expected <= radius, 1)).tolist()
    assert pdist(lattice.positions).min() > 0


def test_the_layout_of_a_graph_is_seeded_and_unfolded():
    edges = igraph.Graph.Lattice([12, 5], circular=False).get_edgelist()
    first, second = GraphLattice(60, edges), GraphLattice(60, edges)
    np.testing.assert_array_equal(first.positions, second.positions)
    assert np.corrcoef(pdist(first.positions), pdist(Grid((5, 12)).positions))[0, 1] > 0.99


@pytest.mark.parametrize("size", [1, 2, 4])
def test_a_graph_without_edges_has_finite_positions(size):
    assert np.isfinite(GraphLattice(size, []).positions).all()
