"""Cells coloured by a number: the U-matrix, the hit histogram and the component planes.

If the map has clusters, white borders run between them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, Normalize, PowerNorm, TwoSlopeNorm
from matplotlib.ticker import FixedLocator, Locator, MaxNLocator
from numpy.typing import ArrayLike

from graphsom import analysis
from graphsom.analysis.inputs import Model, as_map
from graphsom.errors import InputError
from graphsom.settings import FINITE, NONE, Allowed, check, instance_of
from graphsom.typing import DataLike
from graphsom.views import colours
from graphsom.views.layout import Layout
from graphsom.views.plot.axes import add_colour_bar, colour_map, divided, new_axes
from graphsom.views.plot.cells import Cells
from graphsom.views.plot.columns import Columns, Shown, scale_of
from graphsom.views.plot.text import PLAIN, FittedText, shortened

_DEFAULT_PLANES, _MOST_PLANES = 16, 100
_MOST_COUNTS_WRITTEN = 400
_COLOUR_MAP = NONE | instance_of(Colormap) | Allowed("its name", lambda name: name in [*colormaps])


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
    model: Model,
    by_node: ArrayLike,
    space: str = "lattice",
    *,
    label: str | None = None,
    cmap: str | Colormap | None = None,
    vmin: float | None = None,
    vmax: float | None = None,
    centre: float | None = None,
    data: DataLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Colour each node by any number, such as its `graphsom.analysis.centrality`.

    Parameters
    ----------
    by_node
        A number for each node. Where it is missing or infinite, the cell is blank. A Series that is
        indexed by node, such as the result of a ``groupby``, may lack nodes and have any order.
    space, data
        "lattice", or "tree" with nodes sized by their hits in this data, as for `stars`.
    label
        For the colour bar. By default the name of a pandas Series.
    cmap
        A matplotlib colour map, or its name. By default viridis; with a ``centre``, blue to red.
    vmin, vmax
        The values at its ends, so that several plots can share a scale. By default the least and
        the greatest, or with a ``centre`` equally far from that.
    centre
        The value in its middle, such as 0 for a log fold change.
    """
    cells, n_nodes = Cells(model, space, data), len(as_map(model))
    column = pd.Series(np.ravel(by_node)) if not isinstance(by_node, pd.Series) else by_node
    if isinstance(by_node, pd.Series) and _holds_nodes(column.index, n_nodes):
        column = column.convert_dtypes().reindex(range(n_nodes))
    if len(column) != n_nodes or column.dtype.kind not in "biuf":
        raise InputError(
            f"by_node must have one number for each of the {n_nodes:,} nodes, "
            "or be a Series of numbers with nodes as its index"
        )
    name = shortened(column.name or "") if label is None else label
    check("cmap", cmap, _COLOUR_MAP)
    ramp = colour_map(colours.VALUES if centre is None else colours.SIGNED)
    ramp = ramp if cmap is None else colormaps.get_cmap(cmap).with_extremes(bad=colours.EMPTY)
    numbers = column.to_numpy(float, na_value=np.nan)
    scale = _scale(known := numbers[np.isfinite(numbers)], vmin, centre, vmax)
    colouring = _colour(ax := cells.axes(ax), cells, numbers, norm=scale, cmap=ramp)
    # Arrows at the ends of the bar tell that some values lie beyond its limits.
    beyond = any(known < scale.vmin) + 2 * any(known > scale.vmax)
    add_colour_bar(ax, colouring, name, extend=("neither", "min", "max", "both")[beyond])
    return ax


def _scale(
    known: np.ndarray, vmin: float | None, centre: float | None, vmax: float | None
) -> Normalize:
    marks = {"vmin": vmin, "centre": centre, "vmax": vmax}
    given = {name: mark for name, mark in marks.items() if mark is not None}
    for name, mark in given.items():
        check(name, mark, FINITE)
    if (np.diff([*given.values()]) <= 0).any():
        raise InputError(f"the limits must be in the order {' < '.join(given)}")
    if centre is None:
        # A limit beyond all the values must not turn the scale round.
        ends = [*known, *given.values()] or [0]
        return Normalize(given.get("vmin", min(ends)), given.get("vmax", max(ends)))
    limits = [given[name] for name in given if name != "centre"]
    reach = np.abs(np.subtract(limits or known, centre)).max(initial=0) or 1
    return TwoSlopeNorm(
        centre, given.get("vmin", centre - reach), given.get("vmax", centre + reach)
    )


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
    cells = Cells(model, data=data)
    if (counts := cells.hits) is None:
        raise InputError(f"this {type(model).__name__} does not know its hits: pass data")
    # On a linear scale, one crowded node would leave all others the same colour.
    crowded = counts.max() > 8 * np.median(counts[counts > 0])
    scale = PowerNorm(0.5 if crowded else 1, 0, counts.max())
    colouring = _colour(ax := cells.axes(ax), cells, np.where(counts, counts, np.nan), norm=scale)
    add_colour_bar(ax, colouring, "rows", ticks=MaxNLocator(5, integer=True))
    centres, fills = cells.layout.centres, colouring.to_rgba(counts)
    for node in np.flatnonzero(counts) if len(counts) <= _MOST_COUNTS_WRITTEN else ():
        ax.add_artist(FittedText(centres[node], str(counts[node]), (0.8, 0.45), fills[node]))
    ax.set_title("Hits")
    return ax


def components(
    model: Model,
    columns: Columns | None = None,
    space: str = "lattice",
    *,
    data: DataLike | None = None,
    ax: Axes | Sequence[Axes] | None = None,
) -> list[Axes]:
    """Draw the component planes: the prototypes' values in each column, in the data's units.

    Colours follow the scale of training, with any arcsinh or logarithm. A map of items shows the
    principal coordinates of its prototypes, unless columns are named or ``data`` is its rows.

    Parameters
    ----------
    columns
        Names or positions. By default all, or of more than 16, those that vary most on the map,
        and a heading then says so.
    space
        "lattice" or "tree", as for `stars`.
    data
        Rows or items. A column of theirs that the prototypes lack shows its mean at each node, and
        a category its share.
    ax
        Axes for each plane, or one to divide among them.

    Returns
    -------
    list of Axes
        Those of each plane.
    """
    som = as_map(model)
    given = None if data is None else som.read(data)
    shown = Shown(som, columns, _DEFAULT_PLANES, _MOST_PLANES, given)
    cells = Cells(model, space, given)
    axes = [*map(cells.axes, _axes_of_planes(ax, len(shown.names), cells.layout))]
    for plane, column, name in zip(axes, shown.positions, shown.names, strict=True):
        numbers = shown.values[:, column]
        scale = scale_of(som, column) if np.ptp(numbers) else None
        ticks = MaxNLocator(3) if scale is None else _even_ticks(scale, numbers)
        colouring = _colour(plane, cells, numbers, norm=scale)
        add_colour_bar(plane, colouring, "", ticks=ticks, format="{x:,g}" if scale else None)
        plane.set_title(shortened(name), fontsize="small", **PLAIN)
    if shown.note and ax is None:
        axes[0].figure.suptitle(f"Components{shown.note}")
    elif shown.note:  # The figure's own title is the user's.
        note = shown.note.removeprefix(": the ").removesuffix(" that vary most")
        axes[0].annotate(note, (0, 1), (0, 20), "axes fraction", "offset points")
    return axes


def _even_ticks(scale: Normalize, numbers: np.ndarray) -> Locator:
    """Round values that are evenly spread along a colour bar, however few decades it spans."""
    scale.autoscale(numbers)
    exact, further = (np.asarray(scale.inverse(np.array([0.1, 0.5, 0.9]) + d)) for d in (0, 0.1))
    units = 10 ** np.floor(np.log10(further - exact))
    return FixedLocator((np.round(exact / units) * units).tolist())


def _colour(ax: Axes, cells: Cells, numbers: np.ndarray, **scale: Any) -> ScalarMappable:
    style = {"array": np.ma.masked_invalid(numbers), "cmap": colour_map(colours.VALUES), **scale}
    return cells.draw(ax, cells.clusters, **style)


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
