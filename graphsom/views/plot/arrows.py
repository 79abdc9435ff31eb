"""Lines with a direction."""

import numpy as np
from matplotlib.axes import Axes

_POINTS = 13
_HEAD_AT = 8


def arcs(lines: np.ndarray, bend: np.ndarray | bool) -> np.ndarray:
    """Points ``(lines, points, 2)`` along some lines. Those with ``bend`` curve to their right.

    On a lattice, a straight line would hide the edge back, and all shorter lines in its row.
    """
    starts, steps = lines[:, :1], lines[:, 1:] - lines[:, :1]
    shares = np.linspace(0, 1, _POINTS)[:, None]
    # However long the line, its arc stays within about half a cell of it.
    lengths = np.linalg.norm(steps, axis=2, keepdims=True)
    bulges = 0.55 * np.reshape(bend, (-1, 1, 1)) / (1 + lengths / 4.5)
    return starts + shares * steps + bulges * shares * (1 - shares) * steps[..., ::-1] * (-1, 1)


def draw_heads(ax: Axes, curves: np.ndarray, points: np.ndarray, colours: np.ndarray) -> None:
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
