"""Read sequences from whatever holds them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from graphsom.data.arrays import comes_from
from graphsom.data.columns.order import as_gap
from graphsom.data.columns.selection import Request
from graphsom.data.dataset import Dataset
from graphsom.data.names import as_names
from graphsom.data.sequences.of_arrays import from_arrays, from_dask_array, from_files
from graphsom.data.sequences.of_tables import from_rows, from_table
from graphsom.data.sequences.sequences import Sequences
from graphsom.data.sources import ArrayFiles, open_source
from graphsom.data.table import Table
from graphsom.data.vectors import as_vectors
from graphsom.errors import InputError


def as_sequences(data: Any, columns: Sequence[str] | None = None) -> Sequences:
    """Whatever an estimator was given, as sequences.

    A list or a 3-D array holds a sequence an element. Other rows are one sequence.

    Parameters
    ----------
    columns
        The columns that a fitted map has. They are found by name if the data has names.
    """
    return read_sequences(data, columns=columns)


def read_sequences(
    source: Any,
    sequence: str | None = None,
    order: str | None = None,
    columns: Sequence[str] | None = None,
    *,
    max_gap: Any = None,
    label: str | None = None,
    metadata: Any = None,
    optional: Sequence[str] = (),
    audio: Mapping[str, Any] | None = None,
) -> Sequences:
    """Read sequences from a table with a row a frame, or from arrays.

    The rows may come in any order, and a sequence may span files.

    Parameters
    ----------
    source
        Files or a table, as for `read_vectors`; or a list of ``(frames, columns)`` arrays.
    sequence
        The column that says which sequence a frame is in. Without it a table is one sequence,
        and so is each text, Excel, ``.npy`` or WAV file of a folder.
    order
        The column of numbers or times by which frames are sorted. By default, as they come.
    columns
        The columns of measurements, chosen as by `read_vectors` if not given.
    max_gap
        Start a new sequence wherever ``order`` jumps by more than this: a number, or a
        duration such as "5min".
    label
        The column, of the data or of ``metadata``, with the class of each sequence or frame.
    metadata
        Which other columns to keep, by default all; or a file or table to join by id.
    optional
        Which of "sequence", "label" and "metadata" the data may lack.
    audio
        For WAV files, the settings of `read_audio` that make the cepstra.

    Examples
    --------
    >>> import pandas as pd
    >>> log = pd.DataFrame({"second": [0, 1, 2, 60, 61], "level": [0.5, 0.6, 0.4, 2.5, 2.0]})
    >>> read_sequences(log, order="second", max_gap=5).lengths
    array([3, 2])
    """
    if max_gap is not None and order is None:
        raise InputError("max_gap needs an order column in which to find the gaps")
    gap = None if max_gap is None else as_gap(max_gap)
    roles = {"sequence": sequence, "order": order, "label": label}
    request = Request(as_names(columns), roles, metadata, tuple(optional))
    if isinstance(source, Sequences):
        request.refuse_roles("a data set")
        return source.with_columns(request.columns)
    if isinstance(source, Dataset):
        request.refuse_roles("a data set")
        return from_rows(as_vectors(source, request.columns))
    opened = open_source(source, request, audio)
    if isinstance(opened, Table):
        return from_table(opened, request, gap)
    if isinstance(opened, ArrayFiles):
        return from_files(opened, request)
    if comes_from(opened, "dask.array"):
        return from_dask_array(opened, request.columns)
    return from_arrays(opened if _holds_sequences(opened) else [opened], request.columns)


def _holds_sequences(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return not data or not np.isscalar(data[0])
    ndim = getattr(data, "ndim", None)
    return ndim == 3 or (ndim == 1 and data.dtype == object)
