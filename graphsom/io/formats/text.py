"""CSV, TSV and other text with a separator: the dialect, from the first lines."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import islice, takewhile

from graphsom.errors import InputError
from graphsom.io.files import File, Options, naming
from graphsom.io.header import Row
from graphsom.io.numbers import MISSING, is_number_like, notation_of
from graphsom.io.sheet import Sheet, first_line_of, head_of

# Besides these, a space may be the separator. It stands for any run of spaces and tabs.
_MARKS = ("\t", ";", ",", "|")


def read_sheet(file: File, options: Options) -> Sheet:
    """The cells of a text file, split as its first lines show or as the options say."""
    content = file.utf8(options.get("encoding"))
    sample = head_of(islice(lines_of(content), first_line_of(options) - 1, None), len)
    rows = cache(partial(_sample_rows, sample))
    separator = options.get("separator") or _best_separator("".join(sample), rows)
    cells = (cell.strip() for row in rows(separator) for cell in row[:100])
    with naming(file):
        notation = notation_of(cells, separator, options.get("decimal"))
    if separator == " ":
        content = "".join(_single_spaced([*lines_of(content)], options.get("comment"))).encode()
    # Arrow takes a quotation mark after a space for text.
    is_plain = not any(f'{separator} "' in line for line in sample)
    split = partial(_split, content, separator, file)
    return Sheet(str(file), split, notation, content if is_plain else None, separator)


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


def _split(content: bytes, separator: str, file: File) -> Iterator[Row]:
    reader = csv.reader(lines_of(content), delimiter=separator, skipinitialspace=True)
    ended = 0
    try:
        for cells in reader:
            if reader.line_num > ended + 1 and _swallows_rows(cells, separator):
                raise InputError(f"{file}, line {ended + 1}: a quotation mark is never closed")
            if len(cells) > 1 or (cells and cells[0].strip()):
                yield ended + 1, [*map(str.strip, cells)]
            ended = reader.line_num
    except csv.Error as error:
        raise InputError(f"{file}, line {ended + 1}: {error}; is a quotation mark open?") from None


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


def _best_separator(text: str, rows: Callable[[str], list[list[str]]]) -> str:
    """The separator that gives the most rows one width; the rarest in prose, if several do."""
    marks = [mark for mark in _MARKS if mark in text and _splits(rows(mark), mark)]
    if "," in marks and _is_one_column_of_fractions(rows(",")):
        marks.remove(",")
    # Spaces also occur within text, so they must do better than any mark, and yield numbers.
    spaced = rows(" ") if " " in text or "\t" in text else []
    if not marks:
        return " " if _splits(spaced, " ") and _share_of_numbers(spaced) else "\t"
    best = max(marks, key=lambda mark: _evenness(rows(mark)))
    is_even = _splits(spaced, " ") and _evenness(spaced) >= _evenness(rows(best))
    return " " if is_even and _share_of_numbers(spaced) > _share_of_numbers(rows(best)) else best


def _splits(rows: list[list[str]], separator: str) -> bool:
    lower = rows[len(rows) // 2 :]
    n_split = sum(len(row) > 1 or _swallows_rows(row, separator) for row in lower)
    return 2 * n_split > len(lower)


def _evenness(rows: list[list[str]]) -> float:
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0) / len(rows)


def _share_of_numbers(rows: list[list[str]]) -> float:
    cells = [cell.strip() for row in rows[len(rows) // 2 :] for cell in row[:20]]
    present = [cell for cell in cells if cell not in MISSING]
    return sum(map(is_number_like, present)) / max(1, len(present))


def _is_one_column_of_fractions(rows: list[list[str]]) -> bool:
    """Whether the commas below a header of one cell are decimal commas."""
    header, *body = rows
    is_name = len(header) == 1 and not is_number_like(header[0])
    counts_rows = [row[0] for row in body[:3]] == ["1", "2", "3"]  # R's row names
    return is_name and not counts_rows and all(is_number_like(",".join(row)) for row in body)
