"""Find the matrix among the cells of a text file or a worksheet: its title, names and numbers."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import Dataset
from graphsom.data.formats.delimited import Row
from graphsom.data.formats.numbers import MISSING, Notation, is_number_like, typed
from graphsom.data.matrices.arrays import from_object
from graphsom.data.matrices.blocks import filled, from_array, row_spans
from graphsom.data.matrices.pairs import from_pairs
from graphsom.data.names import quoted
from graphsom.errors import InputError

_WIDEST_LIST = 20
_CORNERS = ("", "id")
_TEXT = np.dtypes.StringDType()


@dataclass(frozen=True)
class _Grid:
    """Rows of cells, padded to one width, and the line of the file that each came from."""

    cells: np.ndarray
    lines: np.ndarray
    notation: Notation

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def width(self) -> int:
        return int(self.cells.shape[1])

    def rows(self, which: slice) -> _Grid:
        """These rows, without the columns at either side that are empty in them."""
        cells = self.cells[which]
        used = np.flatnonzero((cells != "").any(axis=0))
        if not len(used):
            raise InputError("it holds no dissimilarities")
        return _Grid(cells[:, used[0] : used[-1] + 1], self.lines[which], self.notation)

    def numbers(self, first_row: int, columns: np.ndarray) -> np.ndarray:
        """These columns from a row on, with NaN for the cells that are missing."""
        cells = self.cells[first_row:]
        values = filled(len(cells), len(columns), np.nan)
        for start, stop in row_spans(*values.shape):
            text = pa.chunked_array([cells[start:stop, columns].ravel().tolist()], pa.string())
            parsed = typed(text, self.notation)
            if parsed.type in (pa.string(), pa.bool_()):
                raise self._stray_word(first_row + start, columns)
            flat = parsed.cast(pa.float64(), safe=False).to_numpy()
            values[start:stop] = flat.reshape(stop - start, -1)
        return values

    def _stray_word(self, first_row: int, columns: np.ndarray) -> InputError:
        for line, cells in zip(self.lines[first_row:], self.cells[first_row:], strict=True):
            for column in columns:
                if _is_word(cells[column]):
                    return InputError(
                        f"line {line} ({quoted(cells[0])}), column {column + 1}: "
                        f"{quoted(cells[column])} is not a number"
                    )
        return InputError("its numbers have units, or are not all written in the same way")


def from_rows(rows: Iterable[Row], notation: Notation, square: bool) -> Dataset:
    """A matrix with or without names, a triangle of one, its condensed form or a list of pairs."""
    grid = _table(_padded(rows, notation))
    cells = grid.cells
    if square and 1 in cells.shape and not _is_word(cells[-1, 0]):
        values = grid.numbers(_is_word(cells[0, 0]), np.arange(grid.width)).ravel()
        return from_object(values if values.tolist() != [0] else values[None], square)
    if pair_columns := _pair_columns(cells, square):
        *name_columns, value_column = pair_columns
        # A list has a header if a word stands above its numbers, or nothing above its names.
        first = int(_is_word(cells[0, value_column]) or not cells[0, 0])
        names = cells[first:, name_columns].astype(object)
        names[names == ""] = None
        values = grid.numbers(first, np.array([value_column]))
        return from_pairs(names[:, 0], names[:, 1], values[:, 0], square)

    header = _header(grid.cells, square)
    body = grid.cells[int(header is not None) :]
    text_columns = _text_columns(header, body)
    columns = np.setdiff1d(np.arange(grid.width), text_columns)
    values = grid.numbers(header is not None, columns)
    if square:
        _complete_triangle(values, (body == "")[:, columns])
    return from_array(
        values,
        body[:, text_columns[0]].tolist() if text_columns else None,
        None if header is None else header[columns].tolist(),
    )


def _padded(rows: Iterable[Row], notation: Notation) -> _Grid:
    found = {line: np.strings.strip(np.array(cells, _TEXT)) for line, cells in rows}
    width = max(map(len, found.values()), default=0)
    if len(found) * width > 2**20 + 4 * sum(map(len, found.values())):
        line = next(line for line, cells in found.items() if len(cells) == width)
        raise InputError(f"line {line} has {width:,} cells, far more than the other lines")
    cells = np.zeros((len(found), width), _TEXT)
    for row, own in zip(cells, found.values(), strict=True):
        row[: len(own)] = own
    return _Grid(cells, np.array(list(found)), notation).rows(slice(None))


def _is_word(cell: str) -> bool:
    return cell not in MISSING and not is_number_like(cell)


def _mostly_words(cells: np.ndarray) -> bool:
    sample = cells[:100].tolist()
    return sum(map(_is_word, sample)) > sum(map(is_number_like, sample))


def _whole_numbers(cells: np.ndarray) -> bool:
    return bool(np.strings.isdecimal(cells).all())


def _table(grid: _Grid) -> _Grid:
    """The header and the body: the grid without the titles above and the remarks below."""
    cells, sizes = grid.cells, (grid.cells != "").sum(axis=1)
    usual = int(np.ceil(np.median(sizes[len(sizes) // 2 :])))
    # The first cell of a row may be a name, so it tells nothing.
    probed = cells[:, 1:20] if any(map(is_number_like, cells[-30:, 1:20].flat)) else cells[:, :1]
    has_numbers = np.array([any(map(is_number_like, row)) for row in probed.tolist()])
    full_rows = np.flatnonzero(has_numbers & (sizes >= max(usual - 1, min(usual, 3))))
    if not len(full_rows):
        raise InputError("it holds no dissimilarities; if it holds items, name a metric")
    start = full_rows[0]
    headers = np.flatnonzero((~has_numbers & (sizes >= usual - 1))[:start])
    if len(headers) and sizes[headers[-1]] <= sizes[start:].max() + 1:
        start = headers[-1]
    elif not _mostly_words(probed[start]):
        while start and _is_short_row(cells[start - 1, :20].tolist()):
            start -= 1
    stop = len(grid)
    while usual > 1 and sizes[stop - 1] == 1 and _is_remark(cells[stop - 1, 0], cells[start]):
        stop -= 1
    return grid.rows(slice(start, stop))


def _is_short_row(cells: list[str]) -> bool:
    """Whether this is a row of a triangle, or one with gaps, and no title."""
    return any(map(is_number_like, cells)) and not any(map(_is_word, cells[1:]))


def _is_remark(cell: str, header: np.ndarray) -> bool:
    # The last row of an upper triangle has only a name.
    return _is_word(cell) and cell not in header.tolist()


def _pair_columns(cells: np.ndarray, square: bool) -> list[int]:
    """The columns of two names and a dissimilarity, if the rows are a list of pairs."""
    if cells.shape[1] > _WIDEST_LIST:
        return []
    has_header = not cells[0, 0] or not any(map(is_number_like, cells[0]))
    body = cells[int(has_header) :]
    words = [at for at, column in enumerate(body.T) if _mostly_words(column)]
    # pandas and R write the number of each row under an empty name.
    numbers = [at for at in range(body.shape[1]) if at not in words and (at or cells[0, 0])]
    if len(words) >= 2 and len(numbers) == 1:
        return [*words[:2], *numbers]
    if len(words) >= 2 and numbers[1:] and len(set(body[:, words[0]])) < len(body):
        raise InputError(
            f"it lists pairs with {len(numbers)} columns of numbers; keep only the dissimilarity"
        )
    if not (square and body.shape[1] == 3 and _whole_numbers(body[:, :2])):
        return []
    # With up to four rows this is a matrix of three items, unless it names their three pairs.
    pairs = {frozenset(pair) for pair in body[:, :2].tolist() if pair[0] != pair[1]}
    is_list = len(body) > 4 or len(body) == len(pairs) == len(set(body[:, :2].flat)) == 3
    return [0, 1, 2] if is_list else []


def _header(cells: np.ndarray, square: bool) -> np.ndarray | None:
    """The name above each column, if the first row holds names."""
    first, below = cells[0], cells[1:]
    if not len(below):
        return None
    names, row_names = first[first != ""], below[:, 0]
    # R's write.table leaves out the corner, and the separator after it.
    lacks_corner = not first[-1] and len(names) == len(first) - 1 and any(below[:, -1])
    if lacks_corner and (
        {*names} == {*row_names} or _mostly_words(names) > _mostly_words(below[:, -1])
    ):
        return np.roll(first, 1)
    if _mostly_words(first[1:] if len(first) > 1 else first):
        return first
    # What remains is a header of numbers, or a first row of dissimilarities.
    if first[0].casefold() in _CORNERS:
        return first if {*first[1:]} == {*row_names} or _whole_numbers(first[1:]) else None
    if _is_word(first[0]):
        return first if _whole_numbers(first[1:]) and _whole_numbers(row_names) else None
    if square:
        is_extra = len(below) == len(first) == len(np.unique(first))
        return first if is_extra and _whole_numbers(first) else None
    counts = first.tolist() == [str(number) for number in range(len(first))]
    return first if counts and len(first) > 5 else None


def _text_columns(header: np.ndarray | None, body: np.ndarray) -> list[int]:
    """The columns that hold no dissimilarities. The first of them names the rows."""
    n_rows, width = body.shape
    wordy = [at for at in range(width) if not any(map(is_number_like, body[:3, at]))]
    found = [at for at in wordy if _mostly_words(body[:, at])]
    if header is None:
        zeros_after_names = width == n_rows + 1 and all(
            not cell.strip("0.,") for cell in body.diagonal(1)
        )
        return [0] if zeros_after_names or _mostly_words(body[:, 0]) else found
    names_rows = (
        header[0].casefold() in _CORNERS
        or _mostly_words(body[:, 0])
        or (width == n_rows + 1 and set(header[1:].tolist()) == set(body[:, 0].tolist()))
    )
    return sorted({0, *found}) if names_rows else found


def _complete_triangle(values: np.ndarray, blank: np.ndarray) -> None:
    """Mirror a matrix of which one half is left blank."""
    if values.shape[0] != values.shape[1] or not blank.any():
        return
    below = np.tri(len(values), k=-1, dtype=bool)
    for half in (below, below.T):
        if blank[half].all():
            values[half] = values.T[half]
    if blank.diagonal().all():
        np.fill_diagonal(values, 0)
