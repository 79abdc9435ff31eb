"""Single-cell data: FCS files, read through FlowIO, and AnnData."""

from __future__ import annotations

import re
import warnings
from collections import ChainMap, Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import Matrix, Place, dense, row_number, starts_of
from graphsom.data.schema import Schema, find_columns, repeated_names
from graphsom.engine import Partitions, require_memory
from graphsom.errors import InputError, listed
from graphsom.io.arrays import as_matrix
from graphsom.io.files import File, Options, name_of_files, read_by_extra
from graphsom.io.table import Part, Table, common_types, place_among, table_of_frame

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
    types, faults = common_types(
        [pa.schema([*((each, kind) for each in names), *rest.schema])], [name]
    )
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
    types, faults = common_types(schemas, files)
    names, sizes = [name for name in channels[0] if name not in faults], [*map(len, matrices)]
    require_memory(2 * sum(each.nbytes for each in matrices), "joining the samples", _WAY_OUT)
    in_order = [
        matrix if list(own) == names else matrix[:, [*map(list(own).index, names)]]
        for matrix, own in zip(matrices, channels, strict=True)
    ]
    aside = {
        name: why
        for name, channel in ChainMap(*channels).items()
        for why, pattern in _OTHER_CHANNELS.items()
        if re.fullmatch(pattern, channel.lower())
    }
    stems = [file.stem for file in files]
    stems = stems if len(set(stems)) == len(stems) else [*map(str, files)]
    column = SAMPLE_COLUMN + "_file" * (SAMPLE_COLUMN in names)
    samples = pa.table({column: pa.array(stems).take(np.repeat(np.arange(len(files)), sizes))})
    place = partial(
        place_among, [partial("{}, event {}".format, f) for f in files], starts_of(sizes)
    )
    matrix = in_order[0] if len(files) == 1 else np.concatenate(in_order)
    table = _table(
        name_of_files(files), matrix, names, samples, aside | {column: "file name"}, place
    )
    return replace(table, types=table.types | {name: types[name] for name in faults}, faults=faults)


def _read_sample(file: File, schema: Schema) -> tuple[np.ndarray, dict[str, str]]:
    """The events of a file on a linear scale, and the name of each column with its channel."""
    with read_by_extra(file, "fcs", "flowio") as stream, warnings.catch_warnings(action="ignore"):
        import flowio

        require_memory(4 * file.system.size(file.path), f"reading {file}", _WAY_OUT)
        # Many instruments put the end of the data one byte too far. The count below checks it.
        flow = flowio.FlowData(stream, ignore_offset_error=True)
        events = flow.as_array()
        if len(events) != flow.event_count:
            raise InputError(f"{file} has {len(events):,} of its {flow.event_count:,} events")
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


def _compensate(events: np.ndarray, flow: flowio.FlowData, wanted: bool | None, file: File) -> None:
    """Undo the spillover between channels in place, if that is wanted; in doubt, stop."""
    text = flow.text.get("spillover") or flow.text.get("spill")
    # R's flowCore marks what it has transformed, which is then past compensating.
    if wanted is False or (wanted is None and (not text or "transformation" in flow.text)):
        return
    if not text:
        raise InputError(f"{file} has no spillover matrix to compensate by")
    count, *cells = (cell.strip() for cell in text.split(","))
    channels, labels = cells[: int(count)], [label.strip() for label in flow.pnn_labels]
    spillover = np.array(cells[len(channels) :], np.float64).reshape(len(channels), len(channels))
    lacking = [name for name in channels if name not in labels]
    if wanted is None:
        # A program that compensates may rename the channels, and leave the matrix.
        if lacking or np.array_equal(spillover, np.eye(len(channels))):
            return
        raise InputError(
            f"{file} has a spillover matrix, and does not say if it was applied; give "
            "compensate=True (--compensate) if the file is as the instrument wrote it, or else "
            "compensate=False (--no-compensate)"
        )
    if lacking:
        raise InputError(f"{file} lacks the channel {listed(lacking)} of its spillover matrix")
    own = [*map(labels.index, channels)]
    events[:, own] = events[:, own] @ np.linalg.inv(spillover)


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
    cells, key = cells.to_memory() if cells.isbacked else cells, options.get("variable") or "X"
    matrices = {**cells.obsm, **cells.layers, "X": cells.X}
    if (matrix := matrices.get(key)) is None:
        known = listed(each for each in matrices if each and matrices[each] is not None)
        raise InputError(f"{name} has no {key!r}; variable= (--variable) takes {known or 'none'}")
    names = [*map(str, cells.var_names)]
    if key != "X" and key not in cells.layers:
        names = [*map(str, getattr(matrix, "columns", ()))]
        names = names or [f"{key}[{at}]" for at in range(matrix.shape[1])]
    matrix = matrix.tocsr() if hasattr(matrix, "tocsr") else np.asarray(matrix)
    matrix = matrix if matrix.dtype == np.float32 else matrix.astype(np.float64, copy=False)
    taken = {*names}
    obs = table_of_frame(cells.obs.rename(columns=lambda c: f"{c}_obs" if c in taken else c))
    aside = dict.fromkeys(obs.types, "obs") | obs.aside
    return _table(name, matrix, names, obs.to_arrow(), aside, row_number)
