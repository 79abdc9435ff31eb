import igraph
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import graphsom as gs
from graphsom import analysis
from graphsom.map.tables import from_tables, to_tables

LATTICES = [
    {"shape": (1,)},
    {"shape": (2,)},
    {"shape": (3, 2, 2)},
    {"shape": (4, 3), "lattice": "hexagonal", "wrap": True},
    {"lattice": igraph.Graph.Tree(9, 2)},
]


@settings(max_examples=25)
@given(
    st.integers(0, 10_000),
    st.sampled_from(LATTICES),
    st.sampled_from(["lattice", "time", "neural-gas", "minimum-spanning-tree", "complete"]),
    st.sampled_from(["leiden", "infomap"]),
    st.sampled_from([1, 2, 50]),
)
def test_every_kind_of_stored_map_has_a_digest_that_adds_up(seed, lattice, topology, method, kinds):
    # With few kinds of frame, most nodes are dead and many prototypes are equal.
    frames = [np.random.default_rng(seed).integers(kinds, size=(30, 2)).astype(float)]
    fitted = gs.SOM(**lattice, epochs=2, topology=topology).fit(frames)
    som = from_tables(to_tables(fitted.map_))
    digest = analysis.digest(som, frames, top=99, method=method)

    assert np.isfinite(list(digest["quality"].values())).all()
    assert digest["communities"].nodes.sum() == len(digest["hubs"]) == len(som)
    assert digest["communities"].hits.sum() == 30
    assert digest["hubs"].centrality.sum() == pytest.approx(1)
    assert len(digest["wormholes"]) == min(99, digest["map"]["wormholes"])
    if som.edges.counts.any():
        assert digest["communities"].stationary.sum() == pytest.approx(1)
    assert analysis.compare(som, fitted).jaccard.tolist() == [1, 1]
    assert analysis.cluster_nodes(som, 1).nunique() == 1
