"""Axes with a cell for each node of a map: on its lattice, or on its spanning tree."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection

from graphsom.analysis.inputs import Model, as_map
from graphsom.settings import check, one_of
from graphsom.space.graph_lattice import GraphLattice
from graphsom.typing import DataLike
from graphsom.views import colours
from graphsom.views.layout import Layout, lay_out, polygon
from graphsom.views.models import known_hits
from graphsom.views.plot.axes import LEGEND_ROWS, Legend, add_legend, new_axes
from graphsom.views.plot.text import FittedText, shortened
from graphsom.views.regions import Regions

CIRCLE = polygon(32, 1)


class Cells:
    """The nodes of a model's map as cells to draw, with their own ``clusters`` if they have any."""

    def __init__(self, model: Model, space: str = "lattice", data: DataLike | None = None) -> None:
        check("space", space, one_of("lattice", "tree"))
        self.som, self._model, self._data = as_map(model), model, data
        self.layout = self._tree() if space == "tree" else lay_out(self.som.lattice)
        self.clusters = Regions.of_clusters(self.som)

    @cached_property
    def hits(self) -> np.ndarray | None:
        """The hits of each node: on the data, or else on an estimator's training data."""
        return known_hits(self._model, self._data)

    def _tree(self) -> Layout:
        """As in FlowSOM, the minimum spanning tree, with discs that grow with their hits."""
        edges, hits = self.som.rewire("minimum-spanning-tree").edges, self.hits
        tree = lay_out(GraphLattice(len(self.som), np.c_[edges.sources, edges.targets]))
        # A node without hits stays large enough to read.
        radii = 0.5 if hits is None or not hits.any() else 0.25 + 0.4 * np.sqrt(hits / hits.max())
        return replace(tree, cell=CIRCLE, scales=radii)

    def axes(
        self, ax: Axes | None, legend: Legend = (), inches: float = 0, pad: float = 0.1
    ) -> Axes:
        """Axes that fit the cells, with their captions and this legend, and no ticks or frame.

        Without ``ax`` they are those of a new figure, with room for the legend or a colour bar.
        It grows, up to a limit, to make each cell so many ``inches`` wide.
        """
        fitting = 1 / max(self.layout.size / (7, 5.2))
        width, height = self.layout.size * np.clip(inches, fitting, 2.5 * fitting)
        margin = 0.8 + 0.07 * max((len(shortened(name)) for name, _ in legend), default=6)
        margin *= max(1, math.ceil(len(legend) / LEGEND_ROWS))
        height = max(height, 1.2, 0.22 * min(len(legend), 22))
        ax = ax or new_axes(max(width, 2.5) + margin, height + 0.5)
        for caption in self.layout.captions:
            ax.add_artist(FittedText(caption.centre, caption.text, caption.room))
        (left, top), (right, bottom) = self.layout.bounds + np.array([[-pad], [pad]])
        ax.set(xlim=(left, right), ylim=(bottom, top), aspect="equal", xticks=[], yticks=[])
        ax.set_frame_on(False)
        if legend:
            add_legend(ax, legend)
        return ax

    def draw(self, ax: Axes, regions: Regions | None, **style: Any) -> PolyCollection:
        """A cell for each node, in node order, with white borders between any regions.

        Unless ``style`` colours them, the cells have the colours of their regions, or are blank.
        """
        layout, width = self.layout, 40 / self.layout.size.max()
        threads = list(layout.centres[layout.threads])
        ax.add_collection(
            LineCollection(threads, color=colours.FAINT, lw=min(2, width), zorder=0.5)
        )
        if not style and regions:
            style = {"facecolors": regions.fills(), "edgecolors": (1, 1, 1, 0.3)}
            style["linewidths"] = min(1.5, width) / 3
        style = style or {"facecolors": colours.EMPTY, "edgecolors": "white", "linewidths": 0.8}
        # An outline in the cell's own colour hides the seams that antialiasing leaves.
        style = {"edgecolors": "face", "linewidths": 0.3, **style}
        ax.add_collection(cells := PolyCollection([*layout.in_cells(layout.cell)], **style))
        if regions and (borders := list(regions.borders(layout))):
            ax.add_collection(
                LineCollection(borders, color="w", lw=min(1.5, width), capstyle="round")
            )
        return cells
