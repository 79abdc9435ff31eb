"""A map's edges and a sequence's path along them, on the lattice or in the data's space."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize, PowerNorm
from matplotlib.ticker import MaxNLocator
from sklearn.utils.extmath import randomized_svd

from graphsom.analysis import graphs
from graphsom.analysis.inputs import Model, as_map
from graphsom.errors import InputError
from graphsom.io.reading import read
from graphsom.map.map import Map
from graphsom.settings import check, one_of
from graphsom.typing import DataLike, SequencesLike
from graphsom.views import colours
from graphsom.views.fields import named_coordinates
from graphsom.views.layout import BESIDE, Layout
from graphsom.views.plot.axes import add_colour_bar, colour_map, new_axes
from graphsom.views.plot.cells import Cells
from graphsom.views.plot.columns import Columns, positions_of
from graphsom.views.plot.text import PLAIN, shortened
from graphsom.views.regions import Regions

_MOST_EDGES = 50_000
_MOST_STEPS = 5000
_MOST_ROWS_SHOWN = 5000
_FEW_EDGES_A_NODE = 5
# The points along an arc, and the one that has its arrowhead.
_POINTS = 13
_HEAD_AT = 8

# Limits on ink, in widths of the picture. The first is the total length of the bold edges, for each
# node along a side. The second is the total length of the faint edges, times their opacity.
_BOLD_INK = 3
_FAINT_INK = 60


def edges(
    model: Model,
    space: str = "lattice",
    *,
    by: str = "weight",
    at_least: float = 0,
    columns: Columns | None = None,
    data: DataLike | None = None,
    colour_bar: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw the edges, without the self-loops. Stronger ones are wider and darker.

    The strongest few for each node have arrowheads, and the rest are faint, so that many
    thousands stay legible. If every edge is the same in both directions, there are no arrowheads.

    Parameters
    ----------
    space
        "lattice", or "data" for the prototypes' own space: two columns, the first two principal
        components of more, or for a map of items its principal coordinates. There the nodes have
        the colours of the map's clusters, if it has any.
    by
        What makes an edge strong: its "weight" among the edges out of its node, or its "count".
        Edges without counts are all drawn alike.
    at_least
        Leave out the edges that are weaker than this. The strongest 50,000 are drawn at most.
    columns
        For "data", two columns to use as axes.
    data
        For "data", rows to scatter behind the edges.
    colour_bar
        Whether to add a scale of strength. Edges without counts get none.
    """
    som = as_map(model)
    check("by", by, one_of("weight", "count"))
    links, learned, directed = som.edges, graphs.is_learned(som), graphs.is_directed(som)
    strengths = links.weights if by == "weight" else links.counts
    shown = np.flatnonzero(links.is_move & (strengths >= at_least))
    # Weakest first, so that the strongest lie on top; of equals, the shortest.
    shown = shown[np.lexsort((-links.lengths[shown], strengths[shown] * learned))]
    if not directed:
        shown = shown[_last_of_each(np.sort([links.sources[shown], links.targets[shown]], axis=0))]
    shown = shown[-_MOST_EDGES:]

    stage = _Stage(som, space, columns, data, ax)
    curves, drawn = stage.curves(links.sources[shown], links.targets[shown], bend=directed)
    in_order = np.argsort(drawn, kind="stable")
    scale = PowerNorm(0.5, 0, strengths[shown].max(initial=0) or 1)
    levels = np.asarray(scale(strengths[shown])) if learned else np.full(len(shown), 0.5)
    _draw_edges(stage, curves[in_order], levels[drawn[in_order]], directed)
    if learned and colour_bar:
        colouring = ScalarMappable(scale, colour_map(colours.EDGES))
        add_colour_bar(stage.ax, colouring, by, ticks=MaxNLocator(5))
    stage.ax.set_title(f"Edges: {shortened(som.topology)}", **PLAIN)
    return stage.ax


def path(
    model: Model,
    sequence: SequencesLike,
    space: str = "lattice",
    *,
    columns: Columns | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the walk that `Map.encode` finds for one sequence, from dark to light.

    A dot's area shows how many frames stay at its node, and a ring marks the start.

    Parameters
    ----------
    sequence
        An array of ``(frames, columns)``, or any data that holds one sequence.
    space
        "lattice" or "data", as for `edges`. In "data", the frames are drawn too.
    columns
        For "data", two columns to use as axes.
    """
    som = as_map(model)
    sequence = read(sequence, replace(som.transform.schema, kind="sequences"))
    if len(paths := som.encode(sequence).paths) != 1:
        raise InputError(f"a path is of one sequence, and these are {len(paths):,}: pick one")
    [nodes] = paths
    frames = sequence if space == "data" else None
    stage = _Stage(som, space, columns, frames, ax)
    clock = ScalarMappable(Normalize(0, max(len(nodes) - 1, 1)), colour_map(colours.TIME))

    # A step that is taken again would only cover itself.
    arrivals = np.flatnonzero(np.diff(nodes)) + 1
    arrivals = arrivals[_last_of_each(nodes[[arrivals - 1, arrivals]])][-_MOST_STEPS:]
    curves, drawn = stage.curves(nodes[arrivals - 1], nodes[arrivals], bend=True)
    shades = clock.to_rgba(arrivals[drawn])
    width = float(np.clip(14 / np.sqrt(len(curves) + 1), 0.4, 1.5))
    stage.ax.add_collection(LineCollection(list(curves), colors=shades, lw=width, zorder=2))
    _draw_heads(stage.ax, curves, np.full(len(curves), 2 + 3 * width), shades)

    visited, stays = np.unique(nodes, return_counts=True)
    times = np.bincount(nodes, np.arange(len(nodes)))[visited] / stays
    areas = 20 + 130 * stage.scale**2 * stays / stays.max()
    _dots(stage.ax, stage.points[visited], s=areas, c=clock.to_rgba(times), ec="white", zorder=4)
    ring = (np.sqrt(areas[visited == nodes[0]]) + 5) ** 2
    _dots(stage.ax, stage.points[nodes[:1]], s=ring, fc="none", ec=colours.INK, zorder=4)
    add_colour_bar(stage.ax, clock, "frame", ticks=MaxNLocator(5, integer=True))
    stage.ax.set_title("Path")
    return stage.ax


class _Stage:
    """Axes with the nodes on them, at ``points``. ``layout`` is None in the data's space.

    ``size`` is the width and height of the picture, in the units of the points. ``scale`` thins
    the marks of a map whose nodes lie close.
    """

    layout: Layout | None = None

    def __init__(
        self, som: Map, space: str, columns: Columns | None, data: DataLike | None, ax: Axes | None
    ) -> None:
        check("space", space, one_of("lattice", "data"))
        self.scale = float(np.clip(12 / np.sqrt(len(som)), 0.45, 1))
        if space == "lattice":
            if columns is not None or data is not None:
                raise InputError("columns and data are for space='data'")
            cells = Cells(som)
            self.ax, self.layout, self.points = cells.axes(ax), cells.layout, cells.layout.centres
            self.size = np.full(2, cells.layout.size.max())
            cells.draw(self.ax, None)
            return
        self.points, rows, names = _embedding(som, columns, data)
        self.ax, extents = ax or new_axes(7, 5.7), np.ptp(self.points, axis=0)
        self.size = np.where(extents > 0, extents, 1)
        area = np.clip(3000 / (len(rows) + 1), 2, 14)
        _dots(self.ax, rows, s=area, c=colours.DATA, alpha=0.4, lw=0, zorder=0.5)
        area, regions = np.clip(900 / len(som), 1, 14), Regions.of_clusters(som)
        area, fills = (3 * area, regions.fills()) if regions else (area, colours.INK)
        _dots(self.ax, self.points, s=area, c=fills, lw=0, zorder=2.5)
        self.ax.set_xlabel(shortened(names[0]), **PLAIN)
        self.ax.set_ylabel(shortened(names[1]), **PLAIN)
        self.ax.spines[["top", "right"]].set_visible(False)

    def curves(
        self, sources: np.ndarray, targets: np.ndarray, bend: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """The curves between pairs of nodes, and the pair of each."""
        if self.layout is None:
            lines = self.points[np.stack([sources, targets], axis=1)]
            return _arcs(lines, False), np.arange(len(lines))
        lines, pairs = self.layout.ways(sources, targets)
        is_long = np.hypot(*(lines[:, 1] - lines[:, 0]).T) > BESIDE
        return _arcs(lines, is_long | bend), pairs


def _dots(ax: Axes, points: np.ndarray, **style: Any) -> None:
    ax.scatter(points[:, 0], points[:, 1], **style)


def _last_of_each(pairs: np.ndarray) -> np.ndarray:
    """For an array of shape ``(2, n)``, whether each column is the last with its two values."""
    return ~pd.DataFrame(pairs.T).duplicated(keep="last").to_numpy()


def _draw_edges(stage: _Stage, curves: np.ndarray, levels: np.ndarray, directed: bool) -> None:
    """``levels`` rise from 0 to 1. Ink is limited by length, since long edges hide the most."""
    spans = np.hypot(*((curves[:, -1] - curves[:, 0]) / stage.size).T)
    bold = np.cumsum(spans[::-1])[::-1] <= _BOLD_INK * np.sqrt(min(len(stage.points), 900))
    if len(np.unique(levels)) == 1:
        bold[:] = len(curves) <= _FEW_EDGES_A_NODE * len(stage.points)
    shades = colour_map(colours.EDGES)(levels)
    shades[~bold, 3] = np.clip(_FAINT_INK / max(spans[~bold].sum(), 1), 0.02, 0.7)
    widths = np.where(bold, stage.scale * (0.4 + 2.2 * levels**2), 0.4)
    lines = LineCollection(list(curves), colors=shades, lw=widths, capstyle="round", zorder=2)
    stage.ax.add_collection(lines)
    if directed:
        _draw_heads(stage.ax, curves[bold], 3 + 3 * widths[bold], shades[bold])


def _embedding(
    som: Map, columns: Columns | None, data: DataLike | None
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The points of the nodes, those of some rows of the data, and the names of the two axes.

    The axes are two columns. If there are more and none are chosen, they are the prototypes' first
    two principal components. A single column is drawn against the node's number.
    """
    names, nodes, scaled = named_coordinates(som)
    rows = np.empty((0, len(names)))
    if data is not None:
        prepared, random = som.prepare(data), np.random.default_rng(0)
        sample = random.choice(prepared.n_rows, min(prepared.n_rows, _MOST_ROWS_SHOWN), False)
        rows = som.transform.to_user_units(prepared.rows_at(sample))
    if columns is None and len(names) == 1:
        return np.c_[np.arange(len(som)), nodes], np.empty((0, 2)), ["node", *names]
    if columns is None and len(som.codebook.column_names) > 2:
        centre = scaled.mean(axis=0)
        axes = randomized_svd(scaled - centre, 2, random_state=0)[2]
        axes = np.pad(axes, ((0, 2 - len(axes)), (0, 0))).T
        titles = ["principal component 1", "principal component 2"]
        return (scaled - centre) @ axes, (som.transform.to_map_units(rows) - centre) @ axes, titles
    pair = [0, 1] if columns is None else positions_of(columns, names, len(names) + 1)
    if len(pair) != 2:
        raise InputError(f"columns must be two columns, not {columns!r}")
    return nodes[:, pair], rows[:, pair], [names[at] for at in pair]


def _arcs(lines: np.ndarray, bend: np.ndarray | bool) -> np.ndarray:
    """Points ``(lines, points, 2)`` along some lines. Those with ``bend`` curve to their right.

    On a lattice, a straight line would hide the edge back, and all shorter lines in its row.
    """
    starts, steps = lines[:, :1], lines[:, 1:] - lines[:, :1]
    shares = np.linspace(0, 1, _POINTS)[:, None]
    # However long the line, its arc stays within about half a cell of it.
    lengths = np.linalg.norm(steps, axis=2, keepdims=True)
    bulges = 0.55 * np.reshape(bend, (-1, 1, 1)) / (1 + lengths / 4.5)
    return starts + shares * steps + bulges * shares * (1 - shares) * steps[..., ::-1] * (-1, 1)


def _draw_heads(ax: Axes, curves: np.ndarray, points: np.ndarray, colours: np.ndarray) -> None:
    """An arrowhead of this many points on each curve, short of its end, where curves crowd."""
    steps = curves[:, _HEAD_AT + 1] - curves[:, _HEAD_AT - 1]
    lengths = np.hypot(*steps.T)
    moves = lengths > 0
    if not moves.any():
        return
    vectors = steps[moves] * (points[moves] / lengths[moves])[:, None]
    # A quiver's arrow that is shorter than its head is drawn as a smaller head alone.
    ax.quiver(
        *curves[moves, _HEAD_AT].T,
        *vectors.T,
        color=colours[moves],
        angles="xy",
        pivot="middle",
        units="inches",
        scale_units="inches",
        scale=72,
        width=1 / 12,
        minlength=0,
        headwidth=3.6,
        headlength=5,
        headaxislength=4,
        zorder=3,
    )
