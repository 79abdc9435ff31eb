"""Training on other data and other maps.

The same fit on one thread, with one thing changed at a time: the columns, the lattice (σ starts
at a quarter of its side), or the data. The speech is the first 100,000 frames of the spoken
digits, of 10 cepstra each. In every case graphsom's error is within 1% of XPySom's on the rows
that XPySom was given.
"""

import math

import numpy as np

from tests.benchmarks import trainers
from tests.benchmarks.data import gaussian_mixture, spoken_digits
from tests.benchmarks.measure import ours, peer
from tests.benchmarks.scores import quantization_error

ORDER = 20
PEERS = ("XPySom", "somoclu", "kohonen", "MiniSom")

# For each: its trainer, and the seconds beyond which its time is extrapolated.
SOM_PEERS = {
    "XPySom": (trainers.xpysom, 5),
    "R kohonen": (trainers.kohonen, 0),
    "Somoclu": (trainers.somoclu, 0),
    "MiniSom": (trainers.minisom, 0),
}


def cases(n_rows, side):
    for n_columns in (3, 128, 784):
        yield f"{n_columns} columns", gaussian_mixture(n_rows, n_columns), side
    for other in (side // 2, side * 5):
        yield f"{other}×{other}", gaussian_mixture(n_rows, 16), other
    yield "uniform noise", np.random.default_rng(0).random((n_rows, 16), np.float32), side
    yield "speech", np.concatenate(spoken_digits())[:n_rows], side


def prototypes_after(n_rows, rows_file, start):
    return trainers.graphsom(np.load(rows_file)[:n_rows], start).result


def run(section):
    n_rows, budget = section.size(100_000, 400), section.size(2, 0)
    table = []
    for case, rows, side in cases(n_rows, section.size(20, 4)):
        task = trainers.prepare(section.scratch, rows, side)
        own = ours(trainers.measure, trainers.graphsom, *task, math.inf, budget)
        bare = ours(trainers.measure, trainers.bare_products, *task, math.inf, budget / 4)
        fits = {
            name: peer(trainers.measure, trainer, *task, patience, budget / 2)
            for name, (trainer, patience) in SOM_PEERS.items()
        }

        xpysom = fits["XPySom"]
        whole = xpysom.n_rows == n_rows
        comparable = own.prototypes if whole else ours(prototypes_after, xpysom.n_rows, *task)
        checked = rows[: min(xpysom.n_rows, 20_000)]
        errors = [quantization_error(checked, each) for each in (comparable, xpysom.prototypes)]
        section.agree(math.isclose(*errors, rel_tol=0.01), f"{case}: ours and XPySom's {errors}")

        table.append((case, *(trainers.shown(fit, n_rows) for fit in (own, bare, *fits.values()))))
        fastest = min(fit.seconds for fit in fits.values())
        section.at_least(f"{case}: speed against the fastest SOM", fastest / own.seconds, 2)
        section.at_most(f"{case}: time against the bare products", own.seconds / bare.seconds, 1.5)
    section.table(("case", "graphsom", "bare products", *SOM_PEERS), table)
