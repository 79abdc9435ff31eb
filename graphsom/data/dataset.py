"""The base classes of data sets: blocks of rows, with the ids and labels of those rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from graphsom.data.grids import FieldGrid
from graphsom.engine import Partitions, one_blas_thread
from graphsom.errors import InputError, listed

if TYPE_CHECKING:
    from scipy.sparse import csr_array

T = TypeVar("T")

Matrix: TypeAlias = "np.ndarray | csr_array"
"""The values of a block: a dense or a sparse matrix of floating-point numbers."""

Place = Callable[[int], str]
"""Says where a row came from, in words that the user can follow."""

NO_NODE = -1
"""Stands for the best matching unit (BMU) of a row that has no value at all."""


# A block must be long enough to outweigh the cost of its task, and short enough to share out.
_MOST_ROWS = 2**15
_FEWEST_ROWS = 2**10
_MOST_CELLS = 2**23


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
    gaps
        In a block without sequences, the rows that are known not to follow the row before in time.
    """

    values: Any
    first_row: int = 0
    has_missing: bool = False
    starts: np.ndarray | None = None
    weights: np.ndarray | None = None
    gaps: np.ndarray | None = None

    def __len__(self) -> int:
        return int(self.values.shape[0])

    @cached_property
    def blank(self) -> np.ndarray:
        """The positions of the rows that have no value at all."""
        if not self.has_missing or not isinstance(self.values, np.ndarray):
            return np.empty(0, np.intp)
        rows = np.flatnonzero(np.isnan(self.values[:, 0]))
        return rows[np.isnan(self.values[rows]).all(axis=1)]

    def take(self, rows: np.ndarray, first_row: int = 0) -> Block:
        """Some of the rows, as a block of another data set. Those of sequences must ascend."""
        starts = None if self.starts is None else np.unique(np.searchsorted(rows, self.starts))
        weights = None if self.weights is None else self.weights[rows]
        return Block(self.values[rows], first_row, self.has_missing, starts, weights)

    def without_blank_rows(self) -> Block:
        """The rows that have a value. There may be none."""
        return self.take(np.delete(np.arange(len(self)), self.blank)) if len(self.blank) else self

    def weighted_total(self, by_row: np.ndarray) -> tuple[float, float]:
        """The weighted sum of a number for each row that has a value, and their total weight."""
        weights = self.weights
        if len(self.blank):
            by_row = np.delete(by_row, self.blank)
            weights = None if weights is None else np.delete(weights, self.blank)
        if weights is None:
            return float(by_row.sum()), len(by_row)
        return float((by_row * weights).sum()), float(weights.sum())

    def __sizeof__(self) -> int:
        # Dask workers budget their memory by this.
        stored = self.values if isinstance(self.values, np.ndarray) else self.values.data
        return int(stored.nbytes)


@dataclass(frozen=True)
class RowInfo:
    """The id, label and metadata of each of some rows, sequences or items.

    ``id_name`` says what gave the ids. It is None if they only number an array's rows.
    ``times`` has the order value of each frame of a log.
    """

    ids: pa.Array
    labels: pa.Array | None = None
    metadata: pa.Table | None = None
    id_name: str | None = None
    times: pa.Array | None = None

    @staticmethod
    def numbered(start: int, stop: int) -> RowInfo:
        """For rows of which nothing is known but their numbers."""
        return RowInfo(pa.array(np.arange(start, stop)))

    @staticmethod
    def concatenate(parts: Sequence[RowInfo]) -> RowInfo:
        """One from several. It has the labels, times and columns that all of them have."""

        def whole(name: str) -> pa.Array | None:
            arrays = [getattr(part, name) for part in parts]
            return None if any(each is None for each in arrays) else pa.concat_arrays(arrays)

        tables = [pa.table({}) if part.metadata is None else part.metadata for part in parts]
        in_all = set.intersection(*(set(table.column_names) for table in tables))
        shared = [name for name in tables[0].column_names if name in in_all]
        metadata = pa.concat_tables(table.select(shared) for table in tables) if shared else None
        return RowInfo(whole("ids"), whole("labels"), metadata, parts[0].id_name, whole("times"))

    def __len__(self) -> int:
        return len(self.ids)

    def with_columns(self, columns: dict[str, pa.ChunkedArray], label: str | None) -> RowInfo:
        """The same ids with these columns as metadata, except the one that has the labels."""
        labels = self.labels if label is None else columns.pop(label).combine_chunks()
        return replace(self, labels=labels, metadata=pa.table(columns) if columns else None)

    def take(self, positions: np.ndarray) -> RowInfo:
        """Those at these positions."""
        every = (self.ids, self.labels, self.metadata, self.times)
        ids, labels, metadata, times = (None if f is None else f.take(positions) for f in every)
        return RowInfo(ids, labels, metadata, self.id_name, times)

    def split(self, sizes: Sequence[int]) -> Partitions[RowInfo]:
        """Cut into runs of these sizes. They are copies: a slice would carry all to a worker."""
        if len(sizes) == 1:
            return Partitions([self])
        return Partitions([self.take(np.arange(*run)) for run in pairwise(starts_of(sizes))])


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Data:
    """What a reader returns: rows, sequences or items, and a record of how they were read.

    Attributes
    ----------
    columns
        The names of the columns, if they have any.
    roles
        The keywords with which the reader would read other data in the same way.
    left_out
        The columns of the source that are not among `columns`, each with the reason.
    skipped
        The lines of the source that were not read as data, each with the reason.
    categories
        The columns of the source that are among `columns` as an indicator for each category.
    lacking
        The `columns` that are all NaN because the source lacks their whole layer.
    grid
        Where the columns lie, if they are the cells of a field.
    sources
        The files, folders or URLs that were read. A URL is without its login and its query.
    """

    columns: tuple[str, ...] | None = None
    roles: dict[str, Any] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    categories: tuple[str, ...] = ()
    lacking: tuple[str, ...] = ()
    grid: FieldGrid | None = None
    sources: tuple[str, ...] = ()

    def __len__(self) -> int:
        raise NotImplementedError

    def provenance(self) -> dict[str, Any]:
        """What a fitted model keeps of its training data: the number of rows, and the sources."""
        return {"rows": getattr(self, "n_rows", len(self)), "sources": list(self.sources)}

    def item_info(self) -> RowInfo:
        """The id, label and metadata of each row, sequence or item, in memory."""
        raise NotImplementedError

    @property
    def ids(self) -> np.ndarray:
        """The id of each item. Items without one are numbered from 0."""
        return self.item_info().ids.to_numpy(zero_copy_only=False)

    @property
    def labels(self) -> np.ndarray | None:
        """The label of each item, if the data has labels."""
        labels = self.item_info().labels
        return None if labels is None else labels.to_numpy(zero_copy_only=False)

    @property
    def metadata(self) -> pa.Table | None:
        """The other columns that describe each item, if there are any."""
        return self.item_info().metadata

    def _repr_with(self, size: str) -> str:
        left_out = f"; left out {listed(self.left_out)}" if self.left_out else ""
        skipped = f"; lines skipped: {len(self.skipped):,}" if self.skipped else ""
        return f"<{type(self).__name__}: {size}{left_out}{skipped}>"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Dataset(Data):
    """Rows of numbers in partitions. `Vectors`, `Sequences` and `Dissimilarities` are its kinds.

    Attributes
    ----------
    blocks
        The rows. There is at least one block, and none is empty.
    block_rows
        How many rows each block has.
    info
        The id, label and metadata of the rows of each block, if there are any.
    lazy
        Whether the rows may be too many for memory, so that results by row are lazy too.
    cell_bytes
        The memory that a cell takes, on average.
    """

    blocks: Partitions[Block]
    block_rows: tuple[int, ...]
    n_columns: int
    info: Partitions[RowInfo] | None = None
    lazy: bool = False
    cell_bytes: float = 8

    @classmethod
    def of_array(
        cls,
        values: Matrix,
        starts: np.ndarray | None = None,
        weights: np.ndarray | None = None,
        place: Place | None = None,
        **known: Any,
    ) -> Self:
        """Check rows in memory and cut them into blocks, between sequences if there are ``starts``.

        The blocks of a dense array are views of it.
        """
        (n_rows, n_columns), is_dense = values.shape, isinstance(values, np.ndarray)
        cells_a_row = values.size / n_rows  # The size of a sparse matrix counts its stored cells.
        cuts = even_cuts(n_rows, cells_a_row)
        if starts is not None and len(cuts) > 2:
            cuts = _nearest_starts(starts, np.array(cuts))
        blocks = []
        for first, stop in pairwise(cuts):
            rows = values if stop - first == n_rows else values[first:stop]
            has_missing = check_values(rows, place or row_number, known.get("columns"), first)
            own = None if starts is None else starts[(starts >= first) & (starts <= stop)] - first
            own_weights = None if weights is None else weights[first:stop]
            blocks.append(Block(rows, first, has_missing, own, own_weights))
        cell_bytes = (values.dtype.itemsize + 4 * (not is_dense)) * cells_a_row / n_columns
        return cls.of_blocks(blocks, cell_bytes=cell_bytes, **known)

    @classmethod
    def of_blocks(cls, blocks: Sequence[Block], **known: Any) -> Self:
        """These blocks in memory, as they are."""
        sizes, width = tuple(map(len, blocks)), blocks[0].values.shape[1]
        return cls(blocks=Partitions(list(blocks)), block_rows=sizes, n_columns=width, **known)

    @classmethod
    def like(cls, other: Dataset, **changes: Any) -> Self:
        """A data set of this kind with the rows of another, and all that is known of them."""
        return cls(**{each.name: getattr(other, each.name) for each in fields(Dataset)} | changes)

    def __len__(self) -> int:
        return self.n_rows

    @property
    def n_rows(self) -> int:
        """The number of rows; for sequences, of frames."""
        return sum(self.block_rows)

    @cached_property
    def block_starts(self) -> np.ndarray:
        """The first row of each block, and then the number of rows."""
        return starts_of(self.block_rows)

    @property
    def nbytes(self) -> int:
        """An estimate of the memory that all the blocks take."""
        return int(self.cell_bytes * self.n_rows * self.n_columns)

    def kept(self) -> Self:
        """The same data, held in memory between passes if it fits."""
        return replace(self, blocks=self.blocks.kept(self.nbytes))

    def in_even_blocks(self) -> Self:
        """Data that is in memory as one block, cut as an array of its size would be."""
        with one_blas_thread():  # Limiting BLAS has a cost, so do it once for both tasks.
            block, info = self.blocks.first(), self.info and self.info.first()
        cut = Dataset.of_array(block.values, block.starts, block.weights)
        even = replace(
            self, blocks=cut.blocks, block_rows=cut.block_rows, cell_bytes=cut.cell_bytes
        )
        return replace(even, info=info.split(cut.block_rows) if info else None)

    def row_info(self) -> Partitions[RowInfo]:
        """The ids, labels and metadata of the rows of each block."""
        if self.info is not None:
            return self.info
        return Partitions([*pairwise(self.block_starts.tolist())]).starmap(RowInfo.numbered)

    def item_info(self) -> RowInfo:
        return RowInfo.concatenate(self.row_info().gather())

    def rows_at(self, positions: np.ndarray, columns: np.ndarray | None = None) -> np.ndarray:
        """A few rows, or some of their columns, as a dense array. Only their blocks are read."""
        positions = np.asarray(positions)
        owners = np.unique(np.searchsorted(self.block_starts, positions, side="right") - 1)
        rows = np.empty((0, self.n_columns if columns is None else len(columns)))
        for places, values in self.blocks.select(owners).map(_rows_at, positions, columns).stream():
            if len(owners) == 1:
                return np.ascontiguousarray(values)
            if not len(rows):
                rows = np.empty((len(positions), values.shape[1]), values.dtype)
            rows[places] = values
        return rows

    def take_columns(
        self, positions: Sequence[int] | np.ndarray, groups: Sequence[list[int]] = ()
    ) -> Self:
        """The same rows with these columns, in this order.

        Within ``groups`` of the new columns, the position -1 gives zeros, and a group that is all
        zeros in a row is missing there. That is how indicators and absent columns are filled in.
        """
        names = self.columns and tuple(self.columns[position] for position in positions)
        blocks = self.blocks.map(_take_columns, np.asarray(positions), groups)
        return replace(self, blocks=blocks, columns=names, n_columns=len(positions), grid=None)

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


def row_number(row: int) -> str:
    """The `Place` of a row of an array."""
    return f"row {row}"


def check_values(
    values: Matrix, place: Place, columns: Sequence[str] | None, first: int = 0
) -> bool:
    """Refuse infinity, and say whether any value is missing."""
    if np.isfinite(values if isinstance(values, np.ndarray) else values.data).all():
        return False
    if isinstance(values, np.ndarray):
        if not (is_infinite := np.isinf(values)).any():
            return True
        cells, fault = np.argwhere(is_infinite), "the value is infinity"
    else:
        cells = np.transpose(values.tocoo().coords)[~np.isfinite(values.data)]
        fault = "sparse data cannot hold NaN or infinity"
    row, column = cells[0].tolist()
    name = column if columns is None else columns[column]
    raise InputError(f"{place(first + row)}, column {name!r}: {fault}")


def rows_per_block(width: float) -> int:
    """The most rows of this many cells that a block in memory has."""
    return min(_MOST_ROWS, max(_FEWEST_ROWS, int(_MOST_CELLS / max(width, 1))))


def even_cuts(n_rows: int, width: float) -> list[int]:
    """The first row of each block, and then ``n_rows``.

    The blocks are equal and their number is a power of two, so they share out evenly. The cut
    depends on the size of the data alone, which makes sums the same on any number of workers.
    """
    n_blocks = 1 << ((n_rows - 1) // rows_per_block(width)).bit_length()
    return [n_rows * number // n_blocks for number in range(n_blocks + 1)]


def starts_of(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    """Where each of some consecutive runs starts, and then where the last ends."""
    return np.concatenate(([0], np.cumsum(lengths, dtype=np.int64)))


def first_rows(sizes: Sequence[int]) -> Partitions[int]:
    """Where each of some blocks of these sizes starts."""
    return Partitions(starts_of(sizes)[:-1].tolist())


def with_first_rows(parts: Partitions[T], sizes: Sequence[int]) -> Partitions[tuple[T, int]]:
    """Each part, paired with the position of its first row among them all."""
    return parts.zip(first_rows(sizes))


def joined(blocks: Sequence[Block], starts: np.ndarray | None = None) -> Block:
    """Consecutive blocks as one, which holds sequences only if their ``starts`` are given."""
    weighted = [block.weights for block in blocks if block.weights is not None]
    weights = np.concatenate(weighted) if weighted else None
    has_missing = any(block.has_missing for block in blocks)
    return Block(_stacked([block.values for block in blocks]), 0, has_missing, starts, weights)


def _stacked(matrices: Sequence[Matrix]) -> Matrix:
    if len(matrices) == 1:
        return matrices[0]
    if isinstance(matrices[0], np.ndarray):
        return np.concatenate(matrices)
    from scipy.sparse import vstack

    return vstack(matrices, format="csr")


def dense(values: Matrix) -> np.ndarray:
    """The values of a block as an array, whether or not they are sparse."""
    return values if isinstance(values, np.ndarray) else values.toarray()


def _nearest_starts(starts: np.ndarray, rows: np.ndarray) -> list[int]:
    after = np.searchsorted(starts, rows)
    later, earlier = starts[after], starts[np.maximum(after - 1, 0)]
    return np.unique(np.where(later - rows <= rows - earlier, later, earlier)).tolist()


def _rows_at(
    block: Block, positions: np.ndarray, columns: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    local = positions - block.first_row
    places = np.flatnonzero((local >= 0) & (local < len(block)))
    cells = local[places] if columns is None else np.ix_(local[places], columns)
    return places, dense(block.values[cells])


def _take_columns(block: Block, positions: np.ndarray, groups: Sequence[list[int]]) -> Block:
    if not (groups or isinstance(block.values, np.ndarray)):
        return replace(block, values=block.values[:, positions].sorted_indices())
    values = dense(block.values).take(positions, axis=1)
    values[:, positions < 0] = 0
    for group in groups:
        values[np.ix_(np.nansum(values[:, group], axis=1) == 0, group)] = np.nan
    has_missing = bool(np.isnan(values).any()) if groups else block.has_missing
    return replace(block, values=values, has_missing=has_missing)
