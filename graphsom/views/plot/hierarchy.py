"""The hierarchy of a map's clusters."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from graphsom.analysis.inputs import Model, as_map
from graphsom.errors import InputError
from graphsom.settings import check, whole_number
from graphsom.views import colours
from graphsom.views.plot.axes import PLAIN, add_legend, new_axes
from graphsom.views.regions import Regions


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
