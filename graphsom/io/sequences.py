"""Read sequences of frames from a table, from arrays, from a field or from recordings."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Literal, Unpack

import numpy as np
import pandas as pd
import pyarrow as pa

from graphsom.data.dataset import Data, RowInfo, joined
from graphsom.data.schema import Schema
from graphsom.data.sequences import Sequences
from graphsom.data.vectors import Vectors
from graphsom.engine import Partitions
from graphsom.errors import InputError
from graphsom.io.arrays import sequences_of_arrays, sequences_of_dask_array, vectors_of_array
from graphsom.io.fields import gaps_in
from graphsom.io.files import FileOptions, find_files, naming, with_sources
from graphsom.io.formats import wav
from graphsom.io.logs import require_room, sequences_of_log
from graphsom.io.metadata import described
from graphsom.io.numbers import is_number
from graphsom.io.options import checked, choosing
from graphsom.io.table import Table, comes_from, is_frame, joined_tables, table_of_frame
from graphsom.io.times import as_gap
from graphsom.io.vectors import finished, open_source, vectors_of_table
from graphsom.typing import FrameLike, MatrixLike, Paths, SequencesLike


def read_sequences(
    source: SequencesLike,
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
    metadata: Sequence[str] | Paths | FrameLike | None = None,
    optional: Sequence[str] = (),
    audio: Mapping[str, float | None] | None = None,
    **options: Unpack[FileOptions],
) -> Sequences:
    """Read sequences from a table with a row for each frame, or from arrays.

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
        The features. By default as for `read_vectors`, and also without the columns that are named
        like a sequence, a frame counter or a part of a date.
    max_gap
        Start a new sequence wherever ``order`` jumps by more than this: a number, or a
        duration such as "5min". For a field, by default 1.5 times its usual step in time.
    time_format
        The ``strptime`` format of the order, if it is text that can be read in two ways.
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
    roles = {"sequence": sequence, "order": order, "label": label, "metadata": metadata}
    how = {"max_gap": max_gap, "time_format": time_format, "layout": layout, "audio": audio}
    keywords = {**roles, **how, "tag": tag, "value": value, "optional": optional, **options}
    return sequences_of(source, choosing(Schema("sequences", roles=keywords), columns))


def read_audio(
    source: Paths,
    *,
    label: str | None = None,
    metadata: Paths | FrameLike | None = None,
    metadata_id: str | None = None,
    pattern: str | None = None,
    window: float = wav.CEPSTRA["window"],
    step: float = wav.CEPSTRA["step"],
    coefficients: int = wav.CEPSTRA["coefficients"],
    sample_rate: int | None = None,
) -> Sequences:
    """Read WAV files as sequences of mel-frequency cepstral coefficients (MFCC), one for each file.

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
    audio = {"window": window, "step": step, "coefficients": coefficients}
    roles: dict[str, object] = {"label": label, "metadata": metadata, "metadata_id": metadata_id}
    roles["audio"] = audio | {"sample_rate": sample_rate}
    schema = checked(Schema("sequences", roles=roles))
    if not (files := [file for file in find_files(source) if file.suffix == ".wav"]):
        raise InputError(f"there are no WAV files in {source}")
    sequences = wav.read_cepstra(files, schema)
    assert isinstance(sequences, Sequences)
    info = described(wav.with_name_fields(sequences.item_info(), pattern), schema)
    return with_sources(sequences.with_info(info), source)


def sequences_of(source: SequencesLike, schema: Schema) -> Sequences:
    """The sequences of any source, as a schema asks for them."""
    roles = (schema := checked(schema)).roles
    if ("tag" in roles) != ("value" in roles) or ("tag" in roles and "order" not in roles):
        raise InputError("tag and value go together, and need an order column")
    if "max_gap" in roles:
        roles["max_gap"] = as_gap(roles["max_gap"])
    data, in_rows = open_source(source, schema), roles.get("layout") == "rows"
    if isinstance(data, Vectors) and data.grid:
        with naming(source):
            sequences = _between_gaps(data, roles.get("max_gap"))
    elif "max_gap" in roles and "order" not in roles:
        raise InputError("max_gap needs an order column in which to find the gaps")
    elif isinstance(data, Table):
        sequences = _series_in_rows(data, schema) if in_rows else sequences_of_log(data, schema)
    elif isinstance(data, Data):
        if not isinstance(data, Vectors | Sequences):
            raise InputError(f"sequences are needed here, and the data is {type(data).__name__}")
        sequences = _as_sequences(data) if isinstance(data, Vectors) else data
    elif comes_from(data, "dask.array") and data.ndim == 3:
        sequences = sequences_of_dask_array(data)
    elif comes_from(data, "dask.array"):
        sequences = _as_sequences(vectors_of_array(data[:, None] if data.ndim == 1 else data))
    elif isinstance(data, Iterable) and (in_rows or _is_several(data)):
        sequences = _of_list(list(data), schema)
    else:
        sequences = sequences_of_arrays([data], is_padded=False)
    return finished(sequences, source, schema)


def _is_several(data: MatrixLike) -> bool:
    if isinstance(data, list | tuple):
        return not data or not np.isscalar(data[0])
    ndim = getattr(data, "ndim", None)
    return ndim == 3 or (ndim == 1 and getattr(data, "dtype", None) == np.dtype(object))


def _of_list(items: list[MatrixLike | FrameLike], schema: Schema) -> Sequences:
    """A sequence for each array or data frame. The frames are read together, as one table."""
    for at, item in enumerate(items):
        times = getattr(item, "index", None)
        if isinstance(times, pd.DatetimeIndex) and len(times) > 1 and times[0] > times[-1]:
            raise InputError(f"sequence {at} is not in the order of its times; call sort_index()")
    tables = {
        at: table_of_frame(item, f"sequence {at}", partial("sequence {}, row {}".format, at))
        for at, item in enumerate(items)
        if is_frame(item)
    }
    if not tables:
        return sequences_of_arrays(items)
    rows = vectors_of_table(joined_tables([*tables.values()], "the tables"), schema)
    ends = np.cumsum([sum(table.part_rows) for table in tables.values()])
    frames = dict(zip(tables, np.split(rows.to_numpy(), ends[:-1]), strict=True))
    arrays = [frames.get(at, item) for at, item in enumerate(items)]
    sequences = sequences_of_arrays(arrays, is_padded=False)
    return replace(
        sequences, columns=rows.columns, left_out=rows.left_out, categories=rows.categories
    )


def _series_in_rows(table: Table, schema: Schema) -> Sequences:
    """A series for each row. In the UCR archive's files, its class comes first."""
    if schema.columns and not schema.is_fitted:
        raise InputError(
            "with layout='rows' every column of numbers is a frame, and columns= (--columns) "
            "does not apply; list those that are none as metadata="
        )
    roles = schema.roles | ({"id": schema.roles["sequence"]} if "sequence" in schema.roles else {})
    if not table.named and "label" not in roles and _starts_with_a_class(table):
        roles["label"] = next(iter(table.types))
    rows = vectors_of_table(table, schema := Schema("sequences", roles=roles))
    series = sequences_of_arrays(list(finished(rows, rows, schema).to_numpy()))
    roles = {"sequence" if role == "id" else role: name for role, name in rows.roles.items()}
    roles["optional"] = ["sequence", "label", "metadata"]
    series = replace(series, roles=roles, left_out=rows.left_out, skipped=rows.skipped)
    return series.with_info(rows.item_info())


def _starts_with_a_class(table: Table) -> bool:
    """Whether the first column has a few whole numbers, and the second has fractions."""
    columns = table.to_arrow([*table.readable][:2]).columns
    if len(columns) < 2 or not all(is_number(column.type) for column in columns):
        return False
    classes, values = (column.cast(pa.float64()).to_numpy() for column in columns)
    are_few = len(set(classes)) <= max(1, len(classes) // 2)
    return bool(are_few and not (classes % 1).any() and (values % 1).any())


def _between_gaps(rows: Vectors, gap: float | str | None) -> Sequences:
    """The rows of a field in the order of their times, as a sequence from each gap to the next."""
    times = np.asarray((info := rows.item_info()).times)
    order = np.argsort(times, kind="stable")
    if len(repeats := order[1:][np.diff(times[order]) == 0]):
        raise InputError(f"the field has the time {info.ids[repeats[0]]} more than once")
    is_sorted = bool((np.diff(order) > 0).all())
    sequences = replace(
        _as_sequences(rows if is_sorted else rows[order], gaps_in(times[order], gap)),
        roles=rows.roles | ({} if gap is None else {"max_gap": gap}),
        in_table_order=Partitions([is_sorted]),
    )
    return sequences if rows.lazy else sequences.in_even_blocks()


def _as_sequences(rows: Vectors, gaps: Iterable[int] = ()) -> Sequences:
    """The rows in one block, and as one sequence unless ``gaps`` has rows that start others."""
    require_room(rows.n_rows, rows.cell_bytes * rows.n_columns, rows.lazy)
    starts, every = np.array([0, *gaps, rows.n_rows]), [range(len(rows.blocks))]
    blocks = rows.blocks.group(every).map(joined, starts)
    return Sequences.like(
        rows,
        blocks=blocks if rows.lazy else blocks.computed(),
        block_rows=(rows.n_rows,),
        info=rows.info and rows.info.group(every).map(_numbered, starts),
        roles={},
        lengths=np.diff(starts),
    )


def _numbered(parts: Sequence[RowInfo], starts: np.ndarray) -> RowInfo:
    owners = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    return replace(RowInfo.concatenate(parts), ids=pa.array(owners), id_name=None)
