"""A very large map.

A 300×300 map of 200,000 × 16 float32 rows, on two threads, once. One array of all its nodes by all
its nodes would take 65 GB. `SOM` trains for three epochs on the lattice. `TimeSOM` takes the rows
as sequences of 100, and trains for one epoch on the lattice and two on the graph that it learns.
"""

import math

import numpy as np

from benchmarks.data import gaussian_mixture
from benchmarks.measure import ours, peak_memory, timed_once
from benchmarks.scores import quantization_error
from benchmarks.section import megabytes, seconds

ORDER = 82


def fit(kind, rows, side):
    import graphsom as gs

    def train(rows, side):
        if kind == "SOM":
            return gs.SOM((side, side), sigma=(side / 2, 1), epochs=3).fit(rows)
        return gs.TimeSOM((side, side), epochs=1, time_epochs=2).fit(
            list(rows.reshape(-1, 100, 16))
        )

    train(rows[:1000], 10)
    took, som = timed_once(lambda: train(rows, side))
    return took, peak_memory(), som.map_.prototypes, som.labels_


def run(section):
    rows = gaussian_mixture(section.size(200_000, 2000), 16)
    table = []
    for kind in ("SOM", "TimeSOM"):
        took, peak, prototypes, nodes = ours(fit, kind, rows, section.size(300, 30), threads=2)
        error = np.linalg.norm(rows[:1000] - prototypes[nodes[:1000]], axis=1).mean()
        nearest = math.isclose(error, quantization_error(rows[:1000], prototypes), rel_tol=1e-6)
        section.agree(nearest, f"the best matching units of {kind} and of brute force")
        table.append((f"`{kind}`", seconds(took), megabytes(peak)))
        section.at_most(f"memory of `{kind}`", peak, 1.5e9, megabytes)
    section.table(("estimator", "fit", "memory"), table)
