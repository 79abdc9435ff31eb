"""A model's nodes and links as GraphML or GEXF, laid out for Gephi and Cytoscape."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.atomic import whole_file
from graphsom_storage.schema import as_text, metadata_names

GRAPH_SUFFIXES = (".graphml", ".gexf")
# Cytoscape draws a vertex 75 units wide, and Gephi 20.
_SPACING, _NODE_SIZE, _ITEM_SIZE = 100.0, 10.0, 2.0
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))
# Gephi, Cytoscape or networkx take attributes of these names for a vertex's looks or lifetime.
_SPECIAL = "x y z xpos ypos size r g b color d3 name viz pid start end spells parents".split()
# XML has no way to write most of these, and turns a carriage return into a line feed.
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]")

Attributes = dict[str, bool | int | float | str]


def write_graph_file(
    nodes: pa.Table, tables: Mapping[str, pa.Table], all_links: bool, path: str | os.PathLike[str]
) -> None:
    """Write these nodes, with the links and any items that are among ``tables``."""
    import networkx  # igraph's writer is faster, but rounds numbers to 15 digits.

    is_gexf, places = Path(path).suffix.lower() == ".gexf", _places(tables["nodes"])
    links, is_directed = _links(tables["links"], all_links)
    graph = networkx.DiGraph() if is_directed else networkx.Graph()

    def add(vertex: str, place: np.ndarray, size: float, attributes: Attributes) -> None:
        position = {"x": float(place[0]), "y": float(place[1])}
        viz = {"position": position | {"z": 0.0}, "size": size}
        looks = {"viz": viz} if is_gexf else position | {"size": size}
        graph.add_nodes_from([(vertex, attributes | looks)])

    if "item" in nodes.column_names:  # An attribute has one type, and the items' own ids are text.
        nodes = nodes.drop_columns("item").append_column("item", as_text(nodes["item"]))
    labels = nodes[next(name for name in ("label", "item", "id") if name in nodes.column_names)]
    for node, row in enumerate(_rows(nodes.drop_columns("id"), labels)):
        add(str(node), places[node], _NODE_SIZE, row)
    graph.add_edges_from((str(source), str(target), row) for (source, target), row in links.items())
    if items := tables.get("items"):
        winners, errors = items["node"].to_numpy(), items["error"].to_pylist()
        spots = places[winners] + _around(winners)
        own = items.drop_columns(["node", "error"])
        reserved = {*_SPECIAL, *nodes.column_names, *tables["links"].column_names} - {"id", "label"}
        own = own.rename_columns(metadata_names(own.column_names, reserved | {"item"}))
        own = own.drop_columns("id").append_column("item", as_text(own["id"]))
        labels = own["label" if "label" in own.column_names else "item"]
        for number, row in enumerate(_rows(own, labels)):
            add(f"item-{number}", spots[number], _ITEM_SIZE, row)
            graph.add_edge(f"item-{number}", str(winners[number]), error=errors[number])
    with whole_file(path) as partial:
        if is_gexf:
            networkx.write_gexf(graph, partial)
        else:  # Gephi takes a key numbered d3 for the label.
            networkx.write_graphml_xml(graph, partial, named_key_ids=True)


def _places(nodes: pa.Table) -> np.ndarray:
    """The nodes on a plane. Several maps, or the layers of a 3-D lattice, lie side by side."""
    positions = np.array([[*each, 0.0] for each in nodes["position"].to_pylist()])
    _, layers = np.unique(np.c_[nodes["part"], positions[:, 2:]], axis=0, return_inverse=True)
    width = np.ptp(positions[:, 0]) + 2
    return _SPACING * np.c_[positions[:, 0] + width * layers, positions[:, 1]]


def _links(links: pa.Table, all_links: bool) -> tuple[dict[tuple[int, int], Attributes], bool]:
    """The edges to write, and whether they have a direction."""
    edges = {(row.pop("source"), row.pop("target")): row for row in links.to_pylist()}
    if all_links:
        return edges, True
    edges = {(a, b): row for (a, b), row in edges.items() if a != b}
    if any(edges.get((b, a), {}).get("count") != row["count"] for (a, b), row in edges.items()):
        return edges, True
    once = {(a, b): row for (a, b), row in edges.items() if a < b}
    for (a, b), row in once.items():
        row["weight"] = (row["weight"] + edges[b, a]["weight"]) / 2
    return once, False


def _around(winners: np.ndarray) -> np.ndarray:
    """Offsets that spread the items of each node evenly over a ring around it."""
    ranks = np.subtract(pc.rank(winners, tiebreaker="first"), pc.rank(winners, tiebreaker="min"))
    radii = _SPACING * np.sqrt(0.03 + 0.17 * ranks / np.bincount(winners)[winners])
    return radii[:, None] * np.c_[np.cos(_GOLDEN_ANGLE * ranks), np.sin(_GOLDEN_ANGLE * ranks)]


def _rows(table: pa.Table, labels: pa.ChunkedArray) -> Iterator[Attributes]:
    for row, label in zip(table.to_pylist(), as_text(labels).to_pylist(), strict=True):
        row["label"] = label or ""
        yield {str(_for_xml(key)): _for_xml(v) for key, v in row.items() if v is not None}


def _for_xml(value: object) -> bool | int | float | str:
    if isinstance(value, bool | int | float):
        return value
    return _NOT_XML.sub(lambda found: found[0].encode("unicode_escape").decode(), str(value))
