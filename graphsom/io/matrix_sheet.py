"""Find a matrix among the cells of a text file or a worksheet: its title, names and numbers."""

import io
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice, takewhile
from typing import cast

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import Dataset, starts_of
from graphsom.data.dissimilarities import matrix_of
from graphsom.data.labels import require_unique, with_ids
from graphsom.data.schema import ROW_NAMES
from graphsom.errors import InputError
from graphsom.io.files import File, Options
from graphsom.io.header import Row
from graphsom.io.numbers import MISSING, is_number_like
from graphsom.io.sheet import Sheet, at_width
from graphsom.io.table import Table

_CORNERS = ("", "id")
_LARGE = 100
_BYTES_AT_ONCE, _LONGEST_LINE = 2**18, 2**24


def plain_square(file: File) -> Dataset | None:
    """A large square with nothing but its names around it; or None if the file is not that.

    A table would take each of its thousands of columns apart, only to put them together again.
    """
    with file.open() as raw:
        stream = io.BufferedReader(cast(io.RawIOBase, raw), _BYTES_AT_ONCE)
        top = stream.readline(_LONGEST_LINE).rstrip()
        separator = max(b",", b"\t", b" ", key=top.count)
        first = [cell.strip(b'"') for cell in top.split(separator)]
        if len(first) < _LARGE or not top.isascii():
            return None
        names = first[1:] if first[0].decode().lower() in _CORNERS else []
        blocks, lines, n_read = [], [] if names else [top], 0
        while lines := lines + stream.readlines(_BYTES_AT_ONCE):
            lines = [line.rstrip() for line in lines if not line.isspace()]
            if names:
                starts = [line[: line.find(separator)] for line in lines]
                if [start.strip(b'"') for start in starts] != names[n_read : n_read + len(lines)]:
                    return None
                lines = [line[len(start) + 1 :] for start, line in zip(starts, lines, strict=True)]
            if (numbers := _numbers_in(lines, separator, len(names or first))) is None:
                return None
            blocks.append(numbers)
            lines, n_read = [], n_read + len(lines)
    if n_read != len(names or first):
        return None
    values, ids = np.concatenate(blocks), [name.decode().strip() for name in names]
    if not values.min() >= 0 or values.diagonal().any() or not all(ids):
        return None
    return matrix_of(values, with_ids(ids), ids) if ids else matrix_of(values)


def _numbers_in(lines: list[bytes], separator: bytes, width: int) -> np.ndarray | None:
    """The matrix of some lines, if each holds this many numbers without a sign."""
    text = np.frombuffer(bytearray(separator).join([b"", *lines]), np.uint8)
    starts = np.flatnonzero(text == ord(separator))
    offsets = np.append(starts, len(text)).astype(np.int32)
    line_starts = starts_of([len(line) + 1 for line in lines])
    if not np.array_equal(offsets[::width], line_starts):
        return None
    # With a plus sign for each separator, Arrow can parse the cells where they lie.
    text[starts] = ord("+")
    cells = pa.StringArray.from_buffers(len(starts), pa.py_buffer(offsets), pa.py_buffer(text))
    try:
        return cells.cast(pa.float64()).to_numpy().reshape(-1, width)
    except pa.ArrowInvalid:
        return None


def matrix_table(sheet: Sheet, square: bool, options: Options) -> Table:
    """The matrix as a table. The names of its rows, if it has any, are the column `ROW_NAMES`."""
    head = sheet.head(options)
    if not any(_has_numbers(cells) for _, cells in head):
        raise InputError("it holds no dissimilarities; if it holds items, name a metric")
    may_be_condensed = square and options.get("layout") in (None, "condensed")
    if may_be_condensed and len(head) == 1 and not any(map(_is_word, head[0][1][:20])):
        head = [(head[0][0], [cell]) for cell in head[0][1]]
        sheet, head = replace(sheet, rows=head.__iter__, text=None), head[:100]

    at, is_header = _first_row(head, options.get("header"))
    skipped = {line: "title" for line, _ in head[:at]}
    first, sample = head[at][1], head[at + is_header :]
    width = _width(sheet, head[at], sample, is_header)
    tidied = partial(_rows_at_width, sheet, sample[0][0], width, first, options, skipped)
    cells = sheet.columns(sample, width, [0], tidied, options)
    first, cells = _without_margins(at_width(first, width), cells, sheet)
    starts = [cell or "" for cell in cells[0].cast(pa.string()).to_pylist()]
    if not is_header and "header" not in options and _numbers_are_names(first, starts[1:], square):
        is_header, sample, starts, cells = True, sample[1:], starts[1:], [c[1:] for c in cells]
    if is_header and _lacks_corner(first, starts) and not _is_word(str(cells[-1][0])):
        first = ["", *first[:-1]]

    columns = [sheet.typed(column) for column in cells]
    names = [name if is_header and name else f"V{n + 1}" for n, name in enumerate(first)]
    has_spare_column = len(first) == len(starts) + 1
    if is_header:
        are_repeated = has_spare_column and {*first[1:]} == {*starts}
        rows_are_named = are_repeated or first[0].casefold() in _CORNERS
    else:
        diagonal = (column[n].as_py() for n, column in enumerate(columns[1:]))
        rows_are_named = has_spare_column and all(cell == 0 for cell in diagonal)
    if rows_are_named:
        names[0], columns[0] = ROW_NAMES, pa.array(starts)
    require_unique(pa.array(names), "columns")

    def place(row: int) -> str:
        line = next(islice((line for line, _ in tidied() if line >= sample[0][0]), row, None))
        return sheet.line_name(line)

    return sheet.table(pa.Table.from_arrays(columns, names), place, is_header, skipped)


def _width(sheet: Sheet, first: Row, sample: list[Row], is_header: bool) -> int:
    """The number of columns. Only a triangle is read to its end for that."""
    widths = [len(cells) for _, cells in sample]
    if len(set(widths)) > 1:
        widths = [len(cells) for _, cells in sheet.rows_from(first[0])]
        if max(widths) * len(widths) > 4 * sum(widths) + 2**20:
            raise InputError(f"a line has {max(widths):,} cells, far more than the others")
    return max(*widths, len(first[1]) * is_header)


def _without_margins(
    first: list[str], cells: list[pa.ChunkedArray], sheet: Sheet
) -> tuple[list[str], list[pa.ChunkedArray]]:
    """Drop the columns at the sides that are wholly empty, names and all."""
    used = [n for n, c in enumerate(cells) if first[n] or sheet.typed(c).null_count < len(c)]
    return first[used[0] : used[-1] + 1], cells[used[0] : used[-1] + 1]


def _lacks_corner(header: list[str], starts: list[str]) -> bool:
    """Whether a header starts one cell early, as that of R's write.table does."""
    rows_are_named = {*header[:-1]} == {*starts} or any(map(_is_word, starts[:5]))
    return not header[-1] and all(header[:-1]) and rows_are_named


def _is_word(cell: str) -> bool:
    return cell not in MISSING and not is_number_like(cell)


def _has_numbers(cells: list[str]) -> bool:
    return not all(map(_is_word, islice(filter(None, cells), 20)))


def _first_row(head: list[Row], header: bool | int | None) -> tuple[int, bool]:
    """Where the table starts below its titles, and whether words there name its columns."""
    rows = [[cell for cell in cells if cell] for _, cells in head]
    if header is not None and not isinstance(header, bool):
        return 0, True

    def n_words(cells: list[str]) -> int:
        return sum(map(_is_word, cells[:20]))

    # A header has more words than the row of numbers below it, and is about as wide as any.
    with_numbers = [at for at, cells in enumerate(rows) if _has_numbers(cells)]
    middle = 0 if header is False else with_numbers[len(with_numbers) // 2]
    for at in reversed(range(middle)):
        cells, below = rows[at], [rows[n] for n in with_numbers if n > at]
        usual_words = max(n_words(below[0]), len(cells[:20]) // 2)
        is_wordy = not _has_numbers(cells) or n_words(cells) > usual_words
        widest = max(map(len, below))
        # A lower triangle's widest row may lie further down.
        most = widest + 1 if len(below[0]) == widest else math.inf
        if is_wordy and max(min(2, widest), widest - 1) <= len(cells) <= most:
            return at, True
    return with_numbers[0], bool(header)


def _numbers_are_names(first: list[str], starts: list[str], square: bool) -> bool:
    """Whether a first row of numbers is a header, given the first cell of each other row."""
    names = [cell for cell in first if cell]
    if not starts or len(first) == 1:
        return False
    if first[0].casefold() in _CORNERS:
        return all(starts)
    if not first[-1] and {*names} == {*starts}:
        return True
    if _is_word(first[0]):
        return all(map(str.isdecimal, first[1:] + starts))
    if square:
        return len(starts) == len(first) == len({*first}) and all(map(str.isdecimal, first))
    return len(first) > 5 and first == [*map(str, range(len(first)))]


def _rows_at_width(
    sheet: Sheet,
    first: int,
    width: int,
    header: list[str],
    options: Options,
    skipped: dict[int, str],
) -> Iterator[Row]:
    """The rows, with those of a triangle filled up, and without the remarks below."""
    comment = options.get("comment") or "\0"
    rows = [row for row in sheet.rows_from(first) if any(row[1])]
    skipped |= {line: "comment" for line, cells in rows if cells[0].startswith(comment)}
    rows = [row for row in rows if row[0] not in skipped or skipped[row[0]] == "footer"]

    def is_remark(row: Row) -> bool:
        # The last row of an upper triangle has only a name.
        return width > 1 and not any(row[1][1:]) and _is_word(row[1][0]) and row[1][0] not in header

    n_below = options.get("footer", len([*takewhile(is_remark, reversed(rows))]))
    skipped |= {line: "footer" for line, _ in rows[len(rows) - n_below :]}
    for line, cells in rows[: len(rows) - n_below]:
        if any(cells[width:]):
            raise InputError(f"line {line} has {len(cells):,} cells, and those above it {width:,}")
        yield line, at_width(cells, width)
