"""Cells coloured by the group that they belong to."""

from __future__ import annotations

from textwrap import fill

from matplotlib.axes import Axes

from graphsom import analysis
from graphsom.analysis.inputs import Groups, Model, as_map
from graphsom.errors import InputError
from graphsom.map.groups import in_node_order
from graphsom.typing import DataLike, LabelsLike
from graphsom.views.plot.axes import FittedText, shortened
from graphsom.views.plot.cells import Cells
from graphsom.views.regions import Regions

_LINE = 14


def labels(
    model: Model, data: DataLike, y: LabelsLike | None = None, *, ax: Axes | None = None
) -> Axes:
    """Colour each node by the most common label of the rows that have it as their BMU.

    Each region shows its label or, if that does not fit, its number in the legend.

    Parameters
    ----------
    data, y
        Rows, sequences or items, and their labels, as for `graphsom.analysis.node_labels`.
    """
    return _draw(Cells(model), Regions.of(analysis.node_labels(model, data, y).label), "Labels", ax)


def clusters(model: Model, *, ax: Axes | None = None) -> Axes:
    """Colour each node by its cluster, on a map that was fitted with ``n_clusters``."""
    if (cells := Cells(model)).clusters is None:
        raise InputError("the map has no clusters: fit it with n_clusters, or plot its communities")
    return _draw(cells, cells.clusters, "Clusters", ax)


def communities(model: Model, groups: Groups | None = None, *, ax: Axes | None = None) -> Axes:
    """Colour each node by its community.

    Parameters
    ----------
    groups
        A group for each node, such as `graphsom.analysis.cluster_nodes` gives. By default,
        `graphsom.analysis.communities`.
    """
    som = as_map(model)
    by_node = in_node_order(analysis.communities(som) if groups is None else groups, len(som))
    return _draw(Cells(som), Regions.of(by_node), "Communities" if groups is None else "Groups", ax)


def _draw(cells: Cells, regions: Regions, title: str, ax: Axes | None) -> Axes:
    legend = [
        (name if mark in (name, "") else f"{mark} · {name}", colour)
        for name, mark, colour in regions.groups
    ]
    cells.draw(ax := cells.axes(ax, legend), regions)
    for node, room in regions.spots(cells.layout):
        name, mark, colour = regions.groups[regions.codes[node]]
        text, box = mark and fill(shortened(name), _LINE), (room, 0.7 * room)
        ax.add_artist(FittedText(cells.layout.centres[node], text, box, on=colour, brief=mark))
    ax.set_title(title)
    return ax
