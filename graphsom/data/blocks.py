"""Check numbers, and cut them into blocks."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from math import isfinite
from typing import Any

import numpy as np

from graphsom.data.dataset import Block
from graphsom.engine import Partitions
from graphsom.errors import InputError

Place = Callable[[int], str]
"""Says where a row came from, in words that the user can follow."""

# A block is long enough to dwarf the cost of its task, and short enough to share out.
_MOST_ROWS = 2**15
_FEWEST_ROWS = 2**9
_MOST_CELLS = 2**23


def row_number(row: int) -> str:
    """The `Place` of a row of an array."""
    return f"row {row}"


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


def starts_of(lengths: Any) -> np.ndarray:
    """Where each of some consecutive runs starts, and then where the last ends."""
    return np.concatenate(([0], np.cumsum(lengths, dtype=np.int64)))


def with_first_rows(parts: Partitions[Any], sizes: Sequence[int]) -> Partitions[tuple[Any, ...]]:
    """Each part, paired with the position of its first row among them all."""
    return parts.zip(Partitions(starts_of(sizes)[:-1].tolist()))


def cuts_between(starts: np.ndarray, wanted: Sequence[int]) -> np.ndarray:
    """The sequences at which to cut, so as to come nearest to cutting at the wanted rows."""
    rows = np.asarray(wanted)
    after = np.searchsorted(starts, rows)
    before = np.maximum(after - 1, 0)
    return np.unique(np.where(starts[after] - rows <= rows - starts[before], after, before))


def split(
    values: Any,
    *,
    starts: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    place: Place = row_number,
    columns: Sequence[str] | None = None,
) -> list[Block]:
    """Cut rows into checked blocks, between sequences if there are ``starts``.

    The blocks of a dense array are views of it.
    """
    n_rows, n_columns = values.shape
    cuts = even_cuts(n_rows, n_columns if isinstance(values, np.ndarray) else values.nnz / n_rows)
    if starts is not None:
        cuts = starts[cuts_between(starts, cuts)].tolist()
    blocks = []
    for first, stop in pairwise(cuts):
        rows = values if stop - first == n_rows else values[first:stop]
        has_missing = check_values(rows, place, columns, first)
        own_starts = (
            None if starts is None else starts[(starts >= first) & (starts <= stop)] - first
        )
        own_weights = None if weights is None else weights[first:stop]
        blocks.append(Block(rows, first, has_missing, own_starts, own_weights))
    return blocks


def check_values(values: Any, place: Place, columns: Sequence[str] | None, first: int = 0) -> bool:
    """Refuse infinity and rows with no value at all, and say whether any value is missing."""
    dense = isinstance(values, np.ndarray)
    stored = values if dense else values.data
    if np.isfinite(stored).all():
        return False

    def cell(row: Any, column: Any) -> str:
        name = int(column) if columns is None else columns[column]
        return f"{place(first + int(row))}, column {name!r}"

    if not dense:
        at = np.argmin(np.isfinite(stored))
        row = np.searchsorted(values.indptr, at, side="right") - 1
        raise InputError(
            f"{cell(row, values.indices[at])}: sparse data cannot hold NaN or infinity"
        )
    if len(infinite := np.argwhere(np.isinf(values))):
        raise InputError(f"{cell(*infinite[0])}: the value is infinity")
    if len(empty := np.flatnonzero(np.isnan(values).all(axis=1))):
        raise InputError(
            f"{place(first + int(empty[0]))}: every value is missing (NaN); drop such rows"
        )
    return True


def check_weights(weights: np.ndarray, place: Place) -> np.ndarray:
    """Refuse weights that are negative, infinite or missing."""
    if len(wrong := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        weight = weights[wrong[0]]
        fault = "negative" if isfinite(weight) else "not a finite number"
        raise InputError(f"{place(int(wrong[0]))}: the weight {weight} is {fault}")
    return weights
