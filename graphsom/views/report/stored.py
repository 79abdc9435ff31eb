"""The check of a store's tables, before a report is made from them."""

import numpy as np
import pyarrow as pa

from graphsom.settings import require
from graphsom_storage.schema import RESERVED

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


def check_stored(tables: Tables, n_nodes: int) -> None:
    """Raise an error unless the tables have what a report reads, for so many nodes."""
    require(len(tables["nodes"]) == n_nodes, "nodes are missing")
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
