"""The settings of a lattice, and its shape where the data is to choose that."""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, TypeAlias

import numpy as np

from graphsom.errors import InputError
from graphsom.settings import FLAG, NONE, RANDOM_STATE, RandomState, one_of, several, whole_number
from graphsom.space.graph_lattice import GraphLattice
from graphsom.space.graphs import GRAPH, as_igraph
from graphsom.space.lattice import (
    GRID_KINDS,
    NEIGHBOURHOODS,
    Grid,
    Lattice,
    checked_shape,
    wrap_by_side,
)
from graphsom.training.epochs import FIRST_AND_LAST, Ends
from graphsom.typing import GraphLike

Shape: TypeAlias = Sequence[int] | int | None
LatticeLike: TypeAlias = "str | GraphLike"
Variances: TypeAlias = Callable[[], np.ndarray]
"""Gives the data's leading eigenvalues, which turn a node count into two sides."""
_MOST_DEFAULT_NODES = 2500
_MOST_ELONGATED = 5.0
# An axis with this share of the first one's variance has only rounding errors.
NO_VARIANCE = 1e-12


@dataclass(eq=False, repr=False)
class LatticeSettings:
    """The settings of a map that is trained on a lattice."""

    shape: Annotated[Shape, NONE | several(whole_number(1))] = None
    _: KW_ONLY
    sigma: Annotated[Ends | None, NONE | FIRST_AND_LAST] = None
    lattice: Annotated[LatticeLike, one_of(*GRID_KINDS) | GRAPH] = "square"
    wrap: Annotated[bool | Sequence[bool], several(FLAG)] = False
    neighbourhood: Annotated[str, one_of(*NEIGHBOURHOODS)] = "gaussian"
    random_state: Annotated[RandomState, RANDOM_STATE] = None


def make_lattice(som: LatticeSettings, shape: Shape, variances: Variances) -> Lattice:
    """The lattice of these settings, with these sides or this node count; for a graph, None."""
    lattice, wrap = som.lattice, som.wrap
    if not isinstance(lattice, str):
        if shape is not None or np.any(wrap):
            raise InputError("a graph as the lattice has its own shape: leave out shape and wrap")
        graph = as_igraph(lattice)
        assert graph is not None
        return GraphLattice(graph.vcount(), np.array(graph.get_edgelist()))
    if isinstance(shape, int | np.integer):
        (n_nodes,) = checked_shape((shape,))
        shape = side_lengths(n_nodes, variances())
        if lattice == "hexagonal":
            shape = _fit_to_wrap(shape, wrap_by_side(wrap, 2))
    return Grid(checked_shape(shape), lattice, wrap)


def node_count(shape: Shape, lattice: LatticeLike, n_items: int) -> int:
    """About how many nodes the map has, without a look at the data. By default 5·√``n_items``."""
    if not isinstance(lattice, str):
        return len(getattr(lattice, "vs", lattice))  # igraph's vertices, or networkx's.
    if shape is None:
        return min(round(5 * math.sqrt(n_items)), _MOST_DEFAULT_NODES)
    return math.prod(np.ravel(shape).tolist())


def side_lengths(n_nodes: int, variances: np.ndarray) -> tuple[int, int]:
    """Two sides with about ``n_nodes`` nodes, in the ratio of the data's two main deviations."""
    first, second = np.pad(variances, (0, 2))[:2]
    if first > 0 and second <= NO_VARIANCE * first:
        return n_nodes, 1
    ratio = min(math.sqrt(first / second), _MOST_ELONGATED) if first > 0 else 1.0
    short = np.arange(1, math.isqrt(n_nodes) + 1)
    long = np.round(n_nodes / short)
    # One per cent off the count is as bad as ten off the ratio.
    misfit = np.abs(np.log(long / short / ratio)) + 10 * np.abs(np.log(long * short / n_nodes))
    best = misfit.argmin()
    return int(long[best]), int(short[best])


def _fit_to_wrap(shape: tuple[int, int], wrap: tuple[bool, ...]) -> tuple[int, int]:
    rows, columns = shape
    return max(4, rows + rows % 2) if wrap[0] else rows, max(3, columns) if wrap[1] else columns
