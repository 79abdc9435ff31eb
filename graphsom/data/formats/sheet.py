"""Make a typed table of the cells of a text file or a worksheet."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from math import isclose
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data import names
from graphsom.data.formats.delimited import Row
from graphsom.data.formats.header import HEAD_ROWS, Layout, find_layout
from graphsom.data.formats.numbers import Notation, typed
from graphsom.data.table import ROW_NAMES, Table
from graphsom.errors import InputError

# Cells go to Arrow while they are still in the cache, and to columns in larger pieces.
_CELLS_AT_ONCE = 2**13
_BATCHES_AT_ONCE = 2**7
_SUMMARY = re.compile(r"((grand )?totals?|sum|summe|gesamt|mean|average):?", re.IGNORECASE)


def table_of(
    rows: Iterable[Row], source: str, notation: Notation, text: Sequence[str | int] = ()
) -> Table:
    """The table in some rows of cells.

    Parameters
    ----------
    text
        The columns, by name or position, that hold names even if those look like numbers.
    """
    rows = iter(rows)
    head = [(line, [cell.strip() for cell in cells]) for line, cells in islice(rows, HEAD_ROWS)]
    layout = find_layout(head) if head else Layout([], 0, has_header=False)
    if layout.start == len(head):
        raise InputError(f"{source} is empty: it has no rows of data")
    lines, cells = _columns(_even(chain(head[layout.start :], rows), layout, source), layout)
    kept = [at for at, title in enumerate(layout.titles) if title or not _is_blank(cells[at])]
    titles = [_name(layout, at) for at in kept]
    named = names.find([ROW_NAMES, "id", *(n for n in text if isinstance(n, str))], titles)

    def typed_columns(stop: int) -> list[pa.ChunkedArray]:
        return [
            typed(cells[at][:stop], notation, n in named or n in text) for n, at in enumerate(kept)
        ]

    is_summary = len(lines) > 2 and any(_ends_in_summary(cells[at]) for at in kept[:2])
    columns = typed_columns(len(lines))
    sums = _last_row_sums(columns)
    if is_summary and any(sums):
        columns = typed_columns(len(lines) - 1)
    elif (is_summary and sums) or (len(lines) > 3 and len(sums) > 1 and all(sums)):
        raise InputError(f"{source}, line {lines[-1]} sums up the rows above it; remove it")
    table = pa.Table.from_arrays(columns, titles)
    return Table.holding(table, source, partial(_line, source, lines), layout.has_header)


def _even(rows: Iterable[Row], layout: Layout, source: str) -> Iterator[Row]:
    """The rows of data at the width of the table, without comments and repeats of the header."""
    titles = layout.titles
    width = len(titles)
    needed = max((at + 1 for at, title in enumerate(titles) if title), default=width)
    for line, cells in rows:
        if len(cells) == width:
            if cells != titles:
                yield line, cells
        elif cells[0].startswith("#"):
            continue
        elif len(cells) < needed or any(map(str.strip, cells[width:])):
            norm = "the header has" if layout.has_header else "other lines have"
            raise InputError(f"{source}, line {line} has {len(cells)} cells, and {norm} {needed}")
        else:
            yield line, (cells + [""] * width)[:width]


def _columns(rows: Iterator[Row], layout: Layout) -> tuple[np.ndarray, list[pa.ChunkedArray]]:
    """The line of each row, and the cells of each column."""
    width = len(layout.titles)
    lines: list[int] = []

    def batches() -> Iterator[pa.Array]:
        while batch := list(islice(rows, _CELLS_AT_ONCE // width + 1)):
            lines.extend(line for line, _ in batch)
            yield pa.array(list(chain.from_iterable(cells for _, cells in batch)), pa.string())

    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    stream = batches()
    while some := list(islice(stream, _BATCHES_AT_ONCE)):
        cells = pa.concat_arrays(some)
        for at, column in enumerate(chunks):
            column.append(cells.take(np.arange(at, len(cells), width)))
    return np.array(lines), [pa.chunked_array(each, pa.string()) for each in chunks]


def _name(layout: Layout, position: int) -> str:
    if title := layout.titles[position]:
        return normalize("NFC", title)
    return ROW_NAMES if layout.has_header and position == 0 else f"V{position + 1}"


def _is_blank(column: pa.ChunkedArray) -> bool:
    return bool(pc.all(pc.equal(pc.utf8_trim_whitespace(column), "")).as_py())


def _ends_in_summary(column: pa.ChunkedArray) -> bool:
    """Whether the last cell, and no other, is a word such as "Total"."""
    last = column[-1]
    is_word = _SUMMARY.fullmatch(last.as_py().strip()) is not None
    return is_word and pc.index(column, last).as_py() == len(column) - 1


def _last_row_sums(columns: list[pa.ChunkedArray]) -> list[bool]:
    """For each number in the last row but zero, whether it is the sum of those above it."""
    numeric = [column for column in columns if column.type in (pa.int64(), pa.float64())]
    return [
        isclose(last, pc.sum(column[:-1]).as_py() or 0, rel_tol=1e-4)
        and last != pc.max(column[:-1]).as_py()
        for column in numeric
        if (last := column[-1].as_py())
    ]


def _line(source: str, lines: np.ndarray, row: int) -> str:
    return f"{source}, line {lines[row]}"
