import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

import graphsom as gs
from graphsom import analysis
from tests.chains import counted_map, draw_states, random_counts

CHAIN = np.array(
    [
        [0.90, 0.06, 0.02, 0.02, 0.00],
        [0.00, 0.95, 0.04, 0.00, 0.01],
        [0.03, 0.00, 0.88, 0.09, 0.00],
        [0.02, 0.02, 0.00, 0.92, 0.04],
        [0.10, 0.00, 0.02, 0.03, 0.85],
    ]
)


def limit_of(chances):
    lazy = (np.eye(len(chances)) + chances) / 2
    return np.linalg.matrix_power(lazy, 2**20)[0]


@pytest.fixture(scope="module", params=[(8, 6), (20, 15)])
def learned(request):
    """The sequences are short and all start in one state, so counting visits would be wrong."""
    rng = np.random.default_rng(0)
    states = draw_states(CHAIN, 1500, 40, rng)
    frames = 6 * np.eye(5)[states] + rng.normal(size=(*states.shape, 5))
    return gs.TimeSOM(request.param, epochs=10).fit(list(frames)), list(frames), states.ravel()


@pytest.mark.parametrize("method", ["leiden", "infomap"])
def test_communities_recover_the_states_of_a_markov_chain(learned, method):
    som, frames, states = learned
    found = analysis.cluster_labels(som, frames, analysis.communities(som, method))
    assert adjusted_rand_score(states, found) >= 0.99


def test_the_flow_between_communities_is_that_of_the_chain(learned):
    som, frames, states = learned
    groups = analysis.communities(som)
    community_of = pd.crosstab(states, analysis.cluster_labels(som, frames)).idxmax(axis=1)
    truth = limit_of(CHAIN)
    assert abs(np.bincount(states) / len(states) - truth).max() > 0.05

    by_node = analysis.stationary_distribution(som).groupby(groups.community).sum()
    np.testing.assert_allclose(by_node[community_of], truth, atol=0.02)
    by_group = analysis.stationary_distribution(som, groups)
    np.testing.assert_allclose(by_group[community_of], truth, atol=0.02)
    chances = analysis.transitions(som, groups).loc[community_of, community_of]
    np.testing.assert_allclose(chances, CHAIN, atol=0.01)
    dwell = analysis.dwell_times(som, groups)[community_of]
    np.testing.assert_allclose(dwell, 1 / (1 - CHAIN.diagonal()), rtol=0.1)
    bits = -truth @ (CHAIN * np.log2(CHAIN + (CHAIN == 0))).sum(axis=1)
    assert analysis.entropy_rate(som, groups) == pytest.approx(bits, abs=0.02)


@given(st.integers(0, 10_000), st.integers(2, 30))
def test_an_irreducible_chain_has_the_limit_of_its_powers(seed, n_nodes):
    counts = random_counts(seed, n_nodes, 0.15) + np.roll(np.eye(n_nodes, dtype=int), 1, axis=1)
    chances = counts / counts.sum(axis=1, keepdims=True)
    som = counted_map(counts)
    np.testing.assert_allclose(analysis.stationary_distribution(som), limit_of(chances), atol=1e-8)
    np.testing.assert_allclose(analysis.transitions(som), chances)


@given(st.integers(0, 10_000), st.integers(1, 12), st.sampled_from([0.0, 0.1, 0.3]))
def test_any_counts_give_a_distribution(seed, n_nodes, density):
    som = counted_map(random_counts(seed, n_nodes, density) + np.diag(np.arange(n_nodes) == 0))
    shares = analysis.stationary_distribution(som)
    assert shares.sum() == pytest.approx(1)
    assert (shares >= 0).all()
    assert 0 <= analysis.entropy_rate(som) <= np.log2(n_nodes) + 1e-9
    assert ((analysis.dwell_times(som) >= 1) == (shares > 0)).all()


def test_a_long_ring_that_mixes_slowly_is_solved_too():
    stays, moves = np.random.default_rng(0).integers(1, 9, (2, 3000))
    nodes = np.arange(3000)
    ring = np.tile(nodes, 2), np.r_[nodes, np.roll(nodes, -1)], np.r_[stays, moves]
    som = gs.Map.from_prototypes(np.c_[nodes]).rewire(lambda _: ring)
    time_in_a_lap = 1 + stays / moves
    expected = time_in_a_lap / time_in_a_lap.sum()
    np.testing.assert_allclose(analysis.stationary_distribution(som), expected)


def test_neither_an_end_nor_a_dead_node_swallows_the_distribution():
    # Nodes 0 and 1 alternate. One sequence ended at 2, one stayed a while at 3, and 4 is dead.
    counts = np.zeros((5, 5), int)
    counts[[0, 1, 0, 1, 3], [1, 0, 2, 3, 3]] = 46, 46, 1, 1, 4
    som = counted_map(counts)
    np.testing.assert_allclose(analysis.stationary_distribution(som), [0.47, 0.47, 0.01, 0.05, 0])
    np.testing.assert_allclose(analysis.dwell_times(som), [1, 1, 1, 5, np.nan])
    assert analysis.centrality(som).idxmin() == 4


def test_a_map_from_left_to_right_keeps_time_at_every_node():
    ramp = np.repeat(np.arange(4.0), [10, 20, 30, 40])
    som = gs.Map.from_prototypes(np.c_[0:4]).rewire("time", [ramp] * 3)
    np.testing.assert_allclose(analysis.stationary_distribution(som), [0.1, 0.2, 0.3, 0.4])
    np.testing.assert_allclose(analysis.dwell_times(som), [10, 20, 30, 40])


def test_entropy_rates_that_are_known():
    assert analysis.entropy_rate(counted_map(7 * np.roll(np.eye(4, dtype=int), 1, axis=1))) == 0
    assert analysis.entropy_rate(counted_map(np.full((8, 8), 3))) == pytest.approx(3)


@pytest.mark.parametrize("topology", ["lattice", "neural-gas", "minimum-spanning-tree"])
def test_without_time_edges_the_flow_is_counted_in_data_or_refused(topology):
    log = np.c_[np.tile(np.repeat([0.0, 2.0, 1.0], 100), 50)]
    som = gs.Map.from_prototypes(np.c_[0:3]).rewire(topology, log)
    np.testing.assert_allclose(analysis.dwell_times(som, data=log), 100, rtol=0.03)
    np.testing.assert_allclose(analysis.stationary_distribution(som, data=log), 1 / 3, rtol=0.03)
    assert analysis.transitions(som, data=log).loc[0].tolist() == pytest.approx([0.99, 0, 0.01])
    assert analysis.entropy_rate(som, data=log) == pytest.approx(0.0808, rel=0.03)
    assert analysis.likeliest_path(som, 0, 1, data=log).node.tolist() == [0, 2, 1]
    for ask in (
        analysis.dwell_times,
        analysis.stationary_distribution,
        analysis.transitions,
        analysis.entropy_rate,
        lambda som: analysis.likeliest_path(som, 0, 1),
    ):
        with pytest.raises(gs.InputError, match=f"{topology} edges do not count steps in time"):
            ask(som)
    assert "entropy_rate" not in analysis.digest(som)["map"]


def test_sequences_in_the_place_of_the_groups_are_refused():
    sequences = [np.arange(9.0), np.arange(5.0)]
    with pytest.raises(gs.InputError, match="one value for each of the 3 nodes"):
        analysis.dwell_times(gs.TimeSOM((3,)).fit(sequences), sequences)


def test_groups_may_have_names_and_come_in_any_order_of_nodes():
    som = counted_map([[1, 1, 0], [0, 1, 1], [1, 0, 3]])
    groups = pd.Series(["up", "up", "down"], pd.RangeIndex(3, name="node"), name="phase")
    dwell = analysis.dwell_times(som, groups[::-1])
    assert dwell.to_dict() == {"down": 4, "up": 4}
    assert dwell.index.name == "phase"
    assert analysis.transitions(som, groups[::-1]).loc["up", "down"] == 0.25
    with pytest.raises(gs.InputError, match="each of the 3 nodes"):
        analysis.dwell_times(som, [0, 1])


@given(st.integers(0, 10_000), st.integers(0, 5), st.integers(0, 5))
def test_the_likeliest_path_beats_every_other(seed, source, target):
    som = counted_map(random_counts(seed, 6, 0.4))
    graph = som.to_networkx()
    chances = {
        tuple(path): np.prod([graph.edges[pair]["weight"] for pair in nx.utils.pairwise(path)])
        for path in nx.all_simple_paths(graph, source, target)
    }
    if not chances:
        with pytest.raises(gs.InputError, match=f"no path leads from node {source} to"):
            analysis.likeliest_path(som, source, target)
        return
    path = analysis.likeliest_path(som, source, target)
    assert path.probability.iloc[-1] == pytest.approx(chances[tuple(path.node)])
    assert path.probability.iloc[-1] == pytest.approx(max(chances.values()))


@pytest.mark.parametrize("node", [-1, 3, 0.5, "a"])
def test_a_path_needs_nodes_of_the_map(node):
    with pytest.raises(gs.InputError, match="target must be a whole number from 0 to 2"):
        analysis.likeliest_path(counted_map(np.ones((3, 3), int)), 0, node)


def test_data_without_a_step_is_refused():
    som = gs.Map.from_prototypes([[0.0], [1.0]])
    with pytest.raises(gs.InputError, match="the data has no steps in time"):
        analysis.stationary_distribution(som, data=[np.zeros((1, 1)), np.ones((1, 1))])
