"""Text in a plot: shown as it is written, and cut or shrunk to the room that it has."""

from typing import Any

import numpy as np
from matplotlib.backend_bases import RendererBase
from matplotlib.colors import to_hex
from matplotlib.text import Text
from matplotlib.typing import ColorType
from numpy.typing import ArrayLike

from graphsom.views import colours

# Without these, matplotlib reads a name such as $a_b$ as a formula.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}

_LONGEST_NAME = 32
_LARGEST_TYPE, _SMALLEST_TYPE = 10, 4.5


def shortened(name: object) -> str:
    """A name on one line, cut to a length that leaves room for the map."""
    text = " ".join(str(name).split())
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"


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
