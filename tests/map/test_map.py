import datetime as dt
import json
import pickle

import dask.array as da
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import graphsom as gs
from graphsom.map.tables import from_tables, to_tables
from graphsom.space.tables import Tables

ROWS = np.random.default_rng(0).normal(size=(120, 3))


@pytest.fixture(scope="module")
def learned():
    return gs.TimeSOM((4, 3)).fit([ROWS[:12], ROWS[12:30]]).map_


def test_distances_follow_the_edges_as_networkx_finds_them(learned):
    graph = learned.to_networkx()
    np.testing.assert_array_equal(learned.distances(), nx.floyd_warshall_numpy(graph, weight=None))
    by_length = nx.floyd_warshall_numpy(graph, weight="length")
    np.testing.assert_allclose(learned.distances("length", [3, 1]), by_length[[3, 1]])


def test_distances_refuse_an_unknown_measure_or_node(learned):
    with pytest.raises(gs.InputError, match="'hops', 'length'"):
        learned.distances("weight")
    with pytest.raises(gs.InputError, match="from 0 to 11"):
        learned.distances(nodes=[12])


def test_the_networkx_graph_has_every_node_and_edge_with_its_values(learned):
    graph = learned.to_networkx()
    assert graph.nodes[5] == {"position": [1, 2], "prototype": learned.prototypes[5].tolist()}
    assert list(graph.edges(data=True)) == [(*e.tuple, e.attributes()) for e in learned.graph.es]
    assert graph.size("count") == 11 + 17


def test_changing_the_prototypes_that_a_map_gave_out_does_not_change_the_map(learned):
    before = learned.place(ROWS).nodes
    learned.prototypes[:] = 0
    np.testing.assert_array_equal(learned.place(ROWS).nodes, before)


@pytest.mark.parametrize("lazy", [False, True])
def test_place_and_assign_equal_brute_force_and_are_lazy_for_lazy_data(lazy):
    learned = gs.SOM((4, 3)).fit(ROWS[:30]).map_
    data = da.from_array(ROWS, chunks=50) if lazy else ROWS
    distances = cdist(ROWS, learned.prototypes)
    nodes, errors = learned.place(data)
    table = learned.assign(data)
    assert isinstance(nodes, da.Array) == lazy == (not isinstance(table, pd.DataFrame))
    table = table.compute() if lazy else table
    np.testing.assert_array_equal(nodes, distances.argmin(axis=1))
    np.testing.assert_allclose(errors, distances.min(axis=1))
    assert table["id"].tolist() == list(range(120))
    np.testing.assert_array_equal(table["position_0"] * 3 + table["position_1"], nodes)


def test_a_metadata_column_named_like_a_result_is_kept_beside_it():
    table = pd.DataFrame(ROWS, columns=list("xyz")).assign(node=["a", "b"] * 60)
    vectors = gs.read_vectors(table)
    assigned = gs.SOM((3, 3)).fit(vectors).map_.assign(vectors)
    assert assigned["node_data"].tolist() == ["a", "b"] * 60
    assert assigned["node"].between(0, 8).all()


@pytest.mark.parametrize(
    "settings",
    [
        {"shape": (4, 3), "lattice": "hexagonal", "wrap": True, "metric": "manhattan"},
        {"lattice": nx.petersen_graph(), "scale": True, "differences": 1},
    ],
)
def test_a_map_comes_back_the_same_from_tables_and_from_pickle(settings):
    som = gs.TimeSOM(**settings).fit([ROWS]).map_
    stored = to_tables(som)
    from_json = from_tables(Tables(json.loads(json.dumps(stored.header)), stored.tables))
    for copy in (from_json, pickle.loads(pickle.dumps(som))):
        assert repr(copy) == repr(som)
        assert nx.utils.graphs_equal(copy.to_networkx(), som.to_networkx())
        assert copy.encode(ROWS).error == som.encode(ROWS).error
        np.testing.assert_array_equal(copy.lattice.distances([0]), som.lattice.distances([0]))


def test_distances_start_from_the_nodes_that_a_mask_chooses():
    chain = gs.Map.from_prototypes([[0.0], [1.0], [4.0]])
    assert chain.distances(nodes=[False, False, True]).tolist() == [[2, 1, 0]]
    with pytest.raises(gs.InputError, match="nodes must be whole numbers from 0 to 2"):
        chain.distances(nodes=[True, False])


@pytest.mark.parametrize("prototypes", [[[1, 2], [3]], [["a"], ["b"]]])
def test_prototypes_that_are_no_array_of_numbers_are_refused(prototypes):
    with pytest.raises(gs.InputError, match="prototypes must be finite numbers"):
        gs.Map.from_prototypes(prototypes)


@pytest.mark.parametrize("estimator", [gs.MedianSOM, gs.RelationalSOM])
def test_items_that_no_store_can_hold_still_give_a_graph_and_a_report(estimator, tmp_path):
    days = {f"day {n}": dt.date(2020, 1, n) for n in (1, 2, 3, 21, 22, 23)}
    som = estimator((2,), metric=lambda a, b: abs((a - b).days), sigma=0.1).fit(days)
    prototypes = nx.get_node_attributes(som.map_.to_networkx(), "prototype")
    assert sorted(prototypes.values()) == ["day 2", "day 22"]
    gs.plot.report(som, days).save(tmp_path / "days.html")
    assert (tmp_path / "days.html").exists()
