"""Turn chosen columns of a table into a matrix of numbers."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data import names
from graphsom.data.blocks import Place
from graphsom.data.formats.numbers import NUMBER_LIKE, without_missing
from graphsom.data.table import Part, is_number, is_vector
from graphsom.errors import InputError

_ELEMENT = re.compile(r"(.*)\[[0-9]+\]")
# Columns are turned into rows this many at a time, which keeps the writes in the cache.
_TILE_ROWS = 2048


@dataclass(frozen=True)
class Features:
    """The columns of a table that make the matrix.

    Attributes
    ----------
    sources
        Each column, and the length of its lists if it holds lists.
    names
        The name of each column of the matrix. Those of a list ``v`` are ``v[0]``, ``v[1]``...
    picks
        Which of the sources' numbers are wanted, in order, if not simply all.
    """

    sources: Mapping[str, int | None]
    names: tuple[str, ...]
    dtype: Any
    picks: list[int] | None = None

    @staticmethod
    def of(
        schema: pa.Schema, sources: Mapping[str, int | None], wanted: Sequence[str] | None = None
    ) -> "Features":
        """The features in these columns; ``wanted`` spells or picks them as the user did."""
        kinds = [schema.field(name).type for name in sources]
        for name, kind in zip(sources, kinds, strict=True):
            if not (is_number(kind) or is_vector(kind) or kind in (pa.string(), pa.null())):
                raise InputError(f"column {name!r} holds {kind}, not numbers")
        single = all((k.value_type if is_vector(k) else k) == pa.float32() for k in kinds)
        dtype = np.float32 if single else np.float64
        elements = {name: _elements(name, width) for name, width in sources.items()}
        every = [element for each in elements.values() for element in each]
        if wanted is None:
            return Features(sources, tuple(every), dtype)
        lists = {name: each for name, each in elements.items() if sources[name] is not None}
        wanted = [element for name in wanted for element in lists.get(name, [name])]
        picks = names.require(wanted, every)
        if len(picks) < len(every):
            short = next(
                name for name in lists if not set(lists[name]) <= {every[p] for p in picks}
            )
            raise InputError(
                f"the lists in column {short!r} are longer than expected: {sources[short]}"
            )
        return Features(sources, tuple(wanted), dtype, None if picks == sorted(picks) else picks)

    def read(self, part: Part) -> np.ndarray:
        """The matrix of a part."""
        return self.matrix(part.batches(list(self.sources)), len(part), part.place)

    def matrix(self, batches: Iterable[pa.Table], n_rows: int, place: Place) -> np.ndarray:
        """The matrix of some batches of rows. Empty cells become NaN."""
        matrix = np.empty((n_rows, len(self.names)), self.dtype)
        first = 0
        for rows in batches:
            self._fill(matrix[first : first + rows.num_rows], rows, shifted(place, first))
            first += rows.num_rows
        return matrix if self.picks is None else matrix.take(self.picks, axis=1)

    def _fill(self, matrix: np.ndarray, rows: pa.Table, place: Place) -> None:
        columns = []
        at = 0
        for name, width in self.sources.items():
            if width is None:
                columns.append((at, as_numbers(rows[name], name, place)))
            else:
                matrix[:, at : at + width] = _unlisted(rows[name], name, width, place)
            at += width or 1
        for first in range(0, len(matrix), _TILE_ROWS):
            tile = matrix[first : first + _TILE_ROWS]
            for at, numbers in columns:
                tile[:, at] = numbers[first : first + _TILE_ROWS]


def source_of(name: str) -> str:
    """The column that a feature would come from if it were an element of a list."""
    element = _ELEMENT.fullmatch(name)
    return element[1] if element else name


def shifted(place: Place, first: int) -> Place:
    """The `Place` of rows that start at ``first``."""
    return lambda row: place(first + row)


def as_numbers(column: pa.ChunkedArray, name: str, place: Place) -> np.ndarray:
    """A column as a NumPy array, with NaN for empty cells."""
    if column.type == pa.string():
        try:
            column = without_missing(column).cast(pa.float64())
        except pa.ArrowInvalid:
            raise InputError(stray_word(column, name, place)) from None
    elif not (is_number(column.type) or column.type == pa.null()):
        raise InputError(f"column {name!r} holds {column.type}, not numbers")
    elif not pa.types.is_floating(column.type):
        column = column.cast(pa.float64(), safe=False)
    return np.asarray(column.to_numpy(zero_copy_only=False))


def stray_word(text: pa.ChunkedArray, name: str, place: Place) -> str:
    """Name the cell that keeps a column from being numbers: a word, or else an odd notation."""
    cells = without_missing(text)
    plain = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"
    row = pc.index(pc.match_substring_regex(cells, NUMBER_LIKE), False).as_py()
    fault = "is not a number"
    if row < 0:
        row = max(0, pc.index(pc.match_substring_regex(cells, plain), False).as_py())
        fault = "is not certain to read right as a number; write it like -1234.5"
    return f"{place(row)}, column {name!r}: {cells[row].as_py()[:40]!r} {fault}"


def _elements(name: str, width: int | None) -> list[str]:
    return [name] if width is None else [f"{name}[{at}]" for at in range(width)]


def _unlisted(column: pa.ChunkedArray, name: str, width: int, place: Place) -> np.ndarray:
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    if len(odd := np.flatnonzero(lengths != width)):
        raise InputError(
            f"{place(int(odd[0]))}, column {name!r}: the list has {lengths[odd[0]]} numbers, "
            f"and the first row's has {width}"
        )
    return as_numbers(pc.list_flatten(column), name, place).reshape(-1, width)
