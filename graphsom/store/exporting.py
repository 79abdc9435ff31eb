"""A saved model as a file for other programs."""

from __future__ import annotations

import os
import re
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from graphsom.atomic import whole_file
from graphsom.errors import InputError
from graphsom.io.writing import write_tables
from graphsom.store.store import Store

_OF_SEQUENCES = ("visits", "alarms", "segments")
_COMPANIONS = {"nodes": ("maps", "links"), **dict.fromkeys(_OF_SEQUENCES, ("sequences",))}
# XML has no way to write most of these, and turns a carriage return into a line feed.
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]")


def export(store: Store, name: str, path: str | os.PathLike[str], table: str | None = None) -> None:
    """Write a saved model's graph as GraphML, or one of its tables as Parquet, CSV or TSV.

    A position or a prototype becomes one attribute or column for each of its coordinates.
    In CSV and TSV, text that a spreadsheet would run as a formula gets a leading apostrophe.

    Parameters
    ----------
    path
        The file, whose suffix chooses the format: .graphml, .parquet, .csv or .tsv.
    table
        "nodes" (the default), or another of those of `Store.tables`. GraphML holds the nodes and
        the links.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in (".graphml", ".parquet", ".csv", ".tsv"):
        raise InputError(f"cannot write {path}: it must end in .graphml, .parquet, .csv or .tsv")
    if suffix == ".graphml" and table is not None:
        raise InputError(f"GraphML holds the nodes and links; write {table} as .csv or .parquet")
    table = table or "nodes"
    tables = store.tables(name, table, *_COMPANIONS.get(table, ()))
    if table not in tables:
        raise InputError(f"{name!r} was saved without {table}")
    rows = tables[table]
    if table == "nodes":
        rows = _flat_nodes(rows, tables["maps"], store.info(name).get("columns"))
    if table in _OF_SEQUENCES:
        rows = rows.set_column(0, "sequence", tables["sequences"]["id"].take(rows["sequence"]))
    if suffix == ".graphml":
        _write_graphml(rows, tables["links"], path)
    else:
        write_tables([rows], path)


def _flat_nodes(nodes: pa.Table, maps: pa.Table, names: list[str] | None) -> pa.Table:
    columns = dict(zip(nodes.column_names, nodes.columns, strict=True))
    parts = maps["part"].take(columns.pop("part"))
    if parts.null_count == 0:
        columns["part"] = parts
    columns |= _spread("position", columns.pop("position"), None)
    if "prototype" in columns:
        columns |= _spread("prototype", columns.pop("prototype"), names)
    return pa.table(columns)


def _spread(prefix: str, vectors: pa.ChunkedArray, names: list[str] | None) -> dict[str, pa.Array]:
    labels = names or range(len(vectors[0]))
    return {f"{prefix}_{label}": pc.list_element(vectors, n) for n, label in enumerate(labels)}


def _write_graphml(nodes: pa.Table, links: pa.Table, path: str | os.PathLike[str]) -> None:
    # igraph's writer is faster, but rounds numbers to 15 digits.
    import networkx

    graph = networkx.DiGraph()
    for row in nodes.to_pylist():
        node = row.pop("id")
        attributes = {str(_for_xml(key)): _for_xml(v) for key, v in row.items() if v is not None}
        graph.add_node(node, **attributes)
    graph.add_edges_from((row.pop("source"), row.pop("target"), row) for row in links.to_pylist())
    with whole_file(path) as partial:
        networkx.write_graphml_xml(graph, partial)


def _for_xml(value: object) -> bool | int | float | str:
    if isinstance(value, bool | int | float):
        return value
    return _NOT_XML.sub(lambda found: found[0].encode("unicode_escape").decode(), str(value))
