"""Cells coloured by a number: the U-matrix, the hit histogram and the component planes.

If the map has clusters, white borders run between them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, PowerNorm
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from graphsom import analysis
from graphsom.analysis.inputs import Model, as_map
from graphsom.errors import InputError
from graphsom.map.map import Map
from graphsom.typing import DataLike
from graphsom.views import colours
from graphsom.views.layout import Layout, lay_out
from graphsom.views.models import known_hits
from graphsom.views.plot.axes import (
    PLAIN,
    FittedText,
    add_colour_bar,
    colour_map,
    divided,
    new_axes,
    shortened,
)
from graphsom.views.plot.cells import draw_cells, lattice_axes
from graphsom.views.plot.columns import Columns, Shown
from graphsom.views.regions import Regions

_DEFAULT_PLANES, _MOST_PLANES = 16, 100
_MOST_COUNTS_WRITTEN = 400


def u_matrix(model: Model, *, ax: Axes | None = None) -> Axes:
    """Draw the U-matrix: each node's distance to its neighbours. Light ridges separate clusters.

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
        A number for each node. Where it is missing or infinite, the cell is blank. A Series that is
        indexed by node, such as the result of a ``groupby``, may lack nodes and have any order.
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
    name = shortened(column.name or "") if label is None else label
    return _draw(ax, som, lay_out(som.lattice), column.to_numpy(float, na_value=np.nan), name)


def _holds_nodes(index: pd.Index, n_nodes: int) -> bool:
    """Whether an index has node numbers, or -1 for no node, and not positions or group numbers."""
    only_counts = isinstance(index, pd.RangeIndex) and index.start == 0 and index.name != "node"
    if only_counts or index.name in ("cluster", "community", "group"):
        return False
    return index.dtype.kind in "iu" and index.is_unique and index.isin(range(-1, n_nodes)).all()


def hits(model: Model, data: DataLike | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the hit histogram: how many rows have each node as their BMU. Empty nodes are blank.

    Parameters
    ----------
    data
        By default, what a fitted estimator was trained on.
    """
    som, counts = as_map(model), known_hits(model, data)
    if counts is None:
        raise InputError(f"this {type(model).__name__} does not know its hits: pass data")
    # On a linear scale, one crowded node would leave all others the same colour.
    crowded = counts.max() > 8 * np.median(counts[counts > 0])
    scale = PowerNorm(0.5 if crowded else 1, 0, counts.max())
    layout, ticks = lay_out(som.lattice), MaxNLocator(5, integer=True)
    ax = _draw(ax, som, layout, np.where(counts > 0, counts, np.nan), "rows", ticks, scale)
    fills = colour_map(colours.VALUES)(scale(counts))
    for node in np.flatnonzero(counts) if len(som) <= _MOST_COUNTS_WRITTEN else ():
        ax.add_artist(FittedText(layout.centres[node], str(counts[node]), (0.8, 0.45), fills[node]))
    ax.set_title("Hits")
    return ax


def components(
    model: Model, columns: Columns | None = None, *, ax: Axes | Sequence[Axes] | None = None
) -> list[Axes]:
    """Draw the component planes: the prototypes' values in each column, in the data's units.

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
    shown, layout = Shown.of(som, columns, _DEFAULT_PLANES, _MOST_PLANES), lay_out(som.lattice)
    axes, given = [], _axes_of_planes(ax, len(shown.names), layout)
    for plane, column, name in zip(given, shown.positions, shown.names, strict=True):
        axes.append(_draw(plane, som, layout, shown.values[:, column], "", MaxNLocator(3)))
        axes[-1].set_title(shortened(name), fontsize="small", **PLAIN)
    if shown.note and ax is None:
        axes[0].figure.suptitle(f"Components{shown.note}")
    elif shown.note:  # The figure's own title is the user's.
        note = f"{len(axes)} of {shown.values.shape[1]:,} columns"
        axes[0].annotate(note, (0, 1), (0, 20), "axes fraction", "offset points")
    return axes


def _draw(
    ax: Axes | None,
    som: Map,
    layout: Layout,
    numbers: np.ndarray,
    label: str,
    ticks: MaxNLocator | None = None,
    scale: Normalize | None = None,
) -> Axes:
    ax, known = lattice_axes(layout, ax), np.ma.masked_invalid(numbers)
    ramp, regions = colour_map(colours.VALUES), Regions.of_clusters(som)
    cells = draw_cells(ax, layout, regions, array=known, cmap=ramp, norm=scale)
    add_colour_bar(ax, cells, label, ticks=ticks)
    return ax


def _axes_of_planes(
    ax: Axes | Sequence[Axes] | None, count: int, layout: Layout
) -> Sequence[Axes | None]:
    if ax is not None and not isinstance(ax, Axes):
        given = list(np.array(ax, object).flat)
        if len(given) < count:
            raise InputError(f"there are {count} planes to draw, and ax has {len(given)} axes")
        return given[:count]
    if count == 1:
        return [ax]
    height = float(np.clip(layout.size[1] / layout.size[0], 0.2, 1.5))
    in_a_row = min(count, math.ceil(math.sqrt(count * height)))
    rows = math.ceil(count / in_a_row)
    ax = ax or new_axes(2.6 * in_a_row, (1.9 * height + 0.5) * rows)
    return divided(ax, count, [1] * rows, in_a_row)
