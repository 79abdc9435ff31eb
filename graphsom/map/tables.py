"""A map as a header and Arrow tables, and back."""

import numpy as np
import pyarrow as pa

from graphsom.errors import InputError
from graphsom.map.links import Links
from graphsom.map.map import Map
from graphsom.space.graph_lattice import GraphLattice
from graphsom.space.lattice import Grid, Lattice
from graphsom.space.medians import MedianPrototypes
from graphsom.space.mixtures import MixturePrototypes
from graphsom.space.prototypes import Prototypes, Tables
from graphsom.space.vectors import VectorPrototypes, list_column, matrix_of

_CODEBOOKS: dict[str, type[Prototypes]] = {
    each.kind: each for each in (VectorPrototypes, MedianPrototypes, MixturePrototypes)
}
_LINK_COLUMNS = ("source", "target", "count", "weight", "length")


def to_tables(som: Map) -> Tables:
    """Take a map apart.

    The table "nodes" has ``id``, ``position`` and ``prototype``, and "links" has ``source``,
    ``target``, ``count``, ``weight`` and ``length``. Lattice and codebook may add more.
    """
    lattice, codebook = som.lattice.to_tables(), som.codebook.to_tables()
    nodes = codebook.tables["nodes"]
    nodes = nodes.add_column(0, "position", list_column(som.positions))
    nodes = nodes.add_column(0, "id", pa.array(np.arange(len(som))))
    links = pa.table(list(vars(som.edges).values()), names=_LINK_COLUMNS)
    header = {
        "topology": som.topology,
        "lattice": lattice.header,
        "prototypes": som.codebook.kind,
        "codebook": codebook.header,
    }
    return Tables(header, {**lattice.tables, **codebook.tables, "nodes": nodes, "links": links})


def from_tables(stored: Tables) -> Map:
    """Put together what `to_tables` took apart. Further columns are ignored."""
    header, links = stored.header, stored.tables["links"]
    if header["prototypes"] not in _CODEBOOKS:
        raise InputError(f"this version has no prototypes of kind {header['prototypes']!r}")
    kind = _CODEBOOKS[header["prototypes"]]
    codebook = kind.from_tables(Tables(header["codebook"], stored.tables))
    sources, targets, *measures = (links[name].to_numpy() for name in _LINK_COLUMNS)
    edges = Links(sources.astype(np.int32), targets.astype(np.int32), *measures)
    return Map(_lattice(stored), codebook, edges, header["topology"])


def _lattice(stored: Tables) -> Lattice:
    settings = stored.header["lattice"]
    if settings["kind"] != GraphLattice.kind:
        return Grid(**settings)
    pairs = np.stack([ends.to_numpy() for ends in stored.tables["lattice"].columns], axis=1)
    positions = matrix_of(stored.tables["nodes"]["position"])
    return GraphLattice(len(positions), pairs, positions)
