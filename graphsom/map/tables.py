"""Convert a map to a header and Arrow tables, and back."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from graphsom.errors import CannotLoadError
from graphsom.map.groups import Clusters
from graphsom.map.hierarchy import Hierarchy
from graphsom.map.map import Map
from graphsom.settings import TEXT, check, check_array, one_of, require, several
from graphsom.space.graph_lattice import GraphLattice
from graphsom.space.lattice import GRID_KINDS, Grid, Lattice
from graphsom.space.medians import MedianPrototypes
from graphsom.space.mixtures import MixturePrototypes
from graphsom.space.prototypes import Prototypes
from graphsom.space.tables import Tables, array_of, list_column
from graphsom.space.vectors import VectorPrototypes
from graphsom.topologies.wiring import LINK_COLUMNS, Links

KINDS: dict[str, type[Prototypes]] = {
    each.kind: each for each in (VectorPrototypes, MedianPrototypes, MixturePrototypes)
}


def to_tables(som: Map) -> Tables:
    """Take a map apart.

    The table "nodes" has ``id``, ``position``, ``prototype`` and any ``cluster``, and "links" has
    ``source``, ``target``, ``count``, ``weight`` and ``length``. Lattice, codebook and
    hierarchy may add more. Named clusters are stored as places in the header's list of names.
    """
    lattice, codebook = som.lattice.to_tables(), som.codebook.to_tables()
    nodes = codebook.tables["nodes"]
    nodes = nodes.add_column(0, "position", list_column(som.positions))
    nodes = nodes.add_column(0, "id", pa.array(np.arange(len(som))))
    links = pa.table(som.edges.columns())
    header: dict[str, Any] = {
        "topology": som.topology,
        "lattice": lattice.header,
        "prototypes": som.codebook.kind,
        "codebook": codebook.header,
    }
    tables = {**lattice.tables, **codebook.tables, "nodes": nodes, "links": links}
    if (clusters := som.clusters) is not None:
        if isinstance(clusters, pd.Categorical):
            header["cluster_names"], clusters = clusters.categories.tolist(), clusters.codes
        tables["nodes"] = nodes.append_column("cluster", pa.array(clusters, pa.int64()))
    if som.hierarchy is not None:
        tables["merges"] = pa.table([*som.hierarchy.merges.T], ["kept", "gone"])
        tables["evidence"] = pa.table({"evidence": som.hierarchy.evidence})
    return Tables(header, tables)


def from_tables(stored: Tables) -> Map:
    """Put together what `to_tables` took apart, checking all of it. Further columns are ignored."""
    header = stored.header
    if header["prototypes"] not in KINDS:
        raise CannotLoadError(f"this version has no prototypes of kind {header['prototypes']!r}")
    kind = KINDS[header["prototypes"]]
    codebook = kind.from_tables(Tables(header["codebook"], stored.tables))
    lattice = _lattice(stored)
    require(len(lattice) == len(codebook), "there must be a prototype for each node")
    check("topology", header["topology"], TEXT)
    edges = _links(stored.tables["links"], len(lattice))
    clusters, hierarchy = _clusters(stored, len(lattice)), _hierarchy(stored.tables, len(lattice))
    return Map(lattice, codebook, edges, header["topology"], clusters, hierarchy)


def _clusters(stored: Tables, n_nodes: int) -> Clusters | None:
    if "cluster" not in stored.tables["nodes"].column_names:
        return None
    clusters = stored.tables["nodes"]["cluster"].to_numpy()
    check_array("the clusters", clusters, (n_nodes,), range(n_nodes))
    if (names := stored.header.get("cluster_names")) is None:
        return clusters
    check("the clusters' names", names, several(TEXT))
    return pd.Categorical.from_codes(clusters, names)


def _hierarchy(tables: dict[str, pa.Table], n_nodes: int) -> Hierarchy | None:
    if "merges" not in tables:
        return None
    merges = np.stack([tables["merges"][end].to_numpy() for end in ("kept", "gone")], axis=1)
    hierarchy = Hierarchy(merges, tables["evidence"]["evidence"].to_numpy())
    hierarchy.check_stored(n_nodes)
    return hierarchy


def _links(table: pa.Table, n_nodes: int) -> Links:
    sources, targets, *values = (table[name].to_numpy() for name in LINK_COLUMNS)
    shape = (len(table),)
    check_array("the edges' sources", sources, shape, range(n_nodes))
    check_array("the edges' targets", targets, shape, range(n_nodes))
    edges = Links(sources.astype(np.int32), targets.astype(np.int32), *values)
    check_array("the edges' counts", edges.counts, shape, range(2**63 - 1))
    check_array("the edges' weights", edges.weights, shape)
    # Prototypes can be so far apart that their distance overflows.
    check_array("the edges' lengths", np.minimum(edges.lengths, 1.0), shape)
    require(edges.weights.min() > 0 <= edges.lengths.min(), "an edge is weightless or too short")
    pairs = edges.sources.astype(np.int64) * n_nodes + edges.targets
    require(np.all(np.diff(pairs) > 0), "the edges must be in order, and each there once")
    require(np.sum(~edges.is_move) == n_nodes, "each node must have a self-loop")
    return edges


def _lattice(stored: Tables) -> Lattice:
    settings = stored.header["lattice"]
    check("lattice", settings["kind"], one_of(*GRID_KINDS, GraphLattice.kind))
    if settings["kind"] != GraphLattice.kind:
        return Grid(settings["shape"], settings["kind"], settings["wrap"])
    pairs = np.stack([ends.to_numpy() for ends in stored.tables["lattice"].columns], axis=1)
    positions = array_of(stored.tables["nodes"]["position"])
    check_array("the positions", positions, (None, 2))
    check_array("the lattice's edges", pairs, (len(pairs), 2), range(len(positions)))
    return GraphLattice(len(positions), pairs, positions)
