"""Colours that readers with any kind of colour vision can tell apart.

They are plain ``#rrggbb`` text, so that the report can do without matplotlib.
"""

from collections.abc import Iterable
from functools import cache

import numpy as np
from scipy.spatial.distance import cdist

INK = "#1c2330"
FAINT = "#9aa3b2"
EMPTY = "#ebedf1"
OTHER = "#d0d3d9"
DATA = "#2fb38a"
ALARM = "#d11f36"
EXPECTED = "#3f90da"
EDGES_OUT, EDGES_IN = "#0b3d91", "#d95f02"

# Evenly spaced stops of three ramps, each ordered by lightness alone. The first is viridis and the
# last is most of plasma, both by S. van der Walt and N. Smith.
VALUES = (
    "#440154 #481769 #472a7a #433d84 #3d4e8a #355e8d #2e6d8e #297b8e #23898e "
    "#1f978b #21a585 #2eb37c #46c06f #65cb5e #89d548 #b0dd2f #d8e219 #fde725"
)
EDGES = "#a9bdd6 #3f6fb0 #0b1f4b"
TIME = "#0d0887 #5e01a6 #9e199d #cd4a76 #ef7e50 #feba2c"
# For values on either side of zero.
SIGNED = "#0b3d91 #6ba3d6 #f7f7f7 #ee8f6b #a50f26"

# M. A. Petroff, "Accessible color sequences for data visualization", 2021.
_HUES = "#3f90da #ffa90e #bd1f01 #94a4a2 #832db6 #a96b59 #e76300 #b9ac70 #717581 #92dadd"
DISTINCT = len(_HUES.split())
MOST_GROUPS = 256

# For lines, which need darker colours than cells do, and others than a node's edges have.
PATHS = ["#c2185b", "#00796b", "#6a1b9a", "#6b8e00", "#0091ea", "#6d4c41", "#e53935", "#546e7a"]


def ramp(stops: str, count: int = 256) -> list[str]:
    """Evenly spaced colours from the first stop to the last."""
    known = _channels(stops.split())
    levels = np.linspace(0, len(known) - 1, count)
    return _texts(np.transpose([np.interp(levels, range(len(known)), own) for own in known.T]))


def _channels(colours: Iterable[str]) -> np.ndarray:
    return np.array([list(bytes.fromhex(colour[1:])) for colour in colours]) / 255


def _texts(channels: np.ndarray) -> list[str]:
    return [f"#{colour.tobytes().hex()}" for colour in (255 * channels).round().astype(np.uint8)]


def of_groups(count: int) -> list[str]:
    """A colour for each group, and no two alike."""
    return (_HUES.split() if count <= DISTINCT else _texts(_many_hues()))[:count]


@cache
def _many_hues() -> np.ndarray:
    """After the first ten, each colour is the furthest from all before it and from the greys.

    No such palette is safe for every kind of colour vision, so regions also show numbers.
    """
    cube = np.indices((16, 16, 16)).reshape(3, -1).T / 15
    places = _oklab(cube)
    chroma = np.hypot(*places[:, 1:].T)
    is_calm = (places[:, 0] > 0.4) & (places[:, 0] < 0.92) & (chroma > 0.05) & (chroma < 0.2)
    cube, places, hues = cube[is_calm], places[is_calm], list(_channels(_HUES.split()))
    gaps = cdist(places, _oklab(np.array([*hues, *_channels([EMPTY, OTHER])]))).min(axis=1)
    while len(hues) < MOST_GROUPS:
        hues.append(cube[furthest := gaps.argmax()])
        gaps = np.minimum(gaps, np.linalg.norm(places - places[furthest], axis=1))
    return np.array(hues)


def _oklab(rgb: np.ndarray) -> np.ndarray:
    """Coordinates in which distance is about as the eye sees it (B. Ottosson, 2020)."""
    to_cones = [[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.63]]
    to_axes = [[0.2105, 0.7936, -0.0041], [1.978, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]]
    return np.cbrt(rgb**2.2 @ np.transpose(to_cones)) @ np.transpose(to_axes)


def ink_on(background: str) -> str:
    """Dark or white, whichever is easier to read on this background."""
    return INK if _channels([background])[0] @ (0.299, 0.587, 0.114) > 0.55 else "#ffffff"
