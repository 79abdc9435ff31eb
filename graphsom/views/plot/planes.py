"""Cells coloured by a number, with white borders between the map's clusters if it has any."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, PowerNorm, to_hex
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from graphsom import analysis
from graphsom.analysis.inputs import Model, as_map
from graphsom.errors import InputError
from graphsom.map.map import Map
from graphsom.views import colours
from graphsom.views.fields import named_coordinates
from graphsom.views.layout import Layout, lay_out
from graphsom.views.plot.canvas import (
    PLAIN,
    FittedText,
    add_colour_bar,
    axes_for,
    colour_map,
    divided,
    draw_borders,
    draw_cells,
    new_axes,
    shortened,
)
from graphsom.views.plot.projection import Columns, known_hits, say_if_some, shown_columns
from graphsom.views.regions import Regions

_DEFAULT_PLANES, _MOST_PLANES = 16, 100
_MOST_COUNTS_WRITTEN = 400


def u_matrix(model: Model, *, ax: Axes | None = None) -> Axes:
    """Colour each node by its distance to its lattice neighbours. Light ridges part clusters.

    See Also
    --------
    graphsom.analysis.u_matrix : The numbers that are drawn.
    """
    ax = values(model, analysis.u_matrix(model), label="mean distance to neighbours", ax=ax)
    ax.set_title("U-matrix")
    return ax


def values(
    model: Model, by_node: ArrayLike, *, label: str | None = None, ax: Axes | None = None
) -> Axes:
    """Colour each node by any number, such as its `graphsom.analysis.centrality`.

    Parameters
    ----------
    by_node
        A number for each node. Where it is missing or infinite, the cell is blank. A Series whose
        index holds nodes may have them in any order, and lack some, as that of a ``groupby`` does.
    label
        For the colour bar. By default the name of a pandas Series.
    """
    som = as_map(model)
    column = pd.Series(np.ravel(by_node)) if not isinstance(by_node, pd.Series) else by_node
    if isinstance(by_node, pd.Series) and _holds_nodes(column.index, len(som)):
        column = column.convert_dtypes().reindex(range(len(som)))
    if len(column) != len(som) or column.dtype.kind not in "biuf":
        raise InputError(
            f"by_node must have one number for each of the {len(som):,} nodes, "
            "or be a Series of numbers with nodes as its index"
        )
    layout = lay_out(som.lattice)
    ax = axes_for(layout, ax)
    name = shortened(column.name or "") if label is None else label
    _draw_plane(ax, som, layout, column.to_numpy(float, na_value=np.nan), name)
    return ax


def _holds_nodes(index: pd.Index, n_nodes: int) -> bool:
    """Not if it only counts the values, or names groups. Rows with no value have the node -1."""
    only_counts = isinstance(index, pd.RangeIndex) and index.start == 0 and index.name != "node"
    if only_counts or index.name in ("cluster", "community", "group"):
        return False
    return index.dtype.kind in "iu" and index.is_unique and index.isin(range(-1, n_nodes)).all()


def hits(model: Model, data: object = None, *, ax: Axes | None = None) -> Axes:
    """Colour each node by the number of rows that it wins. Nodes that win none are blank.

    Parameters
    ----------
    data
        By default, what a fitted estimator was trained on.
    """
    som, counts = as_map(model), known_hits(model, data)
    if counts is None:
        raise InputError(f"this {type(model).__name__} does not know its hits: pass data")
    layout = lay_out(som.lattice)
    ax = axes_for(layout, ax)
    # On a linear scale, one crowded node would leave all others the same colour.
    crowded = counts.max() > 8 * np.median(counts[counts > 0])
    scale = PowerNorm(0.5 if crowded else 1, 0, counts.max())
    ticks = MaxNLocator(5, integer=True)
    _draw_plane(ax, som, layout, np.where(counts > 0, counts, np.nan), "rows", scale, ticks)
    fills = colour_map(colours.VALUES)(scale(counts))
    for node in np.flatnonzero(counts) if len(som) <= _MOST_COUNTS_WRITTEN else ():
        ink = colours.ink_on(to_hex(fills[node]))
        ax.add_artist(FittedText(layout.centres[node], str(counts[node]), (0.8, 0.45), color=ink))
    ax.set_title("Hits")
    return ax


def components(
    model: Model,
    columns: Columns = None,
    *,
    ax: Axes | Sequence[Axes] | None = None,
) -> list[Axes]:
    """Draw a plane for each column: the prototypes' values in it, in the data's own units.

    A map of items has no columns, and shows the principal coordinates of its prototypes.

    Parameters
    ----------
    columns
        Names or positions. By default all, or of more than 16, those that vary most on the map,
        and a heading then says so.
    ax
        Axes for each plane, or one to divide among them.

    Returns
    -------
    list of Axes
        Those of each plane.
    """
    som = as_map(model)
    nodes = named_coordinates(som)
    chosen = shown_columns(nodes, columns, _DEFAULT_PLANES, _MOST_PLANES)
    layout = lay_out(som.lattice)
    axes = _axes_of_planes(ax, len(chosen), layout)
    for plane, column in zip(axes, chosen, strict=True):
        _draw_plane(plane, som, layout, nodes.values[:, column], "", ticks=MaxNLocator(3))
        plane.set_title(shortened(nodes.names[column]), fontsize="small", **PLAIN)
    if columns is None and len(chosen) < len(nodes.names):
        if ax is None:
            axes[0].figure.suptitle(say_if_some("Components", nodes, columns, chosen))
        else:  # The figure's own title is the user's.
            note = f"{len(chosen)} of {len(nodes.names):,} columns"
            axes[0].annotate(note, (0, 1), (0, 20), "axes fraction", "offset points")
    return axes


def _draw_plane(
    ax: Axes,
    som: Map,
    layout: Layout,
    numbers: np.ndarray,
    label: str,
    scale: Normalize | None = None,
    ticks: MaxNLocator | None = None,
) -> None:
    ramp = colour_map(colours.VALUES)
    cells = draw_cells(ax, layout, array=np.ma.masked_invalid(numbers), cmap=ramp, norm=scale)
    if som.clusters is not None:
        draw_borders(ax, layout, Regions.of(som.clusters))
    add_colour_bar(ax, cells, label, ticks=ticks)


def _axes_of_planes(ax: Axes | Sequence[Axes] | None, count: int, layout: Layout) -> list[Axes]:
    if ax is not None and not isinstance(ax, Axes):
        given = list(np.array(ax, object).flat)
        if len(given) < count:
            raise InputError(f"there are {count} planes to draw, and ax has {len(given)} axes")
        return given[:count]
    if count == 1:
        return [axes_for(layout, ax)]
    height = float(np.clip(layout.size[1] / layout.size[0], 0.2, 1.5))
    in_a_row = min(count, math.ceil(math.sqrt(count * height)))
    rows = math.ceil(count / in_a_row)
    ax = ax or new_axes(2.6 * in_a_row, (1.9 * height + 0.5) * rows)
    figure, grid = ax.figure, divided(ax, [1] * rows, in_a_row)
    return [figure.add_subplot(grid[place]) for place in range(count)]
