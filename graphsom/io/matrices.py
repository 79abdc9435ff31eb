"""Matrices of dissimilarities: square, triangular, condensed, or a list of pairs."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from numbers import Real
from os import PathLike
from pathlib import PurePosixPath
from typing import Literal, Unpack

import numpy as np
import pandas as pd
import pyarrow as pa

from graphsom.data.dataset import Block, Dataset, with_first_rows
from graphsom.data.dissimilarities import (
    ROUNDING,
    Dissimilarities,
    checked_rows,
    checked_square,
    matrix_of,
    row_spans,
)
from graphsom.data.items import Items
from graphsom.data.labels import id_texts, positions_of, require_unique, with_ids
from graphsom.data.schema import ROW_NAMES, Schema
from graphsom.engine import require_memory
from graphsom.engine.folders import PART_NAME, part_name
from graphsom.errors import InputError, listed
from graphsom.io.arrays import as_array, as_matrix, vectors_of_array, with_known_shape
from graphsom.io.features import Features, features_of
from graphsom.io.files import File, FileOptions, find_files, name_of_files, naming, with_sources
from graphsom.io.formats import phylip
from graphsom.io.formats.registry import format_of
from graphsom.io.matrix_sheet import matrix_table, plain_square
from graphsom.io.metadata import described
from graphsom.io.numbers import mostly_words
from graphsom.io.options import FILE_OPTIONS, checked, stored_options
from graphsom.io.pairs import matrix_of_pairs
from graphsom.io.table import Part, Table, comes_from, is_frame, is_vector, table_of_frame
from graphsom.typing import DataLike, FrameLike, LabelsLike, MatrixLike, Paths, TableLike


def read_dissimilarities(
    source: TableLike,
    *,
    ids: Collection[object] | None = None,
    label: str | LabelsLike | None = None,
    metadata: Paths | FrameLike | None = None,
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
    how = {"layout": layout, "value": value, "absent": absent, "symmetrize": symmetrize}
    roles = {"ids": ids, "label": label, "metadata": metadata, **how, **options}
    return _dissimilarities(source, checked(Schema("matrix", roles=roles)))


def _dissimilarities(source: DataLike, schema: Schema) -> Dissimilarities:
    matrix = with_sources(_square(source, schema), source)
    if schema.roles.keys() & {"ids", "label", "metadata"}:
        matrix = Dissimilarities.of(matrix, described(matrix.item_info(), schema))
    if isinstance(source, Dissimilarities):
        return matrix
    roles = {name: each for name, each in stored_options(schema).items() if name != "layout"}
    return checked_square(replace(matrix, roles=roles))


def matrix_for_map(source: DataLike, schema: Schema) -> Dataset:
    """The matrix to train on; or for a fitted map, a row for each new item.

    A fitted map also takes its training matrix again, in any form.
    """
    if isinstance(source, Items):
        raise InputError("items need a metric, such as metric='edit', and it is not given")
    ids = schema.training_ids
    if isinstance(source, Dissimilarities if ids is None else Dataset):
        return source
    if ids is None:
        return _dissimilarities(source, checked(schema))
    schema, names, positions = checked(schema), ids.to_pylist(), [*range(len(ids))]
    is_shuffled = names != positions and {*names} == {*positions}
    if is_shuffled and isinstance(source, pd.DataFrame) and _is_numbered(source.columns):
        raise InputError(
            "the columns 0, 1, 2 may be positions or the map's ids, which are in another order; "
            "pass .to_numpy() to match them by position, or .rename(columns=str) by id"
        )
    try:
        rows = _matrix(source, False, schema)
    except InputError:
        is_one_row = getattr(source, "shape", None) == (len(ids),)
        if is_one_row or (training := _training_matrix(source, ids, schema)) is None:
            raise
        return training
    # What stays on disk has all its cells, and only its names may need mending.
    again = source if rows.blocks.in_memory else rows
    is_one_item = rows.n_rows == 1 and rows.n_columns == len(ids)
    if not is_one_item and (training := _training_matrix(again, ids, schema)):
        return training
    if not (rows.columns and "absent" in schema.roles):
        return rows
    cells = pd.DataFrame(rows.rows_at(np.arange(len(rows))), columns=rows.columns)
    cells = cells.reindex(columns=id_texts(names), fill_value=schema.roles["absent"])
    return matrix_of(cells.to_numpy(), rows.item_info(), names)


def _training_matrix(source: DataLike, ids: pa.Array, schema: Schema) -> Dataset | None:
    """The data read as for training, if it is a square matrix of the items with these ids."""
    try:
        matrix = _square(source, schema)
    except InputError:
        return None
    has_others = matrix.info and positions_of(matrix.item_info().ids, ids).null_count
    if len(matrix) != len(ids) or has_others:
        return None
    # New items can be as many as the old ones, but they are not at zero from them.
    return matrix if matrix.blocks.map(_has_zero_diagonal).first() else None


def _has_zero_diagonal(block: Block) -> bool:
    return not (np.abs(block.values.diagonal()) > ROUNDING * block.values.max()).any()


def _square(source: DataLike, schema: Schema) -> Dissimilarities:
    """A square matrix with its columns in the order of its rows. Its cells are not yet checked."""
    matrix = _matrix(source, True, schema)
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
    if rule := schema.roles.get("symmetrize"):
        cells = Dissimilarities.of(matrix, None).to_numpy()
        extreme = np.minimum if rule == "min" else np.maximum
        both = (cells + cells.T) / 2 if rule == "mean" else extreme(cells, cells.T)
        matrix = replace(matrix_of(both), skipped=matrix.skipped)
    return Dissimilarities.of(matrix, with_ids(columns) if info is None and columns else info)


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
    no_column = listed([name for name in row_names if name not in columns], 3)
    no_row = listed([name for name in column_names if name not in rows], 3)
    lacking = {"column": no_column, "row": no_row}
    return "".join(f"; no {what} for {names}" for what, names in lacking.items() if names)


def _matrix(source: DataLike, square: bool, schema: Schema) -> Dataset:
    """A matrix of any shape, with the names of its rows and columns if the source has them."""
    if isinstance(source, Dataset):
        return source
    if isinstance(source, str | PathLike):
        files = find_files(source)
        with naming(name_of_files(files)):
            return _from_files(files, square, schema)
    if isinstance(source, pd.Series) and not square:
        source = source.to_frame().T
    elif isinstance(source, pd.Series) and source.index.nlevels == 2:  # A list of pairs.
        source = source.reset_index(allow_duplicates=True)
    kinds = [each.kind for each in source.dtypes] if isinstance(source, pd.DataFrame) else []
    if len(kinds) > 3 and {*kinds} <= {"i", "f"}:
        return _from_numeric_frame(source)
    if is_frame(source):
        return _from_table(table_of_frame(source), square, schema)
    return _from_array(source, square)


def _from_files(files: list[File], square: bool, schema: Schema) -> Dataset:
    kind, layout = format_of(files, of_matrix=True), schema.roles.get("layout")
    if not kind.matrix and kind.rows and isinstance(table := kind.rows(files, schema), Table):
        return _from_table(table, square, schema, _is_whole_run(files, square))
    if len(files) > 1:
        raise InputError(f"it means {len(files):,} files; only Parquet may be in several")
    reader = phylip.read_matrix if layout == "phylip" else kind.matrix
    if reader and (layout in (None, "phylip") or not kind.sheet):
        return _matrix(reader(files[0], square, schema.roles), square, schema)
    if kind.sheet is None:
        raise InputError("it holds sequences or other items, not dissimilarities; name a metric")
    is_guided = schema.roles.keys() & {"layout", "value", *FILE_OPTIONS}
    if kind.name == "text" and not is_guided and (matrix := plain_square(files[0])) is not None:
        return matrix
    known_ids = id_texts(schema.training_ids or ())
    table = matrix_table(kind.sheet(files[0], schema.roles), schema, square, known_ids)
    return replace(_from_table(table, square, schema), skipped=table.skipped)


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


def _from_array(data: MatrixLike, square: bool) -> Dataset:
    """Only a ``square`` matrix can be condensed."""
    if comes_from(data, "scipy.sparse"):
        raise InputError(
            "a sparse matrix leaves most dissimilarities out; give all of them, "
            "or the items and a metric"
        )
    data = with_known_shape(data) if comes_from(data, "dask.array") else data
    if comes_from(data, "dask.array") and data.ndim == 2 and data.size:
        heights = tuple(stop - first for first, stop in row_spans(*data.shape))
        return Dataset.like(vectors_of_array(data.rechunk((heights, -1))))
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
    rows, columns = (None if _is_numbered(axis) else axis for axis in frame.axes)
    # Numbers that merely count the rows are ids all the same when the columns repeat them.
    if (rows is None) != (columns is None) and set(frame.index) == set(frame.columns):
        rows, columns = frame.axes
    values = frame.to_numpy(na_value=np.nan) if frame.dtypes.nunique() > 1 else frame.to_numpy()
    return matrix_of(as_matrix(values), None if rows is None else with_ids(rows), columns)


def _is_numbered(axis: pd.Index) -> bool:
    return axis.equals(pd.RangeIndex(len(axis)))


def _from_table(table: Table, square: bool, schema: Schema, is_whole_run: bool = False) -> Dataset:
    """A list of pairs, or a row an item with its dissimilarities as one list or as many columns."""
    own = [name for name in table.types if table.aside.get(name) != "partition key"]
    index = [name for name in own if table.aside.get(name) == "index" or name == ROW_NAMES]
    lists = [name for name in own if is_vector(table.types[name])]
    layout = schema.roles.get("layout")
    may_be_pairs = not lists and layout in (None, "pairs")
    if may_be_pairs and (matrix := matrix_of_pairs(table, own, index, square, schema.roles)):
        return matrix
    if layout == "pairs" or len(lists) > 1:
        raise InputError(
            "a list of pairs has two names and a number in each row, "
            "and a matrix has at most one list"
        )

    id_columns = _id_columns(table, own, index)
    numbers = lists or [name for name in own if name not in id_columns]
    if not numbers:
        raise InputError("it holds no dissimilarities; if it holds items, name a metric")
    features, info, names = features_of(table, schema, numbers), None, None
    if id_columns:
        ids = table.to_arrow(id_columns[:1])[0].to_pylist()
        # In a text file, names are text.
        info = with_ids(map(str, ids) if table.from_file and not table.lazy else ids)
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
            cell_bytes=features.dtype.itemsize,
        )
    values = features.read(table.parts.first())
    is_one_line = layout is None and info is None and 1 in values.shape and values.any()
    if square and (layout == "condensed" or is_one_line):
        return matrix_of(_expanded(values.ravel()))
    return matrix_of(_with_both_halves(values) if square else values, info, names)


def _id_columns(table: Table, names: list[str], index: list[str]) -> list[str]:
    """The columns that could name the rows, the likeliest first."""
    # Text among numbers is a stray word. The first column may be names that look like numbers.
    readable = table.readable
    texts = [name for name in names if readable.get(name) == pa.string()]
    if texts:
        seen = table.parts.map(Part.columns, texts).first()
        texts = [name for name in texts if mostly_words(seen[name], name == names[0])]
    called_id = [name for name in names if name.casefold() == "id"]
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
