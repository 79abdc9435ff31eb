"""Median epochs on a matrix: each node takes its neighbourhood's generalized median."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from graphsom.data.dissimilarities import Dissimilarities
from graphsom.metrics.matrix import Duplicates, find_duplicates, least_by_item
from graphsom.space.lattice import Lattice
from graphsom.training.epochs import State
from graphsom.training.median_choice import cheapest, cheapest_distinct
from graphsom.training.pairwise import neighbourhood_mass, neighbourhood_sums, node_sums

# Enough to decide for a node that has no costs, and too little to sway any other.
_CHANGE_COST = 1e-12


@dataclass
class MedianTraining:
    """The state is the item of each node, "medians". A pass finds each item's best node (BMU)."""

    weights: np.ndarray
    lattice: Lattice
    sigmas: np.ndarray
    neighbourhood: str
    distinct: bool

    def __len__(self) -> int:
        return len(self.sigmas)


@dataclass
class ExactTraining(MedianTraining):
    """Every item is a candidate for every node."""

    matrix: Dissimilarities
    _medians: np.ndarray = field(init=False, default_factory=lambda: np.array(-1))
    _rows: np.ndarray = field(init=False)
    _settled_at: float | None = field(init=False, default=None)

    def measure(self, state: State, done: int) -> tuple[float, np.ndarray]:
        nodes, errors = least_by_item(self._rows_of(state["medians"]), np.zeros(len(self.lattice)))
        return float(np.average(errors, weights=self.weights)), nodes

    def _rows_of(self, medians: np.ndarray) -> np.ndarray:
        """The medians' rows of the matrix. Only those of medians that changed are read."""
        changed = np.flatnonzero(medians != self._medians)
        rows = self.matrix.cells(medians[changed])
        if len(changed) == len(medians):
            self._rows = rows
        else:
            self._rows[changed] = rows
        self._medians = medians
        return self._rows

    def update(self, state: State, nodes: np.ndarray, epoch: int) -> State:
        sigma = self.sigmas[epoch]
        if sigma == self._settled_at:
            return state
        if not self.distinct:
            medians = cheapest(self._costs(state["medians"], nodes, sigma))
        elif len(self.lattice) <= np.count_nonzero(~self._duplicates.copies):
            costs = self._costs(state["medians"], nodes, sigma)
            medians = cheapest_distinct(costs, self._duplicates.copies)
        else:
            medians = cheapest_distinct(self._shared_costs(sigma), self._duplicates.copies)
        # An epoch that changed nothing would change nothing again, at the same width.
        self._settled_at = sigma if np.array_equal(medians, state["medians"]) else None
        return {"medians": medians}

    def _costs(self, medians: np.ndarray, nodes: np.ndarray, sigma: float) -> np.ndarray:
        """``(nodes, items)``: each item's weighted sum of dissimilarities to a neighbourhood."""
        lattice, kind = self.lattice, self.neighbourhood
        sums = node_sums(self.matrix, nodes, len(lattice), squared=False, weights=self.weights)
        costs = neighbourhood_sums(lattice, sums, sigma, kind)
        # A node with no item in its neighbourhood keeps its median if it can.
        if len(idle := np.flatnonzero(neighbourhood_mass(lattice, nodes, sigma, kind) == 0)):
            costs[idle] = _CHANGE_COST * (costs.max() or 1)
            costs[idle, medians[idle]] = 0
        return costs

    def _shared_costs(self, sigma: float) -> np.ndarray:
        """The costs when medians must repeat, with each item shared by all its nearest nodes.

        If the first of them took it, the map would drift into a corner, epoch by epoch.
        """
        originals, kinds = np.unique(self._duplicates.originals, return_inverse=True)
        totals = np.bincount(kinds, self.weights)
        distances = self._rows[:, originals]
        tied = distances == distances.min(axis=0)
        mass = self.lattice.smooth(tied * totals / tied.sum(axis=0), sigma, self.neighbourhood)
        return mass @ self.matrix.cells(originals)

    @cached_property
    def _duplicates(self) -> Duplicates:
        return find_duplicates(self.matrix)
