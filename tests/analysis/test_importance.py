import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphsom as gs
from graphsom import analysis
from graphsom.analysis import importance
from tests.chains import counted_map, random_counts


@given(st.integers(0, 10_000), st.integers(5, 15))
def test_centrality_is_the_pagerank_of_the_counts(seed, n_nodes):
    counts = random_counts(seed, n_nodes, 0.2)
    counts[0, 1] = 1
    expected = nx.pagerank(nx.DiGraph(counts), tol=1e-12, max_iter=1000)
    found = analysis.centrality(counted_map(counts))
    np.testing.assert_allclose(found, list(expected.values()), atol=1e-8)


def test_on_a_lattice_the_walk_gathers_where_prototypes_are_dense():
    som = gs.Map.from_prototypes(np.c_[[0, 5, 10, 11, 12, 17, 22]])
    ranks = analysis.centrality(som)
    assert set(ranks.nlargest(3).index) == {2, 3, 4}
    assert ranks.sum() == pytest.approx(1)


def test_hubs_come_in_order_of_their_edges():
    counts = np.eye(5, dtype=int)
    counts[[0, 1, 4, 3, 3, 0], [3, 3, 3, 2, 1, 1]] = 2
    table = analysis.hubs(counted_map(counts))
    assert table.index[:3].tolist() == [3, 1, 0]
    assert table.loc[3, ["predecessors", "successors"]].tolist() == [3, 2]


@given(st.integers(0, 10_000), st.integers(3, 10))
def test_bottlenecks_lie_on_the_likeliest_paths(seed, n_nodes):
    # Large counts make it unlikely that two paths tie, which rounding would then decide.
    large = np.random.default_rng(seed).integers(1000, 9000, (n_nodes, n_nodes))
    som = counted_map(large * (np.eye(n_nodes, dtype=bool) | (random_counts(seed, n_nodes) > 0)))
    graph, table = som.to_networkx(), analysis.bottlenecks(som)
    for _, _, edge in graph.edges(data=True):
        edge["cost"] = -np.log(edge["weight"])
    graph.remove_edges_from(list(nx.selfloop_edges(graph)))
    expected = nx.betweenness_centrality(graph, weight="cost")
    np.testing.assert_allclose(table.betweenness.sort_index(), list(expected.values()))
    assert table.betweenness.is_monotonic_decreasing
    assert set(table.index[table.cuts]) == set(nx.articulation_points(graph.to_undirected()))


def test_a_sample_of_the_sources_estimates_betweenness(monkeypatch):
    som = gs.Map.from_prototypes(np.zeros((200, 1)))
    exact = analysis.bottlenecks(som).betweenness.sort_index()
    monkeypatch.setattr(importance, "_MOST_EDGE_VISITS", 80 * len(som.edges))
    estimate = analysis.bottlenecks(som).betweenness.sort_index()
    assert exact.max() == pytest.approx(0.5, abs=0.01)
    assert 0 < abs(estimate - exact).max() < 0.08


def test_changes_to_the_users_graph_reach_no_analysis():
    def answers(som):
        tables = analysis.hubs(som), analysis.bottlenecks(som), analysis.components(som)
        path = analysis.likeliest_path(som, 0, 2)
        return [table.to_dict() for table in (*tables, path)], list(som.to_networkx().edges)

    counts = np.array([[5, 2, 0], [0, 5, 2], [2, 0, 5]])
    changed = counted_map(counts)
    changed.graph.simplify()
    changed.graph.delete_edges([(1, 2)])
    assert answers(changed) == answers(counted_map(counts))
