"""Read rows of numbers, and open any source of rows or sequences."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TypeVar, Unpack

import numpy as np

from graphsom.data.categories import indicators_of
from graphsom.data.dataset import Block, Data, RowInfo, check_values, dense, with_first_rows
from graphsom.data.labels import check_weights
from graphsom.data.schema import Schema
from graphsom.data.sequences import Sequences
from graphsom.data.vectors import Rows, Vectors
from graphsom.errors import InputError
from graphsom.io.arrays import vectors_of_array
from graphsom.io.columns import Selection, select
from graphsom.io.fields import is_field, vectors_of_field, with_gaps
from graphsom.io.files import FileOptions, is_path, naming, with_sources
from graphsom.io.formats.cells import table_of_anndata
from graphsom.io.formats.netcdf import variable_of
from graphsom.io.formats.registry import open_files
from graphsom.io.metadata import described, described_rows
from graphsom.io.numbers import as_numbers
from graphsom.io.options import checked, choosing, describing, missing_numbers, refuse_roles
from graphsom.io.table import Part, Table, as_frame, comes_from, is_frame, table_of_frame
from graphsom.typing import FrameLike, LabelsLike, MatrixLike, Paths, SequencesLike, TableLike

R = TypeVar("R", bound=Rows)


def read_vectors(
    source: TableLike,
    columns: Sequence[str] | None = None,
    *,
    id: str | None = None,
    ids: Collection[object] | None = None,
    label: str | LabelsLike | None = None,
    metadata: Sequence[str] | Paths | FrameLike | None = None,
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
        The features. By default, the numeric columns that have no role and are not named like an
        id, a label or a time stamp. A text or categorical column that is named here is one-hot
        encoded, with an indicator for each category, such as ``island=Dream``.
    id
        The column that names each row. By default one that is named so, or else the index.
    ids
        For an array, which has no such column: an id for each row.
    label
        The column, of the data or of ``metadata``, with each row's class. For an array, also the
        classes themselves.
    metadata
        Which other columns to keep, by default all; or a file or table to join by id. For an array
        it is joined if it holds the ``ids``. If not, it must have the array's rows in their order,
        and ``id`` may name one of its columns.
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
    described_by = {"id": id, "ids": ids, "label": label, "metadata": metadata}
    roles = {**described_by, "weight": weight, "optional": optional, **options}
    return vectors_of(source, choosing(Schema("vectors", roles=roles), columns))


def vectors_of(source: TableLike, schema: Schema) -> Vectors:
    """The rows of any source, as a schema asks for them."""
    schema = checked(schema)
    data = open_source(source, schema)
    if isinstance(data, Table):
        data = vectors_of_table(data, schema)
    elif not isinstance(data, Data):
        data = vectors_of_array(data, schema.wanted)
    if isinstance(data, Vectors) and data.info is None and (given := describing(schema)):
        data = replace(data, info=described_rows(len(data), given).split(data.block_rows))
    if not isinstance(data, Vectors):
        raise InputError(f"vectors are needed here, and the data is {type(data).__name__}")
    # A selection of a field's rows has new gaps.
    return finished(with_gaps(data) if data.grid else data, source, schema)


def open_source(source: SequencesLike, schema: Schema) -> Table | Data | MatrixLike:
    """A source as a `Table` if it has named columns, or else as a data set or an array."""
    found = open_files(source, schema) if is_path(source) else as_frame(source)
    if isinstance(found, Table):
        return found
    if is_frame(found):
        return table_of_frame(found)
    if comes_from(found, "anndata") and hasattr(found, "obs"):
        return table_of_anndata(found, schema.roles)
    if comes_from(found, "xarray"):
        if hasattr(found, "data_vars"):
            found = variable_of(found, schema.roles, "the Dataset")
        if is_field(found):
            with naming(source):
                return vectors_of_field(found, schema)
        found = found.data
    if isinstance(found, Sequences) and is_path(source):
        refuse_roles(schema, "a file that holds whole sequences", "sequence", "order")
        return found.with_info(described(found.item_info(), schema))
    if schema.kind == "vectors" and getattr(found, "info", None) is None:
        refuse_roles(schema, "an array", "weight")
    else:
        refuse_roles(schema, "a data set" if isinstance(found, Data) else "an array")
    return found


def finished(data: R, source: SequencesLike, schema: Schema) -> R:
    """The last step of a read: the schema's columns, with NaN for the codes of ``missing=``."""
    data = with_sources(data.matched_to(schema), source)
    if not (codes := missing_numbers(schema.roles)):
        return data
    names = data.columns or ()
    indicators = {name for own in indicators_of(data.categories, names).values() for name in own}
    spared = [at for at, name in enumerate(names) if name in indicators]
    blocks = data.blocks.map(_with_nan_for, codes, spared)
    roles = {**data.roles, "missing": schema.roles["missing"]}
    return replace(data, blocks=blocks if data.lazy else blocks.computed(), roles=roles)


def _with_nan_for(block: Block, codes: list[float], spared: list[int]) -> Block:
    values = dense(block.values)
    is_code = np.isin(values, np.array(codes, values.dtype))
    is_code[:, spared] = False
    has_missing = block.has_missing or bool(is_code.any())
    return replace(block, values=np.where(is_code, np.nan, values), has_missing=has_missing)


def vectors_of_table(table: Table, schema: Schema) -> Vectors:
    """The rows of a table, which stay lazy if it is."""
    if "ids" in schema.roles or not isinstance(schema.roles.get("label", ""), str | int):
        raise InputError(f"{table.name} has named columns, so name those for id= and label=")
    chosen = select(table, schema, "id")
    if (name := chosen.weight) and not any(table.parts.map(_weights, name).map(np.any).gather()):
        raise InputError(f"every weight in column {name!r} is zero")
    parts = with_first_rows(table.parts, table.part_rows)
    blocks, info = parts.starmap(_block_of_part, chosen), parts.map(_info_of_part, chosen)
    vectors = Vectors(blocks=blocks, block_rows=table.part_rows, info=info, **chosen.fields)
    return vectors if table.lazy else vectors.in_even_blocks()


def _block_of_part(part: Part, first_row: int, chosen: Selection) -> Block:
    values = chosen.features.read(part)
    has_missing = check_values(values, part.place, chosen.features.names)
    weights = None if chosen.weight is None else _weights(part, chosen.weight)
    return Block(values, first_row, has_missing, None, weights)


def _weights(part: Part, name: str) -> np.ndarray:
    weights = as_numbers(part.columns([name])[0], name, part.place)
    return check_weights(weights.astype(np.float64), part.place)


def _info_of_part(job: tuple[Part, int], chosen: Selection) -> RowInfo:
    return chosen.info(*job)
