"""CSV, TSV and other delimited text. The first lines give the separator and the decimal mark."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import dropwhile, islice, takewhile

from graphsom.errors import InputError
from graphsom.io.files import File, Options
from graphsom.io.header import Row
from graphsom.io.numbers import MISSING, is_number_like, notation_of
from graphsom.io.sheet import Sheet, first_line_of, head_of

# A space stands for any run of spaces and tabs.
_SEPARATORS = "\t;,| "


def read_sheet(file: File, options: Options) -> Sheet:
    """The cells of a text file, split as its first lines show or as the options say."""
    return sheet_of(file.utf8(options.get("encoding")), str(file), options)


def sheet_of(content: bytes, name: str, options: Options) -> Sheet:
    """As `read_sheet`, of some UTF-8 text."""
    sample = head_of(islice(lines_of(content), first_line_of(options) - 1, None), len)
    separator = options.get("separator") or _separator_of(sample)
    cells = (cell.strip() for row in _sample_rows(sample, separator) for cell in row[:100])
    notation = notation_of(cells, separator, options.get("decimal"))
    if separator == " ":
        content = "".join(_single_spaced([*lines_of(content)], options.get("comment"))).encode()
    # Arrow takes a quotation mark after a space for text.
    is_plain = not any(f'{separator} "' in line for line in sample)
    split = partial(_split, content, separator, name)
    return Sheet(name, split, notation, content if is_plain else None, separator)


def lines_of(content: bytes) -> Iterator[str]:
    """The lines of some UTF-8 text, with their ends."""
    return io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")


def _single_spaced(lines: list[str], comment: str | None) -> list[str]:
    """Lines with one space between cells. A comment becomes one cell, unless it is the header."""
    n_above = sum(1 for _ in takewhile(lambda line: line.startswith("#"), lines))
    spaced = [("_" if line[:2] == "# " else " ").join(line.split()) + "\n" for line in lines]
    # NumPy writes its header as the last comment above the numbers.
    mark, *names = lines[n_above - 1].split() if n_above and not comment else [""]
    if mark == "#" and not any(map(is_number_like, names)):
        spaced[n_above - 1] = " ".join(names) + "\n"
    return spaced


def _split(content: bytes, separator: str, name: str) -> Iterator[Row]:
    reader = csv.reader(lines_of(content), delimiter=separator, skipinitialspace=True)
    ended = 0
    try:
        for cells in reader:
            if reader.line_num > ended + 1 and _swallows_rows(cells, separator):
                raise InputError(f"{name}, line {ended + 1}: a quotation mark is never closed")
            if len(cells) > 1 or (cells and cells[0].strip()):
                yield ended + 1, [*map(str.strip, cells)]
            ended = reader.line_num
    except csv.Error as error:
        raise InputError(f"{name}, line {ended + 1}: {error}; is a quotation mark open?") from None


def _swallows_rows(cells: list[str], separator: str) -> bool:
    """Whether a cell of several lines has lines that are rows of this table."""
    return any(
        line.count(separator) >= max(1, len(cells) - 1)
        and any(map(is_number_like, line.split(separator)))
        for cell in cells
        for line in cell.splitlines()[1:]
    )


def _sample_rows(sample: list[str], separator: str) -> list[list[str]]:
    if separator == " ":
        sample = _single_spaced(sample, None)
    try:
        rows = csv.reader(sample, delimiter=separator, skipinitialspace=True)
        return [cells for cells in rows if any(map(str.strip, cells))]
    except csv.Error:
        return []


def _separator_of(sample: list[str]) -> str:
    """The separator that gives most rows one width; of several, the one that is rarest in prose.

    CleverCSV's and DuckDB's sniffers are not used, as they split numbers at their decimal commas.
    """
    text = "".join(sample).replace("\t", "\t ")
    rows = {mark: _sample_rows(sample, mark) for mark in _SEPARATORS if mark in text}
    # The lower half is past any title.
    lower = {mark: own[len(own) // 2 :] for mark, own in rows.items()}
    marks = [
        mark
        for mark, own in lower.items()
        if 2 * sum(len(row) > 1 or _swallows_rows(row, mark) for row in own) > len(own)
    ]
    if "," in marks and _is_one_column_of_fractions(rows[","]):
        marks.remove(",")

    def evenness(mark: str) -> float:
        widths = Counter(len(row) for row in rows[mark] if len(row) > 1)
        return max(widths.values(), default=0) / len(rows[mark])

    def share_of_numbers(mark: str) -> float:
        cells = [cell for row in lower.get(mark, ()) for cell in map(str.strip, row[:20])]
        return sum(map(is_number_like, cells)) / max(1, sum(cell not in MISSING for cell in cells))

    best = max((mark for mark in marks if mark != " "), key=evenness, default="")
    # Spaces also occur within text, so they must do as well as any mark, and yield more numbers.
    is_even = " " in marks and (not best or evenness(" ") >= evenness(best))
    return " " if is_even and share_of_numbers(" ") > share_of_numbers(best) else best or "\t"


def _is_one_column_of_fractions(rows: list[list[str]]) -> bool:
    """Whether the commas below a header of one cell are decimal commas."""
    rows = [row for row in rows if not row[0].startswith("#")]
    body = [*dropwhile(lambda row: len(row) == 1 and not is_number_like(row[0]), rows)]
    counts_rows = [row[0] for row in body[:3]] == ["1", "2", "3"]  # R's row names
    has_header = len(body) < len(rows)
    return has_header and not counts_rows and all(is_number_like(",".join(row)) for row in body)
