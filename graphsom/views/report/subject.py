"""What a report is about: a saved model's maps, and what lies on them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from graphsom.errors import InputError
from graphsom.map.map import Map
from graphsom.store import Store
from graphsom.store.unpacking import MissingFunction
from graphsom.views.layout import Layout, lay_out, side_by_side
from graphsom_storage.schema import RESERVED


class Stays(NamedTuple):
    """Which record was at which node, and for how many frames. An item has one stay, of 1."""

    records: np.ndarray
    nodes: np.ndarray
    frames: np.ndarray


@dataclass(frozen=True, eq=False)
class Subject:
    """A model, its maps, and the store's `Store.info` and `Store.tables` of it."""

    model: Any
    maps: list[Map]
    info: dict[str, Any]
    tables: dict[str, pa.Table]

    @classmethod
    def read(cls, store: Store, name: str) -> Subject:
        """Load it. A report measures no new data, so it needs none of the user's functions."""
        info = store.info(name)
        if not info["maps"]:
            raise InputError(f"{name!r} is a {info['kind']} without a map: there is none to show")
        model = store.load(name, {each: MissingFunction(each) for each in info["functions"]})
        tables = store.tables(name)
        if "visits" not in tables:  # A log has no one path on the maps of its views.
            tables.pop("sequences", None)
        return cls(model, list(model.named_maps().values()), info, tables)

    @cached_property
    def layout(self) -> Layout:
        """The cells of all the maps."""
        panels = [lay_out(som.lattice) for som in self.maps]
        names = [str(part) for part in self.tables["maps"]["part"].to_pylist()]
        return panels[0] if len(panels) == 1 else side_by_side(panels, names)

    @property
    def nodes(self) -> pa.Table:
        """A row for each node of all the maps."""
        return self.tables["nodes"]

    @cached_property
    def hits(self) -> np.ndarray | None:
        """How many rows each node wins, if that is known."""
        return self.nodes["hits"].to_numpy() if "hits" in self.nodes.column_names else None

    @property
    def of_sequences(self) -> bool:
        """Whether the records are sequences."""
        return "sequences" in self.tables

    @property
    def row_noun(self) -> str:
        """What a node wins."""
        return "frame" if self.of_sequences or self.info["topology"] == "time" else "item"

    @property
    def records(self) -> pa.Table | None:
        """The items or the sequences, if the model was saved with data."""
        return self.tables.get("sequences" if self.of_sequences else "items")

    @property
    def labels(self) -> pa.ChunkedArray | None:
        """The label of each record. Sequences whose frames have their own labels have none."""
        records = self.records
        return None if records is None or "label" not in records.column_names else records["label"]

    @property
    def metadata(self) -> list[str]:
        """The names of the user's own columns of `records`."""
        names = [] if self.records is None else self.records.column_names
        return [name for name in names if name not in RESERVED]

    @cached_property
    def stays(self) -> Stays:
        """Where `records` lie, in their order."""
        if self.of_sequences:
            visits = self.tables["visits"]
            return Stays(*(visits[name].to_numpy() for name in ("sequence", "node", "frames")))
        nodes = self.tables["items"]["node"].to_numpy()
        return Stays(np.arange(len(nodes)), nodes, np.ones(len(nodes), np.int64))
