"""Find a matrix among the cells of a text file or a worksheet: its title, names and numbers."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice, takewhile

import pyarrow as pa

from graphsom.data.labels import require_unique
from graphsom.data.schema import ROW_NAMES
from graphsom.errors import InputError
from graphsom.io.files import Options
from graphsom.io.header import Row
from graphsom.io.numbers import MISSING, is_number_like
from graphsom.io.sheet import Sheet
from graphsom.io.table import Table

_CORNERS = ("", "id")


def matrix_table(sheet: Sheet, square: bool, options: Options) -> Table:
    """The matrix as a table. The names of its rows, if it has any, are the column `ROW_NAMES`."""
    head = sheet.head(options)
    if not any(_has_numbers(cells) for _, cells in head):
        raise InputError("it holds no dissimilarities; if it holds items, name a metric")
    if (
        square
        and options.get("layout") in (None, "condensed")
        and len(head) == 1
        and not any(map(_is_word, head[0][1][:20]))
    ):  # A condensed matrix on one line.
        head = [(head[0][0], [cell]) for cell in head[0][1]]
        sheet, head = replace(sheet, rows=head.__iter__, text=None), head[:100]
    at, is_header = _first_row(head, options.get("header"))
    skipped = {line: "title" for line, _ in head[:at]}
    sample = head[at + is_header :]
    width = max(len(cells) for _, cells in sample)
    if any(len(cells) != width for _, cells in sample):
        width = max(len(cells) for _, cells in sheet.rows_from(head[at][0]))
        if sum(width - 4 * len(cells) for _, cells in sheet.rows_from(head[at][0])) > 2**20:
            raise InputError(f"a line has {width:,} cells, far more than the others")
    first = head[at][1]
    width = max(width, len(first)) if len(first) <= width + 1 or is_header else width
    tidied = partial(_rows_at_width, sheet, sample[0][0], width, first, options, skipped)
    cells = sheet.columns(sample, width, [0], tidied, options)

    # Columns at the sides that are wholly empty, names and all, are margins.
    first = (first + [""] * width)[:width]
    used = [
        n
        for n, column in enumerate(cells)
        if first[n] or sheet.typed(column).null_count < len(column)
    ]
    first, cells = first[used[0] : used[-1] + 1], cells[used[0] : used[-1] + 1]
    starts = [cell or "" for cell in cells[0].cast(pa.string()).to_pylist()]
    if (
        not is_header
        and options.get("header") is None
        and _numbers_are_names(first, starts[1:], square)
    ):
        is_header, sample, starts, cells = True, sample[1:], starts[1:], [c[1:] for c in cells]
    # R's write.table leaves out the corner, and the separator after it.
    is_shifted = {*first[:-1]} == {*starts} or any(map(_is_word, starts[:5]))
    if (
        is_header
        and not first[-1]
        and all(first[:-1])
        and is_shifted
        and not _is_word(str(cells[-1][0]))
    ):
        first = ["", *first[:-1]]

    columns = [sheet.typed(column) for column in cells]
    names = [
        name or f"V{n + 1}" for n, name in enumerate(first if is_header else [""] * len(first))
    ]
    if is_header:
        are_named = first[0].casefold() in _CORNERS or (
            len(first) == len(starts) + 1 and {*first[1:]} == {*starts}
        )
    else:
        are_named = len(first) == len(starts) + 1 and all(
            column[n].as_py() == 0 for n, column in enumerate(columns[1:])
        )
    if are_named:
        names[0], columns[0] = ROW_NAMES, pa.array(starts)
    require_unique(pa.array(names), "columns")

    def place(row: int) -> str:
        line = next(islice((line for line, _ in tidied() if line >= sample[0][0]), row, None))
        return f"{sheet.name}, line {line}"

    told = {f"{sheet.name}, line {line}": why for line, why in skipped.items()}
    return Table.holding(
        pa.Table.from_arrays(columns, names), sheet.name, place, named=is_header, skipped=told
    )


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
    for at in reversed(range(with_numbers[len(with_numbers) // 2] if header is not False else 0)):
        below = next(rows[n] for n in with_numbers if n > at)
        widest = max(len(rows[n]) for n in with_numbers if n > at)
        is_wordy = not _has_numbers(rows[at]) or n_words(rows[at]) > max(
            n_words(below), len(rows[at][:20]) // 2
        )
        is_regular = len(below) == widest
        if (
            is_wordy
            and min(2, widest) <= len(rows[at])
            and widest - 1 <= len(rows[at]) <= (widest + 1 if is_regular else math.inf)
        ):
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
        yield line, (cells + [""] * width)[:width]
