"""The arrangement of a map's nodes, the distance between them, and the neighbourhood function."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from numbers import Integral

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import cKDTree

from graphsom.engine import require_memory
from graphsom.errors import InputError
from graphsom.space.tables import Tables

MAX_NODES = 1_000_000
GRID_KINDS = ("square", "hexagonal")

# Hexagonal neighbours lie at distance 1 only up to rounding.
RADIUS_SLACK = 1e-9
# Within this radius lie the nodes that touch a node by a side or a corner.
DIAGONAL_RADIUS = 1.5
NEIGHBOURHOODS = ("gaussian", "bubble")

# Gaussian weights below exp(-230), about 1e-100, count as zero. Far smaller ones, or their
# products over the axes, would lose their precision and slow the processor down.
_LEAST_EXPONENT = -230.0


def node_blocks(count: int, width: int) -> Iterator[np.ndarray]:
    """Consecutive runs of numbers, so short that a matrix of ``width`` columns for one is small."""
    at_once = max(1, 2**21 // width)
    for first in range(0, count, at_once):
        yield np.arange(first, min(first + at_once, count))


def neighbourhood(distances: np.ndarray, sigma: float, kind: str = "gaussian") -> np.ndarray:
    """The weight at each lattice distance g: ``exp(-g² / 2σ²)``, or for a bubble ``g ≤ σ``."""
    if kind == "bubble":
        return (distances <= sigma + RADIUS_SLACK).astype(np.float64)
    exponents = -0.5 * np.square(distances / sigma)
    return np.exp(exponents, out=np.zeros(exponents.shape), where=exponents > _LEAST_EXPONENT)


class Lattice(ABC):
    """Where the nodes sit.

    Attributes
    ----------
    kind
        "square", "hexagonal" or "graph".
    shape
        The side lengths; nodes are numbered row-major over them. A graph has one side.
    wrap
        Whether each side joins its own far end.
    positions
        The coordinates of each node, as ``(nodes, dimensions)``.
    """

    kind: str
    shape: tuple[int, ...]
    wrap: tuple[bool, ...]
    positions: np.ndarray

    def __len__(self) -> int:
        return math.prod(self.shape)

    @property
    @abstractmethod
    def span(self) -> float:
        """About how many nodes lie along the lattice's longest way across."""

    @abstractmethod
    def distances(self, nodes: np.ndarray) -> np.ndarray:
        """From these nodes to every node, as ``(len(nodes), nodes)``."""

    @abstractmethod
    def between(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """From each source to its target."""

    @abstractmethod
    def pairs_within(self, radius: float) -> tuple[np.ndarray, np.ndarray]:
        """Every pair of different nodes at most ``radius`` apart, once, the lower node first."""

    @abstractmethod
    def to_tables(self) -> Tables:
        """Take apart for storage."""

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """The node whose position is nearest to each point."""
        return self._tree().query(points)[1]

    def _tree(self) -> cKDTree:
        return cKDTree(self.positions)

    def adjacency(self, radius: float) -> csr_array:
        """A symmetric matrix with a 1 for each pair of different nodes at most ``radius`` apart."""
        pairs = self.pairs_within(radius)
        ends = np.concatenate(pairs), np.concatenate(pairs[::-1])
        return csr_array((np.ones(len(ends[0])), ends), (len(self), len(self)))

    def distance_table(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Three arrays, by which the distance from a to b is ``table[firsts[a] + seconds[b]]``."""
        require_memory(32 * len(self) ** 2, f"online training on a {self}", "train in batch")
        nodes = np.arange(len(self))
        return self.distances(nodes).ravel(), nodes * len(self), nodes

    def smooth(self, values: np.ndarray, sigma: float, kind: str = "gaussian") -> np.ndarray:
        """Neighbourhood-weighted sums of ``(nodes, columns)`` values, never via nodes × nodes."""
        return np.concatenate(
            [
                neighbourhood(self.distances(nodes), sigma, kind).astype(values.dtype) @ values
                for nodes in node_blocks(len(self), len(self))
            ]
        )

    def runs_to_smooth(self, width: int) -> Iterator[slice]:
        """Runs of columns that stay in the cache, yet repay computing the weights for each."""
        at_once = max(len(self), 2**16 // len(self))
        return (slice(first, first + at_once) for first in range(0, width, at_once))


class Grid(Lattice):
    """A square lattice of any dimension, or a hexagonal plane, with Euclidean distance.

    In a hexagonal grid the odd rows are shifted by half a step and the rows are √3/2 apart,
    so that an inner node has six neighbours at distance 1.

    Attributes
    ----------
    steps
        The distance between successive nodes along each axis.
    periods
        The length after which each axis meets itself; infinite where it does not wrap.
    """

    def __init__(
        self, shape: Sequence[int], kind: str = "square", wrap: bool | Sequence[bool] = False
    ) -> None:
        self.kind = kind
        self.shape = checked_shape(shape)
        self.wrap = wrap_by_side(wrap, len(self.shape))
        self.steps = np.ones(len(self.shape))
        indices = np.indices(self.shape, np.float64).reshape(len(self.shape), -1).T
        if kind == "hexagonal":
            self._check_hexagonal()
            self.steps[0] = math.sqrt(3) / 2
            indices[:, 1] += indices[:, 0] % 2 / 2
        self.positions = np.ascontiguousarray(indices * self.steps)
        self.positions.setflags(write=False)
        self.periods = np.where(self.wrap, self.steps * self.shape, np.inf)

    def _check_hexagonal(self) -> None:
        if len(self.shape) != 2:
            raise InputError(f"a hexagonal lattice has two sides, and shape is {self.shape}")
        if self.wrap[0] and self.shape[0] % 2:
            raise InputError(
                f"a hexagonal lattice cannot wrap {self.shape[0]} rows: every other row is "
                "shifted, so the first meets the last only when their number is even"
            )
        if any(wraps and side < 3 for side, wraps in zip(self.shape, self.wrap, strict=True)):
            raise InputError(
                f"a wrapped side of a hexagonal lattice needs 3 nodes or more for six "
                f"different neighbours, and shape is {self.shape}"
            )

    def __repr__(self) -> str:
        if len(self.shape) == 1:
            return f"{'ring' if self.wrap[0] else 'line'} of {len(self)} nodes"
        wrapped = "wrapped " if any(self.wrap) else ""
        return f"{'x'.join(map(str, self.shape))} {wrapped}{self.kind} lattice"

    @property
    def span(self) -> float:
        return max(self.shape)

    def gaps(self, axis: int, first: np.ndarray, second: np.ndarray | float) -> np.ndarray:
        """The distance between coordinates on one axis, the short way round if it wraps."""
        gaps = np.abs(first - second)
        return np.minimum(gaps, self.periods[axis] - gaps) if self.wrap[axis] else gaps

    def between(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        axes = enumerate(self.positions.T)
        return np.sqrt(sum(self.gaps(axis, at[sources], at[targets]) ** 2 for axis, at in axes))

    def distances(self, nodes: np.ndarray) -> np.ndarray:
        return self.between(np.asarray(nodes)[:, None], np.arange(len(self)))

    def _tree(self) -> cKDTree:
        return cKDTree(self.positions, boxsize=np.where(self.wrap, self.periods, 0))  # 0 is open.

    def pairs_within(self, radius: float) -> tuple[np.ndarray, np.ndarray]:
        reach = min(radius, sum(self.shape)) + RADIUS_SLACK
        box_neighbours = math.prod(min(side, 2 * int(reach) + 1) for side in self.shape)
        require_edge_memory(len(self) * box_neighbours, f"radius {radius:g} on a {self}")
        pairs = self._tree().query_pairs(reach, output_type="ndarray")
        return pairs[:, 0], pairs[:, 1]

    def distance_table(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        # A distance depends only on the offset between two nodes, so each offset has one entry.
        units = self.steps / ((1, 2) if self.kind == "hexagonal" else 1)
        cells = np.rint(self.positions / units).astype(int)
        offsets = [np.arange(-n, n + 1) * unit for n, unit in zip(cells.max(0), units, strict=True)]
        require_memory(
            32 * math.prod(map(len, offsets)), f"online training on a {self}", "train in batch"
        )
        table = np.sqrt(
            sum(self.gaps(axis, at, 0) ** 2 for axis, at in enumerate(np.ix_(*offsets)))
        )
        codes = np.ravel_multi_index(cells.T, table.shape)
        return table.ravel(), table.size // 2 - codes, codes

    def to_tables(self) -> Tables:
        return Tables({"kind": self.kind, "shape": list(self.shape), "wrap": list(self.wrap)}, {})

    def smooth(self, values: np.ndarray, sigma: float, kind: str = "gaussian") -> np.ndarray:
        if kind != "gaussian":
            return super().smooth(values, sigma, kind)
        separable = self._smooth_hexagonal if self.kind == "hexagonal" else self._smooth_square
        return separable(values.reshape(*self.shape, -1), sigma).reshape(values.shape)

    def _smooth_square(self, values: np.ndarray, sigma: float) -> np.ndarray:
        """A Gaussian of Euclidean distance is a product over the axes, so do one at a time."""
        for axis, side in enumerate(self.shape):
            at = np.arange(side, dtype=np.float64)
            values = self._along_axis(axis, at, at, values, sigma)
        return values

    def _smooth_hexagonal(self, values: np.ndarray, sigma: float) -> np.ndarray:
        """Even rows and odd rows are each a rectangular grid, so go from each to each."""
        rows = np.arange(self.shape[0]) * self.steps[0]
        columns = np.arange(self.shape[1], dtype=np.float64)
        parities = range(min(2, len(rows)))
        smoothed = np.zeros_like(values)
        for source in parities:
            by_row = self._along_axis(0, rows, rows[source::2], values[source::2], sigma)
            for target in parities:
                smoothed[target::2] += self._along_axis(
                    1, columns + target / 2, columns + source / 2, by_row[target::2], sigma
                )
        return smoothed

    def _along_axis(
        self, axis: int, targets: np.ndarray, sources: np.ndarray, values: np.ndarray, sigma: float
    ) -> np.ndarray:
        """Gaussian sums along one axis, from the coordinates ``sources`` to ``targets``."""
        before, after = values.shape[:axis], values.shape[axis + 1 :]
        stacked = values.reshape(math.prod(before), len(sources), -1)
        smoothed = np.empty((len(stacked), len(targets), stacked.shape[2]), values.dtype)
        at_once = max(1, 2**21 // len(sources))
        for first in range(0, len(targets), at_once):
            run = slice(first, first + at_once)
            weights = neighbourhood(self.gaps(axis, targets[run, None], sources), sigma)
            np.matmul(weights.astype(values.dtype, copy=False), stacked, out=smoothed[:, run])
        return smoothed.reshape(*before, len(targets), *after)


def require_edge_memory(count: int, job: str) -> None:
    """Refuse a topology whose edges would not fit in memory."""
    require_memory(100 * count, f"{job}, with up to {count:,} edges,", "use a sparser topology")


def checked_shape(shape: object) -> tuple[int, ...]:
    """The side lengths as a tuple, if they are whole, positive and within the limit."""
    sides = tuple(shape) if isinstance(shape, Sequence | np.ndarray) else ()
    if not sides or not all(isinstance(side, Integral) and int(side) > 0 for side in sides):
        raise InputError(f"shape must be whole numbers of 1 or more, and is {shape!r}")
    whole = tuple(int(side) for side in sides)
    if math.prod(whole) > MAX_NODES:
        raise InputError(
            f"shape {'x'.join(map(str, whole))} has {math.prod(whole):,} nodes, "
            f"and the limit is {MAX_NODES:,}"
        )
    return whole


def wrap_by_side(wrap: bool | Sequence[bool], sides: int) -> tuple[bool, ...]:
    """One flag for each side, from one for all or one for each."""
    flags = np.asarray(wrap)
    if flags.dtype != bool or flags.shape not in ((), (sides,)):
        raise InputError(f"wrap must be True, False or one of them for each side, not {wrap!r}")
    return tuple(np.broadcast_to(flags, sides).tolist())
