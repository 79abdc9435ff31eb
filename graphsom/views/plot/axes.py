"""What all the plots share: new axes, colour bars, legends, and text that is shown as it is."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.colors import Colormap, ListedColormap, to_hex
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.patches import Patch
from matplotlib.text import Text
from matplotlib.typing import ColorType
from numpy.typing import ArrayLike

from graphsom.errors import InputError
from graphsom.views import colours

Legend = Sequence[tuple[str, Artist | str]]
"""The name of each entry, with its handle or with just a colour."""

# Without these, matplotlib reads a name such as $a_b$ as a formula.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
LEGEND_ROWS = 31

_LONGEST_NAME = 32
_LARGEST_TYPE, _SMALLEST_TYPE = 10, 4.5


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


def shortened(name: object) -> str:
    """A name on one line, cut to a length that leaves room for the map."""
    text = " ".join(str(name).split())
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"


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


class FittedText(Text):
    """Text that shrinks to fit a box in data units.

    If it gets too small to read, it gives way to a ``brief`` form, or is left out. It is dark or
    light to suit the colour that it lies ``on``. The size is chosen when the text is drawn, so it
    fits at any figure size and zoom.
    """

    def __init__(
        self, centre: ArrayLike, text: str, room: ArrayLike, on: ColorType = "w", brief: str = ""
    ) -> None:
        (x, y), ink = np.asarray(centre), colours.ink_on(to_hex(on))
        super().__init__(x, y, text, color=ink, ha="center", va="center_baseline", **PLAIN)
        self.set(in_layout=False, clip_on=True, zorder=4)
        self._corners, self._forms = np.array([room, (0, 0)]), [text, brief] if brief else [text]

    def draw(self, renderer: RendererBase) -> None:
        room = np.abs(np.subtract(*self.get_transform().transform(self._corners)))
        for form in self._forms:
            self.set(text=form, fontsize=_LARGEST_TYPE)
            needed = np.maximum(self.get_window_extent(renderer).size, 1)
            size = _LARGEST_TYPE * min(1, *(0.9 * room / needed))
            self.set_fontsize(max(size, 1))
            if size >= _SMALLEST_TYPE:
                super().draw(renderer)
                break
        self.stale = False
