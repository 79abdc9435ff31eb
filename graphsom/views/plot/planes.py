"""Cells coloured by a number."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, PowerNorm
from matplotlib.ticker import MaxNLocator

from graphsom import analysis
from graphsom.analysis.inputs import as_map
from graphsom.data.labels import count_hits
from graphsom.errors import InputError
from graphsom.views import colours
from graphsom.views.layout import Layout, lay_out
from graphsom.views.plot.canvas import (
    PLAIN,
    FittedText,
    add_colour_bar,
    axes_for,
    draw_cells,
    new_axes,
    shortened,
)
from graphsom.views.plot.projection import chosen_columns, prototype_columns

_DEFAULT_PLANES, _MOST_PLANES = 16, 100
_MOST_COUNTS_WRITTEN = 400


def u_matrix(model: Any, *, ax: Axes | None = None) -> Axes:
    """Colour each node by its distance to its lattice neighbours. Light ridges part clusters.

    See Also
    --------
    graphsom.analysis.u_matrix : The numbers that are drawn.
    """
    ax = values(model, analysis.u_matrix(model), label="mean distance to neighbours", ax=ax)
    ax.set_title("U-matrix")
    return ax


def values(model: Any, by_node: Any, *, label: str | None = None, ax: Axes | None = None) -> Axes:
    """Colour each node by any number, such as its `graphsom.analysis.centrality`.

    Parameters
    ----------
    by_node
        A number for each node. Where it is missing or infinite, the cell is blank.
    label
        For the colour bar. By default the name of a pandas Series.
    """
    som = as_map(model)
    column = pd.Series(np.ravel(by_node)) if not isinstance(by_node, pd.Series) else by_node
    if len(column) != len(som) or column.dtype.kind not in "biuf":
        raise InputError(f"by_node must have one number for each of the {len(som):,} nodes")
    if column.index.name == "node":
        column = column.sort_index()
    layout = lay_out(som.lattice)
    ax = axes_for(layout, ax)
    name = shortened(column.name or "") if label is None else label
    _draw_plane(ax, layout, column.to_numpy(float, na_value=np.nan), name)
    return ax


def hits(model: Any, data: Any = None, *, ax: Axes | None = None) -> Axes:
    """Colour each node by the number of rows that it wins. Nodes that win none are blank.

    Parameters
    ----------
    data
        By default, what a fitted estimator was trained on.
    """
    som = as_map(model)
    if data is not None:
        counts = analysis.hits(som, data).to_numpy()
    elif hasattr(model, "labels_"):
        counts = count_hits(np.asarray(model.labels_), len(som))
    else:
        raise InputError(f"this {type(model).__name__} does not know its hits: pass data")
    layout = lay_out(som.lattice)
    ax = axes_for(layout, ax)
    # On a linear scale, one crowded node would leave all others the same colour.
    crowded = counts.max() > 8 * np.median(counts[counts > 0])
    scale = PowerNorm(0.5 if crowded else 1, 0, counts.max())
    ticks = MaxNLocator(5, integer=True)
    _draw_plane(ax, layout, np.where(counts > 0, counts, np.nan), "rows", scale, ticks)
    for node in np.flatnonzero(counts) if len(som) <= _MOST_COUNTS_WRITTEN else ():
        ink = colours.ink_on(colours.VALUES(scale(counts[node])))
        ax.add_artist(FittedText(layout.centres[node], str(counts[node]), (0.8, 0.45), color=ink))
    ax.set_title("Hits")
    return ax


def components(
    model: Any,
    columns: str | int | Sequence[str | int] | None = None,
    *,
    ax: Axes | Sequence[Axes] | None = None,
) -> list[Axes]:
    """Draw a plane for each column: the prototypes' values in it, in the data's own units.

    A map of items has no columns, and shows the principal coordinates of its prototypes.

    Parameters
    ----------
    columns
        Names or positions. By default all, or of more than 16, those that vary most on the map.
    ax
        Axes for each plane, or one to divide among them.

    Returns
    -------
    list of Axes
        Those of each plane.
    """
    som = as_map(model)
    table, spread = prototype_columns(som)
    if columns is None:
        chosen = np.sort(np.argsort(-spread, kind="stable")[:_DEFAULT_PLANES]).tolist()
    else:
        chosen = chosen_columns(columns, table.columns)
    if not 0 < len(chosen) <= _MOST_PLANES:
        raise InputError(f"columns must be 1 to {_MOST_PLANES} columns, not {len(chosen):,}")
    layout = lay_out(som.lattice)
    axes = _axes_of_planes(ax, len(chosen), layout)
    for plane, column in zip(axes, chosen, strict=True):
        _draw_plane(plane, layout, table.iloc[:, column].to_numpy(), "", ticks=MaxNLocator(3))
        plane.set_title(shortened(table.columns[column]), fontsize="small", **PLAIN)
    return axes


def _draw_plane(
    ax: Axes,
    layout: Layout,
    numbers: np.ndarray,
    label: str,
    scale: Normalize | None = None,
    ticks: MaxNLocator | None = None,
) -> None:
    ramp = colours.VALUES.with_extremes(bad=colours.EMPTY)
    cells = draw_cells(ax, layout, array=np.ma.masked_invalid(numbers), cmap=ramp, norm=scale)
    add_colour_bar(ax, cells, label, ticks=ticks)


def _axes_of_planes(ax: Any, count: int, layout: Layout) -> list[Axes]:
    if ax is not None and not isinstance(ax, Axes):
        given = list(np.ravel(ax))
        if len(given) < count:
            raise InputError(f"there are {count} planes to draw, and ax has {len(given)} axes")
        return given[:count]
    if count == 1:
        return [axes_for(layout, ax)]
    height = float(np.clip(layout.size[1] / layout.size[0], 0.2, 1.5))
    in_a_row = min(count, math.ceil(math.sqrt(count * height)))
    rows = math.ceil(count / in_a_row)
    ax = ax or new_axes(2.6 * in_a_row, (1.9 * height + 0.5) * rows)
    whole = ax.get_subplotspec()
    if whole is None:
        raise InputError("only a subplot can be divided among planes: pass axes for each")
    figure, grid = ax.figure, whole.subgridspec(rows, in_a_row)
    ax.remove()
    return [figure.add_subplot(grid[place]) for place in range(count)]
