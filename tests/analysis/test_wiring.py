import numpy as np
import pytest

import graphsom as gs
from graphsom import analysis
from tests.chains import counted_map


def pairs(table):
    return list(zip(table.source, table.target, strict=True))


def test_a_circle_on_a_line_needs_one_wormhole_and_on_a_ring_none():
    angles = np.linspace(0, 10 * np.pi, 600)
    laps = [np.c_[np.cos(angles), np.sin(angles)]]
    start = laps[0][:120:10]
    line, ring = (
        gs.TimeSOM((12,), wrap=wrap, init=start, sigma=0.3, epochs=1).fit(laps)
        for wrap in (False, True)
    )
    found = analysis.wormholes(line)
    assert pairs(found) == [(11, 0)]
    assert found[["count", "lattice_distance"]].to_numpy().tolist() == [[5, 11]]
    assert found.length.item() < 0.7
    assert analysis.wormholes(ring).empty
    assert len(analysis.wormholes(ring, min_distance=1)) == 12


def test_wormholes_come_busiest_first():
    counts = np.zeros((9, 9), int)
    counts[[0, 8, 2, 3], [8, 1, 7, 7]] = 1, 7, 3, 99
    assert pairs(analysis.wormholes(counted_map(counts))) == [(8, 1), (2, 7), (0, 8)]
    with pytest.raises(gs.InputError, match="min_distance"):
        analysis.wormholes(counted_map(counts), 0)


def test_the_table_of_edges_is_the_graph():
    som = counted_map([[1, 3, 0], [0, 0, 0], [2, 0, 0]], [[0], [2], [7]])
    assert analysis.edges(som).to_numpy().tolist() == [
        [0, 0, 1, 0.25, 0, 0],
        [0, 1, 3, 0.75, 2, 1],
        [1, 1, 0, 1, 0, 0],
        [2, 0, 2, 2 / 3, 7, 2],
        [2, 2, 0, 1 / 3, 0, 0],
    ]


def test_pruning_keeps_the_stays_and_shares_out_the_weight_again():
    som = counted_map([[1, 1, 3], [2, 98, 0], [0, 1, 0]])
    by_count = analysis.edges(analysis.prune(som))
    assert pairs(by_count) == [(0, 0), (0, 2), (1, 0), (1, 1), (2, 2)]
    assert by_count["count"].tolist() == [1, 3, 2, 98, 0]
    assert by_count.weight.tolist() == [0.25, 0.75, 0.02, 0.98, 1]
    by_weight = analysis.edges(analysis.prune(som, min_count=0, min_weight=0.3))
    assert pairs(by_weight) == [(0, 0), (0, 2), (1, 1), (2, 1), (2, 2)]
    assert len(som.edges) == 7


def test_pruning_refuses_what_would_mean_nothing():
    with pytest.raises(gs.InputError, match="lattice edges have none"):
        analysis.prune(gs.Map.from_prototypes(np.c_[0:3]))
    with pytest.raises(gs.InputError, match="min_weight must be a number from 0 to 1"):
        analysis.prune(counted_map([[1]]), min_weight=5)


def test_two_topologies_side_by_side():
    lattice = gs.Map.from_prototypes(np.c_[0:3])
    laps = [np.array([0, 1, 2, 0, 1, 2, 0, 1]) + 0.1]
    table = analysis.compare(lattice, lattice.rewire("time", laps), laps)
    assert table.topology.tolist() == ["lattice", "time"]
    assert table[["edges", "shared", "components"]].to_numpy().tolist() == [[4, 2, 1], [3, 2, 1]]
    np.testing.assert_allclose(table.jaccard, 2 / 5)
    np.testing.assert_allclose(table.shared_traffic, [1 / 2, 5 / 7])
    np.testing.assert_allclose(table.mean_length, [1, 4 / 3])
    np.testing.assert_allclose(table.path_error, [(2 * 0.81 + 6 * 0.01) / 8, 0.01])
    assert table.topographic_error.tolist() == [0, 0]


def test_maps_with_other_nodes_cannot_be_compared():
    with pytest.raises(gs.InputError, match="same nodes"):
        analysis.compare(counted_map([[1]]), counted_map(np.eye(2, dtype=int)))
