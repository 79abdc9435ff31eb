"""A connection to a LadybugDB file, with the engine's defaults made safe."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, Self

import ladybug
import psutil
import pyarrow as pa

# The engine counts hops in 16 bits. Left alone, it stops at 30 without a word.
MOST_HOPS = 65_000
SMALLEST_RESERVATION = 1 << 28


class Connection:
    """The only connection to a database file. The engine's errors are ``RuntimeError``.

    Parameters
    ----------
    growth
        How many bytes may be added to the file. Without it, the file is opened read-only.
    """

    def __init__(self, path: Path, growth: int | None = None) -> None:
        size = (path.stat().st_size if path.exists() else 0) + (growth or 0)
        # Unless both sizes are set, the engine reserves 8 TiB of addresses and 80% of memory.
        self._database = ladybug.Database(
            path,
            read_only=growth is None,
            max_db_size=max(SMALLEST_RESERVATION, 2 << size.bit_length()),
            buffer_pool_size=_memory_budget(),
        )
        self._connection = ladybug.Connection(self._database)
        self.execute(f"CALL var_length_extend_max_depth={MOST_HOPS}")

    def execute(self, cypher: str, **parameters: Any) -> None:
        """Run a statement for its effect."""
        self._connection.execute(cypher, parameters)

    def fetch(self, cypher: str, parameters: dict[str, Any]) -> pa.Table:
        """Run a query. It runs in another thread, so that Ctrl-C can stop it."""
        with ThreadPoolExecutor(1) as executor:
            running = executor.submit(self._connection.execute, cypher, parameters)
            try:
                # Once polars is imported, a signal no longer ends a wait that has no time limit.
                while not wait([running], timeout=0.1).done:
                    pass
                result: Any = running.result()
            except KeyboardInterrupt:
                self._connection.close()
                raise
        table = result.get_as_arrow()
        return pa.table([_narrowed(column) for column in table.columns], table.column_names)

    def close(self) -> None:
        """Release the file, the engine's threads and its memory."""
        self._connection.close()
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _memory_budget() -> int:
    """Half of the memory, and a quarter of the addresses that ``ulimit -v`` has left."""
    budget = psutil.virtual_memory().total // 2
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if limit != psutil.RLIM_INFINITY:
            budget = min(budget, (limit - process.memory_info().vms) // 4)
    return max(budget, SMALLEST_RESERVATION)


def _narrowed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Sums of integers come as 128-bit decimals; users expect integers."""
    if pa.types.is_decimal(column.type) and column.type.scale == 0:
        try:
            return column.cast(pa.int64())
        except pa.ArrowInvalid:
            return column
    return column
