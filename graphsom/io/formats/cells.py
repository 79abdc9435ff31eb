"""Single-cell data: FCS files, read through FlowIO, and AnnData."""

from __future__ import annotations

import io
import re
import warnings
from collections import ChainMap, Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import Matrix, Place, dense, row_number
from graphsom.data.schema import Schema, find_columns, repeated_names
from graphsom.engine import Partitions, require_memory
from graphsom.errors import InputError, listed
from graphsom.io.arrays import as_matrix
from graphsom.io.files import File, Options, name_of_files, read_by_extra, reading_errors
from graphsom.io.table import Part, Table, comes_from, common_columns, place_among, table_of_frame

if TYPE_CHECKING:
    import anndata
    import flowio

SAMPLE_COLUMN = "sample"
"""The column that says which FCS file a cell came from."""

_WAY_OUT = "read fewer files, or write their cells as Parquet"
_OTHER_CHANNELS = {
    "time": r"(hdr-t|time)( ?\(.*\)|[ _-].*)?",
    "scatter": r"(fsc?|[vb]?ssc|ss)\d*(\W.*|_.*)?",
    "pulse shape": r"(event|cell)[ _]?length|center|offset|width|residual",
    "instrument": r"hdr-(?!t$).*|event ?(#|count|number)",
    "result of a map": r"\w+_(node|cluster)",
}


def _table(
    name: str, matrix: Matrix, names: list[str], rest: pa.Table, aside: dict[str, str], place: Place
) -> Table:
    """A table whose first columns stay one matrix, dense or sparse."""
    positions = {each: at for at, each in enumerate(names)}

    def take(wanted: Sequence[str]) -> Matrix:
        if (at := [positions[each] for each in wanted]) == [*range(len(names))]:
            return matrix
        return matrix.take(at, axis=1) if isinstance(matrix, np.ndarray) else matrix[:, at]

    def batches(wanted: Sequence[str]) -> Iterator[pa.Table]:
        own = [each for each in wanted if each in positions]
        columns = dict(zip(own, dense(take(own)).T, strict=True))
        yield pa.table({each: columns[each] if each in own else rest[each] for each in wanted})

    def matrix_of(wanted: Sequence[str]) -> Matrix | None:
        return as_matrix(take(wanted)) if positions.keys() >= {*wanted} else None

    kind = pa.float32() if matrix.dtype == np.float32 else pa.float64()
    schema = pa.schema([*((each, kind) for each in names), *rest.schema])
    types, _, faults = common_columns([schema], [name])
    part = Part(matrix.shape[0], batches, place, matrix_of)
    return Table(name, types, Partitions([part]), (part.n_rows,), aside=aside, faults=faults)


# FCS


def recognizes_fcs(head: bytes) -> bool:
    """Some instruments give their files other endings."""
    return re.match(rb"FCS[23]\.\d    ", head) is not None


def read_fcs(files: list[File], schema: Schema) -> Table:
    """The cells of all the files, which must all have the markers that are used."""
    matrices, channels = zip(*(_read_sample(file, schema) for file in files), strict=True)
    schemas = [pa.schema((name, pa.float32()) for name in sorted(own)) for own in channels]
    types, _, faults = common_columns(schemas, files)
    names, sizes = [name for name in channels[0] if name not in faults], [*map(len, matrices)]
    require_memory(2 * sum(each.nbytes for each in matrices), "joining the samples", _WAY_OUT)
    in_order = [
        matrix if list(own) == names else matrix[:, [*map(list(own).index, names)]]
        for matrix, own in zip(matrices, channels, strict=True)
    ]
    kinds = {name: kind_of_channel(channel) for name, channel in ChainMap(*channels).items()}
    aside, stems = {name: kind for name, kind in kinds.items() if kind}, sample_names(files)
    column = SAMPLE_COLUMN + "_file" * (SAMPLE_COLUMN in names)
    samples = pa.table({column: pa.array(stems).take(np.repeat(np.arange(len(files)), sizes))})
    place = partial(place_among, [partial("{}, event {}".format, f) for f in files], sizes)
    matrix = in_order[0] if len(files) == 1 else np.concatenate(in_order)
    aside[column] = "file name"
    table = _table(name_of_files(files), matrix, names, samples, aside, place)
    return replace(table, types=table.types | {name: types[name] for name in faults}, faults=faults)


def kind_of_channel(channel: str) -> str | None:
    """What a channel holds, if it is not a marker."""
    kinds = (kind for kind, name in _OTHER_CHANNELS.items() if re.fullmatch(name, channel.lower()))
    return next(kinds, None)


def sample_names(files: list[File]) -> list[str]:
    """What the column of samples calls each file."""
    stems = [file.stem for file in files]
    return stems if len(set(stems)) == len(stems) else [*map(str, files)]


def open_fcs(file: File) -> flowio.FlowData:
    """A whole file, whose ``as_array`` gives the events on a linear scale."""
    with read_by_extra(file, "fcs", "flowio") as stream, warnings.catch_warnings():
        import flowio

        require_memory(5 * file.system.size(file.path), f"reading {file}", _WAY_OUT)
        content = stream.read()
        _refuse_rare_layouts(flowio.FlowData(io.BytesIO(content), only_text=True).text, file)
        # FlowIO warns where it has to guess. But many instruments put the end of the data one byte
        # too far, which the count below checks.
        warnings.filterwarnings("error", module="flowio")
        warnings.filterwarnings("ignore", ".*incorrect data offset")
        flow = flowio.FlowData(io.BytesIO(content), ignore_offset_error=True)
        for channel in flow.channels.values():
            # By the standard, a gain is only for a linear channel, and floats are always linear.
            channel["png"] = 1.0 if channel["pne"][0] else channel["png"]
            channel["pne"] = channel["pne"] if flow.data_type.upper() == "I" else (0.0, 0.0)
        if (count := len(flow.events) / flow.channel_count) != flow.event_count:
            raise InputError(f"{file} has {int(count):,} of its {flow.event_count:,} events")
    return flow


def _read_sample(file: File, schema: Schema) -> tuple[np.ndarray, dict[str, str]]:
    """The events of a file on a linear scale, and the name of each column with its channel."""
    flow = open_fcs(file)
    with reading_errors(f"{file} cannot be read", ValueError):
        events = flow.as_array()
        _compensate(events, flow, schema.roles.get("compensate"), file)
    channels = [channel.strip() for channel in flow.pnn_labels]
    markers = [marker.strip() for marker in flow.pns_labels]
    counts = Counter(markers)
    asked = find_columns(schema.wanted or (), channels)
    names = [
        channel if not marker or counts[marker] > 1 or at in asked else marker
        for at, (channel, marker) in enumerate(zip(channels, markers, strict=True))
    ]
    if repeated := repeated_names(names):
        raise InputError(f"{file} has more than one channel called {listed(repeated)}")
    events = events if flow.data_type.upper() == "D" else events.astype(np.float32)
    return events, dict(zip(names, channels, strict=True))


def _refuse_rare_layouts(text: dict[str, str], file: File) -> None:
    """Refuse by name the layouts of data that FlowIO would read wrongly."""
    kind = text["datatype"].upper()
    allowed = {
        "byteord": ("1,2,3,4", "4,3,2,1", "1,2", "2,1"),
        "mode": ("L",),
        "datatype": ("I", "F", "D"),
        r"p\d+datatype": (kind,),
        r"p\d+b": {"F": ("32",), "D": ("64",)}.get(kind, ("8", "16", "32")),
    }
    for (pattern, values), (key, value) in product(allowed.items(), text.items()):
        if re.fullmatch(pattern, key) and value.strip().upper() not in values:
            raise InputError(
                f"{file} has ${key.upper()}={value}, which cannot be read; "
                "export it as FCS 3.1 with floating-point values"
            )


def _compensate(events: np.ndarray, flow: flowio.FlowData, wanted: bool | None, file: File) -> None:
    """Undo the spillover between channels in place, if that is wanted; in doubt, stop."""
    # R's flowCore writes "custom" after a transformation, which comes after compensating.
    if wanted is False or (wanted is None and flow.text.get("transformation") == "custom"):
        return
    names, matrix = _spillover(flow)
    positions = [_channel_of(name, flow) for name in names]
    if wanted is None:
        # A program that compensates may rename all the channels, and leave the matrix.
        if {*positions} == {None} or np.array_equal(matrix, np.eye(len(matrix))):
            return
        raise InputError(
            f"{file} has a spillover matrix, and does not say if it was applied; give "
            "compensate=True (--compensate) if the file is as the instrument wrote it, or else "
            "compensate=False (--no-compensate)"
        )
    if not names:
        unclear = "; its $COMP does not say which channels it is for" * bool(matrix.size)
        raise InputError(f"{file} has no spillover matrix to compensate by{unclear}")
    if lacking := [name for name, at in zip(names, positions, strict=True) if at is None]:
        raise InputError(f"{file} lacks the channel {listed(lacking)} of its spillover matrix")
    own = np.array(positions)
    events[:, own] = events[:, own] @ np.linalg.inv(matrix)


def _spillover(flow: flowio.FlowData) -> tuple[list[str], np.ndarray]:
    """The channels that a file's matrix names, and the matrix. Either may be empty."""
    for text in filter(None, map(flow.text.get, ("spillover", "spill", "comp"))):
        count, *cells = filter(None, (cell.strip() for cell in text.split(",")))
        if len(cells) > (size := int(count)):  # Some instruments list only the channels.
            matrix = np.array(cells[-size * size :], np.float64).reshape(size, size)
            return cells[: -size * size], matrix
    return [], np.empty((0, 0))


def _channel_of(name: str, flow: flowio.FlowData) -> int | None:
    """The position of a channel that is given by its name, its marker or its number."""
    numbers = [str(at + 1) for at in range(flow.channel_count)]
    found = (find_columns([name], each)[0] for each in (flow.pnn_labels, flow.pns_labels, numbers))
    return next((at for at in found if at is not None), None)


# AnnData


def read_h5ad(files: list[File], schema: Schema) -> Table:
    """The cells of one file."""
    if len(files) > 1:
        raise InputError(f"{files[1]} is a second AnnData file; join them with anndata.concat")
    with read_by_extra(files[0], "anndata", "anndata") as stream:
        import anndata

        cells = anndata.read_h5ad(files[0].local_path or stream)
    return table_of_anndata(cells, schema.roles, str(files[0]))


def table_of_anndata(cells: anndata.AnnData, options: Options, name: str = "the AnnData") -> Table:
    """``X``, or the layer or ``obsm`` that the option "variable" names, beside ``obs``."""
    if cells.isbacked or not comes_from(cells.obs, "pandas"):
        # It fails in whichever library holds the data.
        advice = "pass the path of its file"
        with reading_errors(f"{name} cannot be loaded", Exception, advice=advice):
            cells = cells.to_memory()
    key = options.get("variable") or "X"
    matrices = {**cells.obsm, **cells.layers, "X": cells.X}
    if (matrix := matrices.get(key)) is None:
        known = listed(each for each in matrices if each and matrices[each] is not None)
        raise InputError(f"{name} has no {key!r}; variable= (--variable) takes {known or 'none'}")
    names = [*map(str, cells.var_names)]
    if key != "X" and key not in cells.layers:
        names = [*map(str, getattr(matrix, "columns", ()))]
        names = names or [f"{key}[{at}]" for at in range(matrix.shape[1])]
    matrix = matrix.compute() if comes_from(matrix, "dask") else matrix
    matrix = matrix.tocsr() if hasattr(matrix, "tocsr") else np.asarray(matrix)
    matrix = matrix if matrix.dtype == np.float32 else matrix.astype(np.float64, copy=False)
    taken = {*names}
    obs = table_of_frame(cells.obs.rename(columns=lambda c: f"{c}_obs" if c in taken else c))
    aside = dict.fromkeys(obs.types, "obs") | obs.aside
    return _table(name, matrix, names, obs.to_arrow(), aside, row_number)
