"""A saved model as files for other programs."""

import os
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from graphsom.errors import InputError
from graphsom.io.writing import write_tables
from graphsom.store.graph_files import GRAPH_SUFFIXES, write_graph_file
from graphsom.store.neo4j_files import write_neo4j_files
from graphsom.store.store import Store

_TABLE_SUFFIXES = (".parquet", ".csv", ".tsv")
_OF_SEQUENCES = ("visits", "alarms", "segments", "gaps")
_COMPANIONS = {"nodes": ("maps", "links"), **dict.fromkeys(_OF_SEQUENCES, ("sequences",))}


def export(
    store: Store,
    name: str,
    path: str | os.PathLike[str],
    table: str | None = None,
    *,
    items: bool = False,
    all_links: bool = False,
    neo4j: bool = False,
) -> None:
    """Write a saved model's graph for Gephi, Cytoscape or Neo4j, or write one of its tables.

    A position or a prototype becomes one attribute or column for each of its coordinates.
    In a CSV or TSV table, text that a spreadsheet would run as a formula gets a leading apostrophe.

    Parameters
    ----------
    path
        The file, whose suffix chooses the format: .graphml or .gexf for the graph of nodes and
        links, and .parquet, .csv or .tsv for a table.
    table
        "nodes" (the default), or another of those of `Store.tables`.
    items
        Whether the graph also has a vertex for each item, joined to its best matching unit.
    all_links
        Whether the graph has every link as it is stored. By default it has no self-loops, and if
        all links go both ways alike, it is undirected, with one edge for each pair.
    neo4j
        Whether to make ``path`` a folder with the whole graph, in the CSV files that
        ``neo4j-admin database import`` takes.
    """
    suffix = Path(path).suffix.lower()
    is_graph = suffix in GRAPH_SUFFIXES and not neo4j
    if not (neo4j or is_graph or suffix in _TABLE_SUFFIXES):
        suffixes = ", ".join((*GRAPH_SUFFIXES, *_TABLE_SUFFIXES))
        raise InputError(f"cannot write {path}: it must end in {suffixes}; or pass neo4j (--neo4j)")
    if table is not None and (neo4j or is_graph):
        raise InputError(f"a graph is written whole; write the table {table} as .csv or .parquet")
    if (items or all_links) and not is_graph:
        raise InputError("items and all_links are options of .graphml and .gexf files")
    if neo4j:
        return write_neo4j_files(*store._snapshot(name), path)

    table = table or "nodes"
    needed = [table] + ["items"] * items
    tables = store.tables(name, *needed, *_COMPANIONS.get(table, ()))
    if missing := [each for each in needed if each not in tables]:
        raise InputError(f"{name!r} was saved without {missing[0]}")
    rows = tables[table]
    if table == "nodes":
        rows = _flat_nodes(rows, tables["maps"], store.info(name).get("columns"))
    if table in _OF_SEQUENCES:
        rows = rows.set_column(0, "sequence", tables["sequences"]["id"].take(rows["sequence"]))
    if is_graph:
        return write_graph_file(rows, tables, all_links, path)
    return write_tables([rows], path)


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
