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

from graphsom.data.dataset import Block, Dataset, RowInfo, comes_from, with_first_rows
from graphsom.data.dissimilarities import (
    ROUNDING,
    Dissimilarities,
    checked_rows,
    checked_square,
    filled_matrix,
    matrix_of,
    row_spans,
    starts_with_zero_diagonal,
)
from graphsom.data.items import Items
from graphsom.data.labels import id_texts, positions_of, require_unique, with_ids
from graphsom.data.schema import ROW_NAMES, Schema
from graphsom.engine import require_memory
from graphsom.engine.folders import PART_NAME, part_name
from graphsom.errors import InputError, listed, quoted
from graphsom.io.columns import Request, own_names
from graphsom.io.files import File, FileOptions, Options, find_files, is_path, name_of_files, naming
from graphsom.io.formats import phylip
from graphsom.io.formats.registry import format_of
from graphsom.io.grid import matrix_table
from graphsom.io.metadata import described
from graphsom.io.numbers import is_number_like
from graphsom.io.table import (
    Features,
    Part,
    Table,
    as_numbers,
    can_name,
    columns_of,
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

_WIDEST_LIST = 20
_SYMMETRIZE: dict[str, Callable[..., np.ndarray]] = {
    "mean": lambda a, b: (a + b) / 2,
    "min": np.minimum,
    "max": np.maximum,
}
_KEYWORDS = ("layout", "value", "absent", "symmetrize")


def read_dissimilarities(
    source: Any,
    *,
    ids: Collection[Any] | None = None,
    label: str | Collection[Any] | None = None,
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
    how = dict(zip(_KEYWORDS, (layout, value, absent, symmetrize), strict=True))
    request = Request.of(None, options, label=label, metadata=metadata, **how)
    matrix, info = _square(_matrix(source, True, request.keywords), request.keywords)
    if not (ids is None and label is None and metadata is None):
        info = described(info or RowInfo.numbered(0, len(matrix)), ids, request.keywords)
    square = Dissimilarities.of(matrix, info)
    if isinstance(source, Dissimilarities):
        return replace(square, on_disk=source.on_disk)
    roles = {name: each for name, each in request.lasting_options().items() if name != "layout"}
    return checked_square(replace(square, on_disk=is_path(source), roles=roles))


def read_for_map(source: Any, schema: Schema, keywords: dict[str, Any]) -> Dataset:
    """The matrix to train on; or for a fitted map, a row for each new item.

    A fitted map also takes its training matrix again, in any form.
    """
    if isinstance(source, Items):
        raise InputError("items need a metric, such as metric='edit', and it is not given")
    if schema.training_ids is None:
        return (
            source
            if isinstance(source, Dissimilarities)
            else read_dissimilarities(source, **keywords)
        )
    if isinstance(source, Dataset):
        return source
    ids, keywords = schema.training_ids, Request.of(None, {}, **keywords).keywords
    try:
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
    return matrix_of(
        cells.reindex(columns=ids, fill_value=absent).to_numpy(), rows.item_info(), ids
    )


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
    if (
        isinstance(source, pd.DataFrame)
        and source.shape[1] > 3
        and all(kind.kind in "if" for kind in source.dtypes)
    ):
        return _from_numeric_frame(source)
    if is_frame(source):
        return _from_table(table_of_frame(source), square, options)
    return _from_array(source, square)


def _from_files(files: list[File], square: bool, options: Options) -> Dataset:
    kind, layout = format_of(files, of_matrix=True), options.get("layout")
    if kind.table:
        return _from_table(
            kind.table(files, options), square, options, _is_whole_run(files, square)
        )
    if len(files) > 1:
        raise InputError(f"it means {len(files):,} files; only Parquet may be in several")
    reader = phylip.read_matrix if layout == "phylip" else kind.matrix
    if reader and (layout in (None, "phylip") or not kind.sheet):
        return _matrix(reader(files[0], square, options), square, options)
    if kind.sheet is None:
        raise InputError("it holds sequences or other items, not dissimilarities; name a metric")
    return _from_table(
        matrix_table(kind.sheet(files[0], options), square, options), square, options
    )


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
        rows = from_array(
            array.rechunk((tuple(b - a for a, b in row_spans(*array.shape)), -1)), None
        )
        return Dataset.like(rows)
    values = as_array(data)
    if (
        values.ndim == 1
        and values.dtype.kind in "OSU"
        and len(values)
        and not isinstance(values[0], Real)
    ):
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
    values = as_matrix(
        frame.to_numpy(na_value=np.nan) if frame.dtypes.nunique() > 1 else frame.to_numpy()
    )
    return matrix_of(values, None if rows is None else with_ids(rows), columns)


def _from_table(
    table: Table, square: bool, options: Options, is_whole_run: bool = False
) -> Dataset:
    """A list of pairs, or a row an item with its dissimilarities as one list or as many columns."""
    own = [column for column in table.schema if table.aside.get(column.name) != "partition key"]
    index = [c.name for c in own if table.aside.get(c.name) == "index" or c.name == ROW_NAMES]
    lists = [c.name for c in own if is_vector(c.type)]
    layout, skipped = options.get("layout"), table.skipped or {}
    if not lists and len(own) <= _WIDEST_LIST and layout in (None, "pairs"):
        rows = table.to_arrow()
        if pair_columns := _pair_columns(
            rows, [c.name for c in own], index, square, table, options
        ):
            values = as_numbers(rows[pair_columns[2]], pair_columns[2], table.parts.first().place)
            ends = rows.select(pair_columns[:2])
            if not table.lazy and table.skipped is not None:  # In a text file, names are text.
                ends = ends.cast(pa.schema((name, pa.string()) for name in ends.column_names))
            firsts, seconds = ends.to_pandas().to_numpy().T
            return replace(_from_pairs(firsts, seconds, values, square, options), skipped=skipped)
    if layout == "pairs" or len(lists) > 1:
        raise InputError(
            "a list of pairs has two names and a number in each row, "
            "and a matrix has at most one list"
        )
    # Text among numbers is a stray word. The first column may be names that look like numbers.
    texts = [c.name for c in own if c.type == pa.string()]
    seen = table.first_rows(texts) if texts else None
    texts = [name for name in texts if seen and _mostly_words(seen[name], name == own[0].name)]
    naming_rows = [
        *(c.name for c in own if c.name.casefold() == "id"),
        *sorted(texts, key=lambda name: name not in index),
        *index,
    ]
    numbers = lists or [c.name for c in own if c.name not in naming_rows]
    if not numbers:
        raise InputError("it holds no dissimilarities; if it holds items, name a metric")
    features, info = Features.of(table, numbers), None
    if naming_rows:
        info = with_ids(
            pa.concat_tables(table.parts.map(columns_of, naming_rows[:1]).gather())[0].to_pylist()
        )
    names = (
        numbers
        if table.named and not lists
        else info.ids.to_pylist()
        if info and is_whole_run
        else None
    )
    if table.lazy:
        blocks = with_first_rows(table.parts, table.part_rows).map(_block_of_part, features)
        return Dataset(
            blocks=blocks,
            block_rows=table.part_rows,
            n_columns=len(features.names),
            columns=None if names is None else id_texts(names),
            info=None if info is None else info.split(table.part_rows),
            lazy=True,
            cell_bytes=np.dtype(features.dtype).itemsize,
        )
    values = features.read(table.parts.first())
    if square and (
        layout == "condensed"
        or (layout is None and info is None and 1 in values.shape and values.any())
    ):
        return replace(matrix_of(_expanded(values.ravel())), skipped=skipped)
    return replace(
        matrix_of(_with_both_halves(values) if square else values, info, names), skipped=skipped
    )


def _mostly_words(column: pa.ChunkedArray, or_digits: bool = False) -> bool:
    cells = [cell for cell in column[:100].to_pylist() if cell]
    return 2 * sum(is_number_like(c) and not (or_digits and c.isdecimal()) for c in cells) < len(
        cells
    )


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


def _pair_columns(
    rows: pa.Table, names: list[str], index: list[str], square: bool, table: Table, options: Options
) -> list[str]:
    """The columns of two names and a dissimilarity, if the rows are a list of pairs."""
    words = [n for n in names if rows[n].type == pa.string() and _mostly_words(rows[n])]
    numbers = [n for n in names if n not in words and n not in index]
    is_given = options.get("layout") == "pairs" or "value" in options
    if len(words) < 2:
        numbers = [n for n in names if n not in index or n in words]
        pairs = {
            frozenset(map(str, pair))
            for pair in zip(*rows.select(numbers[:2]).to_pydict().values(), strict=True)
        }
        # With up to four rows this is a matrix of three items, unless it names their three pairs.
        is_list = len(rows) > 4 or (
            len(rows) == len(pairs) == len(set().union(*pairs)) == 3 and min(map(len, pairs)) == 2
        )
        are_names = len(numbers) == 3 and all(can_name(rows[n].type) for n in numbers[:2])
        if not (is_given or (square and are_names and is_list)) or len(numbers) < 3:
            return []
        words, numbers = numbers[:2], numbers[2:]
    if "value" in options:
        return [*words[:2], *own_names([options["value"]], table)]
    # Mash writes the distance, its p-value, and the shared hashes as 700/1000.
    is_mash = len(names) == 5 and re.fullmatch(r"\d+/\d+", str(rows[names[4]][0]))
    if len(numbers) == 1 or is_mash:
        return [*words[:2], numbers[0]]
    if numbers and (is_given or len(rows[words[0]].unique()) < len(rows)):
        raise InputError(
            f"it lists pairs with {len(numbers)} columns of numbers, {listed(numbers)}; "
            "name the dissimilarity as value= (--value)"
        )
    return []


def _from_pairs(
    firsts: np.ndarray, seconds: np.ndarray, values: np.ndarray, square: bool, options: Options
) -> Dataset:
    """The matrix of some pairs, with the items in order of first appearance.

    In a square matrix, a pair may be listed in one direction or in both.
    """
    if len(nameless := np.flatnonzero(pd.isna(firsts) | pd.isna(seconds))):
        raise InputError(f"pair {nameless[0] + 1} of the list lacks a name")
    if firsts.dtype == object:
        firsts, seconds = firsts.astype(str), seconds.astype(str)
    if square:
        codes, row_ids = pd.factorize(np.column_stack([firsts, seconds]).ravel())
        rows, columns, column_ids = codes[0::2], codes[1::2], row_ids
        if "absent" not in options:
            _require_every_pair(rows, columns, row_ids)
    else:
        (rows, row_ids), (columns, column_ids) = pd.factorize(firsts), pd.factorize(seconds)
    cells = filled_matrix(len(row_ids), len(column_ids), options.get("absent", np.nan))
    if square:
        np.fill_diagonal(cells, 0)
        # The mirror image goes in first, so that a pair listed both ways keeps both values.
        cells[columns, rows] = values
    cells[rows, columns] = values
    entered = cells[rows, columns]
    for at in np.flatnonzero(~np.isclose(entered, values, rtol=ROUNDING, atol=0, equal_nan=True))[
        :1
    ]:
        raise InputError(
            f"the pair {quoted(firsts[at])} and {quoted(seconds[at])} is listed twice, "
            f"at {values[at]:g} and at {entered[at]:g}"
        )
    return matrix_of(cells, with_ids(row_ids), column_ids)


def _require_every_pair(firsts: np.ndarray, seconds: np.ndarray, ids: np.ndarray) -> None:
    # Counted without a square array, which a short list of many names would not fit.
    n_items = len(ids)
    lower, upper = np.sort([firsts, seconds], axis=0)
    lower, upper = np.divmod(np.unique((lower * n_items + upper)[lower != upper]), n_items)
    n_pairs = math.comb(n_items, 2)
    if len(lower) < n_pairs:
        partners = np.bincount(np.concatenate([lower, upper]), minlength=n_items)
        item = np.argmax(partners < n_items - 1)
        known = np.concatenate([[item], upper[lower == item], lower[upper == item]])
        other = np.setdiff1d(np.arange(n_items), known)[0]
        raise InputError(
            f"the list is missing {n_pairs - len(lower):,} of the {n_pairs:,} pairs of its "
            f"{n_items:,} items, such as {quoted(ids[item])} and {quoted(ids[other])}; "
            "absent= (--absent) gives them a value"
        )
