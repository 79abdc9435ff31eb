"""The tables that a report is made from: a store's, checked, or the same ones made in memory."""

from collections import defaultdict

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import Data, Dataset
from graphsom.data.labels import add_votes, item_labels, majority
from graphsom.data.sequences import stay_starts
from graphsom.monitoring.frame_view import FrameView
from graphsom.monitoring.logs import LogEstimator
from graphsom.settings import require
from graphsom.store.graph import write_graph
from graphsom.store.placement import write_sequences
from graphsom.views.timeline import Model, Timeline
from graphsom_storage.schema import RESERVED
from graphsom_storage.snapshot import Draft

Tables = dict[str, pa.Table]

_NEEDED = {
    "nodes": ("community", "centrality"),
    "items": ("id", "node", "error"),
    "sequences": ("id", "frames"),
    "visits": ("sequence", "node", "frames"),
    "segments": ("sequence", "state", "frames"),
    "alarms": ("sequence", "score", "frames", "kind", "columns", "start", "stop"),
}
# The store itself checks the columns that name rows of other tables.
_TYPES = {
    **dict.fromkeys(("community", "hits", "frames"), pa.types.is_integer),
    **dict.fromkeys(("centrality", "error", "score"), pa.types.is_floating),
    **dict.fromkeys(("start", "stop", "start_value", "stop_value"), pa.types.is_primitive),
    "columns": pa.types.is_list,
}


def check_stored(tables: Tables, model: Model) -> None:
    """Raise an error unless the tables have what a report reads, and fit their model."""
    require(len(tables["nodes"]) == sum(map(len, model.named_maps().values())), "nodes are missing")
    for name in _NEEDED.keys() & tables.keys():
        table = tables[name]
        present = {column.removesuffix("_value") for column in table.column_names}
        for column in _NEEDED[name]:
            require(column in present, f"the table {name} has no column {column!r}")
        for column in _TYPES.keys() & table.column_names:
            if column in RESERVED or name not in ("items", "sequences"):  # Others are the user's.
                fits = _TYPES[column](table[column].type) and not table[column].null_count
                require(fits, f"the column {column!r} of {name} holds something else")
    for name in {"visits", "segments"} & tables.keys():
        stays, lengths = tables[name], tables["sequences"]["frames"].to_numpy()
        owners = stays["sequence"].to_numpy()
        sums = np.bincount(owners, stays["frames"].to_numpy(), len(lengths))
        require(np.array_equal(sums, lengths), f"the {name} do not add up to their sequences")
        require(np.all(np.diff(owners) >= 0), f"the {name} are out of order")
    placed = tables["sequences"] if "visits" in tables else tables.get("items")
    if placed is not None and "label" in placed.column_names:
        require("label" in tables["nodes"].column_names, "the nodes have no labels")
        require(tables["nodes"]["label"].type == placed["label"].type, "the labels differ in type")
    if "visits" in tables:
        require("error" in tables["sequences"].column_names, "the sequences have no error")


class _InMemory(Draft):
    """Takes the tables that a store would write."""

    def __init__(self) -> None:
        self.parts: dict[str, list[pa.Table]] = defaultdict(list)

    def append(self, table: str, rows: pa.Table) -> None:
        parts = self.parts[table]
        parts.append(rows.cast(parts[0].schema) if parts else rows)


def made_of(
    model: Model, data: Data | None, timeline: Timeline | None
) -> tuple[Tables, dict[str, object]]:
    """The tables and the summary that a store would have. A log also gets visits."""
    draft, of_log = _InMemory(), isinstance(model, LogEstimator)
    summary = write_graph(draft, model, None if of_log else data)
    if isinstance(model, LogEstimator) and timeline is not None:
        starts = timeline.log.starts
        write_sequences(draft, timeline.log)
        draft.append(
            "visits", runs(FrameView(model).nodes(timeline.values, starts), starts, "node")
        )
    return {name: pa.concat_tables(parts) for name, parts in draft.parts.items()}, summary


def runs(by_frame: np.ndarray, starts: np.ndarray, name: str) -> pa.Table:
    """The ``sequence`` and the number of ``frames`` of each stay with one node or state."""
    borders = stay_starts(by_frame, starts)
    sequences = np.searchsorted(starts, borders[:-1], side="right") - 1
    return pa.table(
        {"sequence": sequences, name: by_frame[borders[:-1]], "frames": np.diff(borders)}
    )


def placed_rows(data: Data, n_placed: int) -> np.ndarray:
    """Which of the data's items have a node: all but the rows that have no value at all."""
    every = np.arange(len(data))
    if n_placed == len(data) or not isinstance(data, Dataset):
        return every
    blank = [block.first_row + block.blank for block in data.blocks.stream()]
    return np.delete(every, np.concatenate(blank))


def labelled(tables: Tables, data: Data, y: object) -> Tables:
    """The same tables, in which the records and their nodes have these labels."""
    name = "items" if "items" in tables else "sequences"
    labels = item_labels(data, y).take(placed_rows(data, len(tables[name])))
    stays = tables.get("visits", tables[name])
    if name == "items":
        votes = [stays["node"], labels, np.ones(len(stays), np.int64)]
    else:
        votes = [stays["node"], labels.take(stays["sequence"]), stays["frames"]]
    winners = commonest(*votes, n_nodes=len(tables["nodes"]))

    def with_labels(table: pa.Table, column: pa.Array) -> pa.Table:
        others = [each for each in table.column_names if each != "label"]
        return table.select(others).append_column("label", column)

    return tables | {
        name: with_labels(tables[name], labels),
        "nodes": with_labels(tables["nodes"], winners.cast(labels.type)),
    }


def commonest(*votes: pa.Array | pa.ChunkedArray | np.ndarray, n_nodes: int) -> pa.Array:
    """The value with most votes at each node, from columns of nodes, values and counts."""
    table = pa.table(list(votes), ["node", "label", "count"])
    known = ~np.asarray(table["label"].is_null(nan_is_null=True))
    return pa.array(majority(add_votes(table.filter(known)), n_nodes).label)
