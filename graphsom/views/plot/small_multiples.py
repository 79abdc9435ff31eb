"""Each node's whole prototype at its place on the lattice: a picture of a field, or a curve."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import Normalize

from graphsom.analysis.inputs import Model
from graphsom.errors import InputError, listed
from graphsom.settings import FLAG, NONE, check, instance_of
from graphsom.typing import DataLike
from graphsom.views import colours, fields
from graphsom.views.plot.axes import (
    PLAIN,
    FittedText,
    add_colour_bar,
    colour_map,
    new_axes,
    shortened,
)
from graphsom.views.plot.cells import Cells
from graphsom.views.plot.columns import Columns, positions_of

_MOST_PICTURES = 1000
# The share of a panel's height that its heading takes.
_HEADING = 0.17
# For square and hexagonal cells, the width and height of a panel that touches no other.
_PANELS = {4: (0.94, 0.96), 6: (0.94, 0.83)}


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
