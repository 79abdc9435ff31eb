"""A view of a log: its windows of one kind and length, whitened, with a time map of them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from graphsom.data.dataset import Block
from graphsom.map.map import Map
from graphsom.space.scaling import fixed_sample
from graphsom.space.windows import Frames, Window
from graphsom.topologies.wiring import Context, Edges, Links, count_pairs
from graphsom.training.som import SOM


class Recipe(NamedTuple):
    """How the map of a view is trained.

    Attributes
    ----------
    most_rows, epochs
        On how many windows, and for how long.
    ridge
        Added to each variance of the correlations, so that no axis is stretched without bound.
    wild
        The greatest share of the windows that can be left out for lying far from the others.
    by_pace
        Whether the axes of levels are turned to part what changes slowly from what changes fast.
        The narrow spread within each of a machine's modes then has an axis of its own.
    """

    most_rows: int
    epochs: int
    ridge: float
    wild: float
    by_pace: bool = False


@dataclass(frozen=True, eq=False)
class View:
    """A map of windows. A window's row, less ``centre`` and times ``axes``, is in its units.

    ``centre`` and ``deviations`` are those of each number of the rows that it was trained on.
    """

    window: Window
    centre: np.ndarray
    deviations: np.ndarray
    axes: np.ndarray
    som: Map

    @classmethod
    def learn(
        cls,
        frames: Frames,
        window: Window,
        usable: np.ndarray,
        side: int,
        recipe: Recipe,
        seen: np.ndarray | None = None,
        drift: np.ndarray | float = 0.0,
    ) -> tuple[View, np.ndarray, np.ndarray]:
        """Train a square map on the windows that a mask allows, but for any wild ones.

        The map gets an edge wherever one of those windows follows another. Beside the view, this
        returns their whitened rows and their nodes. With the square matrix ``seen``, the map
        sees a row only as its product with that. ``drift`` is the covariance of what later rows
        may add to these.
        """
        firsts = frames.firsts(window)[usable]
        rows = frames.rows(window, firsts)
        if seen is not None:
            rows = rows @ seen
        flickers = frames.flickers(window)
        if not (is_tame := _is_tame(rows / np.maximum(flickers, 1, dtype="f4"), recipe.wild)).all():
            firsts, rows = firsts[is_tame], rows[is_tame]
        sample = fixed_sample(len(rows), recipe.most_rows)
        in_place = window.kind == "pattern"
        leeway = np.diag(flickers**2) + drift
        centre, deviations, axes = _whitening(rows[sample], leeway, recipe.ridge, in_place)
        if recipe.by_pace and window.kind == "level":
            steps = ((rows[sample] - rows[sample - 1]) @ axes).astype(np.float64)
            axes = axes @ np.linalg.eigh(steps.T @ steps).eigenvectors.astype(np.float32)
        rows = (rows - centre) @ axes
        sigma = max(side / 4, 0.5), 0.3
        trainer = SOM(
            (side, side),
            sigma=sigma,
            epochs=recipe.epochs,
            schedule="exponential",
            topology=_no_edges,
        )
        som = trainer.fit(rows[sample]).map_
        nodes = som.codebook.nearest(Block(rows))[0]
        follows = (np.diff(firsts) == window.step) & ~np.isin(firsts[1:], frames.starts)
        counts = count_pairs(nodes[:-1][follows], nodes[1:][follows], len(som))
        som = replace(som, edges=Links.complete(Edges.counted(counts), som.codebook))
        axes = axes if seen is None else seen @ axes
        view = cls(window, centre, deviations, axes, replace(som, topology="time"))
        return view, rows, nodes

    @property
    def prototypes(self) -> np.ndarray:
        """The prototypes, in whitened units."""
        return self.som.vector_codebook.vectors

    def whitened(self, rows: np.ndarray) -> np.ndarray:
        """Rows of `Frames.rows`, in the map's units."""
        return (rows - self.centre) @ self.axes

    def nearest(self, whitened: np.ndarray) -> np.ndarray:
        """The nearest node of each row."""
        return self.som.codebook.nearest(Block(whitened))[0]


def _no_edges(_: Context) -> Edges:
    return Edges(np.empty(0, int), np.empty(0, int))


def _is_tame(rows: np.ndarray, wild: float) -> np.ndarray:
    """All but the few that lie far beyond the others, so that no gross fault is learned."""
    offsets = np.square(rows - np.median(rows[:: 1 + len(rows) // 256], axis=0))
    squares = offsets @ np.ones(rows.shape[1], rows.dtype)
    # A column that seldom leaves one value may still do so by a few spreads.
    return squares <= 25 * max(np.quantile(squares, 1 - wild), 4)


def _whitening(
    rows: np.ndarray, leeway: np.ndarray, ridge: float, in_place: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The means, the deviations, and axes along which the rows are uncorrelated, of variance 1.

    They are the principal axes, or ``in_place`` those that are nearest to the rows' own (ZCA).
    The rows are taken to have the covariance ``leeway`` beyond what they show.
    """
    centre = rows.mean(axis=0, dtype=np.float64)
    offsets = rows - centre
    products = offsets.T @ offsets / len(rows) + leeway
    deviations = np.sqrt(products.diagonal())
    deviations[deviations < 1e-6] = 1
    variances, directions = np.linalg.eigh(products / np.outer(deviations, deviations))
    axes = directions / np.sqrt(np.maximum(variances, 0) + ridge) / deviations[:, None]
    if in_place:
        axes = axes @ directions.T
    return centre.astype(np.float32), deviations, axes.astype(np.float32)
