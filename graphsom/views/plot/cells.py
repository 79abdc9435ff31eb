"""Axes with a cell for each node of a map: on its lattice, or on its spanning tree."""

from __future__ import annotations

import math
from dataclasses import replace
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
from graphsom.views.plot.axes import (
    LEGEND_ROWS,
    FittedText,
    Legend,
    add_legend,
    new_axes,
    shortened,
)
from graphsom.views.regions import Regions

CIRCLE = polygon(32, 1)


def layout_in(space: str, model: Model, data: DataLike | None) -> Layout:
    """The lattice, or as in FlowSOM the minimum spanning tree, with discs that grow with hits."""
    check("space", space, one_of("lattice", "tree"))
    som = as_map(model)
    if space == "lattice":
        return lay_out(som.lattice)
    edges, hits = som.rewire("minimum-spanning-tree").edges, known_hits(model, data)
    tree = lay_out(GraphLattice(len(som), np.c_[edges.sources, edges.targets]))
    # A node without hits stays large enough to read.
    radii = 0.5 if hits is None or not hits.any() else 0.25 + 0.4 * np.sqrt(hits / hits.max())
    return replace(tree, cell=CIRCLE, scales=radii)


def lattice_axes(
    layout: Layout, ax: Axes | None, legend: Legend = (), cell_inches: float = 0, pad: float = 0.1
) -> Axes:
    """Axes that fit a layout, with its captions and this legend, and without ticks or a frame.

    Without ``ax`` they are those of a new figure, which has room for the legend or a colour bar.
    It grows, up to a limit, to make each cell ``cell_inches`` wide.
    """
    fitting = 1 / max(layout.size / (7, 5.2))
    width, height = layout.size * np.clip(cell_inches, fitting, 2.5 * fitting)
    margin = 0.8 + 0.07 * max((len(shortened(name)) for name, _ in legend), default=6)
    margin *= max(1, math.ceil(len(legend) / LEGEND_ROWS))
    ax = ax or new_axes(
        max(width, 2.5) + margin, max(height, 1.2, 0.22 * min(len(legend), 22)) + 0.5
    )
    for caption in layout.captions:
        ax.add_artist(FittedText(caption.centre, caption.text, caption.room))
    (left, top), (right, bottom) = layout.bounds + np.array([[-pad], [pad]])
    ax.set(xlim=(left, right), ylim=(bottom, top), aspect="equal", xticks=[], yticks=[])
    ax.set_frame_on(False)
    if legend:
        add_legend(ax, legend)
    return ax


def draw_cells(ax: Axes, layout: Layout, regions: Regions | None, **style: Any) -> PolyCollection:
    """A cell for each node, in node order, with white borders between any regions.

    Unless ``style`` colours them, the cells have the colours of their regions, or are blank.
    """
    threads, width = list(layout.centres[layout.threads]), 40 / layout.size.max()
    ax.add_collection(LineCollection(threads, colors=colours.FAINT, lw=min(2, width), zorder=0.5))
    if not style and regions:
        style = {"facecolors": regions.fills(), "edgecolors": (1, 1, 1, 0.3)}
        style["linewidths"] = min(1.5, width) / 3
    style = style or {"facecolors": colours.EMPTY, "edgecolors": "white", "linewidths": 0.8}
    # An outline in the cell's own colour hides the seams that antialiasing leaves.
    style = {"edgecolors": "face", "linewidths": 0.3, **style}
    ax.add_collection(cells := PolyCollection([*layout.in_cells(layout.cell)], **style))
    if regions and (borders := list(regions.borders(layout))):
        ax.add_collection(LineCollection(borders, color="w", lw=min(1.5, width), capstyle="round"))
    return cells
