"""Topologies: plugins that build a map's edges."""

from graphsom.topologies.wiring import (
    Context,
    Edges,
    Topology,
    Winners,
    available,
    build_edges,
    count_pairs,
)

__all__ = ["Context", "Edges", "Topology", "Winners", "available", "build_edges", "count_pairs"]
