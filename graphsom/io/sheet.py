"""From the cells of a text file or a worksheet to typed columns, which Arrow parses."""

import csv
import io
import math
import re
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import dropwhile, islice, takewhile
from typing import Any, TypeVar
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from graphsom.data.dataset import Place
from graphsom.data.schema import ROW_NAMES, find_columns
from graphsom.errors import InputError
from graphsom.io.files import Options, naming
from graphsom.io.header import Header, Row, find_header
from graphsom.io.numbers import MISSING, Notation, is_number_like, typed
from graphsom.io.table import Table, is_number

T = TypeVar("T")

_HEAD_LINES, _HEAD_CHARACTERS = 100, 2**17
_STATISTICS: dict[str, Callable[..., Any]] = {
    r"(grand )?totals?|sum|summe|gesamt": np.nansum,
    r"mean|average|avg|mittelwert": np.nanmean,
    r"median": np.nanmedian,
    r"sd|std|std? ?dev|standard deviation": partial(np.nanstd, ddof=1),
    r"min(imum)?": np.nanmin,
    r"max(imum)?": np.nanmax,
    r"n|count": lambda values, axis: np.isfinite(values).sum(axis),
}
_SURELY_A_SUMMARY = "|".join([*_STATISTICS][:3])


@dataclass(frozen=True)
class Sheet:
    """Rows of cells.

    Attributes
    ----------
    rows
        Gives the rows anew, one by one.
    text
        The same as UTF-8 with a separator, if Arrow can split that as it stands.
    header
        The names of the columns, if the format states them. Then every row is data.
    aside
        As in `Table`.
    """

    name: str
    rows: Callable[[], Iterator[Row]]
    notation: Notation = field(default_factory=Notation)
    text: tuple[bytes, str] | None = None
    header: Header | None = None
    aside: dict[str, str] = field(default_factory=dict)

    def rows_from(self, line: int) -> Iterator[Row]:
        """The rows from this line on."""
        return dropwhile(lambda row: row[0] < line, self.rows())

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
        missing = [
            *MISSING,
            *(code for code in options.get("missing", ()) if isinstance(code, str)),
        ]
        mark = re.escape(self.notation.decimal)
        plain = re.compile(
            rf"[-+]?((0|[1-9]\d{{0,17}})|\d*{mark}\d+|\d(?=[eE]))([eE][-+]?\d+)?"
        ).fullmatch
        seen = zip(*(cells for _, cells in sample[:20] if len(cells) == width), strict=True)
        present = [[cell for cell in column if cell not in missing] for column in seen]
        numbers = {at for at, c in enumerate(present) if c and all(map(plain, c))} - {*as_text}
        conversion = pyarrow.csv.ConvertOptions(
            column_types={str(at): pa.string() for at in range(width) if at not in numbers},
            null_values=missing,
            decimal_point=self.notation.decimal,
            check_utf8=False,
        )
        columns = None
        if self.text and numbers and not (options.get("footer") or options.get("comment")):
            content, separator = self.text
            above = re.match(rb"(?:[^\r\n]*(?:\r\n|\r|\n)){%d}" % (sample[0][0] - 1), content)
            with suppress(pa.ArrowInvalid):
                columns = _parsed(
                    content, above.end() if above else 0, separator, width, conversion
                )
        if columns is None or not _is_tidy(columns, numbers):
            lines = io.StringIO()
            csv.writer(lines, delimiter=";").writerows(cells for _, cells in tidied())
            if not lines.tell():
                raise InputError(f"{self.name} is empty: it has no rows of data")
            columns = _parsed(lines.getvalue().encode(), 0, ";", width, conversion)
        codes = pa.array(missing[len(MISSING) :], pa.string())
        return [
            pc.if_else(pc.is_in(c, codes), "", c) if len(codes) and c.type == pa.string() else c
            for c in columns
        ]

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


def _parsed(
    content: bytes, start: int, separator: str, width: int, conversion: pyarrow.csv.ConvertOptions
) -> list[pa.ChunkedArray]:
    # Each block costs time for each column, so wide tables get large blocks.
    block_size = min(2**30, max(2**20, width * 2**13))
    reading = pyarrow.csv.ReadOptions(column_names=[*map(str, range(width))], block_size=block_size)
    parsing = pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=b'"' in content)
    body = pa.BufferReader(pa.py_buffer(content)[start:])
    return list(pyarrow.csv.read_csv(body, reading, parsing, conversion).columns)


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
    """The table in a sheet, without the titles above it and the totals below."""
    head = sheet.head(options)
    with naming(sheet.name):
        header = sheet.header or find_header(head, options.get("header"), options.get("comment"))
    if header.start >= len(head):
        raise InputError(f"{sheet.name} is empty: it has no rows of data")
    sample, skipped = head[header.start :], dict(header.skipped)
    if first_line_of(options) > 1:
        skipped |= {
            row[0]: "above the header"
            for row in takewhile(lambda row: row < head[0], sheet.rows())
            if any(row[1])
        }
    tidied = partial(_data_rows, sheet, sample[0][0], header, options, skipped)
    names = [normalize("NFC", title) or f"V{at + 1}" for at, title in enumerate(header.titles)]
    if header.named and not header.titles[0]:
        names[0] = ROW_NAMES
    wanted = [ROW_NAMES, "id", *options.get("names", ())]
    as_text = {
        *find_columns([str(name) for name in wanted if name != 0], names),
        *(n for n in wanted if n == 0),
    }
    cells = sheet.columns(
        sample, len(names), {at for at in as_text if at is not None}, tidied, options
    )
    columns = [sheet.typed(column, at in as_text) for at, column in enumerate(cells)]

    def place(row: int) -> str:
        return f"{sheet.name}, line {next(islice(tidied(), row, None))[0]}"

    n_rows = len(columns[0]) if "footer" in options else _rows_above_summary(columns, place)
    if n_rows < len(columns[0]):
        skipped |= {line: "summary" for line, _ in islice(tidied(), n_rows, None)}
        columns = [sheet.typed(column[:n_rows], at in as_text) for at, column in enumerate(cells)]
    kept = [
        at for at, column in enumerate(columns) if header.titles[at] or column.null_count < n_rows
    ]
    rows = pa.Table.from_arrays([columns[at] for at in kept], [names[at] for at in kept])
    told = {f"{sheet.name}, line {line}": why for line, why in sorted(skipped.items())}
    return Table.holding(
        rows, sheet.name, place, named=header.named, aside=sheet.aside, skipped=told
    )


def _data_rows(
    sheet: Sheet, first: int, header: Header, options: Options, skipped: dict[int, str]
) -> Iterator[Row]:
    """The rows of data at the width of the table. The others are entered in ``skipped``."""
    width, comment = len(header.titles), options.get("comment")
    needed = max((at + 1 for at, title in enumerate(header.titles) if title), default=width)
    rows = list(sheet.rows_from(first))
    footer = [line for line, cells in rows if any(cells)][::-1][: options.get("footer", 0)]
    # Where most rows start with the mark, as with colours, it is part of their names.
    is_name = 2 * sum(cells[0].startswith("#") for _, cells in rows) > len(rows)
    for line, cells in rows:
        is_marked = (
            comment is None and cells[0].startswith("#") and cells[0] not in ("#N/A", "#DIV/0!")
        )
        is_as_wide = len(cells) >= needed and not any(cells[width:])
        if not any(cells) or line in footer or cells == header.titles:
            skipped[line] = (
                "empty" if not any(cells) else "footer" if line in footer else "repeated header"
            )
        elif (comment and cells[0].startswith(comment)) or (
            is_marked and not (is_as_wide and (is_name or any(map(is_number_like, cells[1:]))))
        ):
            skipped[line] = "comment"
        elif is_marked and not is_name:
            raise InputError(
                f"{sheet.name}, line {line} starts with # and may be a comment or data; "
                "comment='#' (--comment '#') skips such lines, and comment='' reads them"
            )
        elif is_as_wide:
            yield line, (cells + [""] * width)[:width]
        else:
            norm = "the header has" if header.named else "other lines have"
            raise InputError(
                f"{sheet.name}, line {line} has {len(cells)} cells, and {norm} {needed}; "
                "mend it, or see separator=, header= and footer="
            )


def _rows_above_summary(columns: list[pa.ChunkedArray], place: Place) -> int:
    """How many rows are data, where the last ones may be totals, means and the like."""
    n_rows = len(columns[0])
    texts = [column for column in columns[:2] if column.type == pa.string()]
    numbers = [column for column in columns if column.type in (pa.int64(), pa.float64())]
    if n_rows < 3 or not numbers:
        return n_rows

    def share_that_agrees(row: int, statistic: Callable[..., np.ndarray]) -> float:
        agrees = []
        for column in (column for column in numbers if column[row].as_py()):
            stated, above = (
                column[row].as_py(),
                column[:row].cast(pa.float64(), safe=False).to_numpy(),
            )
            last_digit = 10.0 ** -len(str(stated).partition(".")[2].rstrip("0"))
            with warnings.catch_warnings(action="ignore"):
                found = float(statistic(above, axis=0))
            agrees.append(
                math.isclose(
                    stated, found, rel_tol=1e-4, abs_tol=last_digit * (statistic is not np.nansum)
                )
            )
            if len(agrees) > 1 and not any(agrees):
                break
        return sum(agrees) / max(len(agrees), 1)

    doubtful = None
    for row in range(max(2, n_rows - 10), n_rows):
        for text in texts:
            word = (text[row].as_py() or "").lower().rstrip(":.")
            statistic = next(
                (f for names, f in _STATISTICS.items() if re.fullmatch(names, word)), None
            )
            if statistic is None or pc.index(text, text[row]).as_py() < row:
                continue
            if share_that_agrees(row, statistic) >= 0.5:
                return row if doubtful is None else doubtful
            doubtful = doubtful or (row if re.fullmatch(_SURELY_A_SUMMARY, word) else None)
    last = n_rows - 1
    is_largest = all(
        (column[last].as_py() or 0) != pc.max(column[:last]).as_py() for column in numbers[:2]
    )
    has_no_name = any(text.null_count == 1 and not text[last].is_valid for text in texts)
    if doubtful is None and len(numbers) > 1 and n_rows > 3:
        is_total = is_largest and share_that_agrees(last, np.nansum) == 1
        doubtful = (
            last if is_total or (has_no_name and share_that_agrees(last, np.nanmean) == 1) else None
        )
    if doubtful is not None:
        raise InputError(
            f"{place(doubtful)} may sum up the rows above it; footer={n_rows - doubtful} "
            f"(--footer {n_rows - doubtful}) skips it, and footer=0 reads it"
        )
    return n_rows
