"""Rows of measurements: what `Vectors` are, and what `Sequences` share with them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from graphsom.data.categories import find_categories, indicators_of, new_indicators, spelled_out
from graphsom.data.dataset import Block, Dataset, RowInfo, dense, first_rows, joined
from graphsom.data.grids import FieldGrid
from graphsom.data.schema import Schema, check_width, require_columns
from graphsom.engine import Partitions, require_memory
from graphsom.errors import InputError

Index = ArrayLike | slice | tuple[object, ...]
"""What selects items of a data set: a position, positions, a slice or a mask."""

# Lazy data up to this size is read once for all indexing; larger data a block at a time.
_SMALL_BYTES = 2**28


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Rows(Dataset):
    """Rows of measurements that can be indexed."""

    def matched_to(self, schema: Schema) -> Self:
        """The schema's features in its order: by name if the data has names, else by position.

        A category that the schema lacks, and a layer that the data lacks, become missing values.
        """
        if (names := schema.wanted) is None or names == self.columns:
            return self
        if schema.takes_new_categories and self.columns:
            present = indicators_of([*indicators_of(self.categories, names)], self.columns)
            names = (*names, *new_indicators(names, [*chain(*present.values())]))
        if self.columns is None:
            check_width(self.n_columns, names)
            return replace(self, columns=names)
        names = names if schema.is_fitted else tuple(spelled_out(names, self.columns))
        if names == self.columns:
            return self
        lacking = schema.lacking([*self.columns, *self.categories])
        indicators = indicators_of(self.categories, names)
        groups = [*indicators.values(), *filter(None, [lacking])]
        grouped = {*chain(*groups)}
        plain = [name for name in names if name not in grouped]
        found = dict(zip(plain, require_columns(plain, self.columns), strict=True))
        for source, own in indicators_of([*indicators], self.columns).items():
            spelled = [*indicators][require_columns([source], [*indicators])[0]]
            values = [name[len(source) + 1 :] for name in own]
            known = [name[len(source) + 1 :] for name in indicators[spelled]]
            for name, at in zip(own, find_categories(source, values, known), strict=True):
                if at >= 0 and (wanted := indicators[spelled][at]) in found:
                    raise InputError(f"the data spells {wanted!r} in two ways; use one")
                found |= {wanted: self.columns.index(name)} if at >= 0 else {}
        positions = np.array([found.get(name, -1) for name in names])
        chosen = self.take_columns(positions, [[*map(names.index, group)] for group in groups])
        return replace(chosen, columns=names, categories=tuple(indicators), lacking=tuple(lacking))

    def on_grid(self, grid: FieldGrid) -> Self:
        """The rows of a field in a map's cells. Cells that only this field masks are missing."""
        assert self.grid is not None
        columns = self.grid.columns_for(grid)
        if np.array_equal(columns, np.arange(self.n_columns)):
            return replace(self, grid=grid)
        masked = np.flatnonzero(columns < 0).tolist()
        return replace(self.take_columns(columns, [masked]), grid=grid)

    def with_weights(self, weights: np.ndarray) -> Self:
        """The same rows with these weights, one a row."""
        shares = Partitions.split(weights, self.block_rows)
        return replace(self, blocks=self.blocks.zip(shares).starmap(_with_weights))

    def _block_at(self, row: int) -> Block:
        """The block that has a row, in this process. Asking for it again costs nothing."""
        number = int(self.block_starts.searchsorted(row, side="right")) - 1
        if (block := self._last_block.get(number)) is None:
            block = self._cached_blocks.select([number]).first()
            self._last_block.clear()
            self._last_block[number] = block
        return block

    def _with_rows(self, rows: np.ndarray, starts: np.ndarray | None = None) -> Self:
        """The given rows, which are whole sequences if ``starts`` says where each starts.

        Rows of large lazy data stay lazy if they are asked for in ascending order.
        """
        order = np.argsort(rows, kind="stable")
        shares = np.split(rows[order], np.searchsorted(rows[order], self.block_starts[1:-1]))
        owners = [number for number, share in enumerate(shares) if len(share)]
        firsts = self.block_starts
        local: Partitions[np.ndarray] = Partitions([shares[n] - firsts[n] for n in owners])
        sizes = tuple(len(shares[n]) for n in owners)
        source = self._cached_blocks
        blocks = source.select(owners).zip(local, first_rows(sizes)).starmap(Block.take)
        info = self._cached_info.select(owners).zip(local).starmap(RowInfo.take)
        if self.lazy and not source.in_memory and (np.diff(rows) > 0).all():
            return replace(self, blocks=blocks, block_rows=sizes, info=info)
        require_memory(
            3 * self.cell_bytes * len(rows) * self.n_columns,
            f"putting {len(rows):,} rows in another order",
            "sort the index, so that they can stay on disk",
        )
        back = np.argsort(order)
        block = replace(joined(blocks.gather()).take(back), starts=starts)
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

    def __getitem__(self, key: Index) -> Any:
        rows = chosen_positions(key, len(self))
        if not isinstance(rows, int):
            return self._with_rows(rows)
        block = self._block_at(rows)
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
        return dense(joined(self.blocks.gather()).values)


def _with_weights(block: Block, weights: np.ndarray) -> Block:
    return replace(block, weights=weights)


def chosen_positions(key: Index, n_items: int) -> int | np.ndarray:
    """The items that an index means: one position, or an array of them."""
    # scikit-learn asks for `data[rows, ...]`.
    if isinstance(key, tuple) and (len(key) != 2 or key[1] is not Ellipsis):
        raise IndexError("a data set takes one index, for its rows, sequences or items")
    index: Any = key[0] if isinstance(key, tuple) else key
    if isinstance(index, int) or getattr(index, "ndim", None) == 0:
        return range(n_items)[index]
    if isinstance(index, slice):
        positions = np.arange(*index.indices(n_items))
    else:
        positions = np.arange(n_items)[np.asarray(index)] if len(index) else np.arange(0)
    if not len(positions):
        raise InputError("the index selects nothing, and a data set cannot be empty")
    return positions
