"""What every data set is to the rest of the library: blocks of rows, and notes about them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from graphsom.engine import Partitions


@dataclass(frozen=True)
class Block:
    """Consecutive rows of a data set, ready for a kernel.

    Attributes
    ----------
    values
        A C-contiguous float32 or float64 ``(rows, columns)`` array, or a SciPy ``csr_array``.
        It holds no infinity, and NaN only if ``has_missing``.
    first_row
        The position of its first row in the data set.
    starts
        In a block of sequences, where each starts, and then the number of rows. A block
        holds whole sequences.
    weights
        The weight of each row in training, if they differ.
    """

    values: Any
    first_row: int = 0
    has_missing: bool = False
    starts: np.ndarray | None = None
    weights: np.ndarray | None = None

    def __len__(self) -> int:
        return int(self.values.shape[0])

    def weighted_total(self, by_row: np.ndarray) -> tuple[float, float]:
        """The weighted sum of a number for each row, and the sum of the weights."""
        if self.weights is None:
            return float(by_row.sum()), len(self)
        return float((by_row * self.weights).sum()), float(self.weights.sum())

    def __sizeof__(self) -> int:
        # Dask workers budget their memory by this.
        stored = self.values if isinstance(self.values, np.ndarray) else self.values.data
        return int(stored.nbytes)


@dataclass(frozen=True)
class Notes:
    """What the user told us about some rows, or some sequences, besides their values."""

    ids: pa.Array
    labels: pa.Array | None = None
    metadata: pa.Table | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, positions: np.ndarray) -> Notes:
        """The notes at these positions."""
        return Notes(
            self.ids.take(positions),
            None if self.labels is None else self.labels.take(positions),
            None if self.metadata is None else self.metadata.take(positions),
        )

    def slice(self, first: int, count: int) -> Notes:
        """Some consecutive notes, without copying them."""
        return Notes(
            self.ids.slice(first, count),
            None if self.labels is None else self.labels.slice(first, count),
            None if self.metadata is None else self.metadata.slice(first, count),
        )

    @staticmethod
    def concatenate(parts: Sequence[Notes]) -> Notes:
        """One run of notes from several with the same fields."""
        first = parts[0]
        return Notes(
            pa.concat_arrays([part.ids for part in parts]),
            None if first.labels is None else pa.concat_arrays([part.labels for part in parts]),
            None if first.metadata is None else pa.concat_tables([p.metadata for p in parts]),
        )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Dataset:
    """Rows in partitions. `Vectors`, `Sequences` and `Dissimilarities` are its kinds.

    Attributes
    ----------
    blocks
        The rows. There is at least one block, and none is empty.
    block_rows
        How many rows each block has.
    columns
        The names of the columns, if they have any.
    notes
        The id, label and metadata of the rows of each block, if there are any.
    lazy
        Whether the rows may be too many for memory, so that results by row are lazy too.
    roles
        The keywords with which the reader would read other data in the same way.
    left_out
        The columns of the source that are not among `columns`, each with the reason.
    cell_bytes
        The memory that a cell takes, on average.
    """

    blocks: Partitions[Block]
    block_rows: tuple[int, ...]
    n_columns: int
    columns: tuple[str, ...] | None = None
    notes: Partitions[Notes] | None = None
    lazy: bool = False
    roles: dict[str, Any] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    cell_bytes: float = 8

    def __len__(self) -> int:
        return self.n_rows

    @property
    def n_rows(self) -> int:
        """The number of rows; for sequences, of frames."""
        return sum(self.block_rows)

    @property
    def block_starts(self) -> np.ndarray:
        """The first row of each block, and then the number of rows."""
        return np.cumsum((0, *self.block_rows))

    @property
    def nbytes(self) -> int:
        """An estimate of the memory that all the blocks take."""
        return int(self.cell_bytes * self.n_rows * self.n_columns)

    def kept(self) -> Self:
        """The same data, held in memory between passes if it fits."""
        return replace(self, blocks=self.blocks.kept(self.nbytes))

    def row_notes(self) -> Partitions[Notes]:
        """The notes of each block. Rows without an id of their own are numbered from 0."""
        if self.notes is not None:
            return self.notes
        starts = self.block_starts.tolist()
        return Partitions.from_calls(_numbered, pairwise(starts))

    def item_notes(self) -> Notes:
        """The notes of the things that ``len`` counts, in memory."""
        return Notes.concatenate(self.row_notes().gather())

    @property
    def ids(self) -> np.ndarray:
        """The id of each item, in order of first appearance."""
        return self.item_notes().ids.to_numpy(zero_copy_only=False)

    @property
    def labels(self) -> np.ndarray | None:
        """The label of each item, if the data has labels."""
        labels = self.item_notes().labels
        return None if labels is None else labels.to_numpy(zero_copy_only=False)

    @property
    def metadata(self) -> pa.Table | None:
        """The other columns that describe each item, if there are any."""
        return self.item_notes().metadata

    def rows_at(self, positions: np.ndarray) -> np.ndarray:
        """The values of a few rows, as a dense float64 array. Only their blocks are read."""
        positions = np.asarray(positions)
        owners = np.searchsorted(self.block_starts, positions, side="right") - 1
        found = self.blocks.select(np.unique(owners)).map(_rows_in_block, positions).gather()
        rows = np.empty((len(positions), self.n_columns))
        for places, values in found:
            rows[places] = values
        return rows

    def by_row(
        self,
        function: Callable[..., np.ndarray],
        *shared: Any,
        dtype: DTypeLike,
        width: int | None = None,
    ) -> Any:
        """Join ``function(block, *shared)`` over the blocks: a value, or ``width`` of them, a row.

        The result is a NumPy array, or a Dask array if the data is lazy.
        """
        parts = self.blocks.map(function, *shared)
        if not self.lazy:
            arrays = parts.gather()
            return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
        import dask.array as da

        trailing = () if width is None else (width,)
        delayed = parts.to_delayed()
        name = str(delayed[0].key[0]) + "-rows"
        graph = dict(delayed[0].dask)
        graph.update({(name, n, *(0,) * len(trailing)): d.key for n, d in enumerate(delayed)})
        return da.Array(graph, name, (self.block_rows, *((w,) for w in trailing)), dtype=dtype)


def _numbered(start: int, stop: int) -> Notes:
    return Notes(pa.array(np.arange(start, stop)))


def _rows_in_block(block: Block, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    local = positions - block.first_row
    places = np.flatnonzero((local >= 0) & (local < len(block)))
    values = block.values[local[places]]
    return places, values if isinstance(values, np.ndarray) else values.toarray()
