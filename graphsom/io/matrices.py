"""Matrices of dissimilarities: square, triangular, condensed, or a list of pairs."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from numbers import Real
from os import PathLike
from pathlib import PurePosixPath
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd
import pyarrow as pa

from graphsom.data.dataset import Block, Dataset, RowInfo, with_first_rows
from graphsom.data.dissimilarities import (
    Dissimilarities,
    checked_rows,
    checked_square,
    matrix_of,
    row_spans,
    starts_with_zero_diagonal,
)
from graphsom.data.items import Items
from graphsom.data.labels import id_texts, positions_of, require_unique, with_ids
from graphsom.data.schema import ROW_NAMES, Schema
from graphsom.engine import require_memory
from graphsom.engine.folders import PART_NAME, part_name
from graphsom.errors import InputError, listed
from graphsom.io.columns import Request, features_of
from graphsom.io.files import (
    FILE_OPTIONS,
    File,
    FileOptions,
    Options,
    find_files,
    is_path,
    name_of_files,
    naming,
    noting_sources,
)
from graphsom.io.formats import phylip
from graphsom.io.formats.registry import format_of
from graphsom.io.matrix_sheet import matrix_table, plain_square
from graphsom.io.metadata import described
from graphsom.io.numbers import mostly_words
from graphsom.io.pairs import matrix_of_pairs
from graphsom.io.table import (
    Features,
    Part,
    Table,
    comes_from,
    has_column_names,
    is_frame,
    is_vector,
    table_of_frame,
)
from graphsom.io.vectors import (
    as_array,
    as_matrix,
    check_shape_and_kind,
    from_array,
    with_known_shape,
)
from graphsom.settings import NONE, check, number, one_of

_SYMMETRIZE: dict[str, Callable[..., np.ndarray]] = {
    "mean": lambda a, b: (a + b) / 2,
    "min": np.minimum,
    "max": np.maximum,
}


@noting_sources
def read_dissimilarities(
    source: Any,
    *,
    ids: Collection[object] | None = None,
    label: str | Collection[object] | None = None,
    metadata: Any = None,
    layout: Literal["square", "condensed", "pairs", "phylip"] | None = None,
    value: str | None = None,
    absent: float | None = None,
    symmetrize: Literal["mean", "min", "max"] | None = None,
    **options: Unpack[FileOptions],
) -> Dissimilarities:
    """Read a matrix of dissimilarities, check it, and join labels and metadata to it by id.

    Parameters
    ----------
    source
        A file: a square in CSV, TSV, space-separated text or Excel, with or without names; a
        PHYLIP square or triangle; a list of pairs; ``.npy``; or a folder of Parquet row blocks.
        The last two stay on disk. Or an array, SciPy's condensed vector, a data frame of any
        library, or a Dask array.
    ids
        An id for each item, in place of those of the source. Items without are numbered from 0.
    label
        Each item's class: a column of the metadata, an array in the items' order, or a dict.
    metadata
        A table, or its path, with a row for each id in any order.
    layout
        The form of the matrix. By default it is told from the content.
    value
        In a list of pairs with several columns of numbers, the one with the dissimilarities.
    absent
        The dissimilarity of the pairs that a list leaves out.
    symmetrize
        What to take where the two directions of a pair differ.
    **options
        The `FileOptions`, such as ``header``, ``decimal`` and ``sheet``.

    Returns
    -------
    Dissimilarities

    Raises
    ------
    InputError
        If the matrix is not square, has a negative or missing entry, is asymmetric beyond
        rounding or looks like similarities. The message names the items.

    Examples
    --------
    >>> read_dissimilarities([1.0, 4.0, 2.0], ids=["a", "b", "c"]).to_numpy()[0].tolist()
    [0.0, 1.0, 4.0]
    """
    check("layout", layout, NONE | one_of("square", "condensed", "pairs", "phylip"))
    check("absent", absent, NONE | number(0))
    check("symmetrize", symmetrize, NONE | one_of(*_SYMMETRIZE))
    how = {"layout": layout, "value": value, "absent": absent, "symmetrize": symmetrize}
    request = Request.of(None, options, label=label, metadata=metadata, **how)
    matrix, info = _square(_matrix(source, True, request.keywords), request.keywords)
    if not (ids is None and label is None and metadata is None):
        info = described(info or RowInfo.numbered(0, len(matrix)), ids, request.keywords)
    square = Dissimilarities.of(matrix, info)
    if isinstance(source, Dissimilarities):
        return replace(square, on_disk=source.on_disk)
    roles = {name: each for name, each in request.options_to_store().items() if name != "layout"}
    return checked_square(replace(square, on_disk=is_path(source), roles=roles))


def read_for_map(source: Any, schema: Schema, keywords: dict[str, Any]) -> Dataset:
    """The matrix to train on; or for a fitted map, a row for each new item.

    A fitted map also takes its training matrix again, in any form.
    """
    if isinstance(source, Items):
        raise InputError("items need a metric, such as metric='edit', and it is not given")
    if schema.training_ids is None:
        is_read = isinstance(source, Dissimilarities)
        return source if is_read else read_dissimilarities(source, **keywords)
    if isinstance(source, Dataset):
        return source
    ids, keywords = schema.training_ids, Request.of(None, {}, **keywords).keywords
    if isinstance(source, pd.DataFrame) and not has_column_names(source) and _is_shuffled(ids):
        raise InputError(
            "the columns 0, 1, 2 may be positions or the map's ids, which are in another order; "
            "pass .to_numpy() to match them by position, or .rename(columns=str) by id"
        )
    try:
        rows = _matrix(source, False, keywords)
        if is_path(source) and "header" not in keywords and _starts_with(rows, ids):
            keywords["header"] = True
            rows = _matrix(source, False, keywords)
    except InputError:
        is_one_row = getattr(source, "shape", None) == (len(ids),)
        if is_one_row or (training := _training_matrix(source, ids, keywords)) is None:
            raise
        return training
    # What stays on disk has all its cells, and only its names may need mending.
    again = source if rows.blocks.in_memory else rows
    is_one_item = rows.n_rows == 1 and rows.n_columns == len(ids)
    training = None if is_one_item else _training_matrix(again, ids, keywords)
    if training is None and rows.columns and "absent" in keywords:
        rows = _with_absent_columns(rows, id_texts(ids.to_pylist()), keywords["absent"])
    return rows if training is None else training


def _is_shuffled(ids: pa.Array) -> bool:
    """Whether ids are the numbers from 0, out of order."""
    numbers, every = [*range(len(ids))], ids.to_pylist()
    return every != numbers and {*every} == {*numbers}


def _starts_with(rows: Dataset, ids: pa.Array) -> bool:
    """Whether the first row of a text file is really a header, of these whole numbers."""
    if rows.columns or rows.lazy or rows.n_rows < 2 or not len(ids) <= rows.n_columns:
        return False
    return {*id_texts(ids.to_pylist())} <= {
        f"{cell:.15g}" for cell in rows.rows_at(np.arange(1))[0]
    }


def _training_matrix(source: Any, ids: pa.Array, options: Options) -> Dataset | None:
    """The data read as for training, if it is a square matrix of the items with these ids."""
    try:
        matrix, info = _square(_matrix(source, True, options), options)
    except InputError:
        return None
    same_ids = info is None or not positions_of(info.ids, ids).null_count
    # New items can be as many as the old ones, but they are not at zero from them.
    is_same = len(matrix) == len(ids) and same_ids and starts_with_zero_diagonal(matrix)
    return Dissimilarities.of(matrix, info) if is_same else None


def _with_absent_columns(rows: Dataset, ids: Sequence[str], absent: float) -> Dataset:
    cells = pd.DataFrame(rows.rows_at(np.arange(len(rows))), columns=rows.columns)
    cells = cells.reindex(columns=ids, fill_value=absent)
    return matrix_of(cells.to_numpy(), rows.item_info(), ids)


def _square(matrix: Dataset, options: Options) -> tuple[Dataset, RowInfo | None]:
    """The matrix with its columns in the order of its rows, and the ids of its items."""
    info = None if matrix.info is None else matrix.item_info()
    rows, columns = () if info is None else id_texts(info.ids.to_pylist()), matrix.columns or ()
    require_unique(pa.array(rows, pa.string()), "rows")
    require_unique(pa.array(columns, pa.string()), "columns")
    if rows and columns and set(rows) != set(columns):
        if _only_counts(columns) or list(map(_plain, rows)) == list(map(_plain, columns)):
            columns = ()
        elif _only_counts(rows):
            info, rows = None, ()
    unmatched = _unmatched(rows, columns) if rows and columns else ""
    if matrix.n_rows != matrix.n_columns:
        if not unmatched:  # A cell that is no number may be why, as in a table of measurements.
            checked_rows(matrix, np.arange(matrix.n_columns)).blocks.first()
        raise InputError(
            f"the matrix is not square: it has {matrix.n_rows:,} rows and "
            f"{matrix.n_columns:,} columns{unmatched}"
        )
    if unmatched:
        raise InputError(f"the rows and the columns of the matrix name different items{unmatched}")
    if rows and columns and rows != columns:
        matrix = matrix.take_columns(positions_of(pa.array(rows), pa.array(columns)).to_numpy())
    if rule := options.get("symmetrize"):
        cells = Dissimilarities.of(matrix, None).to_numpy()
        matrix = replace(matrix_of(_SYMMETRIZE[rule](cells, cells.T)), skipped=matrix.skipped)
    return matrix, with_ids(columns) if info is None and columns else info


def _only_counts(names: tuple[str, ...]) -> bool:
    """Whether these are what pandas or R write for want of names: 0, 1, 2 or V1, V2, V3."""
    return any(
        names == tuple(f"{prefix}{first + at}" for at in range(len(names)))
        for prefix, first in (("", 0), ("", 1), ("V", 1), ("X", 1))
    )


def _plain(name: str) -> str:
    """A name without what R changes in a header, where "1st site" becomes "X1st.site"."""
    return re.sub(r"^X(?=[\W\d_])|[\W_]", "", name).casefold()


def _unmatched(row_names: Sequence[str], column_names: Sequence[str]) -> str:
    rows, columns = set(row_names), set(column_names)
    lacking = {
        "column": [name for name in row_names if name not in columns],
        "row": [name for name in column_names if name not in rows],
    }
    return "".join(
        f"; no {what} for {listed(names, 3)}" for what, names in lacking.items() if names
    )


def _matrix(source: Any, square: bool, options: Options) -> Dataset:
    """A matrix of any shape, with the names of its rows and columns if the source has them."""
    if isinstance(source, Dataset):
        return source
    if isinstance(source, str | PathLike):
        files = find_files(source)
        with naming(name_of_files(files)):
            return _from_files(files, square, options)
    if isinstance(source, pd.Series) and not square:
        source = source.to_frame().T
    is_wide = isinstance(source, pd.DataFrame) and source.shape[1] > 3
    if is_wide and all(kind.kind in "if" for kind in source.dtypes):
        return _from_numeric_frame(source)
    if is_frame(source):
        return _from_table(table_of_frame(source), square, options)
    return _from_array(source, square)


def _from_files(files: list[File], square: bool, options: Options) -> Dataset:
    kind, layout = format_of(files, of_matrix=True), options.get("layout")
    if kind.table:
        table = kind.table(files, options)
        return _from_table(table, square, options, _is_whole_run(files, square))
    if len(files) > 1:
        raise InputError(f"it means {len(files):,} files; only Parquet may be in several")
    reader = phylip.read_matrix if layout == "phylip" else kind.matrix
    if reader and (layout in (None, "phylip") or not kind.sheet):
        return _matrix(reader(files[0], square, options), square, options)
    if kind.sheet is None:
        raise InputError("it holds sequences or other items, not dissimilarities; name a metric")
    is_guided = layout or "value" in options or FILE_OPTIONS.keys() & options.keys()
    if kind.name == "text" and not is_guided and (matrix := plain_square(files[0])) is not None:
        return matrix
    table = matrix_table(kind.sheet(files[0], options), square, options)
    return _from_table(table, square, options)


def _is_whole_run(files: list[File], required: bool) -> bool:
    """Whether these are all the files of one run of `Dissimilarities.to_parquet`."""
    names = [PurePosixPath(file.path).name for file in files]
    if not (match := PART_NAME.fullmatch(names[0])):
        return False
    n_parts = int(match[2])
    if len(names) < n_parts and required:
        present = set(names)
        expected = (part_name(number, n_parts) for number in range(1, n_parts + 1))
        raise InputError(
            f"the matrix in {PurePosixPath(files[0].path).parent} is incomplete: it has "
            f"{len(names):,} of {n_parts:,} files, and lacks "
            f"{next(name for name in expected if name not in present)}; compute it again"
        )
    return len(names) == n_parts


def _from_array(data: Any, square: bool) -> Dataset:
    """Only a ``square`` matrix can be condensed."""
    if comes_from(data, "scipy.sparse"):
        raise InputError(
            "a sparse matrix leaves most dissimilarities out; give all of them, "
            "or the items and a metric"
        )
    if comes_from(data, "dask.array") and data.ndim == 2:
        array = with_known_shape(data)
        check_shape_and_kind(array)
        heights = tuple(stop - first for first, stop in row_spans(*array.shape))
        return Dataset.like(from_array(array.rechunk((heights, -1)), None))
    values = as_array(data)
    is_list = values.ndim == 1 and len(values) > 0
    if is_list and values.dtype.kind in "OSU" and not isinstance(values[0], Real):
        raise InputError(
            "dissimilarities must be a matrix of numbers; "
            "for items such as strings or sequences, name a metric"
        )
    return matrix_of(as_matrix(_expanded(values) if values.ndim == 1 and square else values))


def _expanded(values: np.ndarray) -> np.ndarray:
    """The square matrix whose upper triangle SciPy's ``pdist`` lists."""
    n_items = (1 + math.isqrt(1 + 8 * len(values))) // 2
    if not len(values) or math.comb(n_items, 2) != len(values):
        raise InputError(
            f"{len(values):,} dissimilarities are no condensed matrix: {n_items:,} items have "
            f"{math.comb(n_items, 2):,} pairs and {n_items + 1:,} have "
            f"{math.comb(n_items + 1, 2):,}"
        )
    from scipy.spatial.distance import squareform

    job = f"the square matrix of {n_items:,} items"
    require_memory(values.itemsize * n_items**2, job, "a square .npy file is read in blocks")
    return squareform(values, checks=False)


def _from_numeric_frame(frame: pd.DataFrame) -> Dataset:
    """As `_from_table` would, without taking thousands of columns apart."""
    rows, columns = (None if axis.equals(pd.RangeIndex(len(axis))) else axis for axis in frame.axes)
    # Numbers that merely count the rows are ids all the same when the columns repeat them.
    if (rows is None) != (columns is None) and set(frame.index) == set(frame.columns):
        rows, columns = frame.axes
    values = frame.to_numpy(na_value=np.nan) if frame.dtypes.nunique() > 1 else frame.to_numpy()
    return matrix_of(as_matrix(values), None if rows is None else with_ids(rows), columns)


def _from_table(
    table: Table, square: bool, options: Options, is_whole_run: bool = False
) -> Dataset:
    """A list of pairs, or a row an item with its dissimilarities as one list or as many columns."""
    own = [column for column in table.schema if table.aside.get(column.name) != "partition key"]
    index = [c.name for c in own if table.aside.get(c.name) == "index" or c.name == ROW_NAMES]
    lists = [c.name for c in own if is_vector(c.type)]
    layout, skipped = options.get("layout"), table.skipped
    if not lists and layout in (None, "pairs"):
        matrix = matrix_of_pairs(table, [c.name for c in own], index, square, options)
        if matrix is not None:
            return replace(matrix, skipped=skipped)
    if layout == "pairs" or len(lists) > 1:
        raise InputError(
            "a list of pairs has two names and a number in each row, "
            "and a matrix has at most one list"
        )

    id_columns = _id_columns(table, own, index)
    numbers = lists or [c.name for c in own if c.name not in id_columns]
    if not numbers:
        raise InputError("it holds no dissimilarities; if it holds items, name a metric")
    features, info, names = features_of(table, numbers), None, None
    if id_columns:
        info = with_ids(table.to_arrow(id_columns[:1])[0].to_pylist())
    if table.named and not lists:
        names = numbers
    elif info and is_whole_run:
        names = info.ids.to_pylist()
    if table.lazy:
        return Dataset(
            blocks=with_first_rows(table.parts, table.part_rows).map(_block_of_part, features),
            block_rows=table.part_rows,
            n_columns=len(features.names),
            columns=None if names is None else id_texts(names),
            info=None if info is None else info.split(table.part_rows),
            lazy=True,
            cell_bytes=np.dtype(features.dtype).itemsize,
        )
    values = features.read(table.parts.first())
    is_one_line = layout is None and info is None and 1 in values.shape and values.any()
    if square and (layout == "condensed" or is_one_line):
        return replace(matrix_of(_expanded(values.ravel())), skipped=skipped)
    values = _with_both_halves(values) if square else values
    return replace(matrix_of(values, info, names), skipped=skipped)


def _id_columns(table: Table, columns: list[pa.Field], index: list[str]) -> list[str]:
    """The columns that could name the rows, the likeliest first."""
    # Text among numbers is a stray word. The first column may be names that look like numbers.
    texts = [column.name for column in columns if column.type == pa.string()]
    if texts:
        seen = table.first_rows(texts)
        texts = [name for name in texts if mostly_words(seen[name], name == columns[0].name)]
    called_id = [column.name for column in columns if column.name.casefold() == "id"]
    return [*called_id, *sorted(texts, key=lambda name: name not in index), *index]


def _block_of_part(job: tuple[Part, int], features: Features) -> Block:
    return Block(features.read(job[0]), job[1])


def _with_both_halves(values: np.ndarray) -> np.ndarray:
    """Mirror a matrix of which one half is left blank."""
    if values.shape[0] == values.shape[1] and (blank := np.isnan(values)).any():
        below = np.tri(len(values), k=-1, dtype=bool)
        for half in (below, below.T):
            if blank[half].all():
                values[half] = values.T[half]
        if blank.diagonal().all():
            np.fill_diagonal(values, 0)
    return values
