"""Find a matrix among the cells of a text file or a worksheet: its title, names and numbers."""

import io
import math
import re
from collections.abc import Collection
from dataclasses import replace
from itertools import islice
from typing import cast

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import Dataset, starts_of
from graphsom.data.dissimilarities import matrix_of
from graphsom.data.labels import with_ids
from graphsom.data.schema import ROW_NAMES, Schema
from graphsom.errors import InputError
from graphsom.io.files import File
from graphsom.io.header import Header
from graphsom.io.numbers import is_word
from graphsom.io.options import FILE_OPTIONS
from graphsom.io.sheet import Sheet, table_of_sheet
from graphsom.io.table import Table

_CORNERS = ("", "id")
_ZERO = re.compile(r"-?(0+[.,]?0*|[.,]0+)([eE][-+]?0+)?")
_LARGE = 100
_BYTES_AT_ONCE, _LONGEST_LINE = 2**18, 2**24


def plain_square(file: File) -> Dataset | None:
    """The fast path for a large square with nothing but its names around it; otherwise None.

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


def matrix_table(sheet: Sheet, schema: Schema, square: bool, known_ids: Collection[str]) -> Table:
    """The matrix as a table. The names of its rows, if it has any, are the column `ROW_NAMES`."""
    head, given = sheet.head(schema.roles), schema.roles.get("header")
    if not any(_has_numbers(cells) for _, cells in head):
        raise InputError("it holds no dissimilarities; if it holds items, name a metric")
    may_be_condensed = square and schema.roles.get("layout") in (None, "condensed")
    if may_be_condensed and len(head) == 1 and not any(map(is_word, head[0][1][:20])):
        column = [(head[0][0], [cell]) for cell in head[0][1] if cell]
        sheet, head = replace(sheet, rows=column.__iter__, text=None), column[:100]
    at, has_header = _first_row([cells for _, cells in head], given)
    margin = min(next(n for n, cell in enumerate(cells) if cell) for _, cells in head[at:])
    first, *below = rows = [_without_blank_end(cells[margin:]) for _, cells in head[at:]]
    # A header with a blank corner is as wide as a triangle. Otherwise its last row may be widest.
    if len({*map(len, below)}) > 1 and not (has_header and not first[0]):
        rows = [_without_blank_end(cells[margin:]) for _, cells in sheet.rows_from(head[at][0])]
    width = max(map(len, rows))
    if width * len(rows) > 4 * sum(map(len, rows)) + 2**20:
        raise InputError(f"a line has {width:,} cells, far more than the others")

    if given is None and below and width > 1 and not has_header:
        has_header = _is_header_of_numbers(first, below, square, known_ids)
    names, body = (first, below) if has_header else ([], [first, *below])
    titles = _titles(names, body, width, square)
    skipped = {line: "title" for line, _ in head[:at]}
    header = Header([""] * margin + titles, at + has_header, has_header, skipped, is_ragged=True)
    options = {name: value for name, value in schema.roles.items() if name in FILE_OPTIONS}
    return table_of_sheet(replace(sheet, header=header), Schema("matrix", roles=options))


def _is_header_of_numbers(
    first: list[str], below: list[list[str]], square: bool, known_ids: Collection[str]
) -> bool:
    """Whether a first row of numbers names the items. In a square, the zero diagonal shows it."""
    if first[0].casefold() in _CORNERS:
        return all(cells[0] for cells in below)
    names = first[is_word(first[0]) :]
    # The first row of a square without names repeats its first column too, but has fractions.
    are_names = all(name.isdecimal() or is_word(name) for name in names)
    if are_names and len(names) == len(below) and {*names} == {cells[0] for cells in below}:
        return True
    if not square:
        counts = len(first) > 5 and first == [*map(str, range(len(first)))]
        return counts or (len(known_ids) > 0 and {*known_ids} <= {*first})
    if any(_has_zero_diagonal([first, *below], shift) for shift in (0, 1)):
        return False
    is_square_below = any(_has_zero_diagonal(below, shift) for shift in (0, 1))
    return is_square_below and all(map(str.isdecimal, names))


def _titles(header: list[str], body: list[list[str]], width: int, square: bool) -> list[str]:
    """The name of each column. The first is `ROW_NAMES` if it names the rows."""
    # R's write.table leaves out the cell above the names of the rows.
    if header and header[0] and len(header) < width and not is_word(max(body, key=len)[-1]):
        header = ["", *header]
    titles = (header + [""] * width)[:width]
    has_corner = header and header[0].casefold() in _CORNERS
    repeats_header = len(header) > len(body) and {cells[0] for cells in body} == {*header[1:]}
    is_shifted = square and _has_zero_diagonal(body, 1) and not _has_zero_diagonal(body, 0)
    return [ROW_NAMES, *titles[1:]] if has_corner or repeats_header or is_shifted else titles


def _without_blank_end(cells: list[str]) -> list[str]:
    return cells[: len(cells) - next((n for n, cell in enumerate(reversed(cells)) if cell), 0)]


def _has_zero_diagonal(rows: list[list[str]], shift: int) -> bool:
    """Whether the diagonal that starts in column ``shift`` holds only zeros."""
    cells = ("".join(row[n + shift : n + shift + 1]) for n, row in enumerate(rows))
    return bool(rows) and all(map(_ZERO.fullmatch, cells))


def _has_numbers(cells: list[str]) -> bool:
    return not all(map(is_word, islice(filter(None, cells), 20)))


def _first_row(head: list[list[str]], header: bool | int | None) -> tuple[int, bool]:
    """Where the table starts below its titles, and whether words there name its columns."""
    rows = [[cell for cell in cells if cell] for cells in head]
    if header is not None and not isinstance(header, bool):
        return 0, True

    def n_words(cells: list[str]) -> int:
        return sum(map(is_word, cells[:20]))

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
