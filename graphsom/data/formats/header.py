"""Tell the title, the header and the data apart in the first rows of a file."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from graphsom.data.formats.delimited import Row
from graphsom.data.formats.numbers import MISSING, is_number_like

HEAD_ROWS = 60
"""How many rows `find_layout` wants to see."""


@dataclass(frozen=True)
class Layout:
    """The name of each column, which may be empty, and the first row of data."""

    titles: list[str]
    start: int
    has_header: bool


def find_layout(head: list[Row]) -> Layout:
    """Judge the first rows, whose cells are trimmed, by what the rows below them hold."""
    rows = [cells for _, cells in head]
    body = _Body(rows[len(rows) // 2 :])
    headers = []
    for at, cells in enumerate(rows):
        if body.is_header(cells, rows[at + 1 :]):
            headers.append(at)
            # Without numbers to go by, every row looks like a header.
            if not body.numeric or body.is_data(cells):
                break
        elif body.is_data(cells):
            break
    if not headers:
        start = next((at for at, cells in enumerate(rows) if not body.is_title(cells)), len(rows))
        return Layout([""] * body.width, start, has_header=False)

    def merit(at: int) -> tuple[bool, int, bool, bool]:
        # Group names and units repeat, and a blank line ends the details of an export.
        after_blank = at > 0 and head[at][0] > head[at - 1][0] + 1
        titles = body.titles(rows[at])
        return (
            not any(titles[body.width :]),
            len(set(titles)),
            len(rows[at]) == body.width,
            after_blank,
        )

    header = max(headers, key=merit)
    start = header + 1
    if start < len(rows) and body.is_units(rows[start]):
        start += 1
    return Layout(body.titles(rows[header]), start, has_header=True)


class _Body:
    """What rows of data look like, from rows that lie too low to be anything else."""

    def __init__(self, rows: list[list[str]]) -> None:
        widths = Counter(map(len, rows))
        self.width = max(widths, key=lambda width: (widths[width], width))
        columns = list(zip(*(cells for cells in rows if len(cells) == self.width), strict=True))
        self.n_used = sum(map(any, columns))
        self.numeric = [at for at, column in enumerate(columns) if _mostly_numbers(column)]
        first = columns[0]
        self.has_row_names = len(set(first)) == len(first) and (
            0 not in self.numeric or all(map(str.isdigit, first))
        )

    def numbers_in(self, cells: list[str]) -> list[str]:
        return [cell for cell in self._numeric_cells(cells) if is_number_like(cell)]

    def words_in(self, cells: list[str]) -> list[str]:
        present = (cell for cell in self._numeric_cells(cells) if cell not in MISSING)
        return [cell for cell in present if not is_number_like(cell)]

    def titles(self, cells: list[str]) -> list[str]:
        """A header at the full width. R leaves out the cell above its row names."""
        cells = [cells[0].removeprefix("# "), *cells[1:]]
        if len(cells) == self.width - 1 and self.has_row_names and self.n_used == self.width:
            return ["", *cells]
        return cells + [""] * (self.width - len(cells))

    def is_data(self, cells: list[str]) -> bool:
        # "Rows:, 150" above a wider table is no row of it.
        is_filled = sum(map(bool, cells)) >= min(3, self.n_used) or is_number_like(cells[0])
        return len(cells) == self.width and is_filled and bool(self.numbers_in(cells))

    def is_title(self, cells: list[str]) -> bool:
        if len(cells) == self.width and self.numbers_in(cells):
            return False
        return sum(map(bool, cells)) < self.n_used and not is_number_like(cells[0])

    def is_units(self, cells: list[str]) -> bool:
        is_qiime = cells[0].startswith("#q2:")
        return is_qiime or (len(self.words_in(cells)) > 1 and not self.numbers_in(cells))

    def is_header(self, cells: list[str], below: list[list[str]]) -> bool:
        titles = self.titles(cells)
        n_names = sum(map(bool, titles))
        lacks_only_corner = not titles[0] and n_names == self.n_used - 1 > 0
        if not (2 * n_names > self.n_used or lacks_only_corner):
            return False
        if not self.numeric:
            return n_names >= self.n_used or lacks_only_corner or len(cells) == self.width
        words, numbers = self.words_in(titles), self.numbers_in(titles)
        if len(words) > len(numbers):
            return True
        if n_names < self.n_used and not lacks_only_corner:
            return False
        counts_rows = [row[0] for row in below[:2]] in (["0", "1"], ["1", "2"])
        if lacks_only_corner and counts_rows:
            return True
        others = [self.numbers_in(row) for row in below[:5]]
        return _are_names(numbers, others, is_hinted=bool(words) or lacks_only_corner)

    def _numeric_cells(self, cells: list[str]) -> list[str]:
        return [cells[at] for at in self.numeric if at < len(cells)]


def _are_names(numbers: list[str], below: list[list[str]], is_hinted: bool) -> bool:
    """Whether a row of numbers is a header: years, wavelengths, or pandas' 0, 1, 2.

    It is hinted if it also has a word above numbers, or nothing above the first column.
    """
    steps, others = _steps(numbers), [_steps(row) for row in below]
    are_years = bool(numbers) and all(re.fullmatch(r"(19|20)\d\d", number) for number in numbers)
    if not _is_monotonic(steps):
        return are_years and is_hinted
    if len(numbers) >= (4 if is_hinted else 8) and not any(map(_is_monotonic, others)):
        return True
    if not _is_even(steps):
        return False
    if numbers[:2] == ["0", "1"] and any("." in number for row in below for number in row):
        return True
    # Even steps are no accident, unless the rows below take them too.
    if any(_is_even(each) and each[0] == steps[0] for each in others):
        return False
    return are_years or len(numbers) >= (3 if is_hinted else 4)


def _mostly_numbers(column: tuple[str, ...]) -> bool:
    present = [cell for cell in column if cell not in MISSING]
    return 2 * sum(map(is_number_like, present)) >= len(present) > 0


def _steps(numbers: list[str]) -> np.ndarray:
    try:
        return np.diff([float(number.replace(",", ".")) for number in numbers])
    except ValueError:
        return np.empty(0)


def _is_monotonic(steps: np.ndarray) -> bool:
    return len(steps) > 0 and bool((steps > 0).all() or (steps < 0).all())


def _is_even(steps: np.ndarray) -> bool:
    return _is_monotonic(steps) and bool(np.allclose(steps, steps[0]))
