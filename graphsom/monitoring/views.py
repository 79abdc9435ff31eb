"""A view of a log: the features of its windows of one kind and length, whitened, on a time map.

A time map is a self-organizing map whose edges are the transitions seen in training.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import sparray

from graphsom.data.dataset import NO_NODE, Block
from graphsom.engine.sampling import fixed_sample
from graphsom.map.map import Map
from graphsom.space.windows import Frames, Window
from graphsom.topologies.wiring import Edges, Links, count_pairs
from graphsom.training.som import SOM

# From so many on, whitening takes most of the time of a fit.
_MANY_FEATURES = 512


class Training(NamedTuple):
    """How the map of a view is trained.

    Attributes
    ----------
    max_rows, epochs
        On how many windows, and for how long.
    ridge
        Added to each eigenvalue of the correlation matrix, so that whitening stretches no axis
        without bound.
    max_outliers
        The greatest share of the windows that can be left out as gross outliers.
    slow_features
        Whether the axes of a level view are rotated to separate slow changes from fast ones, as
        in slow feature analysis. The narrow spread within each of a machine's modes then has an
        axis of its own.
    """

    max_rows: int
    epochs: int
    ridge: float
    max_outliers: float
    slow_features: bool = False


@dataclass(frozen=True, eq=False)
class View:
    """A map of windows. A window's features, less ``centre`` and times ``axes``, are whitened.

    ``centre`` and ``deviations`` are the mean and standard deviation of each feature in training.
    ``columns`` has the positions of the columns that the view sees, unless it sees all.
    """

    window: Window
    centre: np.ndarray
    deviations: np.ndarray
    axes: np.ndarray
    som: Map
    columns: np.ndarray | None = None

    @classmethod
    def fit(
        cls,
        frames: Frames,
        window: Window,
        usable: np.ndarray,
        side: int,
        training: Training,
        projection: sparray | None = None,
        drift: np.ndarray | float = 0.0,
    ) -> View:
        """Train a square map on the windows that the mask ``usable`` allows. It has no edges yet.

        With the square matrix ``projection``, the map sees the features only as their product with
        it. ``drift`` is the covariance of what later windows may add to these.
        """
        firsts, noise = frames.firsts(window)[usable], frames.flicker_noise(window)
        sample = fixed_sample(len(firsts), training.max_rows)
        rows = frames.features(window, firsts[sample])
        rows = rows if projection is None else np.ascontiguousarray(rows @ projection)
        # A coarse sensor's flicker can be many spreads, and must not make a window an outlier.
        is_inlier = _are_inliers(rows / np.maximum(noise, 1, dtype="f4"), training.max_outliers)
        # Whitening must not magnify flicker or drift, however little of them training has seen.
        allowance, zca = np.diag(noise**2) + drift, window.kind == "pattern"
        centre, deviations, axes = _whitening(rows[is_inlier], allowance, training.ridge, zca)
        if training.slow_features and window.kind == "level":
            steps = (rows - frames.features(window, firsts[sample - 1])) @ axes
            steps = steps[is_inlier & _are_inliers(steps, training.max_outliers)]
            axes = axes @ np.linalg.eigh(steps.T @ steps).eigenvectors
        if window.kind == "clock":  # The hour chooses the node, so there is nothing to train.
            som = Map.from_prototypes(np.zeros((side, len(centre))))
        else:
            # The axes are still float64. Whitened rows have nearly equal variances, so in float32
            # a CPU's rounding would choose the principal axes on which the map starts.
            som = square_map((rows[is_inlier] - centre) @ axes, side, training.epochs)
        axes = axes if projection is None else projection @ axes
        return cls(window, centre, deviations, axes.astype(np.float32, order="C"), som)

    def with_edges(self, bmus: np.ndarray, starts: np.ndarray) -> View:
        """The view with an edge wherever one window follows another in a sequence.

        ``bmus`` has each window's best matching unit (BMU), or -1 for a window that is left out.
        """
        targets = bmus[1:].copy()
        targets[starts[(starts > 0) & (starts < len(bmus))] - 1] = NO_NODE
        counts = count_pairs(bmus[:-1], targets, len(self.som))
        edges = Links.complete(Edges.counted(counts), self.som.codebook)
        return replace(self, som=replace(self.som, edges=edges, topology="time"))

    def with_codebook(self, vectors: np.ndarray) -> View:
        """The view with other prototypes."""
        codebook = replace(self.som.vector_codebook, vectors=vectors)
        return replace(self, som=replace(self.som, codebook=codebook))

    @cached_property
    def name(self) -> str:
        """Such as "pattern 64"."""
        return str(self.window)

    @property
    def codebook(self) -> np.ndarray:
        """The prototype of each node, in whitened units."""
        return self.som.vector_codebook.vectors

    def whitened(self, features: np.ndarray) -> np.ndarray:
        """Rows of `Frames.features`, in the map's units."""
        return (features - self.centre) @ self.axes

    def placed(self, frames: Frames, firsts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The whitened features of the windows that start at these frames, and their BMUs.

        On a clock view, the node is the hour of the day or week, or -1 if that is not known.
        """
        rows = self.whitened(frames.only(self.columns).features(self.window, firsts))
        if self.window.kind != "clock":
            return rows, self.som.codebook.nearest(Block(rows))[0]
        hours = frames.hours[firsts + self.window.length // 2] % len(self.som)
        return rows, np.nan_to_num(hours, nan=NO_NODE).astype(np.int32)

    @cached_property
    def in_codebook_span(self) -> View:
        """A view that gives the same BMUs, with no more axes than nodes. It is quicker if wide."""
        if len(self.som) >= len(self.axes):
            return self
        basis = np.linalg.qr(self.codebook.T).Q
        som = Map.from_prototypes(self.codebook @ basis)
        return replace(self, axes=self.axes @ basis.astype(np.float32), som=som)

    def for_added_nodes(self, rows: np.ndarray, bmus: np.ndarray) -> np.ndarray:
        """What nodes added after the fit stand for: the rows, or their offsets from their hour."""
        return rows - self.codebook[bmus].astype("f4") if self.window.kind == "clock" else rows


def square_map(rows: np.ndarray, side: int, epochs: int) -> Map:
    """A map of whitened windows."""
    sigma = max(side / 4, 0.5), 0.3
    return SOM((side, side), sigma=sigma, epochs=epochs, schedule="exponential").fit(rows).map_


def _are_inliers(rows: np.ndarray, max_outliers: float) -> np.ndarray:
    """All rows but the few that lie five times as far from the median as the others reach."""
    offsets = np.square(rows - np.median(rows[fixed_sample(len(rows), 256)], axis=0))
    squares = offsets @ np.ones(rows.shape[1], rows.dtype)
    # A column that seldom leaves one value may still do so by a few spreads.
    return squares <= 25 * max(np.quantile(squares, 1 - max_outliers), 4)


def _whitening(
    rows: np.ndarray, allowance: np.ndarray, ridge: float, zca: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The means, the deviations, and axes along which the rows are uncorrelated, of variance 1.

    They are the principal axes, or with ``zca`` those that are nearest to the rows' own. The
    covariance ``allowance`` is added to that of the rows.
    """
    centre = rows.mean(axis=0, dtype=np.float64)
    # Single precision halves the time, and its rounding is far below the ridge.
    precision = np.float32 if len(centre) > _MANY_FEATURES else np.float64
    offsets = rows - centre.astype(precision)
    covariance = offsets.T @ offsets / len(rows) + allowance
    deviations = np.sqrt(covariance.diagonal())
    deviations[deviations < 1e-6] = 1
    correlations = (covariance / np.outer(deviations, deviations)).astype(precision)
    variances, directions = eigh(correlations, driver="evd")
    axes = directions / np.sqrt(np.maximum(variances, 0) + ridge)
    axes /= deviations[:, None]
    if zca:
        axes = axes @ directions.T
    return centre.astype(np.float32), deviations, axes.astype(precision, order="C")
