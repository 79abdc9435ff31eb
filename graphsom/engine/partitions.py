"""A list of parts that may be in memory, on workers, or not yet computed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from operator import getitem
from typing import Any, Generic, TypeVar
from uuid import uuid4

import numpy as np
from dask.base import optimize
from dask.delayed import Delayed
from dask.task_spec import GraphNode, Task, TaskRef
from dask.typing import Key

from graphsom.engine import memory, scheduler, threads
from graphsom.engine.blas import one_blas_thread
from graphsom.engine.tasks import Graph, Kept, this_worker
from graphsom.errors import ClusterError
from graphsom.progress import track

T = TypeVar("T")
R = TypeVar("R")

# Fixed, so that the order of additions depends on the partitions and never on the workers.
_TREE_WIDTH = 8
# Parts share a task only if that leaves a cluster so many tasks to balance its load with.
_FEWEST_TASKS = 64


@dataclass(frozen=True)
class Partitions(Generic[T]):
    """The parts of a data set, in order.

    A part is a value in memory or a Dask task that makes one. Functions applied with `map`
    nest inside that task, so a part is read, used and dropped in one step, on one worker.
    Nothing runs until `gather`, `stream`, `reduce` or `kept` asks for results.

    Attributes
    ----------
    graph
        The tasks and values that the parts refer to.
    local
        Whether the parts are made from values in this process alone. A single such part is
        computed in the calling thread, and a few are shared with helper threads, since a
        scheduler would cost much of the time.
    is_kept
        Whether a cluster's workers hold these very parts.
    """

    parts: Sequence[Any]  # Each is a T, or a task that makes one.
    graph: Graph = field(default_factory=dict)
    local: bool = True
    is_kept: bool = False

    @staticmethod
    def split(values: np.ndarray, sizes: Sequence[int]) -> Partitions[np.ndarray]:
        """An array in runs of these sizes, to `zip` with the blocks that hold so many rows."""
        return Partitions(np.split(values, np.cumsum(sizes)[:-1]))

    @classmethod
    def from_calls(
        cls, function: Callable[..., T], arguments: Iterable[tuple[object, ...]]
    ) -> Partitions[T]:
        """Lazy parts, one for each tuple of arguments."""
        return cls([Task(None, _call, function, *each) for each in arguments], local=False)

    @classmethod
    def from_delayed(cls, parts: Iterable[Delayed]) -> Partitions[T]:
        """Lazy parts from another Dask collection."""
        delayed = optimize(*parts)
        graph = dict(delayed[0].dask) if delayed else {}
        return cls([TaskRef(part.key) for part in delayed], graph, local=False)

    def __len__(self) -> int:
        return len(self.parts)

    def __deepcopy__(self, memo: dict[int, object]) -> Partitions[T]:
        return self

    @property
    def in_memory(self) -> bool:
        """Whether every part is a value in this process."""
        return not any(isinstance(part, GraphNode | TaskRef) for part in self.parts)

    @property
    def _runs_inline(self) -> bool:
        return len(self.parts) == 1 and self.local

    @property
    def _bypasses_dask(self) -> bool:
        is_few = self.local and len(self.parts) <= min(threads.MOST_CALLS, _TREE_WIDTH)
        return self._runs_inline or (is_few and scheduler.is_default())

    def select(self, positions: Iterable[int]) -> Partitions[T]:
        """The parts at these positions."""
        return Partitions([self.parts[position] for position in positions], self.graph, self.local)

    def map(self, function: Callable[..., R], *shared: object) -> Partitions[R]:
        """Lazily apply ``function(part, *shared)`` to each part.

        The shared arguments travel to each worker once, however many parts it has.
        """
        if self._runs_inline:  # Nothing travels, and a key would slow a small job by 15%.
            task = Task(None, _apply, function, self.parts[0], shared)
            return Partitions([task], self.graph)
        key = (_new_name("shared"), 0)
        parts = [Task(None, _apply, function, part, TaskRef(key)) for part in self.parts]
        return Partitions(parts, {**self.graph, key: Kept(key, _same, shared)}, self.local)

    def starmap(self, function: Callable[..., R], *shared: object) -> Partitions[R]:
        """Lazily apply ``function(*part, *shared)`` to each part, as after `zip`."""
        return self.map(_unpacked, function, *shared)

    def zip(self, *others: Partitions[Any]) -> Partitions[tuple[Any, ...]]:
        """Tuples of the parts at the same position in this and the other partitions."""
        every = (self, *others)
        return _tuples(zip(*(each.parts for each in every), strict=True), every)

    def group(self, groups: Iterable[Iterable[int]]) -> Partitions[tuple[T, ...]]:
        """One part for each group of positions: the tuple of the parts there.

        A lazy part that is in several groups is computed once for each.
        """
        return _tuples((tuple(self.parts[at] for at in group) for group in groups), [self])

    def gather(self) -> list[T]:
        """Compute every part and bring it to this process."""
        if self.in_memory:
            return list(self.parts)
        if not self._bypasses_dask:
            return scheduler.compute(*self._keyed("part"))
        shared = {key: kept.args[0] for key, kept in self.graph.items()}
        if self._runs_inline:
            return [self.parts[0](shared)]
        return threads.share(lambda task: task(shared), self.parts, scheduler.thread_count())

    def first(self) -> T:
        """Compute the first part alone."""
        return (self if len(self) == 1 else self.select([0])).gather()[0]

    def computed(self) -> Partitions[T]:
        """The same parts, as values in this process."""
        return Partitions(self.gather())

    def stream(self) -> Iterator[T]:
        """Compute the parts a few at a time, in order, for results too large to gather."""
        if self.in_memory or self._runs_inline:
            yield from self.gather()
            return
        at_once = 2 * scheduler.thread_count()
        for first in track(range(0, len(self), at_once), "Computing"):
            yield from self.select(range(first, min(first + at_once, len(self)))).gather()

    def reduce(self, combine: Callable[[T, T], T]) -> T:
        """Combine the parts pairwise into one value, in a tree of fixed shape.

        ``combine`` must leave its arguments unchanged: a task may run twice.
        """
        if self._runs_inline:
            return self.gather()[0]
        if self._bypasses_dask:
            return _call(reduce, combine, self.gather())
        # A run that is a whole branch needs no task besides the one that adds it up.
        short_runs = [run for run in runs_of_parts(len(self)) if len(run) < _TREE_WIDTH]
        graph, terms = self._in_runs("part", Task, short_runs)
        while True:
            branches = [terms[at : at + _TREE_WIDTH] for at in range(0, len(terms), _TREE_WIDTH)]
            # Nested, so that a task holds the sum so far and one more, and not all eight.
            sums = [reduce(partial(Task, None, _call, combine), branch) for branch in branches]
            graph, keys = Partitions(sums, graph)._keyed("combine")
            if len(keys) == 1:
                return scheduler.compute(graph, keys)[0]
            terms = [TaskRef(key) for key in keys]

    def kept(self, nbytes: int) -> Partitions[T]:
        """The same parts, held in memory for repeated passes if their ``nbytes`` fit there."""
        if self._runs_inline:
            return self.computed()
        if self.is_kept:
            return self
        # Parts in this process are sent to a cluster once, fit or not: workers can spill to disk.
        if not self.in_memory and not memory.can_keep(nbytes):
            return self
        if not scheduler.active_client():
            return self.computed()
        graph, parts = self._in_runs("kept", Kept, runs_of_parts(len(self)))
        return Partitions(parts, graph, local=False, is_kept=True)

    def to_delayed(self) -> list[Delayed]:
        """The parts as ``dask.delayed`` values, from which lazy results are built.

        They hold nothing on a cluster, and can be computed after its client has closed.
        """
        graph, keys = self._keyed("part")
        graph |= {key: node.plain(key) for key, node in graph.items() if isinstance(node, Kept)}
        return [Delayed(key, graph) for key in keys]

    def _keyed(self, role: str) -> tuple[dict[Key, Any], list[Key]]:
        """A graph with a task for each part, and their keys."""
        name = _new_name(role)
        keys: list[Key] = [(name, number) for number in range(len(self))]
        tasks = {key: Task(key, _same, part) for key, part in zip(keys, self.parts, strict=True)}
        return {**self.graph, **tasks}, keys

    def _in_runs(
        self, role: str, kind: type[Task], runs: Iterable[range]
    ) -> tuple[dict[Key, Any], list[Any]]:
        """A graph with a task for each of these runs, and the parts, taken from there if in one."""
        name, graph, parts = _new_name(role), dict(self.graph), list(self.parts)
        for run in runs:
            key, span = (name, run.start), slice(run.start, run.stop)
            graph[key] = kind(key, _as_tuple, *parts[span])
            parts[span] = [Task(None, getitem, TaskRef(key), at) for at in range(len(run))]
        return graph, parts


def runs_of_parts(n_parts: int, n_threads: int | None = None) -> list[range]:
    """The parts of each task. A cluster's scheduler is slow, so many parts share few tasks.

    Each thread gets runs of eight while there are enough for all, then of four, two and one.
    """
    if n_threads is None:
        n_threads = scheduler.thread_count() if scheduler.active_client() else n_parts
    runs, first, left = [], 0, -(-n_parts // n_threads)
    for size in (_TREE_WIDTH, 4, 2, 1):
        if size == 1 or size * _FEWEST_TASKS <= n_parts:
            stop, left = min(first + left // size * size * n_threads, n_parts), left % size
            runs += [range(at, min(at + size, stop)) for at in range(first, stop, size)]
            first = stop
    return runs


def add(first: Any, second: Any) -> Any:
    """Sum two results, or two tuples of results term by term: the usual ``combine``."""
    if isinstance(first, tuple):
        return tuple(add(a, b) for a, b in zip(first, second, strict=True))
    return first + second


def _new_name(role: str) -> str:
    """A name for a group of tasks, which Dask's dashboard shows by its role."""
    return f"graphsom_{role}-{uuid4().hex}"


def _apply(function: Callable[..., R], part: object, shared: tuple[object, ...]) -> R:
    return _call(function, part, *shared)


def _unpacked(part: tuple[object, ...], function: Callable[..., R], *shared: object) -> R:
    return function(*part, *shared)


def _tuples(rows: Iterable[tuple[Any, ...]], sources: Sequence[Partitions[Any]]) -> Partitions[Any]:
    """One part for each tuple of parts of these sources."""
    if all(each.in_memory for each in sources):
        return Partitions(list(rows))
    graph = {key: task for each in sources for key, task in each.graph.items()}
    parts = [Task(None, _as_tuple, *row) for row in rows]
    return Partitions(parts, graph, all(each.local for each in sources))


def _as_tuple(*values: T) -> tuple[T, ...]:
    return values


def _same(value: T) -> T:
    return value


def _call(function: Callable[..., R], *arguments: object) -> R:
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
