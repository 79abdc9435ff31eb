"""Training a map.

`SOM.fit` on a 20×20 lattice for 10 epochs, with the first 100,000 frames of the spoken digits, of
10 float32 cepstra each. Every library starts from the same 400 rows, and its Gaussian neighbourhood
narrows from σ = 5 to 1: linearly, or in fastersom exponentially. XPySom runs with the fastest of
five values of `n_parallel`. kohonen
runs in batch mode, and MiniSom online. faiss's k-means has no neighbourhood to compute, and the
bare products are NumPy's `rows @ prototypes.T` and nothing more. graphsom's time includes an
eleventh pass, for `labels_`. The error is the mean distance to the nearest prototype, by brute
force. All but the three slow libraries take turns for three rounds, and the best time counts.
"""

import math
from functools import partial

import numpy as np

from benchmarks import trainers
from benchmarks.data import spoken_digits
from benchmarks.measure import best_in_turns, ours, peer
from benchmarks.scores import quantization_error
from benchmarks.section import percent, times

ORDER = 10
PEERS = ("fastersom", "XPySom", "somoclu", "kohonen", "MiniSom", "faiss-cpu")

# For each: where it runs, its trainer, and whether it can use a second thread.
CONTESTANTS = {
    "graphsom": (ours, trainers.graphsom, True),
    "graphsom, from its PCA start": (ours, trainers.graphsom_from_pca, True),
    "fastersom": (peer, trainers.fastersom, True),
    "XPySom": (peer, trainers.xpysom, True),
    "R kohonen": (peer, trainers.kohonen, True),
    "Somoclu": (peer, trainers.somoclu, True),
    "MiniSom": (peer, trainers.minisom, False),
    "faiss k-means": (peer, trainers.faiss, True),
    "bare products": (ours, trainers.bare_products, True),
}
# The seconds beyond which a slow library's time is extrapolated.
PATIENCE = {"R kohonen": 0, "Somoclu": 0, "MiniSom": 0}


def gain_from_two_threads(rows_file, start, repeats):
    import dask

    rows = np.load(rows_file)

    def fit(threads):
        with dask.config.set(num_workers=threads):
            return trainers.graphsom(rows, start)

    best = best_in_turns({threads: partial(fit, threads) for threads in (1, 2)}, repeats)
    return best[1].seconds / best[2].seconds


def run(section):
    rows = np.concatenate(spoken_digits())[: section.size(100_000, 1000)]
    task = trainers.prepare(section.scratch, rows, (section.size(20, 8),) * 2)
    quick, slow = {}, {}
    for name, (where, trainer, threaded) in CONTESTANTS.items():
        settings = {"patience": PATIENCE.get(name, math.inf), "budget": section.size(1, 0)}
        for threads in (1, 2) if threaded else (1,):
            call = partial(where, trainers.measure, trainer, *task, **settings, threads=threads)
            (slow if name in PATIENCE else quick)[name, threads] = call
    fits = best_in_turns(quick, section.size(3, 1)) | best_in_turns(slow, 1)
    one, two = ({name: fits[name, n] for name in CONTESTANTS if (name, n) in fits} for n in (1, 2))
    errors = {
        name: quantization_error(rows, fit.prototypes)
        for name, fit in one.items()
        if fit.prototypes is not None and fit.n_rows == len(rows)
    }

    same = (one["graphsom"].prototypes == two["graphsom"].prototypes).all()
    section.agree(same, "graphsom's maps on one thread and on two")
    for name in ("XPySom", "Somoclu"):
        if name in errors:
            close = math.isclose(errors["graphsom"], errors[name], rel_tol=0.01)
            section.agree(close, f"the errors of graphsom and {name}: {errors}")

    own = one["graphsom"].seconds
    section.table(
        ("library", "one thread", "against graphsom", "two threads", "error"),
        [
            (
                name,
                trainers.shown(fit, len(rows)),
                times(fit.seconds / own),
                trainers.shown(two[name], len(rows)) if name in two else "",
                f"{errors[name]:.4f}" if name in errors else "",
            )
            for name, fit in one.items()
        ],
    )
    ceiling = one["bare products"].seconds / two["bare products"].seconds
    section.text(
        "The bare products share nothing between their threads and have no serial part, so their\n"
        f"gain from a second thread, {times(ceiling)}, shows what these two cores give."
    )
    section.at_least("speed against fastersom", one["fastersom"].seconds / own, 10)
    section.at_least("speed against faiss", one["faiss k-means"].seconds / own, 1)
    difference = abs(errors["graphsom"] / errors["XPySom"] - 1)
    section.at_most("difference from XPySom's error", round(difference, 6), 0.01, percent)
    gain = ours(gain_from_two_threads, *task, section.size(60, 1), threads=2)
    section.at_least("two threads against one, fit by fit in turns", gain, 1.7)
