"""A map as a header and Arrow tables, and back."""

import numpy as np
import pyarrow as pa

from graphsom.errors import InputError
from graphsom.map.map import Map
from graphsom.space.graph_lattice import GraphLattice
from graphsom.space.lattice import Grid, Lattice
from graphsom.space.medians import MedianPrototypes
from graphsom.space.mixtures import MixturePrototypes
from graphsom.space.prototypes import Prototypes
from graphsom.space.tables import Tables, array_of, list_column
from graphsom.space.vectors import VectorPrototypes
from graphsom.topologies.wiring import Links

KINDS: dict[str, type[Prototypes]] = {
    each.kind: each for each in (VectorPrototypes, MedianPrototypes, MixturePrototypes)
}
# The stored name of each of the fields of `Links`.
_LINK_COLUMNS = {
    "source": "sources",
    "target": "targets",
    "count": "counts",
    "weight": "weights",
    "length": "lengths",
}


def to_tables(som: Map) -> Tables:
    """Take a map apart.

    The table "nodes" has ``id``, ``position`` and ``prototype``, and "links" has ``source``,
    ``target``, ``count``, ``weight`` and ``length``. Lattice and codebook may add more.
    """
    lattice, codebook = som.lattice.to_tables(), som.codebook.to_tables()
    nodes = codebook.tables["nodes"]
    nodes = nodes.add_column(0, "position", list_column(som.positions))
    nodes = nodes.add_column(0, "id", pa.array(np.arange(len(som))))
    links = pa.table({name: getattr(som.edges, field) for name, field in _LINK_COLUMNS.items()})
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
    if header["prototypes"] not in KINDS:
        raise InputError(f"this version has no prototypes of kind {header['prototypes']!r}")
    kind = KINDS[header["prototypes"]]
    codebook = kind.from_tables(Tables(header["codebook"], stored.tables))
    columns = {field: links[name].to_numpy() for name, field in _LINK_COLUMNS.items()}
    edges = Links(
        **columns | {end: columns[end].astype(np.int32) for end in ("sources", "targets")}
    )
    return Map(_lattice(stored), codebook, edges, header["topology"])


def _lattice(stored: Tables) -> Lattice:
    settings = stored.header["lattice"]
    if settings["kind"] != GraphLattice.kind:
        return Grid(settings["shape"], settings["kind"], settings["wrap"])
    pairs = np.stack([ends.to_numpy() for ends in stored.tables["lattice"].columns], axis=1)
    positions = array_of(stored.tables["nodes"]["position"])
    return GraphLattice(len(positions), pairs, positions)
