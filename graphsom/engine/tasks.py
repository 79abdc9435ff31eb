"""What the engine's task graphs are made of."""

import sys
from collections.abc import Mapping
from typing import Any

from dask.task_spec import Task
from dask.typing import Key

Graph = Mapping[Key, Any]
"""Dask's tasks by key. Graphs of other collections may also hold tuples and plain values."""


class Kept(Task):
    """A task whose result stays on a cluster's workers for as long as this object lives.

    It still knows how to make that result, so it outlives a lost worker and a closed client.
    """

    future: Any = None

    def plain(self, key: Key) -> Task:
        """The same work as an ordinary task."""
        return Task(key, self.func, *self.args)


def this_worker() -> str | None:
    """The address of the cluster's worker that is running this thread's task, if one is."""
    try:
        return str(sys.modules["distributed"].get_worker().address)
    except (KeyError, ValueError):
        return None
