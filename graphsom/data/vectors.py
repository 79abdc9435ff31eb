"""Rows of measurements: what `Vectors` are, and what `Sequences` share with them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from graphsom.data.categories import indicators_of, rearranged, spelled_out
from graphsom.data.dataset import Block, Dataset, RowInfo, dense, joined, with_first_rows
from graphsom.data.grids import FieldGrid
from graphsom.data.schema import WantedColumns, check_width, require_columns
from graphsom.engine import Partitions, require_memory
from graphsom.errors import InputError

T = TypeVar("T", Block, RowInfo)

# Lazy data up to this size is read once for all indexing; larger data a block at a time.
_SMALL_BYTES = 2**28


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Rows(Dataset):
    """Rows of measurements that can be indexed."""

    def with_columns(self, columns: Sequence[str] | None) -> Self:
        """These columns in this order: by name if the data has names, else as they stand.

        Categories are matched too: a row whose category is not among the columns has none.
        """
        if columns is None or tuple(columns) == self.columns:
            return self
        if self.columns is None:
            check_width(self.n_columns, columns)
            return replace(self, columns=tuple(columns))
        wanted = columns if isinstance(columns, WantedColumns) else None
        lacking = wanted.lacking([*self.columns, *self.categories]) if wanted else []
        names = tuple(
            columns if wanted and wanted.is_fitted else spelled_out(columns, self.columns)
        )
        indicators = indicators_of(self.categories, names)
        groups = [*indicators.values(), *filter(None, [lacking])]
        plain = [name for name in names if not any(name in group for group in groups)]
        found = dict(zip(plain, require_columns(plain, self.columns), strict=True))
        for source, own in indicators_of([*indicators], self.columns).items():
            spelled = [*indicators][require_columns([source], [*indicators])[0]]
            found |= {spelled + name[len(source) :]: self.columns.index(name) for name in own}
        positions = np.array([found.get(name, -1) for name in names])
        if groups:
            places = [[*map(names.index, group)] for group in groups]
            chosen = replace(self, blocks=self.blocks.map(rearranged, positions, places))
        else:
            chosen = self.take_columns(positions)
        chosen = replace(chosen, columns=names, n_columns=len(names))
        return replace(chosen, categories=tuple(indicators), lacking=tuple(lacking))

    def on_grid(self, grid: FieldGrid) -> Self:
        """The rows of a field in a map's cells. Those that only this field masks are missing."""
        assert self.grid is not None
        columns = self.grid.columns_for(grid)
        is_same = np.array_equal(columns, np.arange(self.n_columns))
        blocks = self.blocks if is_same else self.blocks.map(_on_cells, columns)
        return replace(self, blocks=blocks, n_columns=len(columns), grid=grid)

    def with_weights(self, weights: np.ndarray) -> Self:
        """The same rows with these weights, one a row."""
        shares = Partitions.split(weights, self.block_rows)
        return replace(self, blocks=self.blocks.zip(shares).map(_with_weights))

    def _block(self, number: int) -> Block:
        """One block, in this process. Asking for it again costs nothing."""
        if self._cached_blocks.in_memory:
            return self._cached_blocks.parts[number]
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
        blocks = self._cached_blocks.select(owners).zip(local).map(_take)
        info = self._cached_info.select(owners).zip(local).map(_take)
        if self.lazy and not self._cached_blocks.in_memory and (np.diff(rows) > 0).all():
            sizes = tuple(map(len, local.parts))
            blocks = with_first_rows(blocks, sizes).map(_moved)
            return replace(self, blocks=blocks, block_rows=sizes, info=info)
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
        every = RowInfo.concatenate(info.gather()).take(back)
        return replace(self, blocks=Partitions([block]), info=Partitions([every])).in_even_blocks()

    @cached_property
    def _cached_blocks(self) -> Partitions[Block]:
        return self.blocks.computed() if self.nbytes <= _SMALL_BYTES else self.blocks

    @cached_property
    def _cached_info(self) -> Partitions[RowInfo]:
        return self.row_info().computed() if self.nbytes <= _SMALL_BYTES else self.row_info()

    @cached_property
    def _last_block(self) -> dict[int, Block]:
        return {}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Vectors(Rows):
    """Rows of numbers, with the id, label and metadata of each. `read_vectors` makes them.

    ``vectors[i]`` is a row as an array. A slice, a mask or an array of positions gives
    `Vectors`, so scikit-learn can split them.
    """

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows and of columns."""
        return self.n_rows, self.n_columns

    def __repr__(self) -> str:
        return self._repr_with(f"{self.n_rows:,} rows, {self.n_columns:,} columns")

    def __getitem__(self, key: Any) -> Any:
        rows = chosen_positions(key, len(self))
        if not isinstance(rows, int):
            return self._with_rows(rows)
        block = self._block(int(np.searchsorted(self.block_starts, rows, side="right")) - 1)
        return dense(block.values[[rows - block.first_row]])[0]

    def __iter__(self) -> Iterator[np.ndarray]:
        for block in self.blocks.stream():
            yield from map(dense, block.values)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.to_numpy(), dtype=dtype, copy=copy)

    def to_numpy(self) -> np.ndarray:
        """All the rows, as one dense array."""
        job = f"an array of {self.n_rows:,} rows"
        require_memory(16 * self.n_rows * self.n_columns, job, "take a slice of them")
        return dense(joined(self.blocks.gather())[0])


def _on_cells(block: Block, columns: np.ndarray) -> Block:
    """These columns of a block, and NaN for each -1."""
    values = block.values.take(columns, axis=1)
    values[:, columns < 0] = np.nan
    return replace(block, values=values, has_missing=bool(np.isnan(values).any()))


def _with_weights(part: tuple[Block, np.ndarray]) -> Block:
    return replace(part[0], weights=part[1])


def _take(part: tuple[T, np.ndarray]) -> T:
    return part[0].take(part[1])


def _moved(part: tuple[Block, int]) -> Block:
    return replace(part[0], first_row=part[1])


def chosen_positions(key: Any, n_items: int) -> int | np.ndarray:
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
