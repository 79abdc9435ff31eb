"""Quality at each library's defaults.

Each library trains a map of the same shape on three quarters of the standardized rows, at most
12,000, and is judged on the others. The quantization error is the mean distance to the nearest
prototype. The topographic error is the share of rows whose two nearest nodes do not touch, by a
side or a corner. Trustworthiness, which no library here optimizes, is scikit-learn's, with ten
neighbours among 1,000 of those rows. Each cell has these three. A peer's are the means over three
seeds; MiniSom has no default length of training, and gets five epochs. graphsom's defaults were
chosen on the sets without a *, and on these very measures.
"""

import numpy as np

from benchmarks.data import photograph, spoken_digits
from benchmarks.measure import ours, peer
from benchmarks.scores import quantization_error, topographic_error
from benchmarks.section import DATA, figure, percent

ORDER = 25
PEERS = ("fastersom", "somoclu", "MiniSom", "flowsom")


def graphsom_map(rows, side, seed, **settings):
    import graphsom as gs

    return gs.SOM((side, side), **settings).fit(rows).map_.prototypes


def textbook_map(rows, side, seed):
    return graphsom_map(rows, side, seed, sigma=(side / 2, 0.7), schedule="exponential")


def fastersom_map(rows, side, seed):
    from fastersom import SOM

    return SOM(side, side, random_state=seed, device="cpu").fit(rows).weights_


def minisom_map(rows, side, seed):
    from minisom import MiniSom

    som = MiniSom(side, side, rows.shape[1], random_seed=seed)
    som.random_weights_init(rows)
    som.train(rows, 5 * len(rows), random_order=True)
    return som.get_weights()


def somoclu_map(rows, side, seed):
    from somoclu import Somoclu

    # Its own start, uniform from 0 to 1, takes no seed.
    start = np.random.default_rng(seed).random((side, side, rows.shape[1]), np.float32)
    som = Somoclu(side, side, initialcodebook=start)
    som.train(rows)
    return som.codebook


def flowsom_map(rows, side, seed):
    from flowsom.models import SOMEstimator

    return SOMEstimator(side, side, seed=seed).fit(rows).codes


def gated_cells():
    from flowio import FlowData

    return FlowData(str(DATA / "cytometry/ff.fcs")).as_array()[:, [8, 11, 13, 14, 15, 16, 17]]


def data_sets():
    """The name, the rows and the side of the map."""
    import pandas as pd
    from numpy.lib.stride_tricks import sliding_window_view
    from sklearn import datasets

    def columns(path, pattern):
        return pd.read_parquet(DATA / path).filter(regex=pattern).to_numpy(float)

    cells, speech = peer(gated_cells), np.concatenate(spoken_digits())
    yield "cells, FlowSOM's", cells, 10
    yield "cells, lymphoma", columns("cytometry/dlbcl.parquet", "^(?!gate)"), 10
    yield "spoken digits", speech, 10
    yield "Russian phones", columns("phones/cepstra.parquet", r"^c\d+$"), 10
    yield "Japanese vowels", columns("japanese_vowels/cepstra.parquet", r"^c\d+$"), 10
    yield "pixels", photograph().reshape(-1, 3), 10
    yield "abalones", pd.read_csv(DATA / "tables/abalone.csv", header=None).to_numpy()[:, 1:], 10
    yield "pump", columns("anomalies/skab.parquet", "^(?!run|datetime|anomaly)"), 10
    yield "chemical plant", columns("anomalies/tep.parquet", "^x"), 10
    yield "written digits", datasets.load_digits().data, 8
    flower = datasets.load_sample_image("flower.jpg").mean(axis=2)
    yield "patches *", sliding_window_view(flower, (5, 5))[::3, ::3].reshape(-1, 25), 10
    series = columns("states/long.parquet", "value")[:, 0]
    yield "windows of series *", sliding_window_view(series[:320_000], 16)[::16], 12
    yield "molecules *", np.load(DATA / "distances/molecules.npz")["bits"], 6
    yield "cells, 20×20", cells, 20
    yield "spoken digits, 20×20", speech, 20
    yield "wines", datasets.load_wine().data, 10
    yield "tumours", datasets.load_breast_cancer().data, 10


def maps_of(train, jobs, n_seeds):
    return [[train(rows, side, seed) for seed in range(n_seeds)] for rows, side in jobs]


def scores(rows, prototypes, side):
    from scipy.spatial.distance import cdist
    from sklearn.manifold import trustworthiness

    prototypes, some = np.reshape(prototypes, (side * side, -1)), rows[:1000]
    places = np.transpose(np.divmod(cdist(some, prototypes).argmin(axis=1), side))
    return (
        quantization_error(rows, prototypes),
        topographic_error(rows, prototypes, (side, side)),
        trustworthiness(some, places, n_neighbors=10),
    )


def run(section):
    from sklearn.preprocessing import scale

    names, jobs, tests = [], [], []
    for name, rows, side in list(data_sets())[:: section.size(1, 8)]:
        chosen = np.random.default_rng(1).permutation(len(rows))[: section.size(16_000, 400)]
        rows = scale(rows[chosen].astype(float)).astype(np.float32)
        training, test = np.split(rows, [len(rows) * 3 // 4])
        names.append(name), jobs.append((training, section.size(side, 3))), tests.append(test)
    n_seeds = section.size(3, 1)
    libraries = {
        "graphsom": ours(maps_of, graphsom_map, jobs, 1),
        "fastersom": peer(maps_of, fastersom_map, jobs, n_seeds),
        "Somoclu": peer(maps_of, somoclu_map, jobs, n_seeds),
        "MiniSom": peer(maps_of, minisom_map, jobs, n_seeds),
        "flowsom": peer(maps_of, flowsom_map, jobs, n_seeds),
    }
    table, met, beaten, few = [], [], 0, []
    for at, (name, (rows, side), test) in enumerate(zip(names, jobs, tests, strict=True)):
        found = np.array(
            [np.mean([scores(test, m, side) for m in maps[at]], 0) for maps in libraries.values()]
        )
        cells = (f"{error:.3g}, {disorder:.2f}, {trust:.3f}" for error, disorder, trust in found)
        table.append((name, len(rows) // side**2, *cells))
        if len(rows) >= 20 * side**2:
            met.append((found[0, :2] <= found[1, :2] * [1.02, 0.5]).all())
            beaten += (found[1:, :2] < found[0, :2]).all(axis=1).any()
        else:
            few.append(found[0, 1] - scores(test, ours(textbook_map, rows, side, 0), side)[1])
    section.table(("data", "rows a node", *libraries), table)
    what = f"of {len(met)} sets with 20 rows a node, those"
    within = "within 2% of fastersom's error, with at most half its topographic error"
    section.at_least(f"{what} {within}", sum(met), 8, figure)
    section.at_most(f"{what} where a peer is better on both errors", beaten, 0, figure)
    excess = max(few, default=0)
    section.at_most("with fewer rows, topographic error above a last σ of 0.7", excess, 0, percent)
