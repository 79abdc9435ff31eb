"""Choose the medians by k-medoids (FasterPAM), before they are given places on the lattice."""

import numpy as np

from graphsom.metrics.matrix import swap_medians, two_nearest_medians
from graphsom.training.epochs import State, Steps
from graphsom.training.median_epochs import Job


def swap_epochs(job: Job, state: State, done: int) -> Steps[None]:
    """An epoch tries each item of the matrix, in turn, in place of one of two or more medians.

    Each swap depends on those before it. So the workers only read the row blocks, and this
    process goes through them in order: where they are cut changes nothing.
    """
    medians, weights, is_settled = state["medians"].copy(), job.weights[job.landmarks], False
    rows = job.matrix.cells(medians)
    nearest = two_nearest_medians(rows)
    while True:
        state = {"medians": medians.copy()}
        yield state, float(np.average(nearest.to_first, weights=weights)), None
        if not is_settled:
            for block in job.matrix.blocks.stream():
                swap_medians(block, weights, medians, rows, nearest)
            is_settled = np.array_equal(medians, state["medians"])
