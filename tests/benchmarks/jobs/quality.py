"""Quality at each library's defaults.

A 10×10 map of three of scikit-learn's data sets, with standardized columns and nothing else set.
MiniSom has no default length of training, so it gets 100 epochs, from random rows. Each figure is
the mean over five seeds, by brute force from the prototypes. The quantization error is the mean
distance to the nearest prototype. The topographic error is the share of rows whose two nearest
nodes do not touch, by a side or a corner. Each can be traded for the other.
"""

import numpy as np

from tests.benchmarks.measure import ours, peer
from tests.benchmarks.scores import quantization_error, topographic_error
from tests.benchmarks.section import figure

ORDER = 25
PEERS = ("MiniSom", "somoclu")

SHAPE = (10, 10)


def graphsom_map(rows, seed):
    import graphsom as gs

    return gs.SOM(shape=SHAPE, random_state=seed).fit(rows).map_.prototypes


def minisom_map(rows, seed):
    from minisom import MiniSom

    som = MiniSom(*SHAPE, rows.shape[1], random_seed=seed)
    som.random_weights_init(rows)
    som.train(rows, 100 * len(rows), random_order=True)
    return som.get_weights()


def somoclu_map(rows, seed):
    from somoclu import Somoclu

    # Its own start, uniform from 0 to 1, takes no seed.
    start = np.random.default_rng(seed).random((*SHAPE, rows.shape[1]), np.float32)
    som = Somoclu(*SHAPE, initialcodebook=start)
    som.train(rows.astype(np.float32))
    return som.codebook


def mean_errors(train, rows, n_seeds):
    maps = [train(rows, seed).reshape(-1, rows.shape[1]) for seed in range(n_seeds)]
    errors = [(quantization_error(rows, m), topographic_error(rows, m, SHAPE)) for m in maps]
    return np.mean(errors, axis=0)


def run(section):
    from sklearn import datasets
    from sklearn.preprocessing import scale

    libraries = {
        "graphsom": (ours, graphsom_map),
        "MiniSom": (peer, minisom_map),
        "Somoclu": (peer, somoclu_map),
    }
    table = []
    for name in ("digits", "wine", "breast cancer"):
        rows = scale(getattr(datasets, "load_" + name.replace(" ", "_"))().data)
        errors = {
            library: where(mean_errors, train, rows[: section.size(None, 150)], section.size(5, 1))
            for library, (where, train) in libraries.items()
        }
        table += [(name, library, f"{q:.3f}", f"{t:.3f}") for library, (q, t) in errors.items()]
        better = sum(bool((pair < errors["graphsom"]).all()) for pair in errors.values())
        section.at_most(f"{name}: peers better on both errors", better, 0, figure)
    section.table(("data", "library", "quantization error", "topographic error"), table)
