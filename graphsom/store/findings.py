"""The tables of what was found in a log: a detector's alarms, or states and their segments."""

from __future__ import annotations

import numpy as np
import pandas as pd
import pyarrow as pa

from graphsom.monitoring.detector import AnomalyDetector
from graphsom.monitoring.logs import LogEstimator
from graphsom.monitoring.state_finder import StateFinder
from graphsom.store.placement import time_column, write_sequences
from graphsom.typing import DataLike
from graphsom_storage.snapshot import Draft


def write_findings(draft: Draft, model: LogEstimator, data: DataLike | None) -> None:
    """Add a finder's states to a draft, and what either kind of model finds in the data."""
    if isinstance(model, StateFinder):
        _write_states(draft, model)
    if data is None:
        return
    log = model.read(data)
    write_sequences(draft, log)
    if isinstance(model, AnomalyDetector):
        draft.append("alarms", _for_store(model._alarm_table(log), log.starts))
    elif isinstance(model, StateFinder):
        stays = _for_store(model._stays(log).drop_columns("is_last"), log.starts)
        sequences = stays["sequence"].to_numpy()
        steps = np.arange(len(stays)) - np.searchsorted(sequences, sequences)
        draft.append("segments", stays.add_column(1, "step", [steps]))


def _write_states(draft: Draft, finder: StateFinder) -> None:
    states, edges = finder.states_, finder.graph_.es
    dwell = states.dwell_time
    columns = {
        "id": states.index.to_numpy(),
        **{name: states[name].to_numpy() for name in ("share", "stays", "dwell_frames")},
        "dwell_time": dwell / pd.Timedelta("1s") if dwell.dtype.kind == "m" else dwell,
        "columns": pa.array(states["columns"].tolist(), pa.list_(pa.string())),
        "traits": states.traits.tolist(),
    }
    draft.append("states", pa.table(columns))
    if len(edges):
        changes = [{"source": e.source, "target": e.target, **e.attributes()} for e in edges]
        draft.append("changes", pa.Table.from_pylist(changes))


def _for_store(stretches: pa.Table, starts: np.ndarray) -> pa.Table:
    """With the number of each stretch's sequence in place of its id, and times by their type."""
    columns = dict(zip(stretches.column_names, stretches.columns, strict=True))
    columns["sequence"] = np.searchsorted(starts, columns.pop("first_row"), side="right") - 1
    for name in ("start", "stop"):
        columns |= time_column(name, columns.pop(name))
    return pa.table(columns)
