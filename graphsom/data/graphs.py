"""The vertices of an igraph or networkx graph, as items."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from graphsom.data.arrays import comes_from
from graphsom.data.identity import notes_of


@dataclass(frozen=True, eq=False)
class Graph:
    """A graph apart from the library that made it.

    Attributes
    ----------
    ids
        The id of each vertex.
    ends
        The positions of the two vertices of each edge, as ``(edges, 2)``.
    numbers
        Each edge attribute that holds numbers, with NaN on the edges that lack it.
    """

    ids: pa.Array
    ends: np.ndarray
    numbers: dict[str, np.ndarray]


def is_networkx(source: Any) -> bool:
    """Whether this is a networkx graph, told without importing networkx."""
    return hasattr(source, "adj") and hasattr(source, "is_multigraph")


def vertices_of(source: Any) -> tuple[Graph, pa.Table | None] | None:
    """The graph and a table of its vertices' attributes, or None if ``source`` is no graph."""
    if comes_from(source, "igraph") and hasattr(source, "get_edgelist"):
        of_vertices = {name: source.vs[name] for name in source.vs.attributes()}
        of_edges = {name: source.es[name] for name in source.es.attributes()}
        names, ends = of_vertices.pop("name", range(source.vcount())), source.get_edgelist()
    elif is_networkx(source):
        names = list(source)
        position_of = {name: position for position, name in enumerate(names)}
        edges = list(source.edges(data=True))
        ends = [(position_of[first], position_of[second]) for first, second, _ in edges]
        of_vertices = _columns([attributes for _, attributes in source.nodes(data=True)])
        of_edges = _columns([attributes for _, _, attributes in edges])
    else:
        return None
    ids = notes_of(names, "vertices").ids
    numbers = {
        name: np.array(values, dtype=np.float64)
        for name, values in of_edges.items()
        if _all_are(values, Real)
    }
    metadata = {
        name: values
        for name, values in of_vertices.items()
        if any(_all_are(values, kind) for kind in (str, bool, float, int | np.integer))
    }
    graph = Graph(ids, np.array(ends, dtype=np.int64).reshape(-1, 2), numbers)
    return graph, pa.table(metadata) if metadata else None


def _columns(records: list[dict[Any, Any]]) -> dict[str, list[Any]]:
    names = dict.fromkeys(name for record in records for name in record)
    return {str(name): [record.get(name) for record in records] for name in names}


def _all_are(values: list[Any], kind: Any) -> bool:
    return all(value is None or isinstance(value, kind) for value in values)
