"""Where each row of some data lies on a map, as tables."""

from operator import methodcaller
from typing import Any

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import NO_NODE, Block, Dataset, RowInfo
from graphsom.data.sequences import Sequences
from graphsom.engine import Partitions
from graphsom.map.encoding import Encoder, encode_block
from graphsom.map.groups import Clusters
from graphsom.map.novelty import NoveltyScorer, score_block
from graphsom.space.prototypes import Prototypes
from graphsom.topologies.wiring import Links

ByNode = dict[str, np.ndarray | pa.Array]
"""Columns with a value for each node, and a last one for the rows that have no node."""


def assignment_tables(
    data: Dataset,
    codebook: Prototypes,
    edges: Links,
    positions: np.ndarray,
    clusters: Clusters | None,
) -> Partitions[pa.Table]:
    """A table for each block of prepared data, with a row for each of its rows."""
    by_node: ByNode = {}
    if isinstance(clusters, np.ndarray):
        by_node["cluster"] = np.append(clusters, NO_NODE)
    elif clusters is not None:
        by_node["cluster"] = pa.array([*clusters, None], pa.string())
    by_node |= {f"position_{n}": np.append(along, np.nan) for n, along in enumerate(positions.T)}
    described = data.blocks.zip(data.row_info())
    if not isinstance(data, Sequences):
        return described.starmap(_items, codebook, by_node)
    vectors = codebook.as_vectors()
    return described.starmap(
        _frames, Encoder.of(vectors, edges), NoveltyScorer(vectors, edges), by_node
    )


def as_dataframe(tables: Partitions[pa.Table], lazy: bool) -> Any:
    """The tables as one pandas DataFrame, or as a Dask one."""
    if not lazy:
        return pa.concat_tables(tables.gather()).to_pandas()
    import dask.dataframe as dd

    return dd.from_delayed(tables.map(methodcaller("to_pandas")).to_delayed(), verify_meta=False)


def _items(block: Block, info: RowInfo, codebook: Prototypes, by_node: ByNode) -> pa.Table:
    nodes, errors = codebook.nearest(block)
    return _table({"id": info.ids, **_place(nodes, by_node), "error": errors}, info)


def _frames(
    block: Block, info: RowInfo, encoder: Encoder, scorer: NoveltyScorer, by_node: ByNode
) -> pa.Table:
    paths = encode_block(block, encoder)
    steps = np.arange(len(block)) - np.repeat(paths.starts[:-1], np.diff(paths.starts))
    nodes = np.where(np.isnan(paths.costs), NO_NODE, paths.nodes)
    found = {**_place(nodes, by_node), "error": np.sqrt(paths.costs)}
    found["novelty"] = score_block(block, scorer).frames
    found["nearest_node"] = encoder.codebook.nearest(block)[0]
    return _table({"sequence": info.ids, "step": steps, **found}, info)


def _place(nodes: np.ndarray, by_node: ByNode) -> ByNode:
    return {"node": nodes} | {name: each.take(nodes % len(each)) for name, each in by_node.items()}


def _table(columns: dict[str, np.ndarray | pa.Array], info: RowInfo) -> pa.Table:
    if info.labels is not None:
        columns["label"] = info.labels
    if info.metadata is not None:
        for name, values in zip(info.metadata.column_names, info.metadata.columns, strict=True):
            while name in columns:
                name += "_data"
            columns[name] = values
    return pa.table(columns)
