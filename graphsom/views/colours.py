"""Colours that readers with any kind of colour vision can tell apart."""

from functools import cache

import numpy as np
from matplotlib import color_sequences, colormaps
from matplotlib.colors import LinearSegmentedColormap, to_hex, to_rgb
from scipy.spatial.distance import cdist

INK = "#1c2330"
FAINT = "#9aa3b2"
EMPTY = "#ebedf1"
OTHER = "#d0d3d9"
DATA = "#2fb38a"
ALARM = "#d11f36"
EXPECTED = "#3f90da"
EDGES_OUT, EDGES_IN = "#0b3d91", "#d95f02"

# Lightness alone orders these three.
VALUES = colormaps["viridis"]
EDGES = LinearSegmentedColormap.from_list("edges", ["#a9bdd6", "#3f6fb0", "#0b1f4b"])
TIME = LinearSegmentedColormap.from_list("time", colormaps["plasma"](np.linspace(0, 0.85, 16)))

# M. A. Petroff, "Accessible color sequences for data visualization", 2021.
_HUES = np.array(color_sequences["petroff10"])
DISTINCT = len(_HUES)
MOST_GROUPS = 256

# For lines, which need darker colours than cells do, and others than a node's edges have.
PATHS = ["#c2185b", "#00796b", "#6a1b9a", "#6b8e00", "#0091ea", "#6d4c41", "#e53935", "#546e7a"]


def of_groups(count: int) -> list[str]:
    """A colour for each group, and no two alike."""
    return [to_hex(colour) for colour in (_HUES if count <= DISTINCT else _many_hues())[:count]]


@cache
def _many_hues() -> np.ndarray:
    """After the ten, each is the furthest from all before it and from the greys of no group.

    No such palette is safe for every kind of vision, so regions also bear numbers.
    """
    cube = np.indices((16, 16, 16)).reshape(3, -1).T / 15
    places = _oklab(cube)
    chroma = np.hypot(*places[:, 1:].T)
    is_calm = (places[:, 0] > 0.4) & (places[:, 0] < 0.92) & (chroma > 0.05) & (chroma < 0.2)
    cube, places, hues = cube[is_calm], places[is_calm], list(_HUES)
    gaps = cdist(places, _oklab(np.array([*hues, to_rgb(EMPTY), to_rgb(OTHER)]))).min(axis=1)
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
    """The colour for text on this one."""
    return INK if np.dot(to_rgb(background), (0.299, 0.587, 0.114)) > 0.55 else "#ffffff"
