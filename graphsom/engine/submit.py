"""Run a task graph on a cluster, sending each thing once, and again only if it is lost."""

import pickle
from collections.abc import Sequence
from concurrent.futures import CancelledError
from contextlib import nullcontext
from itertools import cycle
from typing import Any
from uuid import uuid4

from dask import annotate
from dask.optimization import cull
from dask.task_spec import Alias, DataNode, GraphNode, Task, TaskRef
from dask.tokenize import normalize_token
from dask.typing import Key
from distributed import Client, Future, KilledWorker, as_completed, worker_client
from distributed.protocol.pickle import dumps

from graphsom.engine import cluster
from graphsom.engine.tasks import Graph, Kept, this_worker
from graphsom.errors import ClusterError, GraphsomError
from graphsom.progress import progress_bar

_ATTEMPTS = 4
_GONE = ("cancelled", "error")
# The scheduler holds on to a graph, so the values of a large one go to the workers instead.
_LARGE_GRAPH = 2**22
_LARGE_VALUE = 2**12


def run(client: Client, graph: Graph, keys: Sequence[Key]) -> list[Any]:
    """The values of ``keys``, or an error that says what is wrong with the cluster."""
    for _ in range(_ATTEMPTS):
        cluster.require_package(client)
        try:
            return _attempt(client, graph, keys)
        except GraphsomError:
            raise
        except KilledWorker as error:
            cluster.require_package(client)
            raise _dying_workers(error.allowed_failures + 1) from error
        except CancelledError:
            # Dask reruns the tasks of a dead worker, but cannot remake the values sent to it.
            continue
        except Exception:
            # A worker without the package may have joined since the check.
            cluster.require_package(client)
            raise
    raise _dying_workers(_ATTEMPTS)


class _Unhashed(dict[Key, Any]):
    """A graph that gets a random name. Hashing it would take Dask longer than sending it does."""


normalize_token.register(_Unhashed, lambda _: uuid4().hex)


def _dying_workers(count: int) -> ClusterError:
    return ClusterError(
        f"{count} workers in a row died on this job, and their logs say why; if for lack of "
        "memory, raise their --memory-limit or give each fewer threads"
    )


def _attempt(client: Client, graph: Graph, keys: Sequence[Key]) -> list[Any]:
    tasks, to_keep = _left_to_do(client, graph, keys)
    sent: list[Future] = []
    futures: list[Future] = []
    try:
        if _size(tasks) > _LARGE_GRAPH:
            tasks = _send_values(client, tasks, sent)
        # Values that were sent have their places already.
        places = _places(client, [] if sent else sorted(to_keep))
        with annotate(workers=lambda key: places.get(key, []), allow_other_workers=True):
            futures = client.get(_Unhashed(tasks), [*keys, *to_keep], sync=False)
        results = _gather(client, futures[: len(keys)])
        for node in reversed(to_keep.values()):
            node.future = futures.pop()
        return results
    finally:
        # After Ctrl-C the traceback keeps these alive, and the workers would carry on.
        for future in (*futures, *sent):
            future.release()


def _places(client: Client, kept: Sequence[Key]) -> dict[Key, list[str]]:
    """Deal kept parts out evenly. Dask gives most to the worker that starts first, for good."""
    if len(kept) < 2:
        return {}
    workers = cluster.workers(client).items()
    threads = sorted((n, address) for address, each in workers for n in range(each["nthreads"]))
    return {key: [address] for key, (_, address) in zip(kept, cycle(threads))}


def _left_to_do(
    client: Client, graph: Graph, keys: Sequence[Key]
) -> tuple[dict[Key, Any], dict[Key, Kept]]:
    """The tasks whose results the workers do not hold yet, and those of them to be kept."""
    held = {key for key, node in graph.items() if _is_held(node, client)}
    tasks, _ = cull({**graph, **dict.fromkeys(held)}, list(keys))  # Nothing lies behind those.
    to_keep: dict[Key, Kept] = {}
    names: dict[Any, Any] = {}
    # A kept task gets a new key each time: the scheduler may not have forgotten its last yet.
    suffix = uuid4().hex[:8]
    for key in [key for key in tasks if isinstance(graph[key], Kept)]:
        del tasks[key]
        if key in held:
            names[key] = graph[key].future.key
        else:
            names[key] = name = (key[0] + suffix, key[1])
            tasks[name], to_keep[name] = graph[key].plain(name), graph[key]
    return {key: _renamed(node, names) for key, node in tasks.items()}, to_keep


def _is_held(node: object, client: Client) -> bool:
    future = node.future if isinstance(node, Kept) else None
    return future is not None and future.client is client and future.status not in _GONE


def _gather(client: Client, futures: list[Future]) -> list[Any]:
    # A fit inside a task, as in a parallel grid search, must free its thread for its own tasks.
    with (
        worker_client() if this_worker() else nullcontext(),
        progress_bar("Computing", len(futures) if len(futures) > 1 else None) as advance,
    ):
        # Waiting inside `gather` would end in a traceback from Dask's own thread after Ctrl-C.
        for future in as_completed(futures, loop=client.loop):
            if future.status in _GONE:
                client.gather(future)
            advance()
        return list(client.gather(futures))


def _renamed(node: object, names: dict[Key, Key | GraphNode]) -> object:
    return node.substitute(names) if isinstance(node, GraphNode) else node


def _size(value: object) -> int:
    buffers: list[pickle.PickleBuffer] = []
    return len(dumps(value, buffer_callback=buffers.append)) + sum(b.raw().nbytes for b in buffers)


def _send_values(client: Client, tasks: dict[Key, object], sent: list[Future]) -> dict[Key, Any]:
    """Scatter the large values within the tasks, and give tasks that refer to them."""
    name, values = f"graphsom_input-{uuid4().hex}", dict[Key, object]()
    sizes: dict[Key, int] = {}

    def referring(node: object) -> object:
        if type(node) is Task:
            return Task(node.key, node.func, *map(referring, node.args), **node.kwargs)
        value = node.value if isinstance(node, DataNode) else node
        key = name, id(value)
        if key not in sizes:
            sizes[key] = 0 if isinstance(value, GraphNode | TaskRef) else _size(value)
        if sizes[key] <= _LARGE_VALUE:
            return node
        values[key] = value
        return TaskRef(key)

    # Anything else may be a task in Dask's older form, a tuple, which only looks like a value.
    nodes = {key: referring(node) for key, node in tasks.items() if isinstance(node, GraphNode)}
    # A few at a time, because they pass through the scheduler's memory.
    large, at_once = list(values.items()), len(cluster.workers(client))
    for first in range(0, len(large), at_once):
        try:
            sent.extend(client.scatter(dict(large[first : first + at_once])).values())
        except OSError as error:
            raise CancelledError("a worker went away while it was sent a value") from error
    aliases = {key: Alias(key, ref.key) for key, ref in nodes.items() if isinstance(ref, TaskRef)}
    return tasks | nodes | aliases
