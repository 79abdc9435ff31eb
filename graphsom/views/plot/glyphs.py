"""A small chart of each node's prototype, in its cell or on the spanning tree."""

from __future__ import annotations

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D
from matplotlib.path import Path

from graphsom.analysis.inputs import Groups, Model
from graphsom.map.groups import in_node_order
from graphsom.typing import DataLike
from graphsom.views.plot.cells import CIRCLE, Cells
from graphsom.views.plot.columns import Columns, Shown
from graphsom.views.regions import Regions

_DEFAULT_COLUMNS, _MOST_COLUMNS = 16, 60
_MOST_GROUPS_NAMED = 30
_CELL_INCHES = 0.4


def stars(
    model: Model,
    columns: Columns | None = None,
    space: str = "lattice",
    *,
    data: DataLike | None = None,
    groups: Groups | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each node as a star with a wedge for each column, clockwise from the top.

    A wedge's radius goes from the column's lowest value on the map to its highest, after any
    arcsinh or logarithm. Behind the star is the colour of the node's cluster.

    Parameters
    ----------
    columns
        Names or positions. By default all, or of more than 16, those that vary most on the map.
    space
        "lattice", or "tree" for the minimum spanning tree of the prototypes, as in FlowSOM.
        On the tree, a node with more hits is larger.
    data
        The rows in which to count the hits. By default, a fitted estimator's training data.
    groups
        A group for each node, in place of the map's own clusters.
    """
    return _draw_glyphs("Stars", Cells(model, space, data), columns, groups, ax)


def bars(
    model: Model,
    columns: Columns | None = None,
    space: str = "lattice",
    *,
    data: DataLike | None = None,
    groups: Groups | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each node as a bar for each column, from left to right. All else is as for `stars`."""
    return _draw_glyphs("Bars", Cells(model, space, data), columns, groups, ax)


def _wedges(levels: np.ndarray) -> np.ndarray:
    """The corners of the wedges, as ``(nodes, columns, corners, 2)`` in the unit circle."""
    count = levels.shape[1]
    turns = (np.arange(count)[:, None] + np.linspace(0, 1, 2 + 32 // count)) / count
    arcs = np.stack([np.sin(2 * np.pi * turns), -np.cos(2 * np.pi * turns)], axis=-1)
    return levels[..., None, None] * np.pad(arcs, ((0, 0), (1, 0), (0, 0)))


def _bars(levels: np.ndarray) -> np.ndarray:
    """The same for bars. The lowest is a thin line, so that each keeps its place."""
    count = levels.shape[1]
    xs = 1.56 * (np.arange(count)[:, None] + (0, 0, 1, 1)) / count - 0.78
    ys = 0.62 - (0.04 + 1.2 * levels[..., None]) * (0, 1, 1, 0)
    return np.stack(np.broadcast_arrays(xs, ys), axis=-1)


def _draw_glyphs(
    kind: str, cells: Cells, columns: Columns | None, groups: Groups | None, ax: Axes | None
) -> Axes:
    som, layout, shapes_of = cells.som, cells.layout, {"Stars": _wedges, "Bars": _bars}[kind]
    shown = Shown.of(som, columns, _DEFAULT_COLUMNS, _MOST_COLUMNS)
    hues = colormaps["turbo"](np.linspace(0.04, 0.96, len(shown.names)))
    handles = map(_handle, shapes_of(np.ones((1, len(hues))))[0], hues)
    regions, noun = cells.clusters, "cluster "
    if groups is not None:
        regions, noun = Regions.of(in_node_order(groups, len(som))), ""
    named = regions.legend(noun)[:_MOST_GROUPS_NAMED] if regions else []

    ax = cells.axes(ax, [*zip(shown.names, handles, strict=True), *named], _CELL_INCHES)
    cells.draw(ax, regions)
    radius = 0.8 * np.hypot(*layout.sides.mean(axis=1).T).min()  # Within the cell's sides.
    ax.add_collection(PolyCollection([*layout.in_cells(radius * CIRCLE)], fc="w", lw=0, zorder=2))
    by_column = shapes_of(shown.levels(shown.scaled)).swapaxes(0, 1)
    shapes = np.concatenate(np.stack([*map(layout.in_cells, radius * by_column)], axis=1))
    ax.add_collection(PolyCollection([*shapes], fc=np.tile(hues, (len(som), 1)), lw=0, zorder=3))
    ax.set_title(kind + shown.note)
    return ax


def _handle(shape: np.ndarray, hue: np.ndarray) -> Line2D:
    """A column's wedge or bar for the legend, turned as it is in the chart."""
    shape = (shape - (shape.min(axis=0) + shape.max(axis=0)) / 2) * (1, -1)
    return Line2D([], [], ls="", marker=Path([*shape, shape[0]]), ms=8, mew=1.5, color=tuple(hue))
