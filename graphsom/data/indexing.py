"""Take some of the rows, or some of the columns, of a data set."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from graphsom.data import names
from graphsom.data.arrays import check_width
from graphsom.data.blocks import check_values, row_number, split, with_first_rows
from graphsom.data.dataset import Block, Dataset, Notes
from graphsom.engine import Partitions, require_memory
from graphsom.errors import InputError

# Lazy data up to this size is read once for all indexing; larger data a block at a time.
_SMALL_BYTES = 2**28


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Indexed(Dataset):
    """What `Vectors` and `Sequences` have in common: rows of numbers that can be indexed."""

    def with_columns(self, columns: Sequence[str] | None) -> Self:
        """These columns in this order: by name if the data has names, else as they stand."""
        if columns is None or tuple(columns) == self.columns:
            return self
        if self.columns is None:
            check_width(self.n_columns, columns)
            return replace(self, columns=tuple(columns))
        positions = names.require(columns, self.columns)
        blocks = self._mapped(self.blocks, _take_columns, positions)
        return replace(self, blocks=blocks, columns=tuple(columns), n_columns=len(columns))

    def with_weights(self, weights: np.ndarray) -> Self:
        """The same rows with these weights, one a row."""
        shares: Partitions[np.ndarray] = Partitions(np.split(weights, self.block_starts[1:-1]))
        return replace(self, blocks=self._mapped(self.blocks.zip(shares), _weigh))

    def cut_evenly(self) -> Self:
        """Data that is in memory as one block, cut as an array of its size would be."""
        (block,) = self.blocks.gather()
        blocks = split(block.values, starts=block.starts, weights=block.weights)
        notes = self.notes
        if notes is not None:
            (every,) = notes.gather()
            notes = Partitions([every.slice(each.first_row, len(each)) for each in blocks])
        return replace(
            self, blocks=Partitions(blocks), block_rows=tuple(map(len, blocks)), notes=notes
        )

    def _positions(self, key: Any) -> Any:
        return chosen_positions(key, len(self))

    def _block(self, number: int) -> Block:
        """One block, in this process. Asking for it again costs nothing."""
        if self._near_blocks.in_memory:
            return self._near_blocks.parts[number]
        if (block := self._last_block.get(number)) is None:
            (block,) = self.blocks.select([number]).gather()
            self._last_block.clear()
            self._last_block[number] = block
        return block

    def _with_rows(self, rows: np.ndarray, starts: np.ndarray | None = None) -> Self:
        """The given rows, which are whole sequences if ``starts`` says where each starts.

        Rows of large data that are asked for in order stay where they are.
        """
        order = np.argsort(rows, kind="stable")
        shares = np.split(rows[order], np.searchsorted(rows[order], self.block_starts[1:-1]))
        owners = [number for number, share in enumerate(shares) if len(share)]
        firsts = self.block_starts
        local: Partitions[np.ndarray] = Partitions([shares[n] - firsts[n] for n in owners])
        blocks = self._mapped(self._near_blocks.select(owners).zip(local), _take_rows)
        notes = self._mapped(self._near_notes.select(owners).zip(local), _take_notes)
        if not blocks.in_memory and (np.diff(rows) > 0).all():
            sizes = tuple(map(len, local.parts))
            blocks = with_first_rows(blocks, sizes).map(_move)
            return replace(self, blocks=blocks, block_rows=sizes, notes=notes)

        require_memory(
            3 * self.cell_bytes * len(rows) * self.n_columns,
            f"putting {len(rows):,} rows in another order",
            "sort the index, so that they can stay on disk",
        )
        back = np.argsort(order)
        values, weights = joined(blocks.gather())
        block = Block(
            values[back], starts=starts, weights=None if weights is None else weights[back]
        )
        every = Notes.concatenate(notes.gather()).take(back)
        return replace(self, blocks=Partitions([block]), notes=Partitions([every])).cut_evenly()

    @staticmethod
    def _mapped(parts: Partitions[Any], function: Any, *shared: Any) -> Partitions[Any]:
        """`Partitions.map`, except that what is in memory stays in memory."""
        if parts.in_memory:
            return Partitions([function(part, *shared) for part in parts.parts])
        return parts.map(function, *shared)

    @cached_property
    def _near_blocks(self) -> Partitions[Block]:
        return Partitions(self.blocks.gather()) if self.nbytes <= _SMALL_BYTES else self.blocks

    @cached_property
    def _near_notes(self) -> Partitions[Notes]:
        notes = self.row_notes()
        return Partitions(notes.gather()) if self.nbytes <= _SMALL_BYTES else notes

    @cached_property
    def _last_block(self) -> dict[int, Block]:
        return {}


def chosen_positions(key: Any, n_items: int) -> Any:
    """The items that an index means: one position, or an array of them."""
    if isinstance(key, tuple):
        # scikit-learn asks for `data[rows, ...]`.
        if len(key) != 2 or key[1] is not Ellipsis:
            raise IndexError("a data set takes one index, for its rows, sequences or items")
        key = key[0]
    if isinstance(key, int) or getattr(key, "ndim", None) == 0:
        return range(n_items)[key]
    if isinstance(key, slice):
        positions = np.arange(*key.indices(n_items))
    else:
        positions = np.arange(n_items)[np.asarray(key)] if len(key) else np.arange(0)
    if not len(positions):
        raise InputError("the index selects nothing, and a data set cannot be empty")
    return positions


def joined(blocks: Sequence[Block]) -> tuple[Any, np.ndarray | None]:
    """The values and the weights of consecutive blocks, each in one piece."""
    first = blocks[0]
    if len(blocks) == 1:
        return first.values, first.weights
    weighted = [block.weights for block in blocks if block.weights is not None]
    weights = np.concatenate(weighted) if weighted else None
    if isinstance(first.values, np.ndarray):
        return np.concatenate([block.values for block in blocks]), weights
    from scipy.sparse import vstack

    return vstack([block.values for block in blocks], format="csr"), weights


def _take_columns(block: Block, positions: list[int]) -> Block:
    if not isinstance(block.values, np.ndarray):
        return replace(block, values=block.values[:, positions].sorted_indices())
    values = block.values.take(positions, axis=1)
    missing = block.has_missing and check_values(values, row_number, None, block.first_row)
    return replace(block, values=values, has_missing=missing)


def _weigh(part: tuple[Any, ...]) -> Block:
    block, weights = part
    return replace(block, weights=weights)


def _take_rows(part: tuple[Any, ...]) -> Block:
    block, rows = part
    starts = None if block.starts is None else np.unique(np.searchsorted(rows, block.starts))
    weights = None if block.weights is None else block.weights[rows]
    return Block(block.values[rows], 0, block.has_missing, starts, weights)


def _take_notes(part: tuple[Any, ...]) -> Notes:
    notes, rows = part
    return notes.take(rows)


def _move(part: tuple[Any, ...]) -> Block:
    block, first_row = part
    return replace(block, first_row=first_row)
