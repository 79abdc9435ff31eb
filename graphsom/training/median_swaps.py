"""Choose the medians by k-medoids (FasterPAM), before they are given places on the lattice."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from graphsom.data.dissimilarities import Dissimilarities
from graphsom.metrics.matrix import Nearest, swap_medians, two_nearest_medians
from graphsom.training.epochs import State


@dataclass
class SwapTraining:
    """The state is two or more "medians". An epoch tries each item, in turn, in place of one.

    Each swap depends on those before it. So the workers only read the row blocks, and this
    process goes through them in order: where they are cut changes nothing.
    """

    matrix: Dissimilarities
    weights: np.ndarray
    epochs: int
    _medians: np.ndarray = field(init=False, default_factory=lambda: np.array(-1))
    _rows: np.ndarray = field(init=False)
    _nearest: Nearest = field(init=False)
    _settled: bool = field(init=False, default=False)

    def __len__(self) -> int:
        return self.epochs

    def measure(self, state: State, done: int) -> tuple[float, None]:
        if not np.array_equal(state["medians"], self._medians):
            self._medians = state["medians"].copy()
            self._rows = self.matrix.cells(self._medians)
            self._nearest = two_nearest_medians(self._rows)
        return float(np.average(self._nearest.to_first, weights=self.weights)), None

    def update(self, state: State, measured: None, epoch: int) -> State:
        if not self._settled:
            for block in self.matrix.blocks.stream():
                swap_medians(block, self.weights, self._medians, self._rows, self._nearest)
            self._settled = np.array_equal(self._medians, state["medians"])
        return {"medians": self._medians.copy()}
