"""From an FCS file to clusters.

The time from a path to a cluster for each cell, with the arcsinh at a cofactor of 5, on one thread
and after a warm-up on a small file. The file has a million made-up cells of 35 markers, in 20
populations of which the largest is 100 times the smallest. flowsom is at its defaults, with a
10×10 map; its time includes the statistics by node that it always computes. graphsom is at its
defaults, which choose a larger map, and again with `shape=(10, 10)`.

The two gated sets are scored on the cells that have a gate: the mean F1 of the gates after a
one-to-one matching to clusters, and the adjusted Rand index. flowsom has the mean of ten seeds.
graphsom's rule for clusters was chosen on these sets, with none held out.
"""

from array import array

import numpy as np

from benchmarks.measure import ours, peer, timed_once
from benchmarks.section import DATA, figure, seconds, times

ORDER = 27
PEERS = ("flowsom",)
N_MARKERS, N_POPULATIONS, COFACTOR = 35, 20, 5


def by_graphsom(path, markers, n_clusters, cofactor=None, shape=None):
    import graphsom as gs

    cells = gs.read_vectors(path, markers)
    som = gs.SOM(shape, arcsinh=cofactor, n_clusters=n_clusters).fit(cells)
    return som.clusters_[som.labels_]


def by_flowsom(path, markers, n_clusters, cofactor=None, seed=0):
    import flowsom

    cells = flowsom.io.read_FCS(str(path))
    if cofactor:
        cells.X = np.arcsinh(cells.X / cofactor)
    found = flowsom.FlowSOM(cells, n_clusters, cols_to_use=markers, seed=seed)
    return np.asarray(found.model.metacluster_labels)


def timed_after_warm_up(cluster, small, large, markers, **settings):
    cluster(small, markers, N_POPULATIONS, COFACTOR, **settings)
    return timed_once(lambda: cluster(large, markers, N_POPULATIONS, COFACTOR, **settings))


def with_seeds(gated_sets, n_seeds):
    return [[by_flowsom(*each, seed=seed) for seed in range(n_seeds)] for each in gated_sets]


def write_fcs(path, cells, markers):
    import flowio

    channels = [f"FL{number}-A" for number in range(len(markers))]
    with path.open("wb") as file:
        flowio.create_fcs(file, array("f", np.float32(cells).tobytes()), channels, markers)
    return path


def made_up_cells(n_cells):
    """Each population is dim or bright in each marker. Also gives the population of each cell."""
    random = np.random.default_rng(0)
    levels = random.uniform(2, 5, (N_POPULATIONS, N_MARKERS))
    levels *= random.random(levels.shape) < 0.3
    sizes = np.geomspace(100, 1, N_POPULATIONS)
    populations = random.choice(N_POPULATIONS, n_cells, p=sizes / sizes.sum())
    noise = random.normal(scale=0.5, size=(n_cells, N_MARKERS))
    return COFACTOR * np.sinh(levels[populations] + noise), populations


def scores(gates, clusters):
    """The mean F1 after matching, and the adjusted Rand index."""
    from scipy.optimize import linear_sum_assignment
    from sklearn.metrics import adjusted_rand_score
    from sklearn.metrics.cluster import contingency_matrix

    known = gates.astype(str) != "Unlabeled"
    counts = contingency_matrix(gates[known], clusters[known])
    f1 = 2 * counts / (counts.sum(axis=0) + counts.sum(axis=1, keepdims=True))
    matched = f1[linear_sum_assignment(-f1)].sum() / len(f1)
    return matched, adjusted_rand_score(gates[known], clusters[known])


def measure_speed(section):
    cells, populations = made_up_cells(section.size(1_000_000, 4000))
    markers = [f"M{number}" for number in range(N_MARKERS)]
    # Enough cells for several blocks, so that the warm-up compiles all that the large fit runs.
    small = write_fcs(section.scratch / "small.fcs", cells[: section.size(70_000, 2000)], markers)
    files = small, write_fcs(section.scratch / "large.fcs", cells, markers), markers
    results = {
        "graphsom": ours(timed_after_warm_up, by_graphsom, *files),
        "graphsom, 10×10": ours(timed_after_warm_up, by_graphsom, *files, shape=(10, 10)),
        "flowsom": peer(timed_after_warm_up, by_flowsom, *files),
    }
    rows = []
    for name, (spent, clusters) in results.items():
        found, ratio = scores(populations, clusters), results["flowsom"].seconds / spent
        section.agree(found[1] > 0.5, f"the clusters of {name} and the populations")
        rows.append((name, seconds(spent), times(ratio), *map(figure, found)))
        if name != "flowsom":
            section.at_least(f"{name}: speed against flowsom", ratio, 10)
    section.table(("library", "time", "speed", "F1", "ARI"), rows)


def measure_gates(section):
    import pandas as pd

    folder = DATA / "cytometry"
    table = pd.read_parquet(folder / "dlbcl.parquet")
    gates = {
        "FlowSOM's example": pd.read_csv(folder / "ff_gates.csv", header=None)[0].to_numpy(),
        "FlowCAP's DLBCL": table.pop("gate").to_numpy(),
    }
    gated_sets = [
        (folder / "ff.fcs", ["CD8", "TCRyd", "TCRb", "NK1/1", "CD4", "CD19", "CD3"], 10),
        (write_fcs(section.scratch / "dlbcl.fcs", table.to_numpy(), [*table]), [*table], 2),
    ]
    by_seed, rows = peer(with_seeds, gated_sets, section.size(10, 1)), []
    for (name, truth), gated, theirs in zip(gates.items(), gated_sets, by_seed, strict=True):
        own = scores(truth, by_graphsom(*gated))
        other = np.mean([scores(truth, clusters) for clusters in theirs], axis=0)
        rows.append((name, *map(figure, (*own, *other))))
        for measure, measured, goal in zip(("F1", "ARI"), own, other, strict=True):
            section.at_least(f"{name}: {measure} against flowsom's", measured, goal, figure)
    section.table(("gated set", "F1", "ARI", "flowsom's F1", "flowsom's ARI"), rows)


def run(section):
    measure_speed(section)
    measure_gates(section)
