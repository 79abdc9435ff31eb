"""Topologies: plugins that build a map's edges."""

from graphsom.topologies.protocol import Context, Edges, Topology, Winners, count_pairs
from graphsom.topologies.registry import available, build_edges

__all__ = ["Context", "Edges", "Topology", "Winners", "available", "build_edges", "count_pairs"]
