"""Edges between nodes that are near on the lattice."""

from numbers import Real

from graphsom.errors import InputError
from graphsom.topologies.wiring import Context, Edges


def build(context: Context, radius: float = 1) -> Edges:
    """Join the nodes that are at most ``radius`` apart on the lattice."""
    if not (isinstance(radius, Real) and radius >= 0):
        raise InputError(f"radius must be 0 or more, not {radius!r}")
    return Edges.undirected(*context.lattice.pairs_within(radius))
