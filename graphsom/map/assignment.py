"""Where each row of some data lies on a map, as tables."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import Block, Dataset, Notes
from graphsom.data.sequences import Sequences
from graphsom.engine import Partitions
from graphsom.map.encoding import Encoder, encode_block
from graphsom.map.novelty import NoveltyScorer, score_block
from graphsom.space.prototypes import Prototypes

if TYPE_CHECKING:
    from graphsom.map.map import Map


def assignment_tables(som: Map, data: Dataset) -> Partitions[pa.Table]:
    """A table for each block of prepared data, with a row for each of its rows."""
    annotated = data.blocks.zip(data.row_notes())
    if isinstance(data, Sequences):
        parts = som.vector_codebook, som.edges
        return annotated.map(_frames, Encoder.of(*parts), NoveltyScorer.of(*parts), som.positions)
    return annotated.map(_items, som.codebook, som.positions)


def as_dataframe(tables: Partitions[pa.Table], lazy: bool) -> Any:
    """The tables as one pandas DataFrame, or as a Dask one."""
    if not lazy:
        return pa.concat_tables(tables.gather()).to_pandas()
    import dask.dataframe as dd

    return dd.from_delayed(tables.map(_to_pandas).to_delayed(), verify_meta=False)


def _items(part: tuple[Block, Notes], codebook: Prototypes, positions: np.ndarray) -> pa.Table:
    block, notes = part
    nodes, errors = codebook.nearest(block)
    return _table({"id": notes.ids, **_place(nodes, positions), "error": errors}, notes)


def _frames(
    part: tuple[Block, Notes], encoder: Encoder, scorer: NoveltyScorer, positions: np.ndarray
) -> pa.Table:
    block, notes = part
    paths = encode_block(block, encoder)
    steps = np.arange(len(block)) - np.repeat(paths.starts[:-1], np.diff(paths.starts))
    found = {**_place(paths.nodes, positions), "error": np.sqrt(paths.costs)}
    found["novelty"] = score_block(block, scorer).frames
    return _table({"sequence": notes.ids, "step": steps, **found}, notes)


def _place(nodes: np.ndarray, positions: np.ndarray) -> dict[str, np.ndarray]:
    coordinates = {f"position_{axis}": along[nodes] for axis, along in enumerate(positions.T)}
    return {"node": nodes, **coordinates}


def _table(columns: dict[str, Any], notes: Notes) -> pa.Table:
    if notes.labels is not None:
        columns["label"] = notes.labels
    if notes.metadata is not None:
        for name, values in zip(notes.metadata.column_names, notes.metadata.columns, strict=True):
            while name in columns:
                name += "_data"
            columns[name] = values
    return pa.table(columns)


def _to_pandas(table: pa.Table) -> Any:
    return table.to_pandas()
