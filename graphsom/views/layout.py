"""Where each node's cell lies on a page, for any lattice. The plots and the report share this."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from graphsom.space.lattice import Grid, Lattice

# Up to this distance on a lattice, nodes are side by side: diagonal neighbours are √2 apart.
BESIDE = 1.5

_LONGEST_ROW = 20
_LARGEST_RING = 120
_ROW_PITCH = 1.35
_PAGE_ASPECT = 1.4


def polygon(corners: int, radius: float, turn: float = 0) -> np.ndarray:
    """The corners of a regular polygon around the origin."""
    angles = 2 * np.pi * (np.arange(corners) + turn) / corners
    return radius * np.stack([np.sin(angles), np.cos(angles)], axis=1)


_SQUARE = polygon(4, math.sqrt(0.5), turn=0.5)
_HEXAGON = polygon(6, 1 / math.sqrt(3))
_DISC = polygon(20, 0.42)


class Caption(NamedTuple):
    """The name of a panel, and the box ``(width, height)`` that it may fill around its centre."""

    text: str
    centre: np.ndarray
    room: tuple[float, float]


@dataclass(frozen=True, eq=False)
class Layout:
    """Cells about one unit wide. x runs to the right and y down, as in a printed array.

    Attributes
    ----------
    centres
        ``(nodes, 2)``.
    cell
        The corners of a cell around its centre.
    threads
        Pairs of lattice neighbours to join by a line, since their cells may not touch.
    periods
        The width and height after which the page meets itself; 0 where it does not.
    scales
        The factor by which each node's cell is enlarged, or one for all.
    """

    centres: np.ndarray
    cell: np.ndarray
    threads: np.ndarray = field(default_factory=lambda: np.empty((0, 2), int))
    periods: np.ndarray = field(default_factory=lambda: np.zeros(2))
    captions: tuple[Caption, ...] = ()
    scales: np.ndarray | float = 1

    def in_cells(self, shape: np.ndarray) -> np.ndarray:
        """Points ``(points, 2)`` around a centre, or each node's own, placed in every cell."""
        return self.centres[:, None] + np.reshape(self.scales, (-1, 1, 1)) * shape

    @cached_property
    def bounds(self) -> np.ndarray:
        """``[[left, top], [right, bottom]]``."""
        tops = [caption.centre - (0, caption.room[1] / 2) for caption in self.captions]
        points = np.vstack([self.in_cells(self.cell).reshape(-1, 2), *tops])
        return np.stack([points.min(axis=0), points.max(axis=0)])

    @property
    def size(self) -> np.ndarray:
        """The width and the height."""
        return np.ptp(self.bounds, axis=0)

    @cached_property
    def sides(self) -> np.ndarray:
        """The two ends of each side of a cell around its centre, as ``(sides, 2, 2)``."""
        return np.stack([self.cell, np.roll(self.cell, -1, axis=0)], axis=1)

    @cached_property
    def across(self) -> np.ndarray:
        """``(nodes, sides)``: the node whose cell shares that side, or -1."""
        beyond = self.centres[:, None] + self.sides.sum(axis=1)
        gaps, nodes = cKDTree(self.centres).query(beyond, distance_upper_bound=1e-6)
        return np.where(np.isfinite(gaps), nodes, -1)

    def ways(self, sources: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Lines ``(lines, 2, 2)`` between pairs of nodes, and the pair of each line.

        A pair that is nearer round a wrapped side has two: one leaves the page and one enters.
        """
        starts, ends = self.centres[sources], self.centres[targets]
        turns = np.round((ends - starts) / np.where(self.periods > 0, self.periods, np.inf))
        shifts, wraps = turns * self.periods, np.flatnonzero(turns.any(axis=1))
        leaving = np.stack([starts, ends - shifts], axis=1)
        entering = np.stack([starts + shifts, ends], axis=1)[wraps]
        return np.concatenate([leaving, entering]), np.append(np.arange(len(starts)), wraps)


def lay_out(lattice: Lattice) -> Layout:
    """A plane as it is, a chain in rows, more dimensions in slices, and a graph as discs."""
    if not isinstance(lattice, Grid):
        return _discs(lattice)
    long_sides = sum(side > 1 for side in lattice.shape)
    if long_sides <= 1:
        return _chain(lattice)
    if len(lattice.shape) > 2:
        return _slices(lattice.shape)
    cell = _HEXAGON if lattice.kind == "hexagonal" else _SQUARE
    periods = np.where(lattice.wrap, lattice.periods, 0)
    return Layout(lattice.positions[:, ::-1], cell, periods=periods[::-1])


def side_by_side(panels: Sequence[Layout], names: Sequence[str], in_a_row: int = 0) -> Layout:
    """Several layouts with a caption over each. Their nodes are numbered on."""
    width, height = np.max([panel.size for panel in panels], axis=0)
    counts = np.arange(1, len(panels) + 1)
    page_heights = np.maximum(counts * width / _PAGE_ASPECT, np.ceil(len(panels) / counts) * height)
    in_a_row = in_a_row or int(counts[page_heights.argmin()])
    gap = max(width * min(in_a_row, len(panels)), height * len(panels) / in_a_row) / 24
    centres, threads, first = [], [], 0
    captions: list[Caption] = []
    for number, (panel, name) in enumerate(zip(panels, names, strict=True)):
        row, column = divmod(number, in_a_row)
        corner = np.array([column * (width + gap), row * (height + 1.5 * gap)])
        shift = corner - panel.bounds[0]
        captions.append(Caption(name, corner + np.array([width, -gap]) / 2, (width, gap)))
        captions += [own._replace(centre=own.centre + shift) for own in panel.captions]
        centres.append(panel.centres + shift)
        threads.append(panel.threads + first)
        first += len(panel.centres)
    return Layout(np.vstack(centres), panels[0].cell, np.vstack(threads), captions=tuple(captions))


def _chain(lattice: Grid) -> Layout:
    """A ring, or rows that turn back at each end."""
    size, threads = len(lattice), np.stack(lattice.pairs_within(1), axis=1)
    if any(lattice.wrap) and 2 < size <= _LARGEST_RING:
        ring = polygon(size, 0.5 / math.sin(math.pi / size)) * (1, -1)
        return Layout(ring, _DISC, threads)
    width = max(_LONGEST_ROW, math.ceil(math.sqrt(2 * size)))
    rows, places = np.divmod(np.arange(size), width)
    columns = np.where(rows % 2, width - 1 - places, places)
    return Layout(np.stack([columns, rows * _ROW_PITCH], axis=1), _SQUARE, threads)


def _slices(shape: tuple[int, ...]) -> Layout:
    """Planes of the two longest sides, each named as NumPy would index it."""
    plane = sorted(np.argsort(np.negative(shape), kind="stable")[:2])
    others = [axis for axis in range(len(shape)) if axis not in plane]
    indices = [[":"] if axis in plane else [*map(str, range(n))] for axis, n in enumerate(shape)]
    names = [f"[{', '.join(index)}]" for index in product(*indices)]
    cells = np.indices([shape[axis] for axis in plane], float).reshape(2, -1).T[:, ::-1]
    in_a_row = shape[others[-1]] if len(others) == 2 else 0
    panels = side_by_side([Layout(cells, _SQUARE)] * len(names), names, in_a_row)
    drawn = np.arange(math.prod(shape)).reshape(shape).transpose(*others, *plane).ravel()
    return replace(panels, centres=panels.centres[np.argsort(drawn)])


def _discs(lattice: Lattice) -> Layout:
    """The graph's own layout, scaled so that few discs overlap."""
    gaps = cKDTree(lattice.positions).query(lattice.positions, k=2)[0][:, 1]
    gaps = gaps[np.isfinite(gaps) & (gaps > 0)]
    unit = np.quantile(gaps, 0.25) if len(gaps) else 1
    return Layout(lattice.positions / unit, _DISC, np.stack(lattice.pairs_within(1), axis=1))
