"""The store as users see it. Listing and querying load no training code, so they start at once."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from graphsom.errors import CannotLoadError
from graphsom.progress import progress_bar
from graphsom.settings import NONE, POSITIVE, TEXT, check, instance_of, one_of, whole_number
from graphsom.typing import DataLike
from graphsom_storage import TIMEOUT, open_storage
from graphsom_storage.errors import as_damage
from graphsom_storage.schema import GRAPH_TABLES

if TYPE_CHECKING:
    from graphsom.analysis.inputs import Model
    from graphsom.map.map import Map
    from graphsom.store.unpacking import Functions
    from graphsom.training.base import Estimator
    from graphsom_storage.snapshot import Loaded


def open_store(location: str | os.PathLike[str] = "maps", timeout: float | None = TIMEOUT) -> Store:
    """Open a store of fitted models.

    Parameters
    ----------
    location
        A folder, which the first save creates, or the address of a Neo4j-compatible server,
        such as ``bolt://localhost:7687``. The server's login comes from the environment
        variables ``NEO4J_USERNAME`` and ``NEO4J_PASSWORD``, and ``NEO4J_DATABASE`` may choose
        a database.
    timeout
        After how many seconds a query is stopped. None lets it run.

    Returns
    -------
    Store
        Use it in a ``with`` block, or ``close`` it, to let go of a server.

    Examples
    --------
    >>> import tempfile
    >>> from graphsom import Map
    >>> with tempfile.TemporaryDirectory() as folder, open_store(folder) as store:
    ...     store.save("chain", Map.from_prototypes([[0.0], [1.0], [2.0]]))
    ...     store.query("MATCH (n:Node {map: $m}) RETURN count(n) AS n", m="chain").to_pylist()
    [{'n': 3}]
    """
    return Store(location, timeout)


class Store(AbstractContextManager["Store"]):
    """Fitted models by name, and one graph of them all. `open_store` makes it.

    What a store cannot do raises ``graphsom_storage.StoreError``, and leaves it as it was.
    """

    def __init__(self, location: str | os.PathLike[str], timeout: float | None = TIMEOUT) -> None:
        check("timeout", timeout, NONE | POSITIVE)
        self._storage = open_storage(location, timeout)
        self._storage.progress = progress_bar

    def __repr__(self) -> str:
        return f"<Store at {self._storage.location}>"

    def __contains__(self, name: object) -> bool:
        return name in self._storage

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connection to a server, or end the process that answered a folder's queries."""
        self._storage.close()

    def names(self) -> list[str]:
        """The names of the saved models, sorted."""
        return self._storage.names()

    def check_name(self, name: str, replace: bool = False) -> None:
        """Raise what `save` would raise about this name, before a long fit. Creates nothing."""
        self._storage.check_name(name, replace)

    def save(
        self, name: str, model: Map | Estimator, data: DataLike | None = None, replace: bool = False
    ) -> None:
        """Save a model whole, or not at all.

        Parameters
        ----------
        name
            Any text. Letter case matters.
        model
            A fitted estimator of this package, or a `Map`.
        data
            Also keep the node of each of these items, or the path of each of these sequences,
            with their ids, labels and metadata; for a detector its alarms, and for a state finder
            its segments. The values themselves are not kept.
        replace
            Whether the model may take the place of another of this name.
        """
        self._save(name, model, data, replace)

    def _save(
        self, name: str, model: Model, data: DataLike | None, replace: bool, **kept: pa.Table
    ) -> None:
        from graphsom.store.graph import write_graph
        from graphsom.store.packing import pack

        packed = pack(model)
        with self._storage.write(name, replace) as draft:
            for table, rows in (packed.tables | kept).items():
                draft.append(table, rows)
            draft.header = packed.header | {"summary": write_graph(draft, model, data)}

    def update(self, name: str, model: Estimator) -> None:
        """Replace a saved detector or finder with its changed self, and keep what it had found."""
        kept = self.tables(name, "sequences", "alarms", "segments", "gaps")
        self._save(name, model, None, True, **({} if type(model).__name__ == "Monitor" else kept))

    def lock(self, key: str, if_taken: str | None = None) -> AbstractContextManager[object]:
        """For a ``with`` block that no two processes are in at once with the same key.

        It waits for its turn, or raises ``StoreError`` with the message ``if_taken``.
        """
        return self._storage.lock(key, if_taken)

    def version(self, name: str) -> str:
        """Some text that changes with every save under this name."""
        return self._storage.manifest(name).digest

    def load(self, name: str, functions: Functions = ()) -> Any:
        """The estimator or `Map` that was saved under a name.

        Parameters
        ----------
        functions
            Your own functions that the model needs in order to predict, such as a metric. They
            are stored by name only. Give a list of them, or a dict from those names.
        """
        return self._unpacked(name, functions, to_predict=True)

    def load_map(self, name: str) -> Map:
        """The `Map` of a saved model, to analyse or draw. This needs none of your functions.

        A model with no map or several, such as a `PathClassifier`, raises `InputError`.
        """
        from graphsom.analysis.inputs import as_map

        return as_map(self._unpacked(name, (), to_predict=False))

    def delete(self, name: str) -> None:
        """Remove a model, with its items and sequences. An unknown name raises ``StoreError``."""
        self._storage.delete(name)

    def query(self, cypher: str, /, **parameters: object) -> pa.Table:
        """Run a Cypher query on the graph of all the saved models.

        Parameters
        ----------
        cypher
            One statement. One that would change the graph is refused.
        **parameters
            The value of each ``$name`` in it.

        Returns
        -------
        pyarrow.Table
            A column for each expression after ``RETURN``.
        """
        return self._storage.query(cypher, parameters)

    def info(self, name: str) -> dict[str, Any]:
        """What is saved under a name, without loading it.

        Returns
        -------
        dict
            Plain values: "name"; "kind", the model's class; the numbers of "maps", "nodes",
            "edges", "items" and "sequences"; the types of the "metadata"; the names of your
            "functions"; the time "saved", in UTC; "bytes" and "format". Where the model has them,
            also "lattice", "topology", "columns", "classes", "settings", and the numbers of
            "clusters" and of "tied_items", and its provenance and quality, under the names that a
            ``Map`` vertex has for them.
        """
        manifest = self._storage.manifest(name)
        rows = {table: file["rows"] for table, file in manifest.tables.items()}
        with as_damage(name, "its header"):
            summary, functions = dict(manifest.header["summary"]), manifest.header["functions"]
            check("kind", summary["kind"], TEXT)
            check("maps", summary["maps"], whole_number(0))
            check("functions", functions, instance_of(list))
        return {
            "name": name,
            "kind": summary.pop("kind"),
            "nodes": rows.get("nodes", 0),
            "edges": rows.get("links", 0),
            "items": rows.get("items", 0),
            "sequences": rows.get("sequences", 0),
            **summary,
            "metadata": {k: v for types in manifest.metadata.values() for k, v in types.items()},
            "functions": functions,
            "saved": manifest.saved[:19] + "Z",
            "bytes": sum(file["bytes"] for file in manifest.tables.values()),
            "format": manifest.format,
        }

    def table(self, name: str, table: str) -> pa.Table:
        """One of `tables`, as an Arrow table; without rows or columns if the model lacks it."""
        return self.tables(name, table).get(table, pa.table({}))

    def tables(self, name: str, *tables: str) -> dict[str, pa.Table]:
        """The tables behind a model's graph, all from one save.

        Parameters
        ----------
        *tables
            Some of "maps", "nodes", "links", "items", "sequences", "visits", "alarms", "states",
            "segments", "gaps", "changes" and "onsets"; by default all. Those that the model lacks
            are left out.

        Returns
        -------
        dict
            An Arrow table under each of those names.
        """
        for table in tables:
            check("table", table, one_of(*GRAPH_TABLES))
        return self._storage.read(name, (tables or GRAPH_TABLES).__contains__)[1]

    def _snapshot(self, name: str) -> Loaded:
        return self._storage.read(name, GRAPH_TABLES.__contains__)

    def _unpacked(self, name: str, functions: Functions, to_predict: bool) -> Any:
        from graphsom.space.tables import Tables
        from graphsom.store.unpacking import by_name, unpack

        manifest, tables = self._storage.read(name, lambda table: table not in GRAPH_TABLES)
        supplied = by_name(functions)
        with as_damage(name, "the model", CannotLoadError):
            model = unpack(Tables(manifest.header, tables), supplied, to_predict)
            if hasattr(model, "fit"):
                lineage = {"parent": name, "parent_saved": manifest.saved}
                model.provenance_ = getattr(model, "provenance_", {}) | lineage
        return model
