"""The one entry point for models: whatever a user passes to one becomes a data set here."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data.dataset import Data, Dataset, row_number
from graphsom.data.items import Items, objects
from graphsom.data.labels import labelled, row_labels
from graphsom.data.schema import Schema, find_columns, is_called
from graphsom.data.sequences import Sequences
from graphsom.data.vectors import Rows
from graphsom.errors import InputError, listed, warn
from graphsom.io.arrays import as_array, vectors_of_array
from graphsom.io.columns import ORDER_NAMES
from graphsom.io.fields import holds_sequences, is_field
from graphsom.io.files import is_path, naming
from graphsom.io.items import holds_items, items_of
from graphsom.io.matrices import matrix_for_map
from graphsom.io.numbers import Notation, as_numbers, is_number, typed
from graphsom.io.options import choosing, describing, missing_numbers
from graphsom.io.sequences import sequences_of
from graphsom.io.table import as_frame, comes_from, is_frame
from graphsom.io.vectors import vectors_of
from graphsom.typing import DataLike, FrameLike, MatrixLike

_CUTTING = ("sequence", "order", "max_gap", "time_format")


def read(
    source: DataLike, schema: Schema, *, by_row: bool = False, tell: bool = True, **keywords: Any
) -> Any:
    """The data set that a model with this schema takes. A data set is passed on as it is.

    Parameters
    ----------
    by_row
        Whether results are wanted for each row of a table, which then stays in its order.
    tell
        Whether to warn of columns that were left out and lines that were skipped.
    **keywords
        A reader's keywords, in place of those with which the training data was read.
    """
    schema = with_keywords(schema, keywords)
    data: Data
    if schema.kind == "matrix" and schema.training_ids is None and holds_items(source):
        schema = replace(schema, kind="items")
    if schema.kind == "matrix":
        data = matrix_for_map(source, schema)
    elif schema.kind == "items":
        data = _items(source, schema)
    else:
        data = _rows(source, schema, by_row)
        if schema.grid and data.grid:
            with naming(source):
                data = data.on_grid(schema.grid)
        if data.columns and schema.n_columns and schema.columns is None:
            _refuse_reordered_numbers(data.columns)
    if tell and not isinstance(source, Data):
        if data.left_out and schema.wanted is None:
            told = ", ".join(f"{name} ({why})" for name, why in data.left_out.items())
            way_out = "a reader's columns= chooses them"
            if (time := unused_order(data)) is not None:
                way_out = f"for times in the results, use read_sequences(..., order={time!r})"
            warn(f"leaving out the columns {told}; {way_out}")
        if data.skipped:
            warn(f"skipping {skipped_lines(data)}")
    if tell and data.lacking and data is not source and not schema.to_impute:
        warn(f"the data has no {listed(data.lacking)}, so the other layers place its rows")
    return _with_targets(data) if schema.has_targets else data


def with_keywords(schema: Schema, keywords: dict[str, Any]) -> Schema:
    """The schema with a reader's keywords in place of its own."""
    if "columns" in keywords:
        schema = choosing(schema, keywords.pop("columns"))
    if not keywords:
        return schema
    optional = [role for role in schema.roles.get("optional", ()) if role not in keywords]
    return replace(schema, roles={**schema.roles, "optional": optional, **keywords})


def unused_order(data: Data) -> str | None:
    """A column of times that a log left out, as no order was named."""
    is_one_table = isinstance(data, Sequences) and data.in_table_order is not None
    if not is_one_table or "order" in data.roles:
        return None
    for name, why in data.left_out.items():
        if why == "date" or (why in ("text", "named like a date") and is_called(ORDER_NAMES, name)):
            return name
    return None


def skipped_lines(data: Data) -> str:
    """The first few lines that a reader skipped, for a message."""
    some = [f"{line} ({why})" for line, why in islice(data.skipped.items(), 5)]
    return "; ".join(some) + f"; and {len(data.skipped) - 5:,} more" * (len(data.skipped) > 5)


def read_frames(
    frames: MatrixLike | FrameLike | Mapping[str, object], schema: Schema
) -> np.ndarray:
    """The next frames of a stream: an array or a table, or for one frame a list or a dict."""
    width = schema.n_columns or 1
    if isinstance(frames, Mapping) or (hasattr(frames, "to_frame") and width > 1):
        frames = pd.DataFrame([frames])
    elif not (is_frame(frames) or comes_from(frames, "scipy.sparse")):
        frames = as_array([frames] if np.isscalar(frames) else frames)
        if frames.ndim == 1:  # For a map of one column, each number is a frame.
            frames = frames.reshape((-1, 1) if width == 1 or not frames.size else (1, -1))
    if getattr(frames, "shape", (1,))[0] == 0:
        return np.empty((0, width))
    rows = vectors_of(frames, replace(schema, kind="vectors", roles=_only_missing(schema)))
    if rows.n_columns != width and not (rows.categories and schema.takes_new_categories):
        raise InputError(f"a frame of this map has {width} values, not {rows.n_columns}")
    return rows.to_numpy()


def read_timed_frames(
    frames: MatrixLike | FrameLike | Mapping[str, object], schema: Schema, is_timed: bool
) -> tuple[np.ndarray, pa.Array | None]:
    """As `read_frames`, with the times of the frames if a model ``is_timed`` and they have any."""
    table = pd.DataFrame([frames]) if isinstance(frames, Mapping) else frames
    if is_timed and isinstance(table, pd.DataFrame) and len(table):
        order = np.ravel(schema.roles.get("order", [])).tolist()
        has_order = bool(order) and None not in find_columns(order, [*map(str, table)])
        if has_order or isinstance(table.index, pd.DatetimeIndex):
            kept = ("missing", *("order", "time_format") * has_order)
            roles = {role: schema.roles[role] for role in kept if role in schema.roles}
            log = sequences_of(table, replace(schema, roles=roles))
            log.require_table_order("the scores", "push the rows one by one")
            return log[0], log.row_info().first().times
    return read_frames(frames, schema), None


def _rows(source: DataLike, schema: Schema, by_row: bool) -> Rows:
    """Vectors or sequences, whichever the source holds and the model takes."""
    roles, needs_sequences = schema.roles, schema.in_time or schema.kind == "sequences"
    if type(source) is np.ndarray and source.ndim == 2 and not (roles or needs_sequences):
        return vectors_of_array(source, schema.columns)  # A live loop may come here for every row.
    is_tabular = _is_tabular(source := as_frame(source))
    if schema.layers and schema.columns is None and not (is_tabular or _has_names(source)):
        schema = replace(schema, layers=())  # The layers of an array go by position.
    if not is_tabular:  # Roles are those of columns, and a data set has had its codes replaced.
        roles = {} if isinstance(source, Data) else _only_missing(schema) | describing(schema)
    # With these options, the frames are not the rows of the source.
    is_reshaped = "tag" in roles or "layout" in roles or ("audio" in roles and is_path(source))
    wants_sequences = schema.kind == "sequences" or any(role in roles for role in _CUTTING)
    must_cut = is_reshaped or schema.in_time or (wants_sequences and not by_row)
    if must_cut or _comes_as_sequences(source, schema):
        roles = {name: value for name, value in roles.items() if name != "id"}
        sequences = sequences_of(source, replace(schema, kind="sequences", roles=roles))
        if by_row and is_tabular and not is_reshaped:
            sequences.require_table_order("results by row", "use the map's assign")
        return sequences
    roles = {name: value for name, value in roles.items() if name not in (*_CUTTING, "audio")}
    return vectors_of(source, replace(schema, kind="vectors", roles=roles))


def _only_missing(schema: Schema) -> dict[str, object]:
    return {"missing": schema.roles["missing"]} if "missing" in schema.roles else {}


def _has_names(source: DataLike) -> bool:
    if isinstance(source, Data):
        return source.columns is not None
    return isinstance(source, list | tuple) and any(map(is_frame, source[:1]))


def _refuse_reordered_numbers(columns: tuple[str, ...]) -> None:
    """A model without names may have been fitted on these very columns, in their own order."""
    numbers = tuple(map(str, range(len(columns))))
    if columns != numbers and {*columns} == {*numbers}:
        raise InputError(
            "the columns are numbered in another order than from 0 up; pass .sort_index(axis=1) "
            "to match them by number, or .to_numpy() to match them by position"
        )


def _is_tabular(source: DataLike) -> bool:
    """Whether a reader's keywords mean anything for this source."""
    if isinstance(source, np.ndarray | Data):
        return False
    return is_frame(source) or is_path(source) or is_field(source) or hasattr(source, "obs")


def _comes_as_sequences(source: DataLike, schema: Schema) -> bool:
    if isinstance(source, Data):
        return isinstance(source, Sequences)
    # For a map of one column, a flat array, or a list of longer ones, can only be series.
    is_narrow, wants_series = schema.n_columns == 1, schema.kind == "sequences"
    if isinstance(source, list | tuple) and source and not is_path(source):
        first = np.shape(np.array(source[0], object) if isinstance(source[0], list) else source[0])
        is_series = math.prod(first) > 1 or (wants_series and not first)
        return len(first) == 2 or (is_narrow and is_series)
    if comes_from(source, "xarray"):
        return holds_sequences(source)
    ndim = getattr(source, "ndim", None)
    return ndim == 3 or (ndim == 1 and is_narrow and wants_series)


def _items(source: DataLike, schema: Schema) -> Items:
    """Items that are rows or sequences are read as those, with the training data's columns."""
    kind, is_file = schema.item_kind, isinstance(source, str | PathLike)
    if is_frame(source) and not (schema.roles or schema.columns):
        kind = "vectors"  # For warping, too: each row is then a series.
    is_array = comes_from(source, "scipy.sparse") or comes_from(source, "dask")
    if kind and (_is_tabular(source) or is_array):
        source, is_file = _rows(source, replace(schema, kind=kind), False), False
    items = items_of(source, schema if is_file else Schema("items"))
    if kind == "sequences" and is_frame(items[0]):
        frames = sequences_of(list(items), Schema("sequences", columns=schema.columns))
        items = replace(
            items, values=objects(frames), columns=frames.columns, left_out=frames.left_out
        )
    return items.with_columns(schema.columns)


def _with_targets(data: Data) -> Data:
    """The data with its labels as numbers if all are, and as missing where ``missing=`` says so.

    The readers keep labels such as 1.1 and 1.10 as text, since they may be two classes.
    """
    if not isinstance(data, Items | Dataset) or data.info is None:
        return data
    first = (data.info if isinstance(data, Items) else data.info.first()).labels
    codes = missing_numbers(data.roles)
    if first is None or not (codes or first.type == pa.string()):
        return data
    labels = row_labels(data, None)
    if labels.type == pa.string():
        labels = typed(pa.chunked_array([labels]), Notation()).combine_chunks()
    if codes and is_number(labels.type):
        values = as_numbers(labels, "label", row_number)
        # A code such as -99.9 is another number in single precision.
        labels = pc.if_else(np.isin(values, np.array(codes, values.dtype)), None, labels)
    return labelled(data, labels)
