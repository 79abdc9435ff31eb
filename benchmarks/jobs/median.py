"""Median maps.

A 20×20 map of the p-distances among 1,436 rRNA sequences, on one thread, from the matrix in
memory. The NumPy epochs are the textbook algorithm with row sums by node, from random medians.
SOMbrero's relational map runs for two short lengths, and its time is extrapolated to its default
of five steps an item. initGraph's share is of the quickest fit that can follow it, the paper's.
"""

import numpy as np

from benchmarks.measure import ours, r_peer, timed
from benchmarks.section import DATA, figure, percent, seconds

ORDER = 50
PEERS = ("SOMbrero",)

PAPER = {"update": "plain", "sigma": (5, 1), "random_state": 0}
SOMBRERO = """
run <- function(steps) system.time(SOMbrero::trainSOM(
    x.data = matrix, type = "relational", dimension = c(side, side), maxit = steps
))[["elapsed"]]
dimnames(matrix) <- list(1:nrow(matrix), 1:nrow(matrix))
set.seed(0)
loadNamespace("SOMbrero")
c(run(few), run(more))
"""


def p_distances():
    import graphsom as gs

    aligned = DATA / "rrna" / "gammaproteobacteria.aligned.fasta.gz"
    return gs.item_distances(aligned, "p-distance").to_numpy()


def graphsom_fit(matrix, side, **settings):
    import graphsom as gs

    median = gs.MedianSOM((side, side), **settings)
    return timed(lambda: median.fit(matrix).medians_, budget=2)


def init_graph_alone(matrix, side):
    import graphsom as gs
    from graphsom.space.lattice import Grid
    from graphsom.training.median_starts import graph_medians

    checked, everyone = gs.read_dissimilarities(matrix), np.arange(len(matrix))
    return timed(lambda: graph_medians(checked, everyone, Grid((side, side)), 6, 0)[0])


def numpy_epochs(matrix, side, medians):
    from scipy.sparse import csr_array

    positions = np.indices((side, side)).reshape(2, -1).T
    squared_gaps = np.square(positions[:, None] - positions).sum(axis=2)
    items = np.arange(len(matrix))

    def epochs(medians):
        for sigma in np.geomspace(5, 1, 20):
            nodes = matrix[medians].argmin(axis=0)
            members = csr_array((np.ones(len(items)), (nodes, items)), (side**2, len(items)))
            medians = (np.exp(-squared_gaps / (2 * sigma**2)) @ (members @ matrix)).argmin(axis=1)
        return medians

    return timed(lambda: epochs(medians), budget=2)


def run(section):
    count, side = section.size((1436, 20), (150, 5))
    matrix = ours(p_distances)[:count, :count].copy()
    first = np.random.default_rng(0).choice(count, side**2, replace=False)
    timings = {
        "graphsom, defaults": ours(graphsom_fit, matrix, side),
        "20 NumPy epochs": ours(numpy_epochs, matrix, side, first),
        "graphsom, the same epochs": ours(graphsom_fit, matrix, side, init=first, **PAPER),
        "graphsom, those from initGraph": ours(graphsom_fit, matrix, side, init="graph", **PAPER),
        "initGraph alone": ours(init_graph_alone, matrix, side),
    }
    errors = {name: matrix[each.result].min(axis=0).mean() for name, each in timings.items()}
    same = np.isclose(errors["graphsom, the same epochs"], errors["20 NumPy epochs"], rtol=1e-9)
    section.agree(same, "the errors of the plain update and of the NumPy epochs")

    few, more = section.size((20, 320), (10, 40))
    short, long = r_peer(SOMBRERO, matrix=matrix, side=side, few=few, more=more)
    sombrero = short + (long - short) / (more - few) * (5 * count - few)
    rows = [(name, seconds(each.seconds), figure(errors[name])) for name, each in timings.items()]
    section.table(("", "time", "error"), [*rows, ("SOMbrero, extrapolated", seconds(sombrero), "")])

    default, numpy, _, from_graph, graph = (each.seconds for each in timings.values())
    section.at_most("the default fit against 20 NumPy epochs", default / numpy, 1)
    section.at_least("speed against SOMbrero", sombrero / default, 100)
    section.at_most("initGraph's share of a fit", graph / from_graph, 0.05, show=percent)
