"""PHYLIP distance matrices: the number of items, then a name and some distances for each.

Nothing in such a file says whether it is square or triangular, or where a name ends. So each
reading is tried, and the counts of the numbers leave one standing.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile, islice, product

import numpy as np

from graphsom.data.dataset import Dataset
from graphsom.data.dissimilarities import filled_matrix, matrix_of
from graphsom.data.labels import with_ids
from graphsom.errors import InputError, quoted
from graphsom.io.files import File, Options
from graphsom.io.numbers import is_number_like

Line = tuple[int, str]
"""The number and the text of a line that is not blank."""


@dataclass(frozen=True)
class _Layout:
    columns: Callable[[int, int], range]  # of a row, given the number of items
    is_triangle: bool = True


# Those with a diagonal come first, since its zeros confirm a reading.
_LAYOUTS = (
    _Layout(lambda row, n: range(n), is_triangle=False),
    _Layout(lambda row, n: range(row + 1)),
    _Layout(lambda row, n: range(row, n)),
    _Layout(lambda row, n: range(row)),
    _Layout(lambda row, n: range(row + 1, n)),
)


def _long_name(text: str) -> tuple[str, str]:
    name, *rest = text.split(maxsplit=1)
    return name, "".join(rest)


def _strict_name(text: str) -> tuple[str, str]:
    return text[:10].strip(), text[10:]


def _name_before_tab(text: str) -> tuple[str, str]:
    name, _, rest = text.strip().partition("\t")
    return name.strip(), rest


def recognizes(head: bytes) -> bool:
    """Whether a count of items starts these bytes, after at most a title."""
    return _count_line(head.decode("latin-1").splitlines()) is not None


def _count_line(lines: Sequence[str]) -> int | None:
    filled = list(islice(((at, text.strip()) for at, text in enumerate(lines) if text.strip()), 8))
    rest = list(dropwhile(lambda line: not is_number_like(line[1].split()[0]), filled))
    # Whole numbers, one a line, are a condensed matrix.
    is_column = all(len(text.split()) == 1 and is_number_like(text) for _, text in rest)
    return rest[0][0] if not is_column and re.fullmatch(r"[1-9]\d{0,8}", rest[0][1]) else None


def read_matrix(file: File, square: bool, options: Options) -> Dataset:
    """The matrix in the lines that follow the count of items."""
    every = file.lines(options.get("encoding"))
    if (at := _count_line(every)) is None:
        raise InputError("it does not start with the number of items, as PHYLIP's files do")
    n_items = int(every[at])
    lines = [(number, text) for number, text in enumerate(every[at + 1 :], at + 2) if text.strip()]
    if len(lines) < n_items:
        raise InputError(
            f"the first line announces {n_items:,} items, but only {len(lines):,} lines follow"
        )
    faults, nonzero_diagonals = [], []
    for layout, split_name in product(_LAYOUTS, (_long_name, _strict_name, _name_before_tab)):
        names, rows = [], []
        try:
            for name, row in _records(n_items, lines, layout, split_name):
                names.append(name)
                rows.append(row)
        except InputError as fault:
            faults.append((sum(map(len, rows)), len(rows), fault))
            continue
        cells = _square(rows, layout)
        # A name such as "Strain 12" can pass for a name and a number, but not with zeros there.
        if not cells.diagonal().any():
            return matrix_of(cells, with_ids(names), names)
        nonzero_diagonals.append(matrix_of(cells, with_ids(names), names))
    if nonzero_diagonals:
        return nonzero_diagonals[0]
    # The reading that got furthest is the one that was meant.
    raise max(faults, key=lambda fault: fault[:2])[2]


def _records(
    n_items: int,
    lines: Sequence[Line],
    layout: _Layout,
    split_name: Callable[[str], tuple[str, str]],
) -> Iterator[tuple[str, np.ndarray]]:
    at = 0
    for row in range(n_items):
        if at == len(lines):
            raise InputError(f"the file ends after {row:,} of {n_items:,} items")
        number, text = lines[at]
        name, rest = split_name(text)
        if not name:
            raise InputError(f"line {number}: a name is expected here")
        wanted = len(layout.columns(row, n_items))
        values = _numbers(rest, number, name)
        at += 1
        while len(values) < wanted and at < len(lines) and _is_number(lines[at][1].split()[0]):
            values += _numbers(lines[at][1], lines[at][0], name)
            at += 1
        if len(values) != wanted:
            raise InputError(
                f"line {number}: {quoted(name)} has {len(values):,} distances, not {wanted:,}"
            )
        yield name, np.array(values)
    if at < len(lines):
        raise InputError(
            f"line {lines[at][0]}: more follows the {n_items:,} items that the first line announces"
        )


def _numbers(text: str, line: int, name: str) -> list[float]:
    words = text.split()
    try:
        return list(map(float, words))
    except ValueError:
        word = next(word for word in words if not _is_number(word))
        raise InputError(
            f"line {line}: {quoted(word)} in the row of {quoted(name)} is not a number"
        ) from None


def _is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True


def _square(rows: list[np.ndarray], layout: _Layout) -> np.ndarray:
    square = filled_matrix(len(rows), len(rows), 0.0)
    for row, values in enumerate(rows):
        span = layout.columns(row, len(rows))
        square[row, span.start : span.stop] = values
        if layout.is_triangle:
            square[span.start : span.stop, row] = values
    return square
