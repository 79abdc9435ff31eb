"""PHYLIP distance matrices: the number of items, then a name and some distances for each.

Nothing in such a file says whether it is square or triangular, or where a name ends. So each
layout is tried, and the one that fits the number of distances in every row is taken.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import dropwhile, islice, product

import numpy as np

from graphsom.data.dataset import Dataset
from graphsom.data.dissimilarities import filled_matrix, matrix_of
from graphsom.data.labels import with_ids
from graphsom.errors import InputError, quoted
from graphsom.io.files import File, Options
from graphsom.io.numbers import is_number_like, is_word

Line = tuple[int, str]
"""The number and the text of a line that is not blank."""

# The columns that a row has, given the number of items. The square comes first, and then the
# triangles with a diagonal, since its zeros confirm a layout.
_LAYOUTS: list[Callable[[int, int], range]] = [
    lambda row, n: range(n),
    lambda row, n: range(row + 1),
    lambda row, n: range(row, n),
    lambda row, n: range(row),
    lambda row, n: range(row + 1, n),
]
# A name ends at the first space, after ten characters, or at a tab.
_NAMES = [re.compile(r"\s*(\S+)(.*)"), re.compile(r"(.{1,10})(.*)"), re.compile(r"\s*([^\t]*)(.*)")]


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
    faults, fitting = [], []
    for layout, pattern in product(_LAYOUTS, _NAMES):
        spans = [layout(row, n_items) for row in range(n_items)]
        records: list[tuple[str, np.ndarray]] = []
        try:
            records.extend(_records([*map(len, spans)], lines, pattern))
        except InputError as fault:
            faults.append((sum(len(values) for _, values in records), len(records), fault))
            continue
        cells, names = filled_matrix(n_items, n_items, 0.0), [name for name, _ in records]
        # The mirror image goes in first, so that a square keeps both of its halves.
        for target, (row, (_, values)) in product((cells.T, cells), enumerate(records)):
            target[row, spans[row].start : spans[row].stop] = values
        fitting.append(matrix_of(cells, with_ids(names), names))
        # A name such as "Strain 12" can pass for a name and a number, but not with zeros there.
        if not cells.diagonal().any():
            return fitting[-1]
    if fitting:
        return fitting[0]
    # The layout that got furthest is the one that was meant.
    raise max(faults, key=lambda fault: fault[:2])[2]


def _records(
    widths: list[int], lines: Sequence[Line], pattern: re.Pattern[str]
) -> Iterator[tuple[str, np.ndarray]]:
    """The name and the distances of each item. A row may be wrapped over several lines."""
    rest, n_items = deque(lines), len(widths)
    for row, width in enumerate(widths):
        if not rest:
            raise InputError(f"the file ends after {row:,} of {n_items:,} items")
        number, text = rest.popleft()
        name, numbers = map(str.strip, pattern.findall(text)[0])
        if not name:
            raise InputError(f"line {number}: a name is expected here")
        values = _numbers(number, numbers, name)
        while len(values) < width and rest and not is_word(rest[0][1].split(maxsplit=1)[0]):
            values += _numbers(*rest.popleft(), name)
        if len(values) != width:
            raise InputError(
                f"line {number}: {quoted(name)} has {len(values):,} distances, not {width:,}"
            )
        yield name, np.array(values)
    if rest:
        raise InputError(
            f"line {rest[0][0]}: more follows the {n_items:,} items that the first line announces"
        )


def _numbers(line: int, text: str, name: str) -> list[float]:
    values: list[float] = []
    try:
        values.extend(map(float, words := text.split()))
    except ValueError:
        word = quoted(words[len(values)])
        raise InputError(
            f"line {line}: {word} in the row of {quoted(name)} is not a number"
        ) from None
    return values
