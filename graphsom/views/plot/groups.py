"""Groups of nodes: as regions of the lattice, as a dendrogram, and as a heat map of their means."""

from __future__ import annotations

from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from graphsom import analysis
from graphsom.analysis.clusters import groups_or_own
from graphsom.analysis.inputs import Groups, Model, as_map
from graphsom.data.dataset import Data
from graphsom.engine import add
from graphsom.errors import InputError
from graphsom.map.groups import in_node_order
from graphsom.map.map import Map
from graphsom.settings import check, whole_number
from graphsom.space.vectors import sums_by_bmu
from graphsom.typing import DataLike, LabelsLike
from graphsom.views import colours
from graphsom.views.models import known_hits
from graphsom.views.plot.axes import add_colour_bar, add_legend, colour_map, new_axes
from graphsom.views.plot.cells import Cells
from graphsom.views.plot.columns import Columns, Shown, scale_of
from graphsom.views.plot.text import PLAIN, FittedText, shortened
from graphsom.views.regions import Regions

_LINE = 14
_DEFAULT_COLUMNS, _MOST_COLUMNS = 40, 200
_MOST_NUMBERS_WRITTEN = 1000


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


def dendrogram(model: Model, n_leaves: int | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the top of the graph linkage's tree, and beside it the evidence for each cut.

    The tree has k branches at the level k. The longest bar is at the number of clusters that
    "auto" chooses, and a dashed line at the number that the map has. A branch that lies within
    one of the map's clusters has its colour, and under each leaf is its number of nodes.

    Parameters
    ----------
    n_leaves
        The level at which the tree ends. By default 20, or twice the number of clusters if that
        is more.
    """
    som = as_map(model)
    if (hierarchy := som.hierarchy) is None or (regions := Regions.of_clusters(som)) is None:
        raise InputError("the map has no hierarchy: fit it with n_clusters and linkage='graph'")
    if n_leaves is None:
        n_leaves = max(20, 2 * som.n_clusters, 2 * hierarchy.best_count)
    check("n_leaves", n_leaves, whole_number(1))
    n_leaves = min(n_leaves, len(som))
    members, merges = hierarchy.cut(n_leaves), hierarchy.merges[len(som) - n_leaves :].tolist()
    leaves = [int(hierarchy.cut(1)[0])]
    for kept, gone in reversed(merges):
        leaves.insert(leaves.index(kept) + 1, gone)

    # The place and the level at which each branch ends so far, and the colours of its nodes.
    fills = regions.fills()
    ends = {leaf: (float(x), n_leaves + 0.5) for x, leaf in enumerate(leaves)}
    hues = {leaf: set(fills[members == leaf]) for leaf in leaves}
    lines, inks = [], []

    def draw_up(branch: int, level: float, to_x: float) -> None:
        x, bottom = ends[branch]
        lines.append([(x, bottom), (x, level), (to_x, level)])
        inks.append(min(hues[branch]) if len(hues[branch]) == 1 else colours.INK)

    for done, (kept, gone) in enumerate(merges):
        level, middle = n_leaves - done - 0.5, (ends[kept][0] + ends[gone][0]) / 2
        draw_up(kept, level, middle)
        draw_up(gone, level, middle)
        ends[kept], hues[kept] = (middle, level), hues[kept] | hues[gone]
    draw_up(leaves[0], 0.5, ends[leaves[0]][0])

    ax = ax or new_axes(min(4.5 + 0.2 * n_leaves, 20), min(2 + 0.14 * n_leaves, 14))
    ax.add_collection(LineCollection(lines, colors=inks, lw=1.6))
    # The bars take the right quarter of the axes.
    left, width = n_leaves + 0.5, n_leaves / 3
    levels = np.arange(1, n_leaves + 1)
    shades = np.where(levels == hierarchy.best_count, colours.INK, colours.FAINT)
    ax.barh(levels, width * hierarchy.evidence[:n_leaves], 0.7, left, color=shades)
    ax.axvline(left, color=colours.FAINT, lw=0.6)
    ax.axhline(som.n_clusters, color=colours.FAINT, ls="--", lw=1, zorder=0)
    sizes = [str(size) for size in np.bincount(members)[leaves]]
    ticks = [*range(n_leaves), left, left + width / 2, left + width]
    ax.set_xticks(ticks, [*sizes, "0", "evidence", "1"], fontsize="x-small", **PLAIN)
    ax.yaxis.set_major_locator(MaxNLocator(20, integer=True, min_n_ticks=1))
    ax.set(xlim=(-1, left + width), ylim=(n_leaves + 0.5, 0.5), title="Dendrogram")
    ax.set_xlabel("nodes", loc="left")
    ax.set_ylabel("number of clusters")
    ax.spines[["top", "right"]].set_visible(False)
    add_legend(ax, regions.legend("cluster "))
    return ax


def heat_map(
    model: Model,
    columns: Columns | None = None,
    *,
    data: DataLike | None = None,
    groups: Groups | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each cluster's mean in each column, and beside its name its share of the rows.

    The numbers are in the data's own units. Colour shows the mean on the scale of training, after
    any arcsinh or logarithm, from a column's lowest value on the map to its highest.

    Parameters
    ----------
    columns
        Names or positions. By default all, or of more than 40, those that vary most on the map.
        With ``data``, they may be columns that the map was not trained on.
    data
        The rows to take the means of. Without it they are the means of the prototypes, each
        weighted by its hits if the model knows them. Under a logarithm that is a geometric mean,
        which the plot then says.
    groups
        A group for each node. By default the map's own clusters, or else its communities.
    """
    som = as_map(model)
    given = None if data is None else som.read(data)
    shown = Shown(som, columns, _DEFAULT_COLUMNS, _MOST_COLUMNS, given)
    noun = "Groups" if groups is not None else "Communities" if som.clusters is None else "Clusters"
    members, names = groups_or_own(som, groups)
    hits = known_hits(model, given)
    scaled, values = _means(som, shown, members, hits, given)
    levels, chosen = shown.levels(scaled), shown.positions

    rows = [shortened(name) for name in names]
    if hits is not None:
        shares = np.bincount(members, hits) / max(hits.sum(), 1)
        rows = [f"{row} · {share:.1%}" for row, share in zip(rows, shares, strict=True)]
    ax = ax or new_axes(min(3 + 0.5 * len(chosen), 22), min(2 + 0.3 * len(rows), 16))
    image = ax.imshow(levels, colour_map(colours.VALUES), vmin=0, vmax=1, aspect="auto")
    if levels.size <= _MOST_NUMBERS_WRITTEN:
        _write_numbers(ax, values[:, chosen], image.to_rgba(levels))
    fills = Regions.of(names[members]).fills()[np.unique(members, return_index=True)[1]]
    ax.barh(range(len(rows)), 0.25, 0.9, left=-0.85, color=list(fills))
    ax.set(xlim=(-0.85, len(chosen) - 0.5), ylim=(len(rows) - 0.5, -0.5), frame_on=False)
    is_marked = [data is None and scale_of(som, at) is not None for at in chosen]
    headings = [shortened(n) + "*" * mark for n, mark in zip(shown.names, is_marked, strict=True)]
    if any(is_marked):
        ax.set_xlabel(
            "* averaged after the logarithm or arcsinh; not the arithmetic mean", fontsize="small"
        )
    ax.set_xticks(
        range(len(chosen)), headings, rotation=45, ha="right", rotation_mode="anchor", **PLAIN
    )
    ax.set_yticks(range(len(rows)), rows, **PLAIN)
    ax.tick_params(length=0, labelsize="small")
    add_colour_bar(ax, image, "on the map").set_ticks([0, 1], labels=["lowest", "highest"])
    ax.set_title(noun + shown.note)
    return ax


def _means(
    som: Map, shown: Shown, members: np.ndarray, hits: np.ndarray | None, data: Data | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each group's means in all the columns: in the map's units, and in the data's."""

    def by_group(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
        sums, counts = (pd.DataFrame(a).groupby(members).sum().to_numpy() for a in (sums, counts))
        return sums / np.where(counts > 0, counts, np.nan)

    width = len(som.codebook.column_names)
    weights = np.ones((len(som), 1)) if hits is None else hits[:, None]
    scaled = by_group(weights * shown.scaled, weights)
    if data is not None and width:
        of_rows = som.prepare(data).blocks.map(sums_by_bmu, som.codebook, False).reduce(add)
        scaled[:, :width] = by_group(*of_rows[2:])
    values = scaled.copy()
    if width:
        values[:, :width] = som.transform.to_user_units(scaled[:, :width])
    # The data's columns are those that the map reads, and then those that end the shown ones.
    if rows := shown.by_node:
        plain = by_group(rows.counts * rows.means, rows.counts)
        n_trained = rows.n_read * bool(width)
        first_other = values.shape[1] - (plain.shape[1] - n_trained)
        values[:, :n_trained] = plain[:, :n_trained]
        values[:, first_other:] = scaled[:, first_other:] = plain[:, n_trained:]
    return scaled, values


def _write_numbers(ax: Axes, values: np.ndarray, fills: np.ndarray) -> None:
    """The cells of a column have the decimals that give its largest value three digits."""
    largest = np.abs(np.nan_to_num(values)).max(axis=0)
    decimals = np.maximum(0, 2 - np.floor(np.log10(np.where(largest > 0, largest, 1)))).astype(int)
    for row, column in np.argwhere(np.isfinite(values)):
        text = f"{values[row, column]:z,.{decimals[column]}f}"
        ax.add_artist(FittedText((column, row), text, (0.9, 0.5), on=fills[row, column]))
