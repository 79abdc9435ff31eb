"""From the cells of a text file or a worksheet to a table, without titles and comments."""

import re
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import compress, dropwhile, islice, takewhile
from statistics import mode
from typing import TypeVar
from unicodedata import normalize

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from graphsom.data.schema import ROW_NAMES, Schema, find_columns
from graphsom.errors import InputError
from graphsom.io.files import Options, naming
from graphsom.io.header import Header, Row, find_header
from graphsom.io.numbers import MISSING, Notation, is_number, is_number_like, is_word, typed
from graphsom.io.options import missing_words, role_names
from graphsom.io.table import Table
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
        Where the table starts and what its columns are called, if that is known already.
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

    def head(self, options: Options) -> list[Row]:
        """The first rows that are not blank."""
        rows = (row for row in self.rows_from(first_line_of(options)) if any(row[1]))
        return head_of(rows, lambda row: 10 * len(row[1]))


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


def table_of_sheet(sheet: Sheet, schema: Schema) -> Table:
    """The table in a sheet. Every line that is not read as data is in its ``skipped``."""
    options, head = schema.roles, sheet.head(schema.roles)
    codes = missing_words(options)
    with naming(sheet.name):
        header = sheet.header or find_header(head, schema)
    if not (sample := head[header.start :]):
        raise InputError(f"{sheet.name} is empty: it has no rows of data")
    above = takewhile(lambda row: row[0] < first_line_of(options), sheet.rows())
    skipped = header.skipped | {line: "above the header" for line, cells in above if any(cells)}
    names = [normalize("NFC", title) or f"V{at + 1}" for at, title in enumerate(header.titles)]
    if header.named and not header.titles[0]:
        names[0] = ROW_NAMES
    # Ids and labels stay as they are written.
    role_columns = role_names(schema, "id", "sequence", "label", "tag")
    as_text = [*find_columns([ROW_NAMES, "id", "label", *role_columns], names)]
    as_text += options.get("as_text", [])

    rows, cells = partial(_data_rows, sheet, sample, header, options, skipped), None
    if not (options.get("footer") or options.get("comment")):
        cells = _parsed_by_arrow(sheet, sample, len(names), {*as_text}, [*MISSING, *codes])
    cells = cells or _text_columns(rows(), len(names))

    def with_types(column: pa.ChunkedArray, at: int) -> pa.ChunkedArray:
        if column.type != pa.string():
            return column
        column = pc.if_else(pc.is_in(column, pa.array(codes)), "", column) if codes else column
        return typed(column, sheet.notation, at in as_text)

    lines: list[int] = []  # The line of each row, found only if a message needs it.

    def place(row: int) -> str:
        if not lines:
            lines.extend(line for line, _ in rows() if skipped.get(line) != "summary")
        return f"{sheet.name}, line {lines[row]}"

    columns = [with_types(column, at) for at, column in enumerate(cells)]
    may_have_totals = "footer" not in options and not header.is_ragged
    if may_have_totals and (is_total := summary_rows(columns, place)).any():
        skipped |= {row[0]: "summary" for row in compress(rows(), is_total)}
        columns = [with_types(column.filter(~is_total), at) for at, column in enumerate(cells)]
    # A label may be a number to predict, and only here is the notation known.
    for at in find_columns([str(options.get("label", "label"))], names):
        if at is not None and columns[at].type == pa.string():
            columns[at] = sheet.notation.plain(columns[at])
    kept = [at for at, c in enumerate(columns) if header.titles[at] or c.null_count < len(c)]
    if header.is_ragged and kept:  # Within a triangle, an empty column is part of the matrix.
        kept = [*range(kept[0], kept[-1] + 1)]
    fault = (
        f"{sheet.name}: the point in {sheet.notation.ambiguous} may mark decimals or thousands; "
        "give the decimal mark as decimal= (--decimal)"
    )
    pointed = [names[at] for at in kept if columns[at].type == pa.float64()]
    return Table.holding(
        pa.table(columns, names).select(kept),
        sheet.name,
        place,
        named=header.named,
        aside=sheet.aside,
        faults=dict.fromkeys(pointed if sheet.notation.ambiguous else (), fault),
        skipped={f"{sheet.name}, line {line}": why for line, why in sorted(skipped.items())},
        from_file=True,
    )


def _parsed_by_arrow(
    sheet: Sheet, sample: list[Row], width: int, as_text: Collection[int | None], missing: list[str]
) -> list[pa.ChunkedArray] | None:
    """The fast path: the columns from ``sample`` on, or None if some line is not a plain row."""
    mark = re.escape(decimal := sheet.notation.decimal)
    plain = re.compile(rf"[-+]?(0|[1-9]\d{{0,17}}|\d*{mark}\d+|\d(?=[eE]))([eE][-+]?\d+)?")
    types, numbers = dict.fromkeys(names := [*map(str, range(width))], pa.string()), set()
    for at, column in enumerate(zip(*(c for _, c in sample[:20] if len(c) == width), strict=True)):
        present = [cell for cell in column if cell not in missing]
        if at not in as_text and present and all(map(plain.fullmatch, present)):
            numbers.add(at)
            # Arrow is left to infer only whether whole numbers stay whole.
            types[names[at]] = pa.float64() if decimal in "".join(present) else None
    if sheet.text is None or not numbers:
        return None
    above = re.match(rb"(?:[^\r\n]*(?:\r\n|\r|\n)){%d}" % (sample[0][0] - 1), sheet.text)
    # A copy: an Arrow thread that frees Python's bytes during the exit aborts the process.
    body = pa.BufferOutputStream()
    body.write(memoryview(sheet.text)[above.end() if above else 0 :])
    types = {name: kind for name, kind in types.items() if kind}
    try:
        columns = read_csv(
            pa.BufferReader(body.getvalue()),
            # Each block costs time for each column, so wide tables get large blocks.
            ReadOptions(column_names=names, block_size=min(2**30, max(2**20, width * 2**13))),
            ParseOptions(delimiter=sheet.separator, newlines_in_values=b'"' in sheet.text),
            ConvertOptions(
                column_types=types, null_values=missing, decimal_point=decimal, check_utf8=False
            ),
        ).columns
    except pa.ArrowInvalid:
        return None
    return columns if _is_tidy(columns, numbers) else None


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


def _text_columns(rows: Iterator[Row], width: int) -> list[pa.ChunkedArray]:
    chunks = []
    while some := [cells for _, cells in islice(rows, _ROWS_AT_ONCE)]:
        chunks.append([pa.array(column, pa.string()) for column in zip(*some, strict=True)])
    return [pa.chunked_array([chunk[at] for chunk in chunks], pa.string()) for at in range(width)]


def _data_rows(
    sheet: Sheet, sample: list[Row], header: Header, options: Options, skipped: dict[int, str]
) -> Iterator[Row]:
    """The slow path: the rows of data, one by one. The others are entered in ``skipped``."""
    first, titles, comment = sample[0][0], header.titles, options.get("comment")
    width = len(titles)
    needed = max((at + 1 for at, title in enumerate(titles) if title), default=width)
    if sheet.separator != " ":  # With spaces, a name of two words would pass for two columns.
        needed = min(needed, mode(len(cells) for _, cells in sample))
    filled = (line for line, cells in sheet.rows_from(first) if any(cells))
    footer = set(deque(filled, options["footer"])) if options.get("footer") else ()
    # Where most rows start with the mark, as with colours, it is part of their names.
    in_names = 2 * sum(cells[0].startswith("#") for _, cells in sample) > len(sample)
    for line, cells in sheet.rows_from(first):
        name = cells[0]
        fits = (header.is_ragged or len(cells) >= needed) and not any(cells[width:])
        is_marked = comment is None and name[:1] == "#" and name not in _EXCEL_ERRORS
        # Below a matrix, a lone word is a remark, unless it is the last row of an upper triangle.
        is_remark = header.is_ragged and width > 1 and not any(cells[1:]) and is_word(name)
        is_remark &= name not in titles if header.named else line - first >= width - 1
        if not any(cells):
            skipped[line] = "empty"
        elif line in footer or (is_remark and "footer" not in options):
            skipped[line] = "footer"
        elif cells == titles and any(map(is_word, cells)):
            skipped[line] = "repeated header"
        elif comment and name.startswith(comment):
            skipped[line] = "comment"
        elif is_marked and not (fits and in_names):
            if fits and any(map(is_number_like, cells[1:])):
                raise InputError(
                    f"{sheet.name}, line {line} starts with # and may be a comment or data; "
                    "comment='#' (--comment '#') skips such lines, and comment='' reads them"
                )
            skipped[line] = "comment"
        elif fits:
            yield line, cells if len(cells) == width else (cells + [""] * width)[:width]
        else:
            norm = "the header has" if header.named else "other lines have"
            raise InputError(
                f"{sheet.name}, line {line} has {len(cells)} cells, and {norm} {needed}; "
                "mend it, or see separator=, header= and footer="
            )
