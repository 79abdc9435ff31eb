"""What it takes to work with a user's graph, and with igraph's global random numbers."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import igraph
import numpy as np

from graphsom.data.items import is_networkx
from graphsom.settings import Allowed

_generator_lock = threading.RLock()


def as_igraph(graph: Any) -> igraph.Graph | None:
    """An igraph or networkx graph as an igraph one, vertices in order; None for anything else."""
    if isinstance(graph, igraph.Graph):
        return graph
    if is_networkx(graph):
        return igraph.Graph.from_networkx(graph)
    return None


GRAPH = Allowed("a graph", lambda graph: isinstance(graph, igraph.Graph) or is_networkx(graph))


def graph_of(size: int, sources: np.ndarray, targets: np.ndarray, directed: bool) -> igraph.Graph:
    """The graph with these edges, in this order."""
    # igraph reads pairs from an iterator five times as fast as from an array.
    return igraph.Graph(size, zip(sources.data, targets.data, strict=True), directed)


@contextmanager
def seeded_igraph(seed: int) -> Iterator[None]:
    """Make igraph's random choices repeatable, without touching Python's own generator."""
    with _generator_lock:
        igraph.set_random_number_generator(random.Random(seed))
        try:
            yield
        finally:
            igraph.set_random_number_generator(random)
