"""Tell the title, the header and the data apart in the first rows of a file."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise, takewhile

import numpy as np

from graphsom.data.schema import Schema, folded
from graphsom.errors import InputError
from graphsom.io.numbers import MISSING, is_number_like, is_word
from graphsom.io.options import missing_words, role_names

Row = tuple[int, list[str]]
"""The number of a line, from 1, and its trimmed cells."""

_NOT_DETECTED = re.compile(r"(?i)[<>≤≥].*|n\.? ?[ad]\.?|b\.?d\.?l\.?|lo[dq]|err(or)?|#.*[!?]")


@dataclass(frozen=True)
class Header:
    """Where a table starts, and what its columns are called.

    Attributes
    ----------
    titles
        The name of each column, which may be empty.
    start
        The position of the first row of data among the rows that are not blank.
    named
        Whether the file gives the names.
    skipped
        The lines above the data that are not the header, each with the reason.
    is_ragged
        Whether rows may end early, as those of a triangular matrix do.
    """

    titles: list[str]
    start: int = 0
    named: bool = True
    skipped: dict[int, str] = field(default_factory=dict)
    is_ragged: bool = False


def find_header(head: list[Row], schema: Schema) -> Header:
    """Compare the first rows with those below them, unless ``header=`` was given.

    Of several rows of words, such as groups, names and units, the header is the one that has most
    of the names that the schema asks for.
    """
    given, comment = schema.roles.get("header"), schema.roles.get("comment")
    codes = missing_words(schema.roles)
    head = [(line, ["NA" if cell in codes else cell for cell in cells]) for line, cells in head]
    if not (rows := [cells for _, cells in head]):
        return Header([])
    body = _Body(rows[len(rows) // 2 :])
    # A Campbell logger describes itself in a line that can be as wide as its table.
    lines = [at for at, cells in enumerate(rows) if cells[0] != "TOA5"]
    lines = [at for at in lines if not (comment and rows[at][0].startswith(comment))]
    first_full = next((at for at in lines if not body.is_title(rows[at])), len(rows))
    is_open = given is None or given is True
    candidates = _candidates(head, lines, body, may_ask=given is None) if is_open else []
    if not (candidates or given) or first_full == len(rows):
        skipped = {line: "title" for line, _ in head[:first_full]}
        return Header([""] * body.width, first_full, False, skipped)

    roles = role_names(schema, "id", "sequence", "order", "label", "weight", "tag", "value")
    names = {*map(folded, [*(schema.wanted or ()), *roles])}
    above = [*takewhile(lambda cells: body.numeric and not body.is_data(cells), rows)]
    # Under merged cells, a wanted name may stand in another row than the rest of the header.
    elsewhere = {
        folded(cell): (at, cell)
        for cells in reversed(above)
        for at, cell in enumerate(cells)
        if len(cells) == body.width and folded(cell) in names
    }
    # Some programs leave a blank line after every line.
    spacing = min((b[0] - a[0] for a, b in pairwise(head)), default=1)

    def titles_in(row: int) -> list[str]:
        titles = body.titles(rows[row])
        filling = dict(elsewhere[name] for name in elsewhere.keys() - map(folded, titles))
        return [title or filling.get(at, "") for at, title in enumerate(titles)]

    def merit(at: int) -> tuple[bool, int, int, bool, bool]:
        # Group names and units repeat, and a blank line ends the details of an export.
        after_blank = at > 0 and head[at][0] > head[at - 1][0] + spacing
        titles = titles_in(at)
        # The rows may leave out their last columns, if those are empty.
        fits = not any(titles[body.width :]) or at == max(candidates)
        is_as_wide = len(rows[at]) == body.width
        return fits, len(names & {*map(folded, titles)}), len({*titles}), is_as_wide, after_blank

    # Above a single column, a title is as wide as the header, which is then the last row of words.
    candidates = candidates[::-1] if body.width == 1 else candidates
    header = max(candidates, key=merit, default=first_full if given is True else 0)
    titles, start = titles_in(header), header + 1
    borrowed = {*titles} - {*body.titles(rows[header])}
    while start < len(rows) - 1 and (body.is_units(rows[start]) or borrowed & {*rows[start]}):
        start += 1
    skipped = {line: "title" for line, _ in head[:header]}
    skipped |= {line: "units" for line, _ in head[header + 1 : start]}
    return Header(titles, start, True, skipped)


def _candidates(head: list[Row], lines: list[int], body: _Body, may_ask: bool) -> list[int]:
    """Those of the rows at ``lines`` that could be the header."""
    rows = [cells for _, cells in head]
    found: list[int] = []
    for at in lines:
        is_settled = any(len({*body.titles(rows[c])} - {""}) >= body.n_used - 1 for c in found)
        if body.is_data(rows[at]) and is_settled and not body.words_in(rows[at]):
            break
        if body.is_header(head[at], rows[at + 1 :], may_ask):
            found.append(at)
        # Without numbers to go by, every row looks like a header.
        if body.is_data(rows[at]) or (found and not body.numeric):
            break
    return found


class _Body:
    """What the rows of data look like, judged by rows that are too far down to be a header."""

    def __init__(self, rows: list[list[str]]) -> None:
        widths = Counter(map(len, rows))
        self.width = max(widths, key=lambda width: (widths[width], width))
        columns = list(zip(*(cells for cells in rows if len(cells) == self.width), strict=True))
        self.n_used = sum(map(any, columns))
        self.numeric = [at for at, column in enumerate(columns) if _mostly_numbers(column)]
        first = columns[0]
        # Among sample numbers or times, a first cell without a digit is part of the header.
        self.names_have_digits = 0 not in self.numeric and all(map(_has_digit, first))
        can_name = 0 not in self.numeric or all(map(str.isdigit, first))
        self.has_row_names = can_name and len(set(first)) == len(first)

    def numbers_in(self, cells: list[str]) -> list[str]:
        return [cells[at] for at in self.numeric if at < len(cells) and is_number_like(cells[at])]

    def words_in(self, cells: list[str]) -> list[str]:
        return [cells[at] for at in self.numeric if at < len(cells) and is_word(cells[at])]

    def titles(self, cells: list[str]) -> list[str]:
        """A header at the full width. R leaves out the cell above its row names."""
        cells = [cells[0].removeprefix("# "), *cells[1:]]
        if len(cells) == self.width - 1 and self.has_row_names and self.n_used == self.width:
            return ["", *cells]
        return cells + [""] * (self.width - len(cells))

    def is_data(self, cells: list[str]) -> bool:
        # "Rows:, 150" above a wider table is not one of its rows.
        is_filled = sum(map(bool, cells)) >= min(3, self.n_used) or is_number_like(cells[0])
        return len(cells) == self.width and is_filled and bool(self.numbers_in(cells))

    def is_title(self, cells: list[str]) -> bool:
        if len(cells) == self.width and self.numbers_in(cells):
            return False
        return sum(map(bool, cells)) < self.n_used and not is_number_like(cells[0])

    def is_units(self, cells: list[str]) -> bool:
        words, name = self.words_in(cells), cells[0]
        is_named_like_data = self.names_have_digits and _has_digit(name)
        if is_named_like_data or any(map(_NOT_DETECTED.fullmatch, words)):
            return False
        lacks_name = self.names_have_digits or (not name and 0 not in self.numeric)
        is_evident = len(words) > 1 or (words and (lacks_name or words[0][0] in "(["))
        return name.startswith("#q2:") or bool(is_evident and not self.numbers_in(cells))

    def is_header(self, row: Row, below: list[list[str]], may_ask: bool) -> bool:
        titles = self.titles(row[1])
        n_names = sum(map(bool, titles))
        lacks_only_corner = not titles[0] and n_names == self.n_used - 1 > 0
        if not (2 * n_names > self.n_used or lacks_only_corner):
            return False
        if not self.numeric:
            return n_names >= self.n_used or lacks_only_corner or len(row[1]) == self.width
        words, numbers = self.words_in(titles), self.numbers_in(titles)
        if len(words) > len(numbers):
            return True
        if n_names < self.n_used and not lacks_only_corner:
            return False
        are_numbered = [cells[0] for cells in below[:2]] in (["0", "1"], ["1", "2"])
        is_named_below = are_numbered or 0 not in self.numeric
        if lacks_only_corner and is_named_below and all(cells[0] for cells in below):
            return True
        columns = [at for at in self.numeric if is_number_like(titles[at])][:100]
        rows = [cells for cells in [titles, *below] if len(cells) >= self.width]
        values = np.array([[_value(cells[at]) for at in columns] for cells in rows])
        has_named_corner = self.names_have_digits and not _has_digit(titles[0])
        verdict = _are_names(values, bool(words) or has_named_corner, 0 not in self.numeric)
        if verdict is None and may_ask:
            raise InputError(
                f"line {row[0]} holds numbers that may be the names of the columns; "
                "say whether it is a header with header=True or header=False (--header yes or no)"
            )
        return bool(verdict)


def _are_names(rows: np.ndarray, has_word: bool, has_row_names: bool) -> bool | None:
    """Whether a first row of numbers is a header, such as years or wavelengths. None is doubt.

    Such names are in order, while the rows below are not; or they are unlike the numbers below.
    """
    first, below = rows[0], np.ma.masked_invalid(rows[1:])
    if not (len(first) and len(below) and np.isfinite(first).all()) or len({*first}) < len(first):
        return False
    low, high, is_whole = below.min(axis=0), below.max(axis=0), not (first % 1).any()
    if is_whole and np.all((first >= 1900) & (first < 2100) & ((high < 1900) | (low > 2100))):
        return True  # Years.
    beyond = np.maximum(low - first, first - high)
    is_far = max(below.shape) > 4 and np.all(beyond > 2 * (high - low))
    is_unlike = is_far or (is_whole and (below % 1 != 0).mean() > 0.8)
    is_sorted, *others = abs(np.sign(np.diff(rows[:6])).sum(axis=1)) == len(first) - 1
    counts = len(first) > 1 and first[0] in (0, 1) and (np.diff(first) == 1).all()
    if is_sorted and (is_unlike or has_word) and (len(first) > 2 or (counts and is_unlike)):
        return True
    is_long = len(first) > (2 if counts or has_row_names else 6)
    stands_out = is_sorted and is_long and not any(others)
    return None if stands_out or (is_unlike and len(first) > 1) else False


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _value(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return np.nan


def _mostly_numbers(column: tuple[str, ...]) -> bool:
    present = [cell for cell in column if cell not in MISSING]
    return 2 * sum(map(is_number_like, present)) >= len(present) > 0
