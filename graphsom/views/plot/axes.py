"""What all the plots share: new axes, colour bars and legends."""

import math
from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.colors import Colormap, ListedColormap
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.patches import Patch

from graphsom.errors import InputError
from graphsom.views import colours
from graphsom.views.plot.text import PLAIN, shortened

Legend = Sequence[tuple[str, Artist | str]]
"""The name of each entry, with its handle or with just a colour."""

LEGEND_ROWS = 31


def colour_map(stops: str, missing: str = colours.EMPTY) -> Colormap:
    """One of the ramps of `colours`, with a colour for missing values."""
    return ListedColormap(colours.ramp(stops)).with_extremes(bad=missing)


def new_axes(width: float, height: float) -> Axes:
    """The axes of a new pyplot figure of this many inches."""
    from matplotlib import pyplot

    engine = ConstrainedLayoutEngine(compress=True, w_pad=0.1, h_pad=0.07)
    return pyplot.subplots(figsize=(width, height), layout=engine)[1]


def divided(ax: Axes, count: int, heights: Sequence[float], in_a_row: int = 1) -> list[Axes]:
    """Replace a subplot by ``count`` smaller ones, in rows of these relative heights."""
    if (whole := ax.get_subplotspec()) is None:
        raise InputError("only a subplot can be divided among several pictures")
    figure, grid = ax.figure, whole.subgridspec(len(heights), in_a_row, height_ratios=heights)
    ax.remove()
    return [figure.add_subplot(grid[place]) for place in range(count)]


def add_colour_bar(
    ax: Axes, colouring: ScalarMappable, label: str, below: bool = False, **options: Any
) -> Colorbar:
    """A colour bar beside the axes, or below them if asked or if they are a flat strip."""
    shape = 1 if (aspect := ax.get_aspect()) == "auto" else aspect * ax.get_data_ratio()
    strip, thickness = below or shape < 0.3, 0.02 / shape
    box = (0.25, -2 * thickness, 0.5, thickness) if strip else (1.03, 0.1, 0.035, 0.8)
    orientation = "horizontal" if strip else "vertical"
    bar = ax.figure.colorbar(colouring, cax=ax.inset_axes(box), orientation=orientation, **options)
    bar.set_label(label, fontsize="small", **PLAIN)
    bar.ax.set_frame_on(False)
    bar.ax.tick_params(labelsize="small", length=0)
    bar.minorticks_off()
    return bar


def add_legend(ax: Axes, entries: Legend, shorten: bool = True) -> None:
    """A legend to the right of the axes. A long one has smaller type, and several columns."""
    legend = ax.legend(
        [Patch(color=handle) if isinstance(handle, str) else handle for _, handle in entries],
        [shortened(name) if shorten else name for name, _ in entries],
        frameon=False,
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        fontsize="small" if len(entries) <= 16 else "x-small",
        labelspacing=0.5 if len(entries) <= 16 else 0.3,
        handlelength=1,
        ncols=math.ceil(len(entries) / LEGEND_ROWS),
    )
    for text in legend.get_texts():
        text.set(**PLAIN)
