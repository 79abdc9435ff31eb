"""Rows of numbers, from an array, a table or files."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

import numpy as np
from numpy.typing import ArrayLike

from graphsom.data.categories import indicators_of
from graphsom.data.dataset import (
    Block,
    Data,
    Place,
    RowInfo,
    check_values,
    dense,
    row_number,
    with_first_rows,
)
from graphsom.data.labels import check_weights
from graphsom.data.schema import ROW_NAMES, check_width
from graphsom.data.vectors import Rows, Vectors
from graphsom.engine import Partitions
from graphsom.errors import InputError
from graphsom.io.columns import Request, missing_numbers, select
from graphsom.io.fields import gaps_in, is_field, joined_in_time, unfolded
from graphsom.io.files import Arrays, FileOptions, find_files, is_path, naming_path, noting_sources
from graphsom.io.formats.cells import MatrixPart, table_of_anndata
from graphsom.io.formats.netcdf import variable_of
from graphsom.io.formats.registry import format_of, table_of_files
from graphsom.io.metadata import InfoColumns
from graphsom.io.table import (
    Features,
    Part,
    Table,
    as_numbers,
    column_of,
    columns_of,
    comes_from,
    is_frame,
    refuse_empty_cells,
    table_of_frame,
)

if TYPE_CHECKING:
    import dask.array as da
    import xarray
    from scipy.sparse import csr_array, sparray

_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))

R = TypeVar("R", bound=Rows)


@noting_sources
def read_vectors(
    source: Any,
    columns: Sequence[str] | None = None,
    *,
    id: str | None = None,
    label: str | None = None,
    metadata: Any = None,
    weight: str | None = None,
    optional: Sequence[str] = (),
    **options: Unpack[FileOptions],
) -> Vectors:
    """Read rows of numbers from files, a table or an array.

    Parameters
    ----------
    source
        A file, folder, glob, zip archive or fsspec URL; a data frame of any library; an AnnData;
        an xarray field; or a NumPy, SciPy or Dask array. Parquet and Dask stay lazy.
    columns
        The columns of measurements. By default, the numeric ones that are not named like an id,
        a label, a counter or a date. A text or categorical column that is named here becomes an
        indicator for each of its categories, such as ``island=Dream``.
    id
        The column that names each row. By default one that is named so, or else the index.
    label
        The column, of the data or of ``metadata``, with each row's class.
    metadata
        Which other columns to keep, by default all; or a file or table to join by id.
    weight
        The column with each row's weight in training.
    optional
        Which of "id", "label" and "metadata" the data may lack.
    **options
        The `FileOptions`, such as ``header``, ``encoding`` and ``missing``.

    Returns
    -------
    Vectors
        Its ``left_out`` and ``skipped`` say which columns and lines were not used, and why.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"id": ["a", "b"], "x": [0.5, 1.5], "kind": ["cat", "dog"]})
    >>> vectors = read_vectors(table, label="kind")
    >>> vectors.columns, vectors.left_out
    (('x',), {'id': 'id', 'kind': 'label'})
    """
    roles = {"id": id, "label": label, "weight": weight, "metadata": metadata}
    request = Request.of(columns, options, **roles, optional=optional)
    opened = open_source(source, request)
    if isinstance(opened, Table):
        return with_missing_as_nan(vectors_of_table(opened, request), request)
    if is_field(opened):
        with naming_path(source):
            return vectors_of_field(opened, request)
    request.refuse_roles("a data set" if isinstance(opened, Data) else "an array")
    if isinstance(opened, Arrays):
        for name, array in zip(opened.names, opened.arrays, strict=True):
            if array.ndim != 2 or array.shape[1:] != opened.arrays[0].shape[1:]:
                raise InputError(
                    f"{name} has shape {array.shape}; every file must hold rows of one width"
                )
        if opened.info is not None:
            raise InputError(
                f"{opened.names[0]} is a sequence; read_sequences or 'fit time' reads such files"
            )
        opened = from_array(np.concatenate([*map(as_matrix, opened.arrays)]), opened.columns)
    if isinstance(opened, Vectors):
        opened = _with_gaps(opened) if opened.grid else opened  # It may be a choice of rows.
        return with_missing_as_nan(opened.with_columns(request.columns), request)
    if isinstance(opened, Data):
        raise InputError(f"vectors are needed here, and the data is {type(opened).__name__}")
    return with_missing_as_nan(from_array(opened, request.columns), request)


def open_source(source: Any, request: Request) -> Any:
    """A `Table`, `Arrays`, or else what was given: a data set, a field, or an array of any kind."""
    if isinstance(source, np.ndarray | Data):
        return source
    if is_frame(source):
        return table_of_frame(source)
    if comes_from(source, "anndata") and hasattr(source, "obs"):
        return table_of_anndata(source, request.keywords)
    if comes_from(source, "xarray"):
        if hasattr(source, "data_vars"):
            source = variable_of(source, request.keywords, "the Dataset")
        return source if is_field(source) else source.data
    if not is_path(source):
        return source
    files = find_files(source)
    # Recordings and samples of cells often lie beside a table that describes them.
    if not any(file.suffix in (".parquet", ".npy") for file in files):
        files = [file for file in files if file.suffix in (".wav", ".fcs")] or files
    kind, names = format_of(files), map(request.get, ("id", "sequence", "label", "tag"))
    as_text = [name for name in names if isinstance(name, str)]
    options = {**request.keywords, "as_text": as_text, "columns": request.columns}
    options["wanted"] = request.column_names
    if kind.fields:
        return open_source(joined_in_time(kind.fields(files, options)), request)
    if kind.arrays is None:
        return table_of_files(files, kind, options)
    found = kind.arrays(files, options)
    if found.info is None and found.audio is None and len(files) == 1:
        return found.arrays[0]
    return found


def with_missing_as_nan(data: R, request: Request) -> R:
    """The data with NaN for each number that ``missing=`` lists."""
    if not (codes := missing_numbers(request.keywords)):
        return data
    names = data.columns or ()
    indicators = {name for own in indicators_of(data.categories, names).values() for name in own}
    spared = [at for at, name in enumerate(names) if name in indicators]
    blocks = data.blocks.map(_with_nan_for, codes, spared)
    roles = {**data.roles, "missing": request.get("missing")}
    return replace(data, blocks=blocks if data.lazy else blocks.computed(), roles=roles)


def _with_nan_for(block: Block, codes: list[float], spared: list[int]) -> Block:
    values = dense(block.values)
    is_code = np.isin(values, np.array(codes, values.dtype))
    is_code[:, spared] = False
    has_missing = block.has_missing or bool(is_code.any())
    return replace(block, values=np.where(is_code, np.nan, values), has_missing=has_missing)


# Tables


def vectors_of_table(table: Table, request: Request) -> Vectors:
    """The rows of a table, which stay where they are if it is lazy."""
    chosen = select(table, request, "id")
    features, weight = chosen.features, chosen.weight
    if weight is not None and not any(table.parts.map(_weights, weight).map(np.any).gather()):
        raise InputError(f"every weight in column {weight!r} is zero")
    parts = with_first_rows(table.parts, table.part_rows)
    vectors = Vectors(
        blocks=parts.map(_block_of_part, features, weight),
        block_rows=table.part_rows,
        n_columns=len(features.names),
        info=parts.map(_info_of_part, chosen.key, chosen.info_columns),
        lazy=table.lazy,
        cell_bytes=np.dtype(features.dtype).itemsize,
        **chosen.fields,
    )
    return vectors if table.lazy else vectors.in_even_blocks()


def _block_of_part(job: tuple[Part, int], features: Features, weight: str | None) -> Block:
    part, first_row = job
    if isinstance(part, MatrixPart) and part.positions.keys() >= {*features.names}:
        values = as_matrix(part.take(features.names))  # Sparse columns stay sparse.
    else:
        values = features.read(part)
    weights = None if weight is None else _weights(part, weight)
    return Block(values, first_row, check_values(values, part.place, features.names), None, weights)


def _weights(part: Part, name: str) -> np.ndarray:
    weights = as_numbers(column_of(part, name), name, part.place)
    return check_weights(weights.astype(np.float64), part.place)


def _info_of_part(job: tuple[Part, int], key: str | None, info_columns: InfoColumns) -> RowInfo:
    part, first_row = job
    # Without an id column, a table has the numbers of its rows, by which labels may be paired.
    id_name = key or ROW_NAMES
    numbers = replace(RowInfo.numbered(first_row, first_row + len(part)), id_name=id_name)
    if key is None and info_columns == InfoColumns():
        return numbers
    rows = columns_of(part, list(dict.fromkeys([*info_columns.own, *filter(None, [key])])))
    if key is not None:
        refuse_empty_cells(rows[key], key, part.place)
    ids = numbers.ids if key is None else rows[key].combine_chunks()
    return info_columns.info(ids, id_name, rows)


# Fields


def vectors_of_field(field: xarray.DataArray, request: Request) -> Vectors:
    """A row for each time of a field, in the field's own order."""
    values, grid, info = unfolded(field, request)
    rows = from_array(values, request.columns)
    roles = request.options_to_store() | ({"variable": grid.name} if grid.name else {})
    if label := request.get("label"):
        roles |= {"label": label, "optional": ["label"]}
    return _with_gaps(replace(rows, info=info.split(rows.block_rows), grid=grid, roles=roles))


def _with_gaps(rows: Vectors) -> Vectors:
    """The rows of a field, marked so that no step is counted across a gap in their times."""
    blocks = rows.blocks.map(_block_with_gaps, gaps_in(rows.item_info().times))
    return replace(rows, blocks=blocks if rows.lazy else blocks.computed())


def _block_with_gaps(block: Block, gaps: np.ndarray) -> Block:
    own = gaps - block.first_row
    return replace(block, gaps=own[(own >= 0) & (own < len(block))])


# Arrays


def from_array(array: Any, columns: tuple[str, ...] | None) -> Vectors:
    """The rows of a NumPy, SciPy or Dask array, or of nested lists."""
    columns = columns and tuple(columns)
    if type(array) is np.ndarray or not comes_from(array, "dask.array"):
        values = as_matrix(array)
        check_width(values.shape[1], columns)
        return Vectors.of_array(values, columns=columns)
    array = with_known_shape(array)
    check_shape_and_kind(array)
    check_width(array.shape[1], columns)
    array = array.rechunk({0: "auto", 1: -1}) if len(array.chunks[1]) > 1 else array
    sizes = tuple(int(size) for size in array.chunks[0] if size)
    filled = array.to_delayed()[np.flatnonzero(array.chunks[0]), 0]
    return Vectors(
        blocks=with_first_rows(Partitions.from_delayed(filled), sizes).map(_block_of_chunk),
        block_rows=sizes,
        n_columns=array.shape[1],
        columns=columns,
        lazy=True,
        cell_bytes=4 if array.dtype == np.float32 else 8,
    )


def with_known_shape(array: da.Array) -> da.Array:
    """A Dask array whose chunks have been counted, if they had to be."""
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape).any() else array


def as_matrix(data: Any, place: Place = row_number) -> Any:
    """A C-contiguous float32 or float64 matrix, or a ``csr_array``; copied only if it must be."""
    if type(data) is not np.ndarray:
        if comes_from(data, "scipy.sparse"):
            return _as_csr(data)
        data = as_array(data)
    check_shape_and_kind(data)
    if data.dtype in _FLOATS:
        return np.ascontiguousarray(data)
    try:
        return np.ascontiguousarray(data, dtype=np.float64)
    except ValueError:
        row, column = next(at for at in np.ndindex(data.shape) if not _is_number(data[at]))
        text = str(data[row, column])
        raise InputError(f"{place(row)}, column {column}: {text!r} is not a number") from None


def as_array(data: Any) -> np.ndarray:
    """``np.asarray``, with masked cells missing, and a plain message for ragged rows."""
    if isinstance(data, np.ma.MaskedArray):
        return np.ma.filled(data.astype(np.float64), np.nan)
    if not (isinstance(data, Sequence) or hasattr(data, "__array__")):
        raise InputError(f"the data must be an array, a table or a path, not {type(data).__name__}")
    try:
        return np.asarray(data)
    except ValueError:
        sizes = [np.size(np.asarray(row, dtype=object)) for row in data]
        odd = next((row for row, size in enumerate(sizes) if size != sizes[0]), None)
        if odd is None:
            raise InputError("the rows hold lists where numbers should be") from None
        raise InputError(f"row {odd} has {sizes[odd]} values, and row 0 has {sizes[0]}") from None


def _block_of_chunk(part: tuple[ArrayLike, int]) -> Block:
    chunk, first = part
    values = as_matrix(chunk, lambda row: row_number(first + row))
    return Block(values, first, check_values(values, row_number, None, first))


def check_shape_and_kind(data: Any) -> None:
    """Refuse an array that is not rows by columns of real numbers."""
    # scikit-learn's estimator checks look for some of these very words.
    shape = data.shape
    if len(shape) != 2:
        raise InputError(
            f"the data must be 2D, rows by columns, and has shape {shape}. Reshape your data: "
            "reshape(-1, 1) makes one column, and reshape(1, -1) one row"
        )
    if 0 in shape:
        lacking = "sample(s)" if shape[0] == 0 else "feature(s)"
        raise InputError(
            f"the data is empty: 0 {lacking} (shape={shape}) while a minimum of 1 is required."
        )
    if data.dtype.kind == "c":
        raise InputError("Complex data not supported")
    if data.dtype.kind in "MmV":
        raise InputError(f"the data must be numbers, and is of type {data.dtype}")


def _as_csr(matrix: sparray) -> csr_array:
    from scipy.sparse import csr_array

    check_shape_and_kind(matrix)
    rows = csr_array(matrix, dtype=matrix.dtype if matrix.dtype in _FLOATS else np.float64)
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def _is_number(cell: Any) -> bool:
    try:
        np.float64(cell).item()
    except ValueError:
        return False
    return True
