"""Finding topologies by name, and checking what they return."""

import inspect
from functools import cache
from importlib.metadata import EntryPoints, entry_points
from typing import Any

import numpy as np

from graphsom.errors import InputError
from graphsom.topologies.protocol import Context, Edges, Topology


@cache
def _plugins() -> EntryPoints:
    return entry_points(group="graphsom.topologies")


def available() -> list[str]:
    """The names of the installed topologies."""
    return sorted(_plugins().names)


def find(topology: str | Topology) -> Topology:
    """The function behind a topology's name; a function stands for itself."""
    if callable(topology):
        return topology
    if topology not in _plugins().names:
        raise InputError(f"there is no topology {topology!r}; there are {', '.join(available())}")
    return _plugins()[topology].load()


def name_of(topology: str | Topology) -> str:
    """What to call a topology in messages and in the store."""
    return topology if isinstance(topology, str) else getattr(topology, "__name__", "custom")


def build_edges(topology: str | Topology, context: Context, **options: Any) -> Edges:
    """Run a topology, and return its edges as arrays of whole numbers that fit the map."""
    build, name = find(topology), name_of(topology)
    try:
        inspect.signature(build).bind(context, **options)
    except TypeError as mismatch:
        raise InputError(f"topology {name!r}: {mismatch}") from None
    built = build(context, **options)
    if not isinstance(built, tuple) or len(built) not in (2, 3):
        raise InputError(f"topology {name!r} must return a tuple (sources, targets[, counts])")
    columns = [np.asarray(column) for column in built if column is not None]
    if any(column.ndim != 1 or len(column) != len(columns[0]) for column in columns):
        raise InputError(f"topology {name!r} must return flat arrays of one length")
    limits = (context.n_nodes - 1, context.n_nodes - 1, 2**62)
    for column, role, limit in zip(columns, Edges._fields, limits, strict=False):
        if column.dtype.kind not in "iuf" or not _whole_up_to(column, limit):
            bound = "up" if role == "counts" else f"to {limit}"
            raise InputError(
                f"the {role} of topology {name!r} must be whole numbers from 0 {bound}"
            )
    return Edges(*(column.astype(np.int64) for column in columns))


def _whole_up_to(numbers: np.ndarray, limit: int) -> bool:
    return bool(np.all((numbers >= 0) & (numbers <= limit) & (numbers == numbers.round())))
