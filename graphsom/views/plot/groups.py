"""Cells coloured by the group that they belong to."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from graphsom import analysis
from graphsom.analysis.inputs import Model, as_map, checked_groups
from graphsom.errors import InputError
from graphsom.map.map import Map
from graphsom.views import colours
from graphsom.views.layout import lay_out
from graphsom.views.plot.canvas import (
    FittedText,
    add_legend,
    axes_for,
    border_width,
    draw_borders,
    draw_cells,
)
from graphsom.views.regions import Regions


def labels(model: Model, data: object, y: object = None, *, ax: Axes | None = None) -> Axes:
    """Colour each node by the commonest label of the rows that it wins.

    Each region bears its label, or if labels are long, its number in the legend.

    Parameters
    ----------
    data, y
        Rows, sequences or items, and their labels, as for `graphsom.analysis.node_labels`.
    """
    som = as_map(model)
    return _draw_regions(som, analysis.node_labels(som, data, y).label, "Labels", ax)


def clusters(model: Model, *, ax: Axes | None = None) -> Axes:
    """Colour each node by its cluster, on a map that was fitted with ``n_clusters``."""
    som = as_map(model)
    if som.clusters is None:
        raise InputError("the map has no clusters: fit it with n_clusters, or plot its communities")
    return _draw_regions(som, som.clusters, "Clusters", ax)


def communities(model: Model, groups: object = None, *, ax: Axes | None = None) -> Axes:
    """Colour each node by its community.

    Parameters
    ----------
    groups
        A group for each node, such as `graphsom.analysis.cluster_nodes` gives. By default,
        `graphsom.analysis.communities`.
    """
    som = as_map(model)
    members, names = checked_groups(analysis.communities(som) if groups is None else groups, som)
    return _draw_regions(som, names[members], "Communities" if groups is None else "Groups", ax)


def _draw_regions(
    som: Map, by_node: np.ndarray | pd.Series | pd.Index, title: str, ax: Axes | None
) -> Axes:
    layout, regions = lay_out(som.lattice), Regions.of(by_node)
    entries = [
        name if mark in (name, "") else f"{mark} · {name}" for name, mark, _ in regions.groups
    ]
    ax = axes_for(layout, ax, entries)
    rim = border_width(layout) / 3
    draw_cells(ax, layout, facecolors=regions.fills(), edgecolors=(1, 1, 1, 0.3), linewidths=rim)
    draw_borders(ax, layout, regions)
    for node, room in regions.spots(layout):
        group = regions.groups[regions.codes[node]]
        ink = colours.ink_on(group.colour)
        ax.add_artist(FittedText(layout.centres[node], group.mark, (room, 0.7 * room), color=ink))
    add_legend(ax, [Patch(color=group.colour) for group in regions.groups], entries)
    ax.set_title(title)
    return ax
