"""What the engine's task graphs are made of."""

import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar
from uuid import uuid4

from dask.core import get_dependencies
from dask.task_spec import Task
from dask.typing import Key

from graphsom.engine.blas import one_blas_thread
from graphsom.errors import ClusterError

R = TypeVar("R")

Graph = Mapping[Key, Any]


class Kept(Task):
    """A task whose result stays on a cluster's workers for as long as this object lives.

    It still knows how to make that result, so it outlives a lost worker and a closed client.
    """

    future: Any = None

    def plain(self, key: Key) -> Task:
        """The same work as an ordinary task."""
        return Task(key, self.func, *self.args)


def new_name(role: str) -> str:
    """A name for a group of tasks, which Dask's dashboard shows by its role."""
    return f"graphsom_{role}-{uuid4().hex}"


def needed(graph: Graph, keys: Iterable[Key], done: Callable[[Any], bool]) -> dict[Any, Any]:
    """The tasks that these keys depend on, without looking behind those that are ``done``."""
    found = {}
    waiting = list(keys)
    while waiting:
        key = waiting.pop()
        if key in graph and key not in found:
            found[key] = graph[key]
            if not done(graph[key]):
                waiting.extend(get_dependencies(graph, key))
    return found


def call(function: Callable[..., R], *arguments: Any) -> R:
    """Run the work on one part, wherever Dask has put it."""
    try:
        with one_blas_thread():
            return function(*arguments)
    except Exception as error:
        if (missing := _missing_file(error)) and (worker := this_worker()):
            raise ClusterError(
                f"the worker at {worker} cannot find a file ({missing}); every worker must see "
                "the files at the same path, on a shared file system or at a URL"
            ) from error
        raise


def _missing_file(error: BaseException | None) -> FileNotFoundError | None:
    while error is not None and not isinstance(error, FileNotFoundError | ClusterError):
        error = error.__cause__ or error.__context__
    return error if isinstance(error, FileNotFoundError) else None


def this_worker() -> str | None:
    """The address of the cluster's worker that is running this thread's task, if one is."""
    try:
        return str(sys.modules["distributed"].get_worker().address)
    except (KeyError, ValueError):
        return None
