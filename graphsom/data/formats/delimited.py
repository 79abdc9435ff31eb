"""CSV, TSV and other text with a separator."""

import csv
import io
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import Any

from graphsom.data.formats.files import File, find_files
from graphsom.data.formats.numbers import MISSING, Notation, is_number_like, notation_of
from graphsom.errors import InputError

Row = tuple[int, list[str]]
"""The number of a line, from 1, and its cells."""

# A space stands for any run of spaces and tabs.
_SEPARATORS = ("\t", ";", ",", "|", " ")
_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 2**18


@dataclass(frozen=True)
class Cells:
    """The cells of a delimited text file, and how it writes numbers."""

    file: File
    separator: str
    notation: Notation

    @property
    def decimal(self) -> str:
        """The decimal mark."""
        return self.notation.decimal

    def rows(self) -> Iterator[Row]:
        """Each row that is not blank, titles too. The file is read as they are asked for."""
        return _split(read_lines(self.file), self.separator, self.file)


def read_cells(path: Any) -> Cells:
    """Find the separator and the decimal mark of a text file from its first lines."""
    file = find_files(path)[0]
    sample: list[str] = []
    size = 0
    with closing(read_lines(file)) as lines:
        for line in islice(lines, _SAMPLE_LINES):
            sample.append(line)
            size += len(line)
            if size > _SAMPLE_CHARACTERS and len(sample) > 10:
                break
    if any("\0\0" in line for line in sample):
        raise InputError(f"{file} is not text, nor of a format that its name tells")
    rows = {separator: _sample_rows(sample, separator) for separator in _SEPARATORS}
    separator = _best_separator(rows)
    cells = (cell.strip() for row in rows[separator] for cell in row[:200])
    return Cells(file, separator, notation_of(cells, separator))


def read_lines(file: File) -> Generator[str, None, None]:
    """The lines of a text file, with their ends."""
    with file.open() as stream, io.TextIOWrapper(stream, "utf-8-sig", newline="") as text:
        try:
            yield from text
        except UnicodeDecodeError:
            raise InputError(
                f'{file} is not UTF-8 text; save it in that encoding (in Excel, as "CSV UTF-8")'
            ) from None


def _split(lines: Iterable[str], separator: str, file: File) -> Iterator[Row]:
    reader = _reader(lines, separator)
    ended = 0
    try:
        for cells in reader:
            if reader.line_num > ended + 1 and _swallows_rows(cells, separator):
                raise InputError(f"{file}, line {ended + 1}: a quotation mark is never closed")
            if any(map(str.strip, cells)):
                yield ended + 1, cells
            ended = reader.line_num
    except csv.Error as error:
        raise InputError(f"{file}, line {ended + 1}: {error}; is a quotation mark open?") from None


def _reader(lines: Iterable[str], separator: str) -> Any:
    if separator == " ":
        lines = (line.replace("\t", " ").strip().removeprefix("# ") + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _swallows_rows(cells: list[str], separator: str) -> bool:
    """Whether a cell of several lines has lines that are rows of this table."""
    return any(
        line.count(separator) >= max(1, len(cells) - 1)
        and any(map(is_number_like, line.split(separator)))
        for cell in cells
        for line in cell.splitlines()[1:]
    )


def _sample_rows(sample: list[str], separator: str) -> list[list[str]]:
    try:
        return [cells for cells in _reader(sample, separator) if any(map(str.strip, cells))]
    except csv.Error:
        return []


def _best_separator(rows: dict[str, list[list[str]]]) -> str:
    """The separator that gives the most rows one width; the rarest in prose, if several do."""
    marks = [mark for mark in _SEPARATORS[:-1] if _splits(rows[mark], mark)]
    if "," in marks and _is_one_column_of_fractions(rows[","]):
        marks.remove(",")
    # Spaces also occur within text, so they must do better than any mark, and yield numbers.
    spaced = rows[" "]
    if not marks:
        return " " if _splits(spaced, " ") and _share_of_numbers(spaced) else "\t"
    best = max(marks, key=lambda mark: _evenness(rows[mark]))
    is_even = _splits(spaced, " ") and _evenness(spaced) >= _evenness(rows[best])
    return " " if is_even and _share_of_numbers(spaced) > _share_of_numbers(rows[best]) else best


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
