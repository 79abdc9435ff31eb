"""A connection to a LadybugDB file, with the engine's defaults made safe."""

from __future__ import annotations

import math
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, Self

import psutil
import pyarrow as pa

from graphsom_storage.embedded.types import as_a_server_gives
from graphsom_storage.errors import MemoryLimitError, MissingEngineError, TimeLimitError
from graphsom_storage.memory import memory_limit

try:
    import ladybug

    # Only this loads the engine's library, and with it OpenSSL.
    VERSION = ladybug.__version__
except ModuleNotFoundError as error:
    raise MissingEngineError(
        "pip install 'ladybug==0.22.*', which needs Python below 3.15 and on a Mac macOS 15"
    ) from error
except (ImportError, OSError, RuntimeError) as error:
    raise MissingEngineError(
        "it does not load without OpenSSL 3; install that with `brew install openssl@3`, "
        "`dnf install openssl3` or `conda install openssl`"
    ) from error

# The engine counts hops in 16 bits. Left alone, it stops at 30 without a word.
MOST_HOPS = 65_000
SMALLEST_RESERVATION = 1 << 28
SMALLEST_BUDGET = 1 << 27


class Connection:
    """The only connection to a database file. The engine's errors are ``RuntimeError``.

    Parameters
    ----------
    growth
        How many bytes may be added to the file. Without it, the file is opened read-only.
    """

    def __init__(self, path: Path, growth: int | None = None) -> None:
        size = (path.stat().st_size if path.exists() else 0) + (growth or 0)
        self._budget = _memory_budget()
        # Unless both sizes are set, the engine reserves 8 TiB of addresses and 80% of memory.
        self._database = ladybug.Database(
            path,
            read_only=growth is None,
            max_db_size=max(SMALLEST_RESERVATION, 2 << size.bit_length()),
            buffer_pool_size=self._budget,
        )
        self._connection = ladybug.Connection(self._database)
        self.execute(f"CALL var_length_extend_max_depth={MOST_HOPS}")

    def execute(self, cypher: str, **parameters: Any) -> None:
        """Run a statement for its effect."""
        self._connection.execute(cypher, parameters)

    def fetch(self, cypher: str, parameters: dict[str, object], seconds: float | None) -> pa.Table:
        """Run a query. It runs in another thread, so that a limit or Ctrl-C can stop it."""
        process = psutil.Process()
        deadline = time.monotonic() + (seconds or math.inf)
        # The engine keeps to its budget only for pages, and not for paths or long lists.
        most_memory = process.memory_info().rss + self._budget
        with ThreadPoolExecutor(1) as executor:
            running = executor.submit(self._connection.execute, cypher, parameters)
            try:
                # Once polars is imported, a signal no longer ends a wait that has no time limit.
                while not wait([running], timeout=0.05).done:
                    if time.monotonic() > deadline:
                        raise TimeLimitError(seconds)
                    if process.memory_info().rss > most_memory:
                        raise MemoryLimitError(self._budget)
            except BaseException:
                self._connection.close()
                raise
        if "buffer pool is full" in str(running.exception()):
            raise MemoryLimitError(self._budget)
        result: Any = running.result()
        # The engine holds a product of rows as its factors, which Arrow cannot.
        if 8 * result.get_num_tuples() * len(result.get_column_names()) > self._budget // 2:
            raise MemoryLimitError(self._budget)
        table = result.get_as_arrow()
        columns = [as_a_server_gives(column.combine_chunks()) for column in table.columns]
        return pa.table(columns, table.column_names)

    def close(self) -> None:
        """Release the file, the engine's threads and its memory."""
        self._connection.close()
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _memory_budget() -> int:
    """Half of the memory left to this process, and a quarter of what ``ulimit -v`` has left."""
    process = psutil.Process()
    budget = (memory_limit() - process.memory_info().rss) // 2
    if hasattr(psutil, "RLIMIT_AS"):
        limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if limit != psutil.RLIM_INFINITY:
            budget = min(budget, (limit - process.memory_info().vms) // 4)
    return max(budget, SMALLEST_BUDGET)
