"""From the cells of a text file or a worksheet to typed columns, which Arrow parses."""

import re
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import dropwhile, islice, takewhile
from typing import TypeVar
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions

from graphsom.data.dataset import Place
from graphsom.data.schema import ROW_NAMES, find_columns
from graphsom.errors import InputError
from graphsom.io.files import Options, naming
from graphsom.io.header import Header, Row, find_header
from graphsom.io.numbers import MISSING, Notation, in_plain_notation, is_number_like, typed
from graphsom.io.table import Table, is_number, missing_words
from graphsom.io.totals import summary_rows

T = TypeVar("T")

_HEAD_LINES, _HEAD_CHARACTERS = 100, 2**17
_ROWS_AT_ONCE = 2**10
_EXCEL_ERRORS = ("#N/A", "#DIV/0!")


@dataclass(frozen=True)
class Sheet:
    """Rows of cells.

    Attributes
    ----------
    rows
        Gives the rows anew, one by one.
    text, separator
        The same as UTF-8, if Arrow can split that as it stands.
    header
        The names of the columns, if the format states them. Then every row is data.
    aside
        As in `Table`.
    """

    name: str
    rows: Callable[[], Iterator[Row]]
    notation: Notation = field(default_factory=Notation)
    text: bytes | None = None
    separator: str = ","
    header: Header | None = None
    aside: dict[str, str] = field(default_factory=dict)

    def rows_from(self, line: int) -> Iterator[Row]:
        """The rows from this line on."""
        return dropwhile(lambda row: row[0] < line, self.rows())

    def line_name(self, line: int) -> str:
        """How a message names a line."""
        return f"{self.name}, line {line}"

    def table(self, rows: pa.Table, place: Place, named: bool, skipped: dict[int, str]) -> Table:
        """The table of the columns that were found in this sheet."""
        lines = {self.line_name(line): why for line, why in sorted(skipped.items())}
        return Table.holding(
            rows, self.name, place, named=named, aside=self.aside, skipped=lines, from_file=True
        )

    def head(self, options: Options) -> list[Row]:
        """The first rows that are not blank."""
        rows = (row for row in self.rows_from(first_line_of(options)) if any(row[1]))
        return head_of(rows, lambda row: 10 * len(row[1]))

    def columns(
        self,
        sample: list[Row],
        width: int,
        as_text: Collection[int],
        tidied: Callable[[], Iterator[Row]],
        options: Options,
    ) -> list[pa.ChunkedArray]:
        """The columns from the first row of ``sample`` on: numbers if they plainly are, or text.

        Most files go to Arrow as they are. One with comments, empty or uneven rows or other
        oddities goes as the rows that ``tidied`` gives, each of this width.
        """
        codes = missing_words(options)
        columns = None
        if not (options.get("footer") or options.get("comment")):
            columns = self._parsed(sample, width, as_text, [*MISSING, *codes])
        if columns is None and not (columns := _text_columns(tidied())):
            raise InputError(f"{self.name} is empty: it has no rows of data")
        if not codes:
            return columns
        return [
            pc.if_else(pc.is_in(c, pa.array(codes)), "", c) if c.type == pa.string() else c
            for c in columns
        ]

    def _parsed(
        self, sample: list[Row], width: int, as_text: Collection[int], missing: list[str]
    ) -> list[pa.ChunkedArray] | None:
        """The columns as Arrow parses them, unless some line is no plain row of the table."""
        mark = re.escape(self.notation.decimal)
        plain = re.compile(rf"[-+]?(0|[1-9]\d{{0,17}}|\d*{mark}\d+|\d(?=[eE]))([eE][-+]?\d+)?")
        # Arrow is left to infer only whether whole numbers stay whole.
        types = {str(at): pa.string() for at in range(width)}
        seen = zip(*(cells for _, cells in sample[:20] if len(cells) == width), strict=True)
        numbers = set()
        for at, column in enumerate(seen):
            present = [cell for cell in column if cell not in missing]
            if at not in as_text and present and all(map(plain.fullmatch, present)):
                numbers.add(at)
                types[str(at)] = pa.float64()
                if self.notation.decimal not in "".join(present):
                    del types[str(at)]
        if self.text is None or not numbers:
            return None
        above = re.match(rb"(?:[^\r\n]*(?:\r\n|\r|\n)){%d}" % (sample[0][0] - 1), self.text)
        # A copy: an Arrow thread that frees Python's bytes during the exit aborts the process.
        body = pa.BufferOutputStream()
        body.write(memoryview(self.text)[above.end() if above else 0 :])
        # Each block costs time for each column, so wide tables get large blocks.
        block_size = min(2**30, max(2**20, width * 2**13))
        try:
            rows = pyarrow.csv.read_csv(
                pa.BufferReader(body.getvalue()),
                ReadOptions(column_names=[*map(str, range(width))], block_size=block_size),
                ParseOptions(delimiter=self.separator, newlines_in_values=b'"' in self.text),
                ConvertOptions(
                    column_types=types,
                    null_values=missing,
                    decimal_point=self.notation.decimal,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        return rows.columns if _is_tidy(rows.columns, numbers) else None

    def typed(self, column: pa.ChunkedArray, is_name: bool = False) -> pa.ChunkedArray:
        """One of `columns`, with numbers in any notation read as such."""
        return typed(column, self.notation, is_name) if column.type == pa.string() else column


def head_of(lines: Iterable[T], size: Callable[[T], int]) -> list[T]:
    """The first lines, from which guesses are made. Of long ones, fewer do."""
    head, total = [], 0
    for line in islice(lines, _HEAD_LINES):
        head.append(line)
        total += size(line)
        if total > _HEAD_CHARACTERS and len(head) >= 8:
            break
    return head


def first_line_of(options: Options) -> int:
    """The line of the header if the options give it, or else 1."""
    return max(1, int(options.get("header", 1)))


def _text_columns(rows: Iterator[Row]) -> list[pa.ChunkedArray]:
    chunks = []
    while some := [cells for _, cells in islice(rows, _ROWS_AT_ONCE)]:
        chunks.append([pa.array(column, pa.string()) for column in zip(*some, strict=True)])
    return [pa.chunked_array(column) for column in zip(*chunks, strict=True)]


def _is_tidy(columns: list[pa.ChunkedArray], numbers: set[int]) -> bool:
    """Whether there is no word among numbers, no comment, no open quotation and no empty row."""
    if any(not is_number(columns[at].type) for at in numbers):
        return False
    texts = {at: column for at, column in enumerate(columns) if at not in numbers}
    for at, column in texts.items():
        if pc.any(pc.match_substring_regex(column, r"[\r\n]" + r"|^\s*#" * (at == 0))).as_py():
            return False
    if not all(columns[at].null_count for at in numbers):
        return True
    empty = [columns[at].is_null() for at in numbers]
    empty += [pc.equal(column, "") for column in texts.values()]
    return not pc.any(reduce(pc.and_, empty)).as_py()


def table_of_sheet(sheet: Sheet, options: Options) -> Table:
    """The table in a sheet, without its titles and totals."""
    head = sheet.head(options)
    codes = missing_words(options)
    top = [(line, ["NA" if cell in codes else cell for cell in cells]) for line, cells in head]
    with naming(sheet.name):
        header = sheet.header or find_header(
            top, options.get("header"), options.get("comment"), options.get("wanted", ())
        )
    if header.start >= len(head):
        raise InputError(f"{sheet.name} is empty: it has no rows of data")
    sample = head[header.start :]
    skipped = dict(header.skipped)
    if first_line_of(options) > 1:
        above = takewhile(lambda row: row < head[0], sheet.rows())
        skipped |= {line: "above the header" for line, cells in above if any(cells)}
    tidied = partial(_data_rows, sheet, sample, header, options, skipped)

    names = [normalize("NFC", title) or f"V{at + 1}" for at, title in enumerate(header.titles)]
    if header.named and not header.titles[0]:
        names[0] = ROW_NAMES
    as_text = _columns_of_names(names, options)
    cells = sheet.columns(sample, len(names), as_text, tidied, options)
    columns = [sheet.typed(column, at in as_text) for at, column in enumerate(cells)]

    def place(row: int) -> str:
        lines = (line for line, _ in tidied() if skipped.get(line) != "summary")
        return sheet.line_name(next(islice(lines, row, None)))

    if summaries := set() if "footer" in options else {*summary_rows(columns, place)}:
        skipped |= {line: "summary" for row, (line, _) in enumerate(tidied()) if row in summaries}
        data = np.delete(np.arange(len(cells[0])), [*summaries])
        columns = [sheet.typed(column.take(data), at in as_text) for at, column in enumerate(cells)]
    # A label may be a number to predict, and only here is the notation known.
    for at in find_columns([str(options.get("label", "label"))], names):
        if at is not None and columns[at].type == pa.string():
            columns[at] = in_plain_notation(columns[at], sheet.notation)
    is_filled = [column.null_count < len(column) for column in columns]
    kept = [at for at, title in enumerate(header.titles) if title or is_filled[at]]
    rows = pa.Table.from_arrays(columns, names).select(kept)
    return sheet.table(rows, place, header.named, skipped)


def _columns_of_names(names: list[str], options: Options) -> set[int]:
    """The positions of ids and labels, which stay as they are written."""
    wanted = [ROW_NAMES, "id", "label", *options.get("as_text", ())]
    found = find_columns([name for name in wanted if isinstance(name, str)], names)
    return {at for at in (*found, *wanted) if isinstance(at, int)}


def _data_rows(
    sheet: Sheet, sample: list[Row], header: Header, options: Options, skipped: dict[int, str]
) -> Iterator[Row]:
    """The rows of data at the width of the table. The others are entered in ``skipped``."""
    first, width, comment = sample[0][0], len(header.titles), options.get("comment")
    needed = max((at + 1 for at, title in enumerate(header.titles) if title), default=width)
    filled = (line for line, cells in sheet.rows_from(first) if any(cells))
    footer = set(deque(filled, options["footer"])) if options.get("footer") else ()
    # Where most rows start with the mark, as with colours, it is part of their names.
    in_names = 2 * sum(cells[0].startswith("#") for _, cells in sample) > len(sample)
    for line, cells in sheet.rows_from(first):
        fits = len(cells) >= needed and not any(cells[width:])
        is_marked = comment is None and cells[0][:1] == "#" and cells[0] not in _EXCEL_ERRORS
        if not any(cells):
            skipped[line] = "empty"
        elif line in footer:
            skipped[line] = "footer"
        elif cells == header.titles:
            skipped[line] = "repeated header"
        elif comment and cells[0].startswith(comment):
            skipped[line] = "comment"
        elif is_marked and not (fits and in_names):
            if fits and any(map(is_number_like, cells[1:])):
                raise InputError(
                    f"{sheet.line_name(line)} starts with # and may be a comment or data; "
                    "comment='#' (--comment '#') skips such lines, and comment='' reads them"
                )
            skipped[line] = "comment"
        elif fits:
            yield line, at_width(cells, width)
        else:
            norm = "the header has" if header.named else "other lines have"
            raise InputError(
                f"{sheet.line_name(line)} has {len(cells)} cells, and {norm} {needed}; "
                "mend it, or see separator=, header= and footer="
            )


def at_width(cells: list[str], width: int) -> list[str]:
    """A row cut to this many cells, or filled up with empty ones."""
    return cells if len(cells) == width else (cells + [""] * width)[:width]
