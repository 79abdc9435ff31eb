"""Sequences from a table, or from rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from graphsom.data.columns.selection import Request, roles_of, select
from graphsom.data.dataset import Block, Notes
from graphsom.data.formats import FILE_COLUMN
from graphsom.data.indexing import Indexed, joined
from graphsom.data.sequences.grouping import check_grouping
from graphsom.data.sequences.regroup import Keys, block_of, keeps_order, notes_of, share_out, survey
from graphsom.data.sequences.sequences import Sequences
from graphsom.data.table import Table
from graphsom.engine import require_memory, require_task_memory
from graphsom.engine.scheduler import active_client


def from_table(table: Table, request: Request, gap: float | str | None) -> Sequences:
    """The sequences in a table with a row a frame."""
    has_sequence_column = "sequence" in roles_of(table, request, may_look_up_label=True)
    if FILE_COLUMN in table.aside and not has_sequence_column and gap is None:
        request = replace(request, roles={**request.roles, "sequence": FILE_COLUMN})
    check_grouping(table, request, gap)
    selection = select(table, request)
    features = selection.features
    keys = Keys(selection.roles.get("sequence"), selection.roles.get("order"), gap)
    cell_bytes = np.dtype(features.dtype).itemsize
    runs = survey(table, keys)
    _check_longest(int(runs.lengths.max()), cell_bytes * len(features.names), table.lazy)
    jobs, block_rows = share_out(table, runs, keys, cell_bytes * len(features.names))
    roles = {**selection.as_keywords(), **({} if gap is None else {"max_gap": gap})}
    if keys.sequence is not None:
        # A new file that holds one sequence needs no column to say so.
        roles["optional"] = [*roles.get("optional", ()), "sequence"]
    sequences = Sequences(
        blocks=jobs.map(block_of, keys, features),
        block_rows=tuple(block_rows),
        n_columns=len(features.names),
        columns=selection.columns,
        notes=jobs.map(notes_of, keys, selection.notes),
        lazy=table.lazy,
        roles=roles,
        left_out=selection.left_out,
        cell_bytes=cell_bytes,
        lengths=runs.lengths,
        in_table_order=jobs.map(keeps_order, keys),
    )
    return sequences if table.lazy else sequences.cut_evenly()


def from_rows(rows: Indexed) -> Sequences:
    """All the rows of a data set as one sequence."""
    _check_longest(rows.n_rows, rows.cell_bytes * rows.n_columns, rows.lazy)
    every = [range(len(rows.blocks))]
    notes = None if rows.notes is None else rows.notes.group(every).map(_notes_of_one)
    return Sequences(
        blocks=rows.blocks.group(every).map(_block_of_one),
        block_rows=(rows.n_rows,),
        n_columns=rows.n_columns,
        columns=rows.columns,
        notes=notes,
        lazy=rows.lazy,
        left_out=rows.left_out,
        cell_bytes=rows.cell_bytes,
        lengths=np.array([rows.n_rows]),
    )


def _block_of_one(blocks: Sequence[Block]) -> Block:
    values, weights = joined(blocks)
    has_missing = any(block.has_missing for block in blocks)
    return Block(values, 0, has_missing, np.array([0, values.shape[0]]), weights)


def _notes_of_one(parts: Sequence[Notes]) -> Notes:
    notes = Notes.concatenate(parts)
    return replace(notes, ids=pa.array(np.zeros(len(notes), np.int64)))


def _check_longest(n_frames: int, row_bytes: float, lazy: bool) -> None:
    require = require_task_memory if lazy and active_client() else require_memory
    # Beside the frames lie the keys that order them, and a scaled copy in training.
    require(
        n_frames * (2 * row_bytes + 32),
        f"a sequence of {n_frames:,} frames",
        "cut it up with a sequence column or with max_gap",
    )
