"""Choose the reader for a file of dissimilarities."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from graphsom.data.dataset import Dataset
from graphsom.data.fasta import looks_like_fasta
from graphsom.data.formats import excel, format_of
from graphsom.data.formats.delimited import Cells, read_cells, read_lines
from graphsom.data.formats.files import File, find_files
from graphsom.data.formats.numbers import Notation, is_number_like
from graphsom.data.matrices.grid import from_rows
from graphsom.data.matrices.npy import read_npy
from graphsom.data.matrices.phylip import parse_phylip
from graphsom.errors import InputError

_HEAD_LINES = 8


def read_matrix(source: Any, square: bool) -> Dataset:
    """The matrix in a file, or in the Parquet files of a folder or a glob."""
    files = find_files(source)
    kind = format_of(files)
    if kind == "Parquet":
        from graphsom.data.matrices.parquet import read_parquet

        return read_parquet(files, square)
    if len(files) > 1:
        raise InputError(f"{source} means {len(files):,} files; only Parquet may be in several")
    with naming(files[0]):
        if kind == "NumPy":
            return read_npy(files[0], square)
        if kind == "Excel":
            return from_rows(excel.read_rows(files[0]), Notation(), square)
        return _read_text(files[0], square)


@contextmanager
def naming(file: File) -> Iterator[None]:
    """Put the file's name before each message about its content."""
    try:
        yield
    except InputError as error:
        if str(file) in str(error):
            raise
        raise InputError(f"{file}: {error}") from None


def _read_text(file: File, square: bool) -> Dataset:
    head = [text.strip() for _, text in islice(_filled_lines(file), _HEAD_LINES)]
    if looks_like_fasta(head):
        raise InputError("it holds sequences, not dissimilarities; name a metric for them")
    if (at := _count_line(head)) is not None:
        return parse_phylip(int(head[at]), list(islice(_filled_lines(file), at + 1, None)))
    cells = read_cells(file)
    _require_clear_points(cells)
    return from_rows(cells.rows(), cells.notation, square)


def _require_clear_points(cells: Cells) -> None:
    """Where semicolons separate the cells, 3.313 beside 204 may well be a thousand times more."""
    if cells.separator != ";" or cells.decimal != ".":
        return
    head = (cell.strip() for _, row in islice(cells.rows(), 100) for cell in row[:100])
    pointed = [cell for cell in head if "." in cell and is_number_like(cell)]
    if pointed and all(re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", cell) for cell in pointed):
        raise InputError(
            f"the point in {pointed[0]} may mark decimals or thousands; "
            "save the numbers without marks between thousands, or with commas between the cells"
        )


def _filled_lines(file: File) -> Iterator[tuple[int, str]]:
    return ((number, text) for number, text in enumerate(read_lines(file), 1) if text.strip())


def _count_line(head: list[str]) -> int | None:
    """Where the count of items stands, if these first lines are PHYLIP's."""
    at = next((at for at, text in enumerate(head) if is_number_like(text.split()[0])), None)
    if at is None or not head[at].isdecimal() or len(head[at]) > 9 or not int(head[at]):
        return None
    # Whole numbers, one a line, are a condensed matrix.
    is_column = all(len(text.split()) == 1 and is_number_like(text) for text in head[at:])
    return None if is_column else at
