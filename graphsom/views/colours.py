"""Colours that readers with any kind of colour vision can tell apart."""

import numpy as np
from matplotlib import color_sequences, colormaps
from matplotlib.colors import LinearSegmentedColormap, to_hex, to_rgb

INK = "#1c2330"
FAINT = "#9aa3b2"
EMPTY = "#ebedf1"
OTHER = "#d0d3d9"
DATA = "#2fb38a"

# Lightness alone orders these three.
VALUES = colormaps["viridis"]
EDGES = LinearSegmentedColormap.from_list("edges", ["#a9bdd6", "#3f6fb0", "#0b1f4b"])
TIME = LinearSegmentedColormap.from_list("time", colormaps["plasma"](np.linspace(0, 0.85, 16)))

# M. A. Petroff, "Accessible color sequences for data visualization", 2021.
_HUES = np.array(color_sequences["petroff10"])
DISTINCT = len(_HUES)

# Past ten, no palette is safe: the hues return lighter and darker, and numbers tell them apart.
GROUPS = [to_hex(colour) for colour in (*_HUES, *(0.55 + 0.45 * _HUES), *(0.6 * _HUES))]


def ink_on(background: str) -> str:
    """The colour for text on this one."""
    return INK if np.dot(to_rgb(background), (0.299, 0.587, 0.114)) > 0.55 else "#ffffff"
