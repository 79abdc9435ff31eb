"""The epochs of a median map without a matrix, after Kohonen and Somervuo (2002).

Every item finds its nearest median, but each node looks for its next median only among a
sample of its neighbourhood, and estimates their costs on a larger sample.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from graphsom.data.items import Items
from graphsom.engine import Partitions
from graphsom.metrics.base import ItemMetric
from graphsom.metrics.matrix import find_duplicates, nearest_column
from graphsom.space.lattice import neighbourhood
from graphsom.training.epochs import State
from graphsom.training.median_choice import cheapest, cheapest_distinct
from graphsom.training.median_epochs import MedianTraining

_SAMPLE_SIZE = 256
_CANDIDATES = 64
_SHORTLIST = 3
_NODES_PER_TASK = 32


class _Trial(NamedTuple):
    """One node's sample: its median, then the other candidates, then the rest of the sample."""

    positions: np.ndarray
    items: Items
    weights: np.ndarray


@dataclass
class SampledTraining(MedianTraining):
    """The candidates for a node are a sample of its neighbourhood."""

    items: Items
    metric: ItemMetric
    seed: int

    def measure(self, state: State, done: int) -> tuple[float, np.ndarray]:
        rows = self.metric.rows(self.items, self.items.take(state["medians"]))
        parts = rows.blocks.map(nearest_column).gather()
        nodes, errors = map(np.concatenate, zip(*parts, strict=True))
        return float(np.average(errors, weights=self.weights)), nodes

    def update(self, state: State, nodes: np.ndarray, epoch: int) -> State:
        rng = np.random.default_rng((self.seed, epoch))
        trials = self._trials(state["medians"], nodes, self.sigmas[epoch], rng)
        cuts = [*range(0, len(trials), _NODES_PER_TASK), len(trials)]
        tasks: Partitions[list[_Trial]] = Partitions([trials[a:b] for a, b in pairwise(cuts)])
        found = [each for part in tasks.map(_shortlists, self.metric).gather() for each in part]
        if not self.distinct:
            return {"medians": np.array([items[cheapest(cost[None])[0]] for items, cost in found])}
        return {"medians": self._distinct(found, rng)}

    def _trials(
        self, medians: np.ndarray, nodes: np.ndarray, sigma: float, rng: np.random.Generator
    ) -> list[_Trial]:
        """For each node, draw items in proportion to their weight in its neighbourhood."""
        shuffled = rng.permutation(len(nodes))
        by_node = shuffled[np.argsort(nodes[shuffled], kind="stable")]
        totals = np.bincount(nodes, self.weights, len(medians))
        ends, item_ends = np.concatenate([[0], np.cumsum(totals)]), np.cumsum(self.weights[by_node])
        trials = []
        for node, median in enumerate(medians):
            pulls = neighbourhood(
                self.lattice.distances(np.array([node]))[0], sigma, self.neighbourhood
            )
            mass = np.concatenate([[0], np.cumsum(pulls * totals)])
            # Evenly spaced draws, which take a small neighbourhood whole.
            steps = np.arange(_SAMPLE_SIZE if mass[-1] else 0) + rng.random()
            draws = steps / _SAMPLE_SIZE * mass[-1]
            places = np.searchsorted(item_ends[:-1], np.interp(draws, mass, ends), side="right")
            drawn = rng.permutation(np.unique(by_node[places]))
            weights = pulls[nodes[drawn]] * self.weights[drawn]
            heaviest = np.argsort(-weights, kind="stable")
            # An item lighter than the step between draws stands for those that were passed over.
            weights = np.maximum(weights[heaviest], mass[-1] / _SAMPLE_SIZE)
            positions = np.append(median, drawn[heaviest])
            trials.append(_Trial(positions, self.items.take(positions), np.append(0, weights)))
        return trials

    def _distinct(
        self, shortlists: list[tuple[np.ndarray, np.ndarray]], rng: np.random.Generator
    ) -> np.ndarray:
        """Different medians from the shortlists, or from spare items where those run out."""
        n_nodes, n_items = len(shortlists), len(self.items)
        listed, listed_costs = map(np.concatenate, zip(*shortlists, strict=True))
        owners = np.repeat(np.arange(n_nodes), [len(items) for items, _ in shortlists])
        spare = rng.choice(n_items, min(n_nodes, n_items), replace=False)
        candidates = np.union1d(listed, spare)
        found = find_duplicates(self.metric.matrix(self.items.take(candidates)))
        costs = np.full((n_nodes, len(candidates)), n_nodes * listed_costs.max() or 1.0)
        costs[owners, found.originals[np.searchsorted(candidates, listed)]] = listed_costs
        return candidates[cheapest_distinct(costs[:, found.originals], found.copies)]


def _shortlists(trials: list[_Trial], metric: ItemMetric) -> list[tuple[np.ndarray, np.ndarray]]:
    return [_shortlist(trial, metric) for trial in trials]


def _shortlist(trial: _Trial, metric: ItemMetric) -> tuple[np.ndarray, np.ndarray]:
    """A node's present median and its best other candidates, and the estimated cost of each."""
    candidates = trial.items[:_CANDIDATES]
    distances = metric.between(candidates, trial.items)
    costs = distances @ trial.weights
    # The first zero in a candidate's row is its own, unless it is a copy of an earlier one.
    others = np.flatnonzero(distances.argmin(axis=1) == np.arange(len(candidates)))[1:]
    chosen = np.append(0, others[np.argsort(costs[others], kind="stable")[:_SHORTLIST]])
    return trial.positions[chosen], costs[chosen]
