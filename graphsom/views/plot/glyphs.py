"""A small chart of each node's prototype, in its cell or on the spanning tree."""

from collections.abc import Callable

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.path import Path

from graphsom.analysis.inputs import Model, as_map, checked_groups
from graphsom.map.map import Map
from graphsom.settings import check, one_of
from graphsom.space.graph_lattice import GraphLattice
from graphsom.views import colours
from graphsom.views.fields import named_coordinates
from graphsom.views.layout import Layout, lay_out
from graphsom.views.plot.canvas import (
    add_legend,
    axes_for,
    draw_blank_cells,
    draw_borders,
    draw_cells,
    frame,
)
from graphsom.views.plot.projection import (
    Columns,
    known_hits,
    levels_of,
    say_if_some,
    shown_columns,
)
from graphsom.views.regions import Regions

_DEFAULT_COLUMNS, _MOST_COLUMNS = 16, 60
_MOST_GROUPS_NAMED = 30
_CELL_INCHES = 0.4


def stars(
    model: Model,
    columns: Columns = None,
    space: str = "lattice",
    *,
    data: object = None,
    groups: object = None,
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
        The rows whose hits are meant. By default, what a fitted estimator was trained on.
    groups
        A group for each node, in place of the map's own clusters.
    """
    return _draw(model, columns, space, data, groups, ax, _wedges, "Stars")


def bars(
    model: Model,
    columns: Columns = None,
    space: str = "lattice",
    *,
    data: object = None,
    groups: object = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each node as a bar for each column, from left to right. All else is as for `stars`."""
    return _draw(model, columns, space, data, groups, ax, _bars, "Bars")


def _wedges(levels: np.ndarray) -> np.ndarray:
    """``(nodes, columns, corners, 2)``, within the unit circle and with y down."""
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


def _draw(
    model: Model,
    columns: Columns,
    space: str,
    data: object,
    groups: object,
    ax: Axes | None,
    shapes_of: Callable[[np.ndarray], np.ndarray],
    title: str,
) -> Axes:
    som = as_map(model)
    check("space", space, one_of("lattice", "tree"))
    nodes = named_coordinates(som)
    chosen = shown_columns(nodes, columns, _DEFAULT_COLUMNS, _MOST_COLUMNS)
    hues = colormaps["turbo"](np.linspace(0.04, 0.96, len(chosen)))
    names = [nodes.names[column] for column in chosen]
    handles = _key(shapes_of(np.ones((1, len(chosen))))[0], hues)
    regions, noun = _regions(som, groups)
    if regions:
        named = regions.groups[:_MOST_GROUPS_NAMED]
        names += [f"{noun}{group.name}" for group in named]
        handles += [Patch(color=group.colour) for group in named]

    if space == "tree":
        layout, radii = _tree(som), _radii(known_hits(model, data), len(som))
        ax = axes_for(layout, ax, names, _CELL_INCHES)
        _draw_tree(ax, layout, radii, regions)
    else:
        layout = lay_out(som.lattice)
        # The largest circle within a cell.
        radii = np.full(len(som), np.hypot(*layout.sides.mean(axis=1).T).min())
        ax = axes_for(layout, ax, names, _CELL_INCHES)
        _draw_lattice(ax, layout, regions)
    inner = 0.8 * radii
    _draw_discs(ax, layout, inner, facecolors="white", zorder=2)
    shapes = shapes_of(levels_of(nodes.scaled[:, chosen], nodes.scaled[:, chosen]))
    shapes = layout.centres[:, None, None] + inner[:, None, None, None] * shapes
    fills = np.tile(hues, (len(som), 1))
    ax.add_collection(PolyCollection([*np.concatenate(shapes)], facecolors=fills, lw=0, zorder=3))
    add_legend(ax, handles, names)
    ax.set_title(say_if_some(title, nodes, columns, chosen))
    return ax


def _key(shapes: np.ndarray, hues: np.ndarray) -> list[Artist]:
    """Each column's own shape, turned as it is in the chart."""
    shapes = (shapes - (shapes.min(axis=1) + shapes.max(axis=1))[:, None] / 2) * (1, -1)
    return [
        Line2D([], [], ls="", marker=Path(np.vstack([shape, shape[:1]])), ms=8, mew=1.5, color=hue)
        for shape, hue in zip(shapes, hues, strict=True)
    ]


def _regions(som: Map, groups: object) -> tuple[Regions | None, str]:
    if groups is not None:
        members, names = checked_groups(groups, som)
        return Regions.of(names[members]), ""
    return None if som.clusters is None else Regions.of(som.clusters), "cluster "


def _draw_lattice(ax: Axes, layout: Layout, regions: Regions | None) -> None:
    if regions is None:
        draw_blank_cells(ax, layout)
    else:
        draw_cells(ax, layout, facecolors=regions.fills())
        draw_borders(ax, layout, regions)


def _tree(som: Map) -> Layout:
    edges = som.rewire("minimum-spanning-tree").edges
    return lay_out(GraphLattice(len(som), np.c_[edges.sources, edges.targets]))


def _radii(hits: np.ndarray | None, n_nodes: int) -> np.ndarray:
    """A node without hits stays large enough to read."""
    if hits is None or not hits.any():
        return np.full(n_nodes, 0.5)
    return 0.25 + 0.4 * np.sqrt(hits / hits.max())


def _draw_tree(ax: Axes, layout: Layout, radii: np.ndarray, regions: Regions | None) -> None:
    branches = list(layout.centres[layout.threads])
    ax.add_collection(LineCollection(branches, colors=colours.FAINT, lw=1, zorder=0.5))
    _draw_discs(ax, layout, radii, facecolors=regions.fills() if regions else colours.OTHER)
    frame(ax, layout, margin=0.3)


def _draw_discs(ax: Axes, layout: Layout, radii: np.ndarray, **style: object) -> None:
    circle = _wedges(np.ones((1, 1)))[0, 0, 1:]
    discs = PolyCollection(layout.centres[:, None] + radii[:, None, None] * circle, lw=0)
    discs.set(**style)
    ax.add_collection(discs)
