"""Items for a metric to compare, from files, collections, tables and graphs."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import fields, replace
from numbers import Real
from os import PathLike
from types import UnionType
from typing import Unpack

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import Data, RowInfo
from graphsom.data.dissimilarities import Dissimilarities
from graphsom.data.items import Graph, Items, is_networkx, objects
from graphsom.data.labels import require_unique, with_ids
from graphsom.data.schema import Schema
from graphsom.data.sequences import Sequences
from graphsom.data.vectors import Vectors
from graphsom.errors import InputError
from graphsom.io.files import FileOptions, find_files, with_sources
from graphsom.io.formats.registry import format_of
from graphsom.io.metadata import described
from graphsom.io.options import checked
from graphsom.io.table import comes_from, is_frame
from graphsom.io.vectors import read_vectors
from graphsom.typing import DataLike, FrameLike, GraphLike, LabelsLike, Paths


def read_items(
    source: DataLike,
    *,
    ids: Collection[object] | None = None,
    label: str | LabelsLike | None = None,
    metadata: Paths | FrameLike | None = None,
    **options: Unpack[FileOptions],
) -> Items:
    """Read items for a metric to compare, with their ids, labels and metadata.

    Parameters
    ----------
    source
        A FASTA file or a text file with a string a line, either of which may be gzipped; a
        GraphML or GML file; a list of strings or of any objects; a dict or a pandas Series,
        whose keys are the ids; `Sequences`; or an igraph or networkx graph, for its vertices.
    ids
        An id for each item, in place of those of the source.
    label
        Each item's class: a column of the metadata, an array in the items' order, or a dict.
    metadata
        A table, or its path, with a row for each id in any order.
    **options
        The `FileOptions`, of which ``encoding`` and ``metadata_id`` apply.

    Returns
    -------
    Items

    Examples
    --------
    >>> words = read_items({"a": "kitten", "b": "sitting"})
    >>> words.ids.tolist(), words[1]
    (['a', 'b'], 'sitting')
    """
    roles = {"ids": ids, "label": label, "metadata": metadata, **options}
    return items_of(source, Schema("items", roles=roles))


def items_of(source: DataLike, schema: Schema) -> Items:
    """The items of any source, as a schema asks for them."""
    items = _items(source, schema := checked(schema))
    if not len(items):
        raise InputError("there are no items")
    if "ids" in schema.roles and items.graph is not None:
        raise InputError("the ids of vertices are their names in the graph, and cannot be replaced")
    info = described(items.info, schema)
    if not (isinstance(source, Data) or is_frame(source)):  # Those have their own readers' rules.
        require_unique(info.ids, "items")
    return replace(items, info=info)


def holds_items(source: DataLike) -> bool:
    """Whether a source is sure to hold items, and not a matrix."""
    if isinstance(source, str | PathLike):
        return format_of(find_files(source), of_matrix=True).name == "FASTA"
    return isinstance(source, Items)


def _items(source: DataLike, schema: Schema) -> Items:
    if isinstance(source, Items):
        return source
    if isinstance(source, str | PathLike):
        files = find_files(source)
        if (reader := format_of(files).items) is None:
            raise InputError(
                f"{files[0]} is a table or a matrix; items come in FASTA or a string a line in a "
                ".txt file, rows need a metric of vectors, and a matrix needs no metric"
            )
        items = _items(reader(files, schema.roles), schema)
        roles = {"encoding": schema.roles["encoding"]} if "encoding" in schema.roles else {}
        return with_sources(replace(items, roles=roles), source)
    if is_networkx(source) or (comes_from(source, "igraph") and hasattr(source, "get_edgelist")):
        return _vertices(source)
    if isinstance(source, Dissimilarities):
        raise InputError(
            "these are dissimilarities already; a matrix takes no metric but 'precomputed'"
        )
    source = read_vectors(source) if is_frame(source) else source
    if isinstance(source, Vectors | Sequences):
        read_as = {each.name: getattr(source, each.name) for each in fields(Data)}
        return Items(values=objects(source), info=source.item_info(), **read_as)
    if not isinstance(source, Iterable) or isinstance(source, set | frozenset):
        raise InputError(f"items come in a list or a file, not in a {type(source).__name__}")
    keys = None
    if isinstance(source, Mapping):
        keys, source = list(source), source.values()
    elif comes_from(source, "pandas"):
        keys = getattr(source, "index", None)
    elif isinstance(source, pa.Array | pa.ChunkedArray):
        source = source.to_pylist()
    elif isinstance(source, np.ndarray) and source.ndim == 1:
        source = source.tolist()
    values = objects(source)
    info = RowInfo.numbered(0, len(values)) if keys is None else with_ids(keys)
    return Items(values=values, info=info)


def _vertices(source: GraphLike) -> Items:
    """The vertices of an igraph or networkx graph. Their attributes are metadata."""
    if is_networkx(source):
        names = list(source)
        position_of = {name: position for position, name in enumerate(names)}
        edges = list(source.edges(data=True))
        ends = [(position_of[first], position_of[second]) for first, second, _ in edges]
        of_vertices = _columns([attributes for _, attributes in source.nodes(data=True)])
        of_edges = _columns([attributes for _, _, attributes in edges])
    else:
        of_vertices = {name: source.vs[name] for name in source.vs.attributes()}
        of_edges = {name: source.es[name] for name in source.es.attributes()}
        names, ends = of_vertices.pop("name", [*range(source.vcount())]), source.get_edgelist()
    info = with_ids(names)
    numbers = {name: np.array(cells, float) for name, cells in _holding(of_edges, Real).items()}
    metadata = _holding(of_vertices, str, bool, float, int | np.integer)
    graph = Graph(info.ids, np.array(ends, dtype=np.int64).reshape(-1, 2), numbers)
    info = replace(info, metadata=pa.table(metadata) if metadata else None)
    return Items(values=objects(info.ids.to_pylist()), info=info, graph=graph)


def _columns(records: list[dict[Hashable, object]]) -> dict[str, list[object]]:
    names = dict.fromkeys(name for record in records for name in record)
    return {str(name): [record.get(name) for record in records] for name in names}


def _holding(columns: dict[str, list[object]], *kinds: type | UnionType) -> dict[str, list[object]]:
    """The columns whose values, where they have any, are all of one of these kinds."""

    def is_uniform(cells: list[object]) -> bool:
        return any(all(cell is None or isinstance(cell, kind) for cell in cells) for kind in kinds)

    return {name: cells for name, cells in columns.items() if is_uniform(cells)}
