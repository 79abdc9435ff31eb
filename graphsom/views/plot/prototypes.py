"""What each node stands for, drawn at its place: as a star, bars, a curve or a picture."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D
from matplotlib.path import Path

from graphsom.analysis.inputs import Groups, Model
from graphsom.errors import InputError, listed
from graphsom.map.groups import in_node_order
from graphsom.settings import FLAG, NONE, check, instance_of
from graphsom.typing import DataLike
from graphsom.views import colours, fields
from graphsom.views.plot.axes import add_colour_bar, colour_map, new_axes
from graphsom.views.plot.cells import CIRCLE, Cells
from graphsom.views.plot.columns import Columns, Shown, positions_of
from graphsom.views.plot.text import PLAIN, FittedText, shortened
from graphsom.views.regions import Regions

_DEFAULT_COLUMNS, _MOST_COLUMNS = 16, 60
_MOST_GROUPS_NAMED = 30
_CELL_INCHES = 0.4
_MOST_PICTURES = 1000
# The share of a panel's height that its heading takes.
_HEADING = 0.17
# For square and hexagonal cells, the width and height of a panel that touches no other.
_PANELS = {4: (0.94, 0.96), 6: (0.94, 0.83)}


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
    shown = Shown(som, columns, _DEFAULT_COLUMNS, _MOST_COLUMNS)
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


def patterns(
    model: Model,
    columns: Columns | None = None,
    *,
    data: DataLike | None = None,
    at: Mapping[str, float | str] | None = None,
    centred: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw each node's prototype where the node lies, under its number and its share of the rows.

    A field is a picture, with its cells evenly spaced. Any other vector is a curve through its
    columns, over the map's mean in grey, and a median sequence has a curve for each of its own.
    All have one scale, in the data's units. A panel's rim has the colour of the node's cluster.

    Parameters
    ----------
    columns
        The names or positions that a curve goes through. By default all.
    data
        The rows in which to count the shares. By default, a fitted estimator's training data.
    at
        For a field of more than two dimensions, where to cut it, such as ``{"level": 500}``.
    centred
        Whether to draw how each prototype differs from their mean, weighted by hits.
    """
    cells = Cells(model, data=data)
    check("at", at, NONE | instance_of(Mapping))
    check("centred", centred, FLAG)
    som, hits = cells.som, cells.hits
    grid = som.schema.grid if som.codebook.column_names else None
    if at and grid is None:
        raise InputError("at is for a map of a field")
    if not som.codebook.column_names:
        if som.codebook.kind != "items" or not som.schema.item_kind:
            raise InputError("patterns are drawn of vectors or median sequences; this map has none")
        if columns is not None or centred:
            raise InputError("columns and centred are for a map of vectors")
        curves = [np.reshape(item, (len(item), -1)) for item in som.prototypes]
        return _draw_curves(cells, curves, None, "Each node's median", ax)

    nodes = fields.named_coordinates(som)
    mean = np.average(nodes.values, axis=0, weights=hits)
    values = nodes.values - centred * mean
    note = ", less the mean" * centred
    if grid and columns is None:
        chosen, left = fields.picture_of(grid, at or {})
        if len(left) > 2:
            raise InputError(f"the field has {listed(left)}: cut it to two dimensions with at=")
        if (chosen < 0).all():
            raise InputError("every cell of the field is masked there")
        if len(left) == 2:
            pictures = np.where(chosen >= 0, values[:, chosen], np.nan)
            return _draw_pictures(cells, pictures, fields.quantity(grid) + note, ax)
        chosen = chosen[chosen >= 0]
    elif columns is None:
        chosen = np.arange(len(nodes.names))
    else:
        chosen = np.array(positions_of(columns, nodes.names, len(nodes.names)))
    ends = " to ".join(shortened(nodes.names[column]) for column in chosen[[0, -1]])
    usual = mean[chosen, None] * (not centred)
    return _draw_curves(cells, list(values[:, chosen, None]), usual, ends + note, ax)


def _draw_pictures(cells: Cells, pictures: np.ndarray, label: str, ax: Axes | None) -> Axes:
    if len(pictures) > _MOST_PICTURES:
        raise InputError(f"{len(pictures):,} pictures are too many to see; {_MOST_PICTURES:,} fit")
    shape = float(np.clip(pictures.shape[1] / pictures.shape[2], 0.35, 2))
    ax, boxes = _draw_panels(cells, shape, ax)
    stops, low, high = fields.scale_of(pictures)
    scale, ramp = Normalize(low, high), colour_map(stops, colours.OTHER)
    for picture, ((left, top), (right, bottom)) in zip(pictures, boxes, strict=True):
        ax.imshow(picture, ramp, scale, extent=(left, right, bottom, top), aspect=ax.get_aspect())
    add_colour_bar(ax, ScalarMappable(scale, ramp), label, below=ax.get_legend() is not None)
    return ax


def _draw_curves(
    cells: Cells, curves: list[np.ndarray], usual: np.ndarray | None, label: str, ax: Axes | None
) -> Axes:
    """Each of ``curves`` is ``(points, lines)``, and they share both axes."""
    ax, boxes = _draw_panels(cells, 0.7, ax)
    low, high = np.nanmin(np.vstack(curves)), np.nanmax(np.vstack(curves))
    longest = max(2, *map(len, curves))

    def lines(curve: np.ndarray, box: np.ndarray) -> list[np.ndarray]:
        curve = np.repeat(curve, 2, axis=0) if len(curve) == 1 else curve
        xs = 0.03 + 0.94 * np.arange(len(curve)) / (longest - 1)
        ys = 0.95 - 0.9 * (curve - low) / (high - low or 1)
        return [box[0] + np.c_[xs, own] * (box[1] - box[0]) for own in ys.T]

    if usual is not None:
        behind = [line for box in boxes for line in lines(usual, box)]
        ax.add_collection(LineCollection(behind, colors=colours.FAINT, lw=0.7))
    count = curves[0].shape[1]
    hues = [colours.INK] if count == 1 else colours.of_groups(count)
    drawn = [line for each in zip(curves, boxes, strict=True) for line in lines(*each)]
    ax.add_collection(LineCollection(drawn, colors=hues, lw=1))
    ax.set_xlabel(f"{label}; values from {low:.4g} to {high:.4g}", fontsize="small", **PLAIN)
    return ax


def _draw_panels(cells: Cells, shape: float, ax: Axes | None) -> tuple[Axes, np.ndarray]:
    """Draw the panels' rims and headings, and return their corners. ``shape`` is height / width."""
    layout, hits, regions = cells.layout, cells.hits, cells.clusters
    width, height = _PANELS.get(len(layout.cell), (0.7, 0.7))
    stretch = shape * width / (height * (1 - _HEADING))
    size = layout.size * (1, stretch)
    inches = size * min(2.6, *((13, 10) / size))
    ax = ax or new_axes(max(inches[0], 3) + 1.2, max(inches[1], 1.5) + 0.9)
    cells.axes(ax, regions.legend("cluster ") if regions else (), pad=0.02)
    corners = np.array([[-0.5, _HEADING - 0.5], [0.5, 0.5]]) * (width, height)
    boxes = layout.centres[:, None] + corners
    outlines = np.stack([boxes[:, [0, 1, 1, 0], 0], boxes[:, [0, 0, 1, 1], 1]], axis=-1)
    rims, thickness = (regions.fills(), 1.5) if regions else (colours.OTHER, 0.6)
    ax.add_collection(PolyCollection(list(outlines), fc="none", ec=rims, lw=thickness))
    for node, centre in enumerate(layout.centres - (0, height * (1 - _HEADING) / 2)):
        share = "" if hits is None else f" · {hits[node] / max(hits.sum(), 1):.1%}"
        ax.add_artist(FittedText(centre, f"{node}{share}", (width, 0.9 * _HEADING * height)))
    ax.set(aspect=stretch, title="Patterns")
    return ax, boxes
