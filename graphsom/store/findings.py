"""The tables of what was found in a log: a detector's alarms, or states and their segments."""

from __future__ import annotations

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data.dataset import Block, RowInfo
from graphsom.data.sequences import paces_and_gaps, times_at
from graphsom.errors import InputError
from graphsom.monitoring.detector import AnomalyDetector
from graphsom.monitoring.logs import LogEstimator, interval_table
from graphsom.monitoring.monitor import Monitor
from graphsom.monitoring.state_finder import StateFinder
from graphsom.store.placement import as_numbers, time_column, write_sequences
from graphsom.typing import DataLike
from graphsom_storage.snapshot import Draft


def write_findings(draft: Draft, model: LogEstimator | Monitor, data: DataLike | None) -> None:
    """Add to a draft a finder's states, what a model finds in the data, or a monitor's history."""
    if isinstance(finder := getattr(model, "finder", model), StateFinder):
        _write_states(draft, finder)
    if isinstance(model, Monitor):
        if data is not None:
            raise InputError("a monitor is saved with its own history, so push the data to it")
        write_history(draft, model)
    elif data is not None:
        write_sequences(draft, log := model.read(data))
        if isinstance(model, AnomalyDetector):
            found = {"alarms": model._alarm_table(log)}
        else:
            found = {"segments": model._stays(log)}
            if gaps := pa.concat_tables(log.blocks.zip(log.row_info()).starmap(_gaps).gather()):
                found["gaps"] = gaps
        for name, table in found.items():
            numbers = np.searchsorted(log.starts, table["first_row"], side="right") - 1
            _write_intervals(draft, name, table.drop_columns("first_row"), numbers)


def write_history(draft: Draft, monitor: Monitor) -> None:
    """Add a monitor's machines, alarms, segments and gaps to a draft."""
    alarms, segments, machines, gaps = monitor.history()
    if machines.empty:
        return
    # One machine may be named by a number and another by text.
    ids = machines.id.astype(str) if machines.id.dtype == object else machines.id
    draft.append("sequences", pa.table({"id": pa.array(ids.tolist()), "frames": machines.frames}))
    if len(began := alarms.state.dropna()):
        draft.append("onsets", pa.table({"alarm": began.index, "state": began.to_numpy(int)}))
    tables = {"alarms": alarms.drop(columns="state"), "segments": segments, "gaps": gaps}
    for name, found in tables.items():
        if len(found):
            table = pa.Table.from_pandas(found.assign(sequence=0)).replace_schema_metadata()
            _write_intervals(draft, name, table, pd.Index(machines.id).get_indexer(found.sequence))


def _gaps(block: Block, info: RowInfo) -> pa.Table:
    """From the frame before each long pause within a sequence to the one after."""
    assert block.starts is not None
    times = as_numbers(times_at(info, block.starts, np.arange(len(block))))[0]
    after = np.setdiff1d(paces_and_gaps(times, block.starts)[1], block.starts)
    return interval_table(block, info, after - 1, after).drop_columns("frames")


def _write_intervals(draft: Draft, table: str, found: pa.Table, sequences: np.ndarray) -> None:
    """Alarms, segments or gaps, with the number of each one's sequence, and times by their type."""
    columns = {name: found[name] for name in found.column_names if name != "is_last"}
    columns["sequence"], rows = sequences, np.arange(len(found))
    if is_segments := table == "segments":
        columns["step"] = rows - np.searchsorted(sequences, sequences)
        # A stay lasts until the next one starts.
        goes_on = np.diff(sequences, append=-1) == 0
        columns["until"] = pc.if_else(goes_on, found["start"].take(rows + goes_on), found["stop"])
    for name in ("start", "stop", "until")[: 2 + is_segments]:
        columns |= time_column(name, columns.pop(name))
    draft.append(table, pa.table(columns))


def _write_states(draft: Draft, finder: StateFinder) -> None:
    states, edges = finder.states_, finder.graph_.es
    dwell = states.dwell_time
    columns = {
        "id": states.index.to_numpy(),
        "name": finder.state_names,
        **{name: states[name].to_numpy() for name in ("share", "stays", "dwell_frames")},
        "dwell_time": dwell / pd.Timedelta("1s") if dwell.dtype.kind == "m" else dwell,
        "columns": pa.array(states["columns"].tolist(), pa.list_(pa.string())),
        "traits": states.traits.tolist(),
    }
    draft.append("states", pa.table(columns))
    if len(edges):
        changes = [{"source": e.source, "target": e.target, **e.attributes()} for e in edges]
        draft.append("changes", pa.Table.from_pylist(changes))
