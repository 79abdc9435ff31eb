"""The maps of Somervuo's experiments, for the two scripts that rebuild his tables.

P. Somervuo, "Time topology for the self-organizing map", IJCNN, 1999.
"""

import math

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans

import graphsom as gs

# The paper's Table 1: each lattice, the first width of its neighbourhood, and its epochs.
LATTICES = {
    (120,): (60, 60),
    (12, 10): (6, 20),
    (6, 5, 4): (3, 20),
    (5, 4, 3, 2): (2, 20),
    (420,): (100, 100),
    (28, 15): (10, 20),
    (10, 7, 6): (5, 20),
    (7, 5, 4, 3): (3, 20),
}
EDGES = ["radius 1", "radius √2", "neural gas", "time1", "all", "time2", "k-means"]


def maps(training):
    """Yield each lattice with each kind of edges: the cell of the tables, and the map."""
    for shape, (sigma, epochs) in LATTICES.items():
        for edges, som in _rewired(training, shape, {"sigma": (sigma, 1), "epochs": epochs}):
            yield {"nodes": len(som), "lattice": f"{len(shape)}-D", "edges": edges}, som


def _rewired(training, shape, settings):
    plain = gs.SOM(shape, **settings).fit(training).map_
    yield "radius 1", plain
    if len(shape) == 2:
        yield "radius √2", plain.rewire("lattice", radius=math.sqrt(2))
    yield "neural gas", plain.rewire("neural-gas", training)
    yield "time1", plain.rewire("time", training)
    yield "all", plain.rewire("complete")
    yield "time2", gs.TimeSOM(shape, time_epochs=5, **settings).fit(training).map_

    # The control: the same five further epochs, with no neighbourhood at all.
    k_means = KMeans(len(plain), init=plain.prototypes, max_iter=5, tol=0)
    centres = k_means.fit(np.concatenate(list(training))).cluster_centers_
    yield "k-means", gs.Map.from_prototypes(centres).rewire("time", training)


def print_table(title, results, column, decimals):
    """Print the mean of one column of the results, laid out as in the paper."""
    table = pd.DataFrame(results).pivot_table(column, "edges", ["nodes", "lattice"]).loc[EDGES]
    print(title, table.to_string(na_rep="", float_format=f"{{:.{decimals}f}}".format), sep="\n")
    print()
