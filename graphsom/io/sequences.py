"""Sequences of frames, from a table, from arrays or from recordings."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import Block, Data, RowInfo, joined, starts_of, with_first_rows
from graphsom.data.schema import WantedColumns, check_width
from graphsom.data.sequences import Sequences
from graphsom.data.vectors import Vectors
from graphsom.engine import Partitions
from graphsom.errors import InputError, listed
from graphsom.io.columns import Request, with_indicators
from graphsom.io.fields import gaps_in, is_field
from graphsom.io.files import Arrays, FileOptions, Paths, find_files, naming_path, noting_sources
from graphsom.io.formats import wav
from graphsom.io.formats.registry import FILE_COLUMN
from graphsom.io.logs import require_room, sequences_of_log
from graphsom.io.metadata import described_keeping_columns
from graphsom.io.table import Table, comes_from, is_frame, is_number, table_of_frame
from graphsom.io.times import as_gap
from graphsom.io.vectors import (
    as_array,
    as_matrix,
    from_array,
    open_source,
    read_vectors,
    vectors_of_field,
    vectors_of_table,
    with_known_shape,
    with_missing_as_nan,
)
from graphsom.settings import NONE, check, one_of

if TYPE_CHECKING:
    import dask.array as da


@noting_sources
def read_sequences(
    source: Any,
    sequence: str | None = None,
    order: str | Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
    *,
    max_gap: float | str | timedelta | np.timedelta64 | None = None,
    time_format: str | None = None,
    tag: str | None = None,
    value: str | None = None,
    layout: Literal["frames", "rows"] | None = None,
    label: str | None = None,
    metadata: Any = None,
    optional: Sequence[str] = (),
    audio: Mapping[str, Any] | None = None,
    **options: Unpack[FileOptions],
) -> Sequences:
    """Read sequences from a table with a row a frame, or from arrays.

    The rows may come in any order, and a sequence may span files.

    Parameters
    ----------
    source
        Files, a table or a field, as for `read_vectors`; or a list of ``(frames, columns)`` arrays.
    sequence
        The column that says which sequence a frame is in. Without it a table is one sequence,
        and so is each text, Excel, ``.npy`` or WAV file of a folder.
    order
        The column of numbers or times by which frames are sorted, or several that add up to a
        time. By default, as they come.
    columns
        The columns of measurements, chosen as by `read_vectors` if not given.
    max_gap
        Start a new sequence wherever ``order`` jumps by more than this: a number, or a
        duration such as "5min". For a field, by default 1.5 times its usual step in time.
    time_format
        How the order is spelled, as for ``strptime``, if it is text that can be read in two ways.
    tag, value
        For a log with a row for each time and sensor: the columns of its name and its reading.
    layout
        "rows" if each row of a table is a whole series. By default a row is a frame.
    label
        The column, of the data or of ``metadata``, with the class of each sequence or frame.
    metadata
        Which other columns to keep, by default all; or a file or table to join by id.
    optional
        Which of "sequence", "label" and "metadata" the data may lack.
    audio
        For WAV files, the settings of `read_audio` that make the cepstra.
    **options
        The `FileOptions`, such as ``header``, ``encoding`` and ``missing``.

    Returns
    -------
    Sequences
        In order of first appearance. A frame without any value stays, as a gap.

    Examples
    --------
    >>> import pandas as pd
    >>> log = pd.DataFrame({"second": [0, 1, 2, 60, 61], "level": [0.5, 0.6, 0.4, 2.5, 2.0]})
    >>> read_sequences(log, order="second", max_gap=5).lengths
    array([3, 2])
    """
    check("layout", layout, NONE | one_of("frames", "rows"))
    if (tag is None) != (value is None) or (tag is not None and order is None):
        raise InputError("tag and value go together, and need an order column")
    gap = None if max_gap is None else as_gap(max_gap)
    roles = {"sequence": sequence, "order": order, "label": label, "metadata": metadata}
    roles |= {"tag": tag, "value": value, "optional": optional}
    how = {"max_gap": gap, "time_format": time_format, "layout": layout, "audio": audio}
    request = Request.of(columns, options, **roles, **how)
    opened = open_source(source, request)
    if is_field(opened):
        with naming_path(source):
            return _between_gaps(vectors_of_field(opened, request), gap)
    if isinstance(opened, Vectors) and opened.grid:
        request.refuse_roles("a data set")
        return _between_gaps(
            with_missing_as_nan(opened.with_columns(request.columns), request), gap
        )
    if max_gap is not None and order is None:
        raise InputError("max_gap needs an order column in which to find the gaps")
    if isinstance(opened, Table):
        read = _series_in_rows if _has_series_in_rows(opened, request) else sequences_of_log
        return with_missing_as_nan(read(opened, request), request)
    if isinstance(opened, Arrays):
        return with_missing_as_nan(_from_files(opened, request), request)
    request.refuse_roles("a data set" if isinstance(opened, Data) else "an array")
    if isinstance(opened, Sequences):
        sequences = opened.with_columns(request.columns)
    elif isinstance(opened, Data):
        sequences = _as_one_sequence(read_vectors(opened, request.columns))
    elif comes_from(opened, "dask.array"):
        sequences = _from_dask_array(opened, request.columns)
    elif layout == "rows" or _is_several(opened):
        sequences = _from_arrays(opened, request.columns)
    else:
        sequences = _from_arrays([opened], request.columns, unpad=False)
    return with_missing_as_nan(sequences, request)


@noting_sources
def read_audio(
    source: Paths,
    *,
    label: str | None = None,
    metadata: Any = None,
    metadata_id: str | None = None,
    pattern: str | None = None,
    window: float = wav.CEPSTRA["window"],
    step: float = wav.CEPSTRA["step"],
    coefficients: int = wav.CEPSTRA["coefficients"],
    sample_rate: int | None = None,
) -> Sequences:
    """Read WAV files as sequences of mel cepstra, a sequence a file.

    Channels are averaged. Each window is pre-emphasized by 0.97 and shaped by a Hamming window;
    its coefficients are the cosine transform of the logarithms of 20 mel filters. Coefficient 0,
    the loudness, is left out. This needs the ``audio`` extra.

    Parameters
    ----------
    source
        A file, a folder with its subfolders, a glob, or a list of files.
    label
        Where each file's class is: "folder" for the name of its subfolder, a field of
        ``pattern``, or a column of ``metadata``.
    metadata
        A file or table with a row for each recording, which it names with or without ".wav".
    metadata_id
        The column of ``metadata`` with those names, if several could be.
    pattern
        The fields in the files' names, as in ``"{word}_{speaker}_{take}"``.
    window
        The length of a frame, in seconds.
    step
        The time from one frame to the next, in seconds.
    coefficients
        How many to keep. They are called c1, c2 and so on.
    sample_rate
        Resample to this rate, which no file may be below. By default all must have the same.

    Returns
    -------
    Sequences
        With the files' names as ids, and their folders and fields as metadata.

    References
    ----------
    S. Davis and P. Mermelstein, "Comparison of parametric representations for monosyllabic word
    recognition in continuously spoken sentences", IEEE Trans. ASSP 28(4), 1980.
    """
    audio = {
        "window": window,
        "step": step,
        "coefficients": coefficients,
        "sample_rate": sample_rate,
    }
    options = {"metadata_id": metadata_id}
    request = Request.of(None, options, label=label, metadata=metadata, audio=audio)
    if not (files := [file for file in find_files(source) if file.suffix == ".wav"]):
        raise InputError(f"there are no WAV files in {source}")
    return _from_files(wav.read_arrays(files, request.keywords), request, pattern)


def _has_series_in_rows(table: Table, request: Request) -> bool:
    """Whether ``layout`` says so. A file that looks like the UCR archive's needs it said."""
    is_told = any(map(request.get, ("layout", "sequence", "order"))) or request.columns
    is_bare_file = table.from_file and not table.named and FILE_COLUMN not in table.aside
    if is_bare_file and not is_told and len(table.schema) > 10 and _starts_with_a_class(table):
        raise InputError(
            f"each line of {table.name} may be a class and a whole series; say layout='rows' "
            "(--layout rows) if so, or layout='frames'"
        )
    return request.get("layout") == "rows"


def _series_in_rows(table: Table, request: Request) -> Sequences:
    """A series for each row. In the UCR archive's files, its class comes first."""
    columns = request.columns
    if columns and not (isinstance(columns, WantedColumns) and columns.is_fitted):
        raise InputError(
            "with layout='rows' every column of numbers is a frame, and columns= (--columns) "
            "does not apply; list those that are none as metadata="
        )
    keywords = {**request.keywords, "id": request.get("sequence")}
    if not table.named and request.get("label") is None and _starts_with_a_class(table):
        keywords["label"] = table.schema.names[0]
    rows = vectors_of_table(table, Request.of(None, {}, **keywords))
    series = _from_arrays(with_missing_as_nan(rows, request).to_numpy(), None).with_info(
        rows.item_info()
    )
    roles = {"sequence" if role == "id" else role: name for role, name in rows.roles.items()}
    roles["optional"] = ["sequence", "label", "metadata"]
    return replace(series, roles=roles, left_out=rows.left_out, skipped=rows.skipped)


def _starts_with_a_class(table: Table) -> bool:
    first, *others = table.first_rows(table.schema.names[:2]).columns
    if not others or not all(is_number(column.type) for column in (first, others[0])):
        return False
    classes, values = (column.cast(pa.float64()).to_numpy() for column in (first, others[0]))
    are_few = len(set(classes)) <= max(1, len(classes) // 2)
    return bool(are_few and not (classes % 1).any() and (values % 1).any())


def _between_gaps(rows: Vectors, gap: float | str | None) -> Sequences:
    """The rows of a field in the order of their times, as a sequence from each gap to the next."""
    info = rows.item_info()
    times = np.asarray(info.times)
    order = np.argsort(times, kind="stable")
    is_sorted, info = bool((np.diff(order) > 0).all()), info.take(order)
    if len(repeats := np.flatnonzero(np.diff(times[order]) == 0)):
        raise InputError(f"the field has the time {info.ids[repeats[0]]} more than once")
    starts = np.array([0, *gaps_in(info.times, gap), len(rows)])
    whole = _as_one_sequence(rows if is_sorted else rows[order], starts)
    owners = pa.array(np.repeat(np.arange(len(whole)), whole.lengths))
    sequences = replace(
        whole,
        info=Partitions([replace(info, ids=owners, id_name=None)]),
        roles=rows.roles | ({} if gap is None else {"max_gap": gap}),
        in_table_order=Partitions([is_sorted]),
    )
    return sequences if rows.lazy else sequences.in_even_blocks()


def _as_one_sequence(rows: Vectors, starts: np.ndarray | None = None) -> Sequences:
    """The rows in one block, and as one sequence unless ``starts`` cuts them."""
    require_room(rows.n_rows, rows.cell_bytes * rows.n_columns, rows.lazy)
    starts = np.array([0, rows.n_rows]) if starts is None else starts
    every = [range(len(rows.blocks))]
    blocks = rows.blocks.group(every).map(_one_block, starts)
    return Sequences.like(
        rows,
        blocks=blocks if rows.lazy else blocks.computed(),
        block_rows=(rows.n_rows,),
        info=rows.info and rows.info.group(every).map(_one_id),
        roles={},
        lengths=np.diff(starts),
    )


def _one_block(blocks: Sequence[Block], starts: np.ndarray) -> Block:
    values, weights = joined(blocks)
    has_missing = any(block.has_missing for block in blocks)
    return Block(values, 0, has_missing, starts, weights)


def _one_id(parts: Sequence[RowInfo]) -> RowInfo:
    info = RowInfo.concatenate(parts)
    return replace(info, ids=pa.array(np.zeros(len(info), np.int64)), id_name=None)


def _is_several(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return not data or not np.isscalar(data[0])
    ndim = getattr(data, "ndim", None)
    return ndim == 3 or (ndim == 1 and data.dtype == object)


def _from_arrays(
    arrays: Any,
    columns: Sequence[str] | None,
    names: Sequence[str] | None = None,
    unpad: bool = True,
) -> Sequences:
    """Sequences from an array or a table for each. Frames of NaN at an array's end are padding."""

    def name(number: int) -> str:
        return f"sequence {number}" if names is None else names[number]

    if columns is not None:
        tables = (table_of_frame(array) for array in arrays if is_frame(array))
        columns = with_indicators(tables, columns)
    each: list[np.ndarray] = []
    first_table = None
    for number, array in enumerate(arrays):
        try:
            if type(array) is not np.ndarray and is_frame(array):
                rows = read_vectors(array, columns)
                first_table = rows if first_table is None else first_table
                if odd := {*(rows.columns or ())} ^ {*(first_table.columns or ())}:
                    raise InputError(f"it differs from {name(0)} in column {listed(sorted(odd))}")
                frames = rows.with_columns(first_table.columns).to_numpy()
            else:
                frames = array.toarray() if comes_from(array, "scipy.sparse") else as_array(array)
                frames = as_matrix(frames[:, None] if frames.ndim == 1 else frames)
                if unpad and math.isnan(frames[-1, -1]):
                    frames = frames[: _unpadded_lengths(frames[None])[0]]
        except InputError as error:
            raise InputError(f"{name(number)}: {error}") from None
        each.append(frames)
        if frames.shape[1] != each[0].shape[1]:
            raise InputError(
                f"{name(number)} has {frames.shape[1]} columns, "
                f"and {name(0)} has {each[0].shape[1]}"
            )
    if not each:
        raise InputError("the data is empty: it has no sequences")

    def place(row: int) -> str:
        starts = starts_of([len(frames) for frames in each])
        number = int(np.searchsorted(starts, row, side="right")) - 1
        return f"{name(number)}, frame {row - starts[number]}"

    if first_table is None:
        check_width(each[0].shape[1], columns)
        return Sequences.of_arrays(each, place=place, columns=columns and tuple(columns))
    return Sequences.of_arrays(
        each,
        place=place,
        columns=first_table.columns,
        left_out=first_table.left_out,
        categories=first_table.categories,
    )


def _unpadded_lengths(padded: Any) -> Any:
    """For ``(sequences, frames, columns)``, how many frames each has up to its last value."""
    has_value = ~np.isnan(padded).all(axis=2)
    return padded.shape[1] - has_value[:, ::-1].argmax(axis=1)


def _from_dask_array(array: da.Array, columns: tuple[str, ...] | None) -> Sequences:
    """Lazy sequences from a 3-D array; fewer dimensions make one sequence."""
    if array.ndim != 3:
        return _as_one_sequence(from_array(array[:, None] if array.ndim == 1 else array, columns))
    array = with_known_shape(array).rechunk({1: -1, 2: -1})
    rows = from_array(array.reshape(-1, array.shape[2]), columns)
    lengths = _unpadded_lengths(array).compute()
    shares = np.split(lengths, rows.block_starts[1:-1] // array.shape[1])
    block_rows = tuple(int(share.sum()) for share in shares)
    blocks = with_first_rows(rows.blocks.zip(Partitions(shares)), block_rows).map(_unpadded)
    return Sequences.like(rows, blocks=blocks, block_rows=block_rows, lengths=lengths)


def _unpadded(part: tuple[tuple[Block, np.ndarray], int]) -> Block:
    (block, lengths), first_row = part
    is_kept = np.arange(len(block) // len(lengths)) < lengths[:, None]
    return Block(block.values[is_kept.ravel()], first_row, block.has_missing, starts_of(lengths))


def _from_files(found: Arrays, request: Request, pattern: str | None = None) -> Sequences:
    """Sequences from files of arrays, described by their folders, names and a table of metadata."""
    if any(request.get(role) and not request.may_lack(role) for role in ("sequence", "order")):
        raise InputError(
            f"a table of frames is expected, and {found.names[0]} is a whole sequence; "
            "for the cepstra of recordings, use read_audio"
        )
    info = found.info
    if info is None:
        folders, _, names = zip(*(stem.rpartition("/") for stem in found.stems), strict=True)
        about = ({"folder": folders} if any(folders) else {}) | _fields(pattern, names)
        ids = pa.array(names if len(set(names)) == len(names) else found.stems)
        info = RowInfo(ids, None, pa.table(about) if about else None, FILE_COLUMN)
    info = described_keeping_columns(info, request.keywords)
    roles = {"sequence": FILE_COLUMN, "label": request.get("label"), "audio": found.audio}
    roles["optional"] = ["sequence", "label"]
    sequences = _from_arrays(found.arrays, found.columns or request.columns, found.names)
    sequences = replace(sequences, roles={role: value for role, value in roles.items() if value})
    return sequences.with_columns(request.columns).with_info(info)


def _fields(pattern: str | None, names: Sequence[str]) -> dict[str, list[str]]:
    """The pieces of each name that a pattern such as "{word}_{speaker}" marks."""
    if pattern is None:
        return {}
    pieces = re.split(r"\{(\w+)\}", re.sub(r"(?i)\.wav$", "", pattern))
    expression = re.compile("(.+?)".join(map(re.escape, pieces[::2])))
    fields: dict[str, list[str]] = {field: [] for field in pieces[1::2]}
    for name in names:
        if not (match := expression.fullmatch(name)):
            raise InputError(f"the file name {name!r} does not fit the pattern {pattern!r}")
        for field, value in dict(zip(pieces[1::2], match.groups(), strict=True)).items():
            fields[field].append(value)
    return fields
