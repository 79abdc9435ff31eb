"""The one way in: whatever a user passes to a model becomes a data set here."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from graphsom.data.dataset import Data
from graphsom.data.dissimilarities import Dissimilarities
from graphsom.data.items import Items, objects
from graphsom.data.schema import Schema, is_called
from graphsom.data.sequences import Sequences
from graphsom.data.vectors import Rows
from graphsom.errors import InputError, listed, warn
from graphsom.io.columns import ORDER_NAMES, as_names
from graphsom.io.fields import holds_sequences, is_field
from graphsom.io.files import is_path, naming_path
from graphsom.io.items import read_items
from graphsom.io.matrices import read_for_map
from graphsom.io.sequences import read_sequences
from graphsom.io.table import comes_from, is_frame
from graphsom.io.targets import with_targets
from graphsom.io.vectors import as_array, from_array, read_vectors

_CUTTING = ("sequence", "order", "max_gap", "time_format")


def read(
    source: Any,
    schema: Schema,
    *,
    by_row: bool = False,
    tell: bool = True,
    **keywords: Any,
) -> Any:
    """The data set that a model with this schema takes. A data set is passed on as it is.

    Parameters
    ----------
    by_row
        Whether results are wanted for each row of a table, which then stays in its order.
    tell
        Whether to warn of columns that were left out and lines that were skipped.
    **keywords
        A reader's, in place of those with which the training data was read.
    """
    if "columns" in keywords:
        schema = replace(schema, columns=as_names(keywords.pop("columns")), is_fitted=False)
    optional = [role for role in schema.roles.get("optional", ()) if role not in keywords]
    keywords = {**schema.roles, **keywords} | ({"optional": optional} if optional else {})
    data: Data
    if schema.kind == "matrix":
        data = read_for_map(source, schema, keywords)
    elif schema.kind == "items":
        data = _items(source, schema, keywords)
    else:
        data = _rows(source, schema, by_row, keywords)
        if schema.grid and data.grid:
            with naming_path(source):
                data = data.on_grid(schema.grid)
        if data.columns and schema.n_columns and schema.columns is None:
            _stop_at_reordered_numbers(data.columns)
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
    return with_targets(data) if schema.has_targets else data


def unused_order(data: Data) -> str | None:
    """A column of times that a log left out, as no order was named."""
    is_one_table = isinstance(data, Sequences) and data.in_table_order is not None
    if not is_one_table or "order" in data.roles:
        return None
    times = (
        name
        for name, why in data.left_out.items()
        if why == "date" or (why in ("text", "named like a date") and is_called(ORDER_NAMES, name))
    )
    return next(times, None)


def skipped_lines(data: Data) -> str:
    """The first few lines that a reader skipped, for a message."""
    some = [f"{line} ({why})" for line, why in islice(data.skipped.items(), 5)]
    return "; ".join(some) + f"; and {len(data.skipped) - 5:,} more" * (len(data.skipped) > 5)


def read_frames(frames: Any, schema: Schema) -> np.ndarray:
    """The next frames of a stream: an array or a table, or for one frame a list or a dict."""
    width = schema.n_columns or 1
    if isinstance(frames, Mapping) or (hasattr(frames, "to_frame") and width > 1):
        frames = pd.DataFrame([frames])
    elif not (is_frame(frames) or comes_from(frames, "scipy.sparse")):
        frames = as_array([frames] if np.isscalar(frames) else frames)
        if frames.ndim == 1:  # For a map of one column, each number is a frame.
            frames = frames.reshape((-1, 1) if width == 1 or not frames.size else (1, -1))
    if not frames.shape[0]:
        return np.empty((0, width))
    rows = read_vectors(frames, schema.wanted, missing=schema.roles.get("missing", ()))
    rows = rows.with_columns(schema.wanted) if schema.layers else rows
    if rows.n_columns != width:
        raise InputError(f"a frame of this map has {width} values, not {rows.n_columns}")
    return rows.to_numpy()


def _rows(source: Any, schema: Schema, by_row: bool, keywords: dict[str, Any]) -> Rows:
    is_matrix = type(source) is np.ndarray and source.ndim == 2
    if is_matrix and not (keywords or schema.in_time or schema.kind == "sequences"):
        return from_array(source, schema.columns)  # A live loop may come here for every row.
    is_tabular, wanted = _is_tabular(source), schema.wanted
    if schema.columns is None and not (is_tabular or _has_names(source)):
        wanted = None  # The layers of an array go by position.
    if not is_tabular:  # Roles are those of columns, and a data set has had its codes replaced.
        has_codes = "missing" in keywords and not isinstance(source, Data)
        keywords = {"missing": keywords["missing"]} if has_codes else {}
    # These make frames that are no rows of the source.
    is_made = "tag" in keywords or "layout" in keywords or ("audio" in keywords and is_path(source))
    is_cut = schema.kind == "sequences" or any(role in keywords for role in _CUTTING)
    if is_made or (is_cut and not by_row) or schema.in_time or _comes_as_sequences(source, schema):
        keywords.pop("id", None)
        sequences = read_sequences(source, columns=wanted, **keywords)
        if by_row and is_tabular and not is_made:
            sequences.require_table_order("results by row", "use the map's assign")
        return sequences.with_columns(wanted) if schema.layers else sequences
    keywords = {name: value for name, value in keywords.items() if name not in (*_CUTTING, "audio")}
    vectors = read_vectors(source, wanted, **keywords)
    return vectors.with_columns(wanted) if schema.layers else vectors


def _has_names(source: Any) -> bool:
    if isinstance(source, Data):
        return source.columns is not None
    return isinstance(source, list | tuple) and any(map(is_frame, source[:1]))


def _stop_at_reordered_numbers(columns: tuple[str, ...]) -> None:
    """A model without names may have been fitted on these very columns, in their own order."""
    numbers = tuple(map(str, range(len(columns))))
    if columns != numbers and {*columns} == {*numbers}:
        raise InputError(
            "the columns are numbered in another order than from 0 up; pass .sort_index(axis=1) "
            "to match them by number, or .to_numpy() to match them by position"
        )


def _is_tabular(source: Any) -> bool:
    """Whether a reader's keywords mean anything for this source."""
    if isinstance(source, np.ndarray | Data):
        return False
    return is_frame(source) or is_path(source) or is_field(source) or hasattr(source, "obs")


def _comes_as_sequences(source: Any, schema: Schema) -> bool:
    if isinstance(source, Data):
        return isinstance(source, Sequences)
    # For a map of one column, a flat array, or a list of longer ones, can only be series.
    is_narrow, wants_series = schema.n_columns == 1, schema.kind == "sequences"
    if isinstance(source, list | tuple) and source and not is_path(source):
        first = np.shape(np.array(source[0], object) if isinstance(source[0], list) else source[0])
        is_series = math.prod(first) > 1 or (wants_series and not first)
        return len(first) == 2 or (is_narrow and is_series)
    if hasattr(type(source), "dims"):
        return holds_sequences(source)
    ndim = getattr(source, "ndim", None)
    return ndim == 3 or (ndim == 1 and is_narrow and wants_series)


def _items(source: Any, schema: Schema, keywords: dict[str, Any]) -> Items:
    """Items that are rows or sequences are read as those, with the training data's columns."""
    if isinstance(source, Dissimilarities):
        raise InputError("a matrix of dissimilarities takes no metric but 'precomputed'")
    kind, is_file = schema.item_kind, isinstance(source, str | PathLike)
    if is_frame(source) and not (schema.roles or schema.columns):
        kind = "vectors"  # For warping, too: each row is then a series.
    is_array = comes_from(source, "scipy.sparse") or comes_from(source, "dask")
    if kind and (_is_tabular(source) or is_array):
        items = read_items(_rows(source, replace(schema, kind=kind), False, keywords))
    else:
        items = read_items(source, **keywords if is_file else {})
    if kind == "sequences" and is_frame(items[0]):
        frames = read_sequences(list(items), columns=schema.columns)
        items = replace(
            items, values=objects(frames), columns=frames.columns, left_out=frames.left_out
        )
    return items.with_columns(schema.columns)
