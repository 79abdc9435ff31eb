"""What a report is about: a model's maps, and what lies on them."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from graphsom.analysis.inputs import Model
from graphsom.data.dataset import Data
from graphsom.data.sequences import Sequences
from graphsom.data.vectors import Vectors
from graphsom.errors import InputError
from graphsom.monitoring.frame_view import FrameView
from graphsom.space.prototypes import Coordinates
from graphsom.store import Store
from graphsom.store.placement import Occupancy, as_numbers, write_sequences
from graphsom.store.unpacking import MissingFunction
from graphsom.topologies.wiring import count_pairs
from graphsom.views.fields import named_coordinates
from graphsom.views.layout import lay_out, side_by_side
from graphsom.views.models import Models
from graphsom.views.timeline import Timeline
from graphsom_storage.schema import RESERVED
from graphsom_storage.snapshot import Draft

_MOST_CELLS_UNASKED = 50_000_000


class Stays(NamedTuple):
    """Which record was at which node, and for how many frames. An item has one stay, of 1."""

    records: np.ndarray
    nodes: np.ndarray
    frames: np.ndarray


@dataclass(eq=False)
class Subject:
    """Models, and a store's `Store.info` and `Store.tables` of the first, whose map is shown.

    ``data`` is there if it was given for the report, and for sequences then ``timeline`` too.

    Attributes
    ----------
    maps, layout, nodes
        The maps that are shown, their cells, and a row for each of their nodes.
    frame_view
        Of a log's model, which has many maps. Only the first, that of single frames, is shown.
    clusters, grid, hits
        Each node's cluster; where the columns of a field lie; the rows at each node. Or None.
    records
        The items or, if ``of_sequences``, the sequences. None without data.
    labels, metadata
        The label of each record, unless frames have their own, and the names of the user's columns.
    row_noun
        What a row of the data is called.
    alarms, segments
        The `intervals` that a detector and a state finder found in the records, or None.
    time_type, has_dates
        The type of a log's times, with their zone, and whether they are instants.
    """

    models: Models
    info: dict[str, object]
    tables: dict[str, pa.Table]
    data: Data | None = None
    timeline: Timeline | None = None
    holds_values: bool = False

    def __post_init__(self) -> None:
        self.model, named = self.models.first, self.models.first.named_maps()
        self.frame_view = FrameView(self.models.of_log) if self.models.of_log else None
        self.maps = [self.frame_view.som] if self.frame_view else [*named.values()]
        self.clusters = self.maps[0].clusters if len(self.maps) == 1 else None
        self.grid = None if self.frame_view else self.maps[0].schema.grid
        panels = [lay_out(som.lattice) for som in self.maps]
        self.layout = panels[0] if len(panels) == 1 else side_by_side(panels, [*map(str, named)])
        self.nodes = self.tables["nodes"].slice(0, len(self.layout.centres))
        self.hits = self.nodes["hits"].to_numpy() if "hits" in self.nodes.column_names else None

        self.of_sequences = "sequences" in self.tables
        self.records = self.tables.get("sequences" if self.of_sequences else "items")
        names = [] if self.records is None else self.records.column_names
        self.labels = self.records["label"] if self.records and "label" in names else None
        self.metadata = [name for name in names if name not in RESERVED]
        in_time = self.maps[0].topology == "time" if self.records is None else self.of_sequences
        self.row_noun = "frame" if in_time else "item"

        self.alarms = self.intervals("alarms") if self.models.detector and self.records else None
        self.segments = self.intervals("segments") if "segments" in self.tables else None
        timed = (table for table in self.tables.values() if table is not self.records)
        starts = (table["start"] for table in timed if "start" in table.column_names)
        times = self.timeline.frames.times if self.timeline else next(starts, None)
        self.time_type = pa.null() if times is None else times.type
        self.has_dates = pa.types.is_timestamp(self.time_type) or pa.types.is_date(self.time_type)

    @classmethod
    def stored(cls, store: Store, name: str) -> Subject:
        """A saved model and the data saved with it. The user's functions are not needed."""
        info, tables = store.info(name), store.tables(name)
        if info["kind"] == "Monitor":
            return cls.of(Models(store.load(name)), None, name, holds_values=False)
        # The map alone loads without scikit-learn. With placed data and no classes, it is enough.
        is_placed = info["maps"] == 1 and not tables.keys().isdisjoint({"items", "visits"})
        model = store.load_map(name) if is_placed and "classes" not in info else load(store, name)
        return cls(Models(model), info, tables)

    @classmethod
    def of(cls, models: Models, data: Data | None, name: str | None, holds_values: bool) -> Subject:
        """Fitted models, and the data as the first of them reads it."""
        timeline = None
        if isinstance(data, Sequences) and models.first.schema.kind != "items":
            timeline = Timeline(models, data)
        if models.are_several and not timeline:
            raise InputError("several models share a timeline, so the first must be of sequences")
        if holds_values and not (timeline or isinstance(data, Vectors)):
            raise InputError("a page can hold the values of rows or frames, and this data has none")
        tables, info = _graph_tables(models, data, timeline)
        kinds = " and ".join(type(each).__name__ for each in models.every)
        info["name"] = kinds if name is None else name
        return cls(models, info, tables, data, timeline, holds_values)

    @cached_property
    def prototypes(self) -> Coordinates | None:
        """The columns of each node, if its prototype is a vector."""
        if self.frame_view and self.models.of_log:
            names, values = self.models.of_log.column_names, self.frame_view.prototypes
            return Coordinates(names, values, values / (values.std(axis=0) + 1e-300))
        if self.maps[0].codebook.stored_as != "prototype":
            return None
        named, in_units, scaled = zip(*map(named_coordinates, self.maps), strict=True)
        return Coordinates(named[0], np.vstack(in_units), np.vstack(scaled))

    @cached_property
    def values(self) -> tuple[tuple[str, ...], np.ndarray] | None:
        """The columns of each frame or placed item, if the data was given and has columns."""
        if self.timeline:
            return self.timeline.names, self.timeline.values
        if not isinstance(self.data, Vectors):
            return None
        if self.data.n_rows * self.data.n_columns > _MOST_CELLS_UNASKED and not self.holds_values:
            return None
        width = self.data.n_columns
        names = self.data.columns or tuple(f"x{number}" for number in range(width))
        if self.grid and self.prototypes:
            names = self.prototypes.names[:width]
        rows = self.data.to_numpy()
        # A row with no value at all has no node, and so is no item.
        return names, rows[~np.isnan(rows).all(axis=1)]

    @cached_property
    def stays(self) -> Stays | None:
        """The nodes of the `records`, in order. A store does not keep them for a log's model."""
        if "visits" in self.tables:
            visits = self.tables["visits"]
            return Stays(*(visits[name].to_numpy() for name in ("sequence", "node", "frames")))
        if "items" not in self.tables:
            return None
        nodes = self.tables["items"]["node"].to_numpy()
        return Stays(np.arange(len(nodes)), nodes, np.ones(len(nodes), np.int64))

    def intervals(self, name: str) -> pd.DataFrame:
        """One of the `tables`, with any ``start`` and ``stop`` `as_numbers`. Empty if absent."""
        table = self.tables.get(name, pa.table({}))
        # A store adds this suffix to times that are not instants.
        table = table.rename_columns([each.removesuffix("_value") for each in table.column_names])
        times = {n: as_numbers(table[n])[0] for n in ("start", "stop") if n in table.column_names}
        return table.to_pandas().assign(**times)

    @cached_property
    def states(self) -> tuple[pd.DataFrame, np.ndarray]:
        """The finder's ``states_`` and ``transitions_``, counted anew in the `segments`, if any."""
        finder, stays = self.models.finder, self.segments
        assert finder is not None
        if stays is None:
            return finder.states_, finder.transitions_
        frames, long = stays.groupby("state").frames, stays[stays.frames > 1]
        # Counted in time steps, so that the hours for which a log stopped are in no stay.
        dwell = frames.mean() * ((long.stop - long.start) / (long.frames - 1)).median()
        table = finder.states_.assign(
            share=frames.sum() / stays.frames.sum(),
            dwell_frames=frames.mean(),
            dwell_time=pd.to_timedelta(dwell, "ms") if self.has_dates else dwell,
        )
        nexts = stays.groupby("sequence").state.shift(-1, fill_value=-1)
        counts = count_pairs(stays.state.to_numpy(), nexts.to_numpy(), finder.n_states_).toarray()
        return table, counts - np.diag(counts.diagonal())


def load(store: Store, name: str) -> Model:
    """A saved model that has a map. The user's functions fail only if they are called."""
    info = store.info(name)
    if not info["maps"] and info["kind"] != "Monitor":
        raise InputError(f"{name!r} is a {info['kind']} without a map: there is none to show")
    return store.load(name, {each: MissingFunction(each) for each in info["functions"]})


class _InMemory(Draft):
    """Collects the tables that a store would write."""

    def __init__(self) -> None:
        self.parts: dict[str, list[pa.Table]] = defaultdict(list)

    def append(self, table: str, rows: pa.Table) -> None:
        parts = self.parts[table]
        parts.append(rows.cast(parts[0].schema) if parts else rows)


def _graph_tables(
    models: Models, data: Data | None, timeline: Timeline | None
) -> tuple[dict[str, pa.Table], dict[str, object]]:
    """The tables and the summary. Unlike in a store, a log gets visits, hits and labels."""
    from graphsom.store.findings import write_history  # These load scikit-learn.
    from graphsom.store.graph import write_graph

    draft = _InMemory()
    summary = write_graph(draft, models.first, None if models.of_log else data)
    if models.monitor and not timeline:
        write_history(draft, models.monitor)
    if models.of_log and timeline:
        log, [nodes] = timeline.log, draft.parts["nodes"]
        bmus = FrameView(models.of_log).nodes(timeline.values, log.starts)
        write_sequences(draft, log)
        draft.append("visits", pa.table(timeline.runs(bmus, "node")))
        draft.parts["nodes"] = [Occupancy.of(bmus, timeline.frames.labels, len(nodes)).on(nodes)]
    if timeline and timeline.alarms is not None:
        draft.append("alarms", pa.table(timeline.alarms))
    if timeline and timeline.states is not None:
        draft.append("segments", pa.table(timeline.runs(timeline.states, "state")))
    return {name: pa.concat_tables(parts) for name, parts in draft.parts.items()}, summary
