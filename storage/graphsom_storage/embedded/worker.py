"""The process in which the engine runs. It answers the calls that `engine.Engine` sends it.

It imports nothing of this package, so that it starts quickly.
"""

import os
import pickle
import signal
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import Any

Row = dict[str, object]


class Session:
    """One database.

    Closing it rewrites some of its files, even if it was only read. So a database that others may
    be reading is never closed: this process just ends.
    """

    _database: Any = None

    def open(self, path: str, mode: str) -> None:
        """Open the database to "read" or "change" it, or "create" it, unless it is open."""
        import arcadedb

        if self._database is None:
            factory = arcadedb.DatabaseFactory(path)
            self._database = factory.create() if mode == "create" else factory.open(mode == "read")

    def close(self) -> None:
        """Write what has changed."""
        self._database.close()

    def query(self, cypher: str, parameters: Row, language: str = "opencypher") -> Row:
        """The columns of a result, by name."""
        rows = self._database.query(language, cypher, parameters).to_list()
        return {name: [row[name] for row in rows] for name in (rows[0] if rows else ())}

    def change(self, statement: str, parameters: Row, language: str = "opencypher") -> None:
        """Run a statement in a transaction of its own."""
        with self._database.transaction():
            self._database.command(language, statement, parameters).close()

    def start_loading(self) -> None:
        """Begin a snapshot, whose edges name their ends by row number."""
        self._batch = self._database.graph_batch(use_wal=False, chunk_cache_capacity=20_000)
        self._records: dict[str, list[str]] = defaultdict(list)

    def add_vertices(self, label: str, rows: list[Row]) -> None:
        """Add the next rows of a table of vertices."""
        self._records[label] += self._batch.create_vertices(label, rows)

    def add_edges(self, label: str, ends: list[tuple[str, list[int]]], rows: list[Row]) -> None:
        """Add edges. ``ends`` has the label and row numbers of the sources, then of the targets."""
        sources, targets = ([self._records[kind][n] for n in numbers] for kind, numbers in ends)
        self._batch.new_edges(sources, label, targets, rows or None)

    def finish_loading(self) -> None:
        """Connect the snapshot's edges."""
        self._batch.close()


def serve() -> None:
    """Answer calls until the caller is gone, which ends even a running query."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The caller decides what Ctrl-C stops.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What the engine prints must not get among the replies.
    session, executor = Session(), ThreadPoolExecutor(1)

    def reply(method: str, arguments: tuple[object, ...]) -> None:
        try:
            message = pickle.dumps((getattr(session, method)(*arguments), None))
        except Exception as error:
            message = pickle.dumps((None, str(error) or type(error).__name__))
        replies.write(message)
        replies.flush()

    try:
        while True:
            executor.submit(reply, *pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


if __name__ == "__main__":
    serve()
