"""One map, trained by each library from the same start on the same schedule.

Each trainer takes float32 rows and the first prototypes as ``(rows, columns, width)``, and gives
the time of one whole fit with the last prototypes as ``(nodes, columns)``.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from benchmarks.measure import Timing, r_peer, timed, timed_once
from benchmarks.section import seconds

EPOCHS = 10


def sigmas(start):
    """The width of the Gaussian in the first epoch and the last; it falls linearly."""
    return max(max(start.shape[:2]) / 4, 1.0), 1.0


def flat(prototypes):
    return np.reshape(prototypes, (-1, prototypes.shape[-1]))


def graphsom(rows, start, **settings):
    import graphsom as gs

    settings = {"init": flat(start), "sigma": sigmas(start), "epochs": EPOCHS, **settings}
    som = gs.SOM(start.shape[:2], **settings)
    return timed_once(lambda: som.fit(rows).map_.prototypes)


def graphsom_from_pca(rows, start):
    return graphsom(rows, start, init="pca")


def graphsom_manhattan(rows, start):
    return graphsom(rows, start, metric="manhattan")


def fastersom(rows, start):
    from fastersom import SOM

    # Its σ can only fall exponentially, which costs the same.
    first, last = sigmas(start)
    som = SOM(*start.shape[:2], EPOCHS, first, last, init=start, device="cpu")
    return timed_once(lambda: flat(som.fit(rows).weights_))


def xpysom(rows, start):
    from xpysom import XPySom

    def fit(rows, epochs, n_parallel):
        first, last = sigmas(start)
        schedule = {"sigma": first, "sigmaN": last, "decay_function": "linear", "std_coeff": 1}
        som = XPySom(*start.shape, **schedule, n_parallel=n_parallel)
        som._weights = start.copy()
        som.train(rows, epochs)
        return flat(som.get_weights())

    def trial(n_parallel):
        return timed(lambda: fit(rows[:2000], 1, n_parallel), budget=0.02).seconds

    fastest = min((64, 125, 250, 500, 1000), key=trial)
    return timed_once(lambda: fit(rows, EPOCHS, fastest))


def somoclu(rows, start):
    from somoclu import Somoclu

    def fit():
        first, last = sigmas(start)
        som = Somoclu(
            *start.shape[:2], initialcodebook=start.copy(), std_coeff=1, compactsupport=False
        )
        som.train(rows, epochs=EPOCHS, radius0=first, radiusN=last)
        return flat(som.codebook)

    return timed_once(fit)


def minisom(rows, start):
    from minisom import MiniSom

    def fit():
        first, _ = sigmas(start)
        som = MiniSom(*start.shape, sigma=first, sigma_decay_function="linear_decay_to_one")
        som._weights = start.copy()
        som.train(rows, EPOCHS, use_epochs=True)
        return flat(som.get_weights())

    return timed_once(fit)


def kohonen(rows, start):
    first, last = sigmas(start)
    found = r_peer(
        """
        library(kohonen)
        grid <- somgrid(side, side, neighbourhood.fct = "gaussian")
        mode <- if (cores > 1) "pbatch" else "batch"
        took <- system.time(fitted <- som(rows, grid, rlen = epochs, radius = c(first, last),
            init = start, mode = mode, cores = cores, keep.data = FALSE))
        list(seconds = took[["elapsed"]], prototypes = unname(getCodes(fitted)))
        """,
        rows=rows,
        start=flat(start),
        side=len(start),
        epochs=EPOCHS,
        first=first,
        last=last,
        cores=os.environ["OMP_NUM_THREADS"],
    )
    return Timing(found["seconds"], np.array(found["prototypes"]))


def faiss(rows, start):
    from faiss import Kmeans

    def fit():
        centres = flat(start)
        # Without these limits faiss trains on a sample, or warns of too few rows.
        limits = {"min_points_per_centroid": 1, "max_points_per_centroid": len(rows)}
        kmeans = Kmeans(rows.shape[1], len(centres), niter=EPOCHS, **limits)
        kmeans.train(rows, init_centroids=centres)
        return kmeans.centroids

    return timed_once(fit)


def bare_products(rows, start):
    """Only the product of rows and prototypes in each epoch, in blocks that stay in the cache."""
    from threadpoolctl import threadpool_limits

    transposed = np.ascontiguousarray(flat(start).T)
    threads = int(os.environ["OMP_NUM_THREADS"])
    shares = np.array_split(rows, threads)

    def multiply(share, step):
        products = np.empty((step, transposed.shape[1]), np.float32)
        for at in range(0, len(share), step):
            block = share[at : at + step]
            np.matmul(block, transposed, out=products[: len(block)])

    def one_epoch(step):
        return timed_once(lambda: list(pool.map(multiply, shares, [step] * threads))).seconds

    with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        return Timing(EPOCHS * min(map(one_epoch, (128, 512, 2048))), None)


class Fit(NamedTuple):
    """The time of a fit on all the rows, and the prototypes after one on ``n_rows`` of them."""

    seconds: float
    prototypes: np.ndarray
    n_rows: int


def measure(trainer, rows_file, start, patience, budget=2.0):
    """Time a trainer on the rows, or on fewer if they would take longer than ``patience``.

    The rows grow fourfold from run to run, which also warms the library up. The time of a
    library that stops short follows the line through its last two runs, so that its fixed costs
    count once.
    """
    rows = np.load(rows_file)
    # faiss refuses fewer rows than centres.
    count = min(len(rows), len(flat(start)) if trainer is faiss else 100)
    last = trainer(rows[:count], start)
    while count < len(rows):
        previous, fewer = last, count
        count = min(4 * count, len(rows))
        last = trainer(rows[:count], start)
        a_row = (last.seconds - previous.seconds) / (count - fewer)
        whole = last.seconds + a_row * (len(rows) - count)
        clear_of_noise = last.seconds > 1.25 * previous.seconds + 0.3
        if whole > patience and clear_of_noise and count < len(rows):
            return Fit(whole, last.result, count)
    repeats = [trainer(rows, start) for _ in range(min(60, int(budget / last.seconds)))]
    return Fit(min(timing.seconds for timing in [last, *repeats]), last.result, count)


def prepare(folder, rows, shape):
    """Save the rows for `measure`, and draw the start of a map from among them."""
    np.save(folder / "rows.npy", rows)
    drawn = np.random.default_rng(0).choice(len(rows), shape[0] * shape[1], replace=False)
    return folder / "rows.npy", rows[drawn].reshape(*shape, -1)


def shown(fit, n_rows):
    """The time of a fit, marked if it was extrapolated."""
    return ("≈ " if fit.n_rows < n_rows else "") + seconds(fit.seconds)
