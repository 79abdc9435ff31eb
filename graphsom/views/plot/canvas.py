"""What the plots share: axes, cells, colour bars, legends, and text that stays text."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colorbar import Colorbar
from matplotlib.colors import Colormap, ListedColormap
from matplotlib.gridspec import GridSpecBase
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text

from graphsom.errors import InputError
from graphsom.views import colours
from graphsom.views.layout import Layout
from graphsom.views.regions import Regions

# Without these, matplotlib reads a name such as $a_b$ as a formula.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}

_LONGEST_NAME, _LEGEND_ROWS = 32, 31
_LARGEST_TYPE, _SMALLEST_TYPE = 10, 4.5


def colour_map(stops: str, missing: str = colours.EMPTY) -> Colormap:
    """One of the ramps of `colours`, with a colour for missing values."""
    return ListedColormap(colours.ramp(stops)).with_extremes(bad=missing)


def new_axes(width: float = 6.4, height: float = 4.8) -> Axes:
    """The axes of a new pyplot figure of this many inches."""
    from matplotlib import pyplot

    engine = ConstrainedLayoutEngine(compress=True, w_pad=0.1, h_pad=0.07)
    return pyplot.subplots(figsize=(width, height), layout=engine)[1]


def axes_for(
    layout: Layout, ax: Axes | None, legend: Sequence[str] = (), cell_inches: float = 0
) -> Axes:
    """``ax``, or new axes of the layout's shape, with room for a colour bar or this legend.

    New axes grow, up to a limit, to give each cell ``cell_inches``.
    """
    fitting = 1 / max(layout.size / (7, 5.2))
    width, height = layout.size * np.clip(cell_inches, fitting, 2.5 * fitting)
    margin = 0.8 + 0.07 * max((len(shortened(name)) for name in legend), default=6)
    margin *= max(1, math.ceil(len(legend) / _LEGEND_ROWS))
    return ax or new_axes(
        max(width, 2.5) + margin, max(height, 1.2, 0.22 * min(len(legend), 22)) + 0.5
    )


def divided(ax: Axes, heights: Sequence[float], in_a_row: int = 1) -> GridSpecBase:
    """A grid with rows of these heights, which takes the place of a subplot."""
    if (whole := ax.get_subplotspec()) is None:
        raise InputError("only a subplot can be divided among several pictures")
    ax.remove()
    return whole.subgridspec(len(heights), in_a_row, height_ratios=heights)


def shortened(name: object) -> str:
    """A name on one line, cut to a length that leaves room for the map."""
    text = " ".join(str(name).split())
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"


def draw_cells(ax: Axes, layout: Layout, **style: Any) -> PolyCollection:
    """A cell for each node, in node order, on axes without a frame."""
    threads = layout.centres[layout.threads]
    width = min(2.0, 40 / layout.size.max())
    ax.add_collection(LineCollection(list(threads), colors=colours.FAINT, lw=width, zorder=0.5))
    # An outline in the cell's own colour hides the seams that antialiasing leaves.
    style = {"edgecolors": "face", "linewidths": 0.3, **style}
    cells = PolyCollection(layout.centres[:, None] + layout.cell, **style)
    ax.add_collection(cells)
    frame(ax, layout)
    return cells


def frame(ax: Axes, layout: Layout, margin: float = 0.1) -> None:
    """Fit the axes to the layout, write its captions, and take away the ticks and the box."""
    for caption in layout.captions:
        ax.add_artist(FittedText(caption.centre, caption.text, caption.room, color=colours.INK))
    (left, top), (right, bottom) = layout.bounds + np.array([[-margin], [margin]])
    ax.set(xlim=(left, right), ylim=(bottom, top), aspect="equal", xticks=[], yticks=[])
    ax.set_frame_on(False)


def border_width(layout: Layout) -> float:
    """In points. Small cells get thinner borders."""
    return float(min(1.5, 40 / layout.size.max()))


def draw_borders(ax: Axes, layout: Layout, regions: Regions) -> None:
    """White lines between the cells of different groups."""
    borders, width = list(regions.borders(layout)), border_width(layout)
    ax.add_collection(LineCollection(borders, colors="white", lw=width, capstyle="round"))


def draw_blank_cells(ax: Axes, layout: Layout) -> None:
    """Pale cells, as the ground for something else."""
    draw_cells(ax, layout, facecolors=colours.EMPTY, edgecolors="white", linewidths=0.8)


def add_colour_bar(
    ax: Axes, colouring: ScalarMappable, label: str, below: bool = False, **options: Any
) -> Colorbar:
    """A bar that keeps to the side of the axes, or below them if asked or if they are a strip."""
    shape = 1 if (aspect := ax.get_aspect()) == "auto" else aspect * ax.get_data_ratio()
    strip, thickness = below or shape < 0.3, 0.02 / shape
    box = (0.25, -2 * thickness, 0.5, thickness) if strip else (1.03, 0.1, 0.035, 0.8)
    orientation = "horizontal" if strip else "vertical"
    bar = ax.figure.colorbar(colouring, cax=ax.inset_axes(box), orientation=orientation, **options)
    bar.set_label(label, fontsize="small", **PLAIN)
    bar.ax.set_frame_on(False)
    bar.ax.tick_params(labelsize="small", which="both", length=0)
    return bar


def add_legend(ax: Axes, handles: Sequence[Artist], names: Sequence[str]) -> None:
    """A legend to the right of the axes, with a short line for each name."""
    add_plain_legend(
        ax,
        handles,
        [shortened(name) for name in names],
        fontsize="small" if len(names) <= 16 else "x-small",
        labelspacing=0.5 if len(names) <= 16 else 0.3,
        handlelength=1,
        ncols=math.ceil(len(names) / _LEGEND_ROWS),
    )


def add_plain_legend(
    ax: Axes, handles: Sequence[Artist], names: Sequence[str], **style: Any
) -> None:
    """A legend to the right of the axes, with the names as they are."""
    place: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5)}
    legend = ax.legend(handles, names, frameon=False, **place, **style)
    for text in legend.get_texts():
        text.set(**PLAIN)


class FittedText(Text):
    """Text that shrinks to stay within a box in data units, and is left out if too small to read.

    The fit is made when it is drawn, so it holds at any figure size and zoom.
    """

    def __init__(
        self,
        centre: np.ndarray | tuple[int, int],
        text: str,
        room: tuple[float, float],
        **style: Any,
    ) -> None:
        x, y = centre
        super().__init__(x, y, text, ha="center", va="center_baseline", **PLAIN, **style)
        self.set(in_layout=False, clip_on=True)
        self._room = room

    def draw(self, renderer: RendererBase) -> None:
        room = np.abs(np.subtract(*self.get_transform().transform([self._room, (0, 0)])))
        self.set_fontsize(_LARGEST_TYPE)
        needed = np.maximum(self.get_window_extent(renderer).size, 1)
        size = _LARGEST_TYPE * min(1, *(0.9 * room / needed))
        self.set_fontsize(max(size, 1))
        if size >= _SMALLEST_TYPE:
            super().draw(renderer)
        self.stale = False
