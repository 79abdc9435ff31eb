import math
from collections import Counter
from itertools import pairwise, permutations

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

import graphsom as gs
from graphsom.topologies import available
from tests.partitioned import cut

seeds = st.integers(0, 10_000)


def random_map(seed, n_nodes=12):
    return gs.Map.from_prototypes(np.random.default_rng(seed).normal(size=(n_nodes, 2)))


def counted(som):
    return {edge.tuple: edge["count"] for edge in som.graph.es if edge["count"]}


def steps(som, sequences):
    winners = [cdist(frames, som.prototypes).argmin(axis=1) for frames in sequences]
    return Counter(step for nodes in winners for step in pairwise(nodes.tolist()))


@pytest.mark.parametrize(
    ("shape", "radius_one", "radius_root_two", "complete"),
    [
        ((120,), 358, None, 14_400),
        ((12, 10), 556, 952, 14_400),
        ((6, 5, 4), 692, None, 14_400),
        ((5, 4, 3, 2), 772, None, 14_400),
        ((420,), 1258, None, 176_400),
        ((28, 15), 2014, 3526, 176_400),
        ((10, 7, 6), 2596, None, 176_400),
        ((7, 5, 4, 3), 3002, None, 176_400),
    ],
)
def test_edge_counts_are_those_of_somervuos_table_2(shape, radius_one, radius_root_two, complete):
    som = gs.Map.from_prototypes(np.zeros((*shape, 1)))
    assert som.graph.ecount() == radius_one
    assert som.rewire("complete").graph.ecount() == complete
    if radius_root_two:
        assert som.rewire("lattice", radius=math.sqrt(2)).graph.ecount() == radius_root_two


def test_a_lattice_may_have_more_than_four_dimensions():
    assert gs.Map.from_prototypes(np.zeros((2,) * 6 + (1,))).graph.ecount() == 64 * (6 + 1)


@given(seeds)
def test_neural_gas_joins_the_two_nearest_nodes_both_ways(seed):
    som, rows = random_map(seed), np.random.default_rng(seed + 1).normal(size=(60, 2))
    two = cdist(rows, som.prototypes).argsort(axis=1)[:, :2].tolist()
    expected = Counter(pair for a, b in two for pair in [(a, b), (b, a)])
    assert counted(som.rewire("neural-gas", cut(rows, [20]))) == expected


@given(seeds, st.lists(st.integers(1, 9), min_size=1, max_size=6), st.integers(1, 3))
def test_time_counts_steps_within_sequences_only(seed, lengths, min_count):
    som, rng = random_map(seed, 4), np.random.default_rng(seed + 1)
    sequences = [rng.normal(size=(length, 2)) for length in lengths]
    expected = {step: n for step, n in steps(som, sequences).items() if n >= min_count}
    assert counted(som.rewire("time", sequences, min_count=min_count)) == expected


@given(seeds, st.sets(st.integers(1, 39), max_size=20))
def test_cutting_one_sequence_anywhere_changes_no_count(seed, cuts):
    som, frames = random_map(seed), np.random.default_rng(seed + 1).normal(size=(40, 2))
    assert counted(som.rewire("time", cut(frames, cuts))) == steps(som, [frames])


@settings(max_examples=8)
@given(seeds, st.sets(st.integers(1, 49), max_size=8))
def test_cutting_a_table_of_sequences_into_files_changes_no_count(tmp_path_factory, seed, cuts):
    som, frames = random_map(seed), np.random.default_rng(seed + 1).normal(size=(5, 10, 2))
    table = pd.DataFrame(frames.reshape(50, 2), columns=["x", "y"])
    table = table.assign(take=np.repeat(list("abcde"), 10), frame=np.tile(range(10), 5))
    folder = tmp_path_factory.mktemp("pieces")
    for first, stop in pairwise([0, *sorted(cuts), 50]):
        table[first:stop].to_parquet(folder / f"{first:02}.parquet", index=False)
    for source in (folder, dd.from_pandas(table, npartitions=len(cuts) + 1)):
        sequences = gs.read_sequences(source, sequence="take", order="frame")
        assert counted(som.rewire("time", sequences)) == steps(som, frames)


@given(seeds, st.integers(1, 30))
def test_the_spanning_tree_is_scipys(seed, n_nodes):
    som = random_map(seed, n_nodes)
    tree = minimum_spanning_tree(cdist(som.prototypes, som.prototypes)).toarray()
    expected = np.argwhere(tree + tree.T + np.eye(n_nodes))
    assert som.rewire("minimum-spanning-tree").graph.get_edgelist() == list(map(tuple, expected))


@given(seeds, st.integers(1, 30))
def test_the_relative_neighbourhood_graph_follows_its_definition(seed, n_nodes):
    som = random_map(seed, n_nodes)
    d = cdist(som.prototypes, som.prototypes)
    pairs = permutations(range(n_nodes), 2)
    expected = {(a, b) for a, b in pairs if not (np.maximum(d[a], d[b]) < d[a, b]).any()}
    found = som.rewire("relative-neighbourhood").graph.get_edgelist()
    assert {(a, b) for a, b in found if a != b} == expected


@pytest.mark.parametrize("n_nodes", [1, 2, 9])
@pytest.mark.parametrize("topology", available())
def test_every_topology_gives_loops_and_weights_that_sum_to_one(topology, n_nodes):
    som = random_map(0, n_nodes)
    rewired = som.rewire(topology, np.random.default_rng(1).normal(size=(30, 2)))
    edges = rewired.edges
    assert edges.sources[edges.sources == edges.targets].tolist() == list(range(n_nodes))
    assert edges.weights.min() > 0
    np.testing.assert_allclose(np.bincount(edges.sources, edges.weights), 1)
    assert rewired.lattice is som.lattice


def test_a_complete_graph_too_large_for_memory_is_refused():
    with pytest.raises(gs.InputError, match=r"complete graph.* sparser topology"):
        gs.Map.from_prototypes(np.zeros((100_000, 1))).rewire("complete")


@pytest.mark.parametrize(
    ("topology", "option"),
    [("lattice", "radius"), ("time", "min_count"), ("neural-gas", "min_count")],
)
@pytest.mark.parametrize("value", [None, "2", math.nan])
def test_an_option_that_is_no_number_is_named(topology, option, value):
    rows = np.arange(3.0)[:, None]
    with pytest.raises(gs.InputError, match=f"{option} must be"):
        gs.Map.from_prototypes(rows).rewire(topology, rows, **{option: value})
