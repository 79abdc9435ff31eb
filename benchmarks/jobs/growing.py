"""The growing neural gas.

Each map grows to about 100 nodes on 40,000 rows, on one thread, and its error is the mean distance
of 20,000 other rows from their nearest prototypes. k-means is scikit-learn's, at its defaults.
dbgsom, a growing SOM in batch, has its defaults too. minigng, Fritzke's online algorithm, makes one
pass in place of its default 50, which is enough to reach the size.
"""

import numpy as np
from scipy.spatial.distance import cdist

from benchmarks.data import gaussian_mixture, photograph, spoken_digits
from benchmarks.measure import ours, peer, timed
from benchmarks.section import percent, seconds

ORDER = 28
PEERS = ("dbgsom", "minigng", "scikit-learn")


def graphsom_gas(rows, n_nodes):
    import graphsom as gs

    return timed(lambda: gs.GrowingNeuralGas(n_nodes).fit(rows).map_.prototypes)


def k_means(rows, n_nodes):
    from sklearn.cluster import KMeans

    return timed(lambda: KMeans(n_nodes, random_state=0).fit(rows).cluster_centers_)


def dbgsom_map(rows, n_nodes):
    from dbgsom.SomVQ import SomVQ

    def fit(some):
        return SomVQ(max_neurons=n_nodes, random_state=0).fit(some).weights_

    return timed(lambda: fit(rows), warm_up=lambda: fit(rows[:300]))


def minigng_gas(rows, n_nodes):
    from minigng import MiniGNG

    def fit():
        return [unit.prototype for unit in MiniGNG(n_epochs=1, max_units=n_nodes).fit(rows).units]

    return timed(fit, warm_up=lambda: None)


def run(section):
    n_rows, n_nodes = section.size((60_000, 100), (3000, 10))
    data = {
        "cepstra": np.vstack(spoken_digits()),
        "colours": photograph().reshape(-1, 3),
        "mixture": gaussian_mixture(n_rows, 16),
    }
    table, excesses, ratios = [], [], []
    for name, every in data.items():
        rows = np.random.default_rng(0).permutation(every)[:n_rows].astype(np.float64)
        held_out, training = np.split(rows, [n_rows // 3])
        timings = {
            "graphsom": ours(graphsom_gas, training, n_nodes),
            "k-means": peer(k_means, training, n_nodes),
            "dbgsom": peer(dbgsom_map, training, n_nodes),
            "minigng": peer(minigng_gas, training, n_nodes),
        }
        errors = {who: cdist(held_out, t.result).min(axis=1).mean() for who, t in timings.items()}
        for who, timing in timings.items():
            excess = errors[who] / errors["k-means"] - 1
            table.append((name, who, len(timing.result), seconds(timing.seconds), percent(excess)))
        excesses.append(errors["graphsom"] / errors["k-means"] - 1)
        fastest = min(timings[who].seconds for who in ("dbgsom", "minigng"))
        ratios.append(fastest / timings["graphsom"].seconds)

    section.table(("data", "library", "nodes", "time", "error above that of k-means"), table)
    section.at_most("held-out error above that of k-means, at worst", max(excesses), 0.02, percent)
    section.at_least("speed against the fastest growing map, at worst", min(ratios), 10)
