"""Epochs on a matrix: of swaps, or in which each node takes its neighbourhood's median.

Here and in the other trainings of a median map, the state is the item of each node, "medians".
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np

from graphsom.data.dissimilarities import Dissimilarities
from graphsom.metrics.matrix import Duplicates, k_medoids, least_by_item
from graphsom.space.lattice import Lattice
from graphsom.training.epochs import State, Steps
from graphsom.training.median_choice import cheapest, cheapest_distinct
from graphsom.training.pairwise import Neighbourhood, Source

# Enough to decide for a node that has no costs, and too little to sway any other.
_CHANGE_COST = 1e-12


@dataclass(frozen=True, eq=False)
class Job:
    """What one fit works on: the items that have a weight, and the matrix of all or of some.

    If the matrix has them all, it is the ``source`` too, so that nothing is measured again.
    """

    source: Source
    weights: np.ndarray
    landmarks: np.ndarray
    matrix: Dissimilarities
    lattice: Lattice
    update: str
    seed: int

    @property
    def is_exact(self) -> bool:
        """Whether the matrix has all the items."""
        return self.source is self.matrix

    @cached_property
    def duplicates(self) -> Duplicates:
        """Which items of the matrix are equal."""
        return Duplicates(self.matrix)


def swap_epochs(job: Job, state: State, done: int) -> Steps[None]:
    """Choose the medians among the matrix's items, before they are given places on the lattice."""
    for medians, error in k_medoids(job.matrix, job.weights[job.landmarks], state["medians"]):
        yield {"medians": medians}, error, None


def exact_epochs(job: Job, schedule: list[Neighbourhood], state: State, done: int) -> Steps[None]:
    """Every item is a candidate for every node.

    The BMUs are not handed on: these come from rows of the matrix, and those of ``predict`` from
    columns, which may round otherwise.
    """
    medians, settled_at = state["medians"], None
    rows = job.matrix.cells(medians)
    for epoch in count(done):
        bmus, errors = least_by_item(rows, np.zeros(len(medians)))
        yield {"medians": medians}, float(np.average(errors, weights=job.weights)), None
        # An epoch that changed nothing would change nothing again, at the same width.
        if (around := schedule[epoch]) == settled_at:
            continue
        if job.update == "plain":
            chosen = cheapest(_costs(job, around, medians, bmus))
        elif len(medians) <= np.count_nonzero(~job.duplicates.copies):
            chosen = cheapest_distinct(_costs(job, around, medians, bmus), job.duplicates.copies)
        else:
            chosen = cheapest_distinct(_shared_costs(job, around, rows), job.duplicates.copies)
        changed = np.flatnonzero(chosen != medians)
        rows[changed] = job.matrix.cells(chosen[changed])
        medians, settled_at = chosen, None if len(changed) else around


def _costs(job: Job, around: Neighbourhood, medians: np.ndarray, bmus: np.ndarray) -> np.ndarray:
    """``(nodes, items)``: each item's weighted sum of dissimilarities to a neighbourhood."""
    costs = around.sums(job.matrix, bmus, squared=False, weights=job.weights)
    # A node with no item in its neighbourhood keeps its median if it can.
    if len(idle := np.flatnonzero(around.mass(bmus) == 0)):
        costs[idle] = _CHANGE_COST * (costs.max() or 1)
        costs[idle, medians[idle]] = 0
    return costs


def _shared_costs(job: Job, around: Neighbourhood, median_rows: np.ndarray) -> np.ndarray:
    """The costs when medians must repeat, with each item shared by all its nearest nodes.

    If the first of them took it, the map would drift into a corner, epoch by epoch.
    """
    originals, kinds = np.unique(job.duplicates.originals, return_inverse=True)
    totals = np.bincount(kinds, job.weights)
    distances = median_rows[:, originals]
    tied = distances == distances.min(axis=0)
    return around.smooth(tied * totals / tied.sum(axis=0)) @ job.matrix.cells(originals)
