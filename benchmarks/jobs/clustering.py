"""Clusters of any shape.

The suite is 31 sets of Gagolewski's clustering benchmark, taken as they are. The measure is the
mean adjusted Rand index on the rows that are not noise. With k given, it is that of the first
accepted labelling, and with k chosen, that of the best. graphsom is `SOMClustering` at its
defaults, which were chosen on these sets and the tables below, with none held out. Averaged over
both lattices and two further samples of 90% of the rows, it gets 0.796 and 0.762. Genie has its
default threshold of 0.3, and HDBSCAN has `min_cluster_size=15`.

A cloud is 1,000 Gaussian or uniform rows, drawn 20 times with 2, 3, 5, 10, 20 and 50 columns.
The time is from 200,000 rows of 16 columns, around 20 centres, to a cluster for each row, on one
thread. The memory is what clustering a map of 10,000 nodes adds to the peak of its fit.
"""

from itertools import product

import numpy as np

from benchmarks.data import gaussian_mixture
from benchmarks.measure import ours, peak_memory, peer, timed, timed_once
from benchmarks.section import DATA, figure, megabytes, percent, seconds, times

ORDER = 26
PEERS = ("genieclust", "fast_hdbscan", "scikit-learn")


def by_graphsom(rows, k="auto", **settings):
    import graphsom as gs

    return gs.SOMClustering(k, som=gs.SOM(**settings)).fit_predict(rows)


def by_genie(rows, k):
    from genieclust import Genie

    return Genie(n_clusters=k).fit_predict(rows)


def by_hdbscan(rows, k=None):
    from fast_hdbscan import HDBSCAN

    return HDBSCAN(min_cluster_size=15).fit_predict(rows)


def by_k_means(rows, k):
    from sklearn.cluster import KMeans

    return KMeans(k, n_init=10, random_state=0).fit_predict(rows)


def suite():
    """The rows of each set, and its accepted labellings, in which 0 is noise."""
    arrays = np.load(DATA / "clusters" / "suite.npz")
    names = sorted({name.rpartition(".")[0] for name in arrays})
    return [(arrays[f"{name}.rows"], np.atleast_2d(arrays[f"{name}.labels"])) for name in names]


def tables():
    import pandas as pd
    from sklearn import datasets
    from sklearn.preprocessing import scale

    penguins = pd.read_csv(DATA / "tables" / "penguins.csv").dropna()
    sizes = penguins.filter(regex="_mm$|_g$").to_numpy(), pd.factorize(penguins.species)[0]
    wines, tumours = (f(return_X_y=True) for f in (datasets.load_wine, datasets.load_breast_cancer))
    found = {
        "digits": datasets.load_digits(return_X_y=True),
        "iris": datasets.load_iris(return_X_y=True),
        "wines, scaled": (scale(wines[0]), wines[1]),
        "penguins, scaled": (scale(sizes[0]), sizes[1]),
        "breast cancer, scaled": (scale(tumours[0]), tumours[1]),
    }
    return {name: (rows, classes[None] + 1) for name, (rows, classes) in found.items()}


def scores(cluster, sets, is_k_given, **settings):
    """For each set, the adjusted Rand index and the number of clusters."""
    from sklearn.metrics import adjusted_rand_score

    results = []
    for rows, labellings in sets:
        found = cluster(rows, int(labellings[0].max()) if is_k_given else "auto", **settings)
        accepted = labellings[:1] if is_k_given else labellings
        best = max(adjusted_rand_score(each[each > 0], found[each > 0]) for each in accepted)
        results.append((best, found.max() + 1))
    return np.array(results)


def share_of_single_clusters(n_draws):
    random, counts = np.random.default_rng(0), []
    for width, draw, _ in product(
        (2, 3, 5, 10, 20, 50), (random.standard_normal, random.random), range(n_draws)
    ):
        counts.append(by_graphsom(draw((1000, width))).max() + 1)
    return np.mean(np.equal(counts, 1))


def timed_on_mixture(cluster, n_rows, is_quick):
    rows = gaussian_mixture(n_rows, 16).astype(float)
    if is_quick:
        return timed(lambda: cluster(rows, 20), budget=3)
    cluster(rows[:2000], 20)
    return timed_once(lambda: cluster(rows, 20))


def memory_of_clustering(side):
    import graphsom as gs

    rows = gaussian_mixture(20 * side**2, 16)
    gs.SOM(n_clusters=2).fit(rows[:2000])
    som = gs.SOM((side, side), epochs=5).fit(rows)
    before = peak_memory()
    gs.analysis.cluster_nodes(som, "auto", rows)
    return peak_memory() - before


def measure_suite(section):
    sets = suite()[: section.size(None, 2)]
    given, chosen = (ours(scores, by_graphsom, sets, each) for each in (True, False))
    hexagonal = [ours(scores, by_graphsom, sets, k, lattice="hexagonal") for k in (True, False)]
    results = {
        "graphsom": (given, chosen),
        "on a hexagonal lattice": hexagonal,
        '`linkage="average"`': [
            ours(scores, by_graphsom, sets, each, linkage="average") for each in (True, False)
        ],
        "Genie": (peer(scores, by_genie, sets, True), None),
        "HDBSCAN": (None, peer(scores, by_hdbscan, sets, False)),
        "k-means": (peer(scores, by_k_means, sets, True), None),
    }
    rows = [
        (name, *("" if each is None else figure(each[:, 0].mean()) for each in both))
        for name, both in results.items()
    ]
    section.table(("the suite", "k given", "k chosen"), rows)
    section.at_least("the suite, k given", given[:, 0].mean(), 0.8, figure)
    section.at_least("the suite, k chosen", chosen[:, 0].mean(), 0.78, figure)
    agreed = np.mean(chosen[:, 1] == hexagonal[1][:, 1])
    section.at_least("sets in which the two lattices choose the same k", agreed, 0.9, percent)
    single = ours(share_of_single_clusters, section.size(20, 1))
    section.at_least("clouds that are one cluster", single, 0.95, percent)


def measure_tables(section):
    named, columns = tables(), []
    sets = [*named.values()]
    for linkage in ("graph", "average"):
        given, chosen = (ours(scores, by_graphsom, sets, k, linkage=linkage) for k in (True, False))
        columns += [map(figure, given[:, 0]), [f"{figure(s)}, k = {k:.0f}" for s, k in chosen]]
        if linkage == "graph":
            section.at_least("digits, k given", given[0, 0], 0.8, figure)
    columns += [
        map(figure, peer(scores, each, sets, True)[:, 0]) for each in (by_genie, by_k_means)
    ]
    header = "table", "k given", "k chosen", "average, k given", "average, k chosen"
    section.table((*header, "Genie", "k-means"), zip(named, *columns, strict=True))


def measure_speed(section):
    from sklearn.metrics import adjusted_rand_score

    n_rows = section.size(200_000, 3000)
    own = ours(timed_on_mixture, by_graphsom, n_rows, True)
    peers = {
        "genieclust": peer(timed_on_mixture, by_genie, n_rows, False),
        "fast_hdbscan": peer(timed_on_mixture, by_hdbscan, n_rows, False),
    }
    for name, other in peers.items():
        section.agree(adjusted_rand_score(own.result, other.result) > 0.9, f"ours and {name}'s")
    rows = [(name, seconds(each.seconds)) for name, each in {"graphsom": own, **peers}.items()]
    section.table(("library", "time"), rows)
    fastest = min(each.seconds for each in peers.values())
    section.at_least("speed against the faster peer", fastest / own.seconds, 100, times)
    added = ours(memory_of_clustering, section.size(100, 10))
    section.at_most("memory to cluster 10,000 nodes", added, 300e6, megabytes)


def run(section):
    measure_suite(section)
    measure_tables(section)
    measure_speed(section)
