"""Conversions to igraph, and a seed for igraph's global random number generator.

igraph is imported only when it is needed, since that brings in all of matplotlib.
"""

from __future__ import annotations

import gc
import random
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from types import MethodType, SimpleNamespace
from typing import TYPE_CHECKING

import numpy as np

from graphsom.data.items import is_networkx
from graphsom.engine.forks import after_fork
from graphsom.settings import Allowed

if TYPE_CHECKING:
    import igraph

_generator_lock = threading.RLock()
# The generator that we last gave back, under a method of it that lives only while igraph holds it.
_given_back: weakref.WeakKeyDictionary[MethodType, object] = weakref.WeakKeyDictionary()


@after_fork
def _renew_lock() -> None:
    global _generator_lock
    _generator_lock = threading.RLock()


def _is_igraph(graph: object) -> bool:
    return "igraph" in sys.modules and isinstance(graph, sys.modules["igraph"].Graph)


def as_igraph(graph: object) -> igraph.Graph | None:
    """An igraph or networkx graph as an igraph one, vertices in order; None for anything else."""
    if not GRAPH.test(graph):
        return None
    import igraph

    return igraph.Graph.from_networkx(graph) if is_networkx(graph) else graph


GRAPH = Allowed("a graph", lambda graph: _is_igraph(graph) or is_networkx(graph))


def graph_of(size: int, sources: np.ndarray, targets: np.ndarray, directed: bool) -> igraph.Graph:
    """The graph with these edges, in this order."""
    import igraph

    # igraph reads pairs from an iterator five times as fast as from an array.
    return igraph.Graph(size, zip(sources.data, targets.data, strict=True), directed)


@contextmanager
def seeded_igraph(seed: int) -> Iterator[None]:
    """Make igraph's random choices repeatable, and leave the user's generator as it was."""
    with _generator_lock:
        users = _exchange_generator(random.Random(seed))
        try:
            yield
        finally:
            _give_back(users)


def _exchange_generator(new: random.Random) -> object:
    """Give igraph a generator, and return the one that it had.

    igraph has no call that returns it, and to lose it would change the user's own random graphs:
    see test_igraph_generator.py. But igraph keeps bound methods of it, which die when it lets go.
    Finding them takes a look at every object, so that is done only if the user has set another.
    """
    import igraph

    if known := list(_given_back.values()):
        igraph.set_random_number_generator(new)
        return known[0]
    methods = [(weakref.ref(m), m.__self__) for m in gc.get_objects() if type(m) is MethodType]
    igraph.set_random_number_generator(new)
    released = (owner for method, owner in methods if method() is None and hasattr(owner, "gauss"))
    return next(released, random)  # The default is the module, whose functions live on.


def _give_back(generator: object) -> None:
    import igraph

    names = ("random", "randint", "gauss", "getrandbits")
    methods = {name: getattr(generator, name) for name in names if hasattr(generator, name)}
    methods["gauss"] = MethodType(lambda gauss, *spread: gauss(*spread), methods["gauss"])
    igraph.set_random_number_generator(SimpleNamespace(**methods))
    _given_back[methods["gauss"]] = generator
