"""Axes with a disc for each node, on the minimum spanning tree of the prototypes."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection

from graphsom.analysis.inputs import Model, as_map
from graphsom.space.graph_lattice import GraphLattice
from graphsom.typing import DataLike
from graphsom.views import colours
from graphsom.views.layout import Layout, lay_out
from graphsom.views.models import known_hits

_CIRCLE = np.stack([f(np.linspace(0, 2 * np.pi, 34)) for f in (np.sin, np.cos)], axis=1)


class Tree(NamedTuple):
    """Where each node lies, as in FlowSOM, and its radius, which grows with its hits."""

    layout: Layout
    radii: np.ndarray

    @classmethod
    def of(cls, model: Model, data: DataLike | None) -> Tree:
        """The tree of a model, with the hits of this data or else of its training data."""
        som, hits = as_map(model), known_hits(model, data)
        edges = som.rewire("minimum-spanning-tree").edges
        radii = np.full(len(som), 0.5)
        if hits is not None and hits.any():  # A node without hits stays large enough to read.
            radii = 0.25 + 0.4 * np.sqrt(hits / hits.max())
        return cls(lay_out(GraphLattice(len(som), np.c_[edges.sources, edges.targets])), radii)

    def draw(self, ax: Axes, **style: Any) -> PolyCollection:
        """The branches, and on them a disc for each node."""
        branches = list(self.layout.centres[self.layout.threads])
        ax.add_collection(LineCollection(branches, colors=colours.FAINT, lw=1, zorder=0.5))
        return draw_discs(ax, self.layout.centres, self.radii, **style)


def draw_discs(ax: Axes, centres: np.ndarray, radii: np.ndarray, **style: Any) -> PolyCollection:
    """A disc around each centre."""
    corners = centres[:, None] + radii[:, None, None] * _CIRCLE
    ax.add_collection(discs := PolyCollection([*corners], lw=0, zorder=2, **style))
    return discs
