"""Training on other data and other maps.

All on one thread, in turns for two rounds. The first six cases are the fit above, with σ starting
at a quarter of the side. Patches are grey ones of a photograph of a temple, or of a cat. *Defaults*
is each library with nothing set but the shape, and there graphsom learns from a sample. Online,
both libraries take a million steps. The last three cases have no peer, so they stand beside
graphsom itself.
"""

import math
from functools import partial

import numpy as np

from benchmarks import trainers
from benchmarks.data import cat, patches, phones, spoken_digits
from benchmarks.jobs import quality
from benchmarks.measure import best_in_turns, ours, peer, timed
from benchmarks.scores import quantization_error, topographic_error
from benchmarks.section import seconds

ORDER = 20
PEERS = ("fastersom", "flowsom")


def of_file(train, rows_file, *arguments, budget):
    """The best time of ``train(rows, *arguments)``."""
    rows = np.load(rows_file)
    return timed(lambda: train(rows, *arguments), budget, lambda: train(rows[:20_000], *arguments))


def online_map(rows, side, seed):
    return quality.graphsom_map(rows, side, seed, learning_rate=(0.05, 0.01), epochs=10)


def sparse_fit(size, side, screened):
    from scipy.sparse import random_array

    import graphsom as gs
    from graphsom.metrics import vectors

    if not screened:
        vectors.rank_sparse = lambda rows, nodes, _, n: vectors._rank_by_table(
            rows, nodes, "euclidean", n
        )
    rows = random_array((size, size), density=100 / size, rng=0, format="csr", dtype=np.float32)
    som = gs.SOM((side, side), sigma=(side / 4, 1), epochs=trainers.EPOCHS)
    return timed(lambda: som.fit(rows).history_[-1], 0)


def run(section):
    size, budget, side, table = section.size, section.size(1, 0), section.size(20, 4), []
    speech = np.concatenate(spoken_digits())[: size(100_000, 400)]

    russian = phones()[: len(speech)]

    def compare(case, other, calls, rounds=2):
        turns = best_in_turns(dict(enumerate(calls)), size(rounds, 1))
        ratio = turns[1].seconds / turns[0].seconds
        table.append((case, seconds(turns[0].seconds), other, seconds(turns[1].seconds)))
        return ratio, turns[0], turns[1]

    for case, rows, shape, goal in (
        ("speech, 10×10", speech, (side // 2,) * 2, 5),
        ("other speech, 13 columns, 20×20", russian, (side,) * 2, 10),
        (
            "30,000 patches of 784 columns, 20×20",
            patches(size(30_000, 300), 28, 28),
            (side,) * 2,
            4,
        ),
        ("3,000 patches of 20,000 columns, 4×5", patches(size(3000, 50), 100, 200), (4, 5), 4),
        (
            "the same of the cat, 19,600 columns",
            patches(size(3000, 50), 140, 140, peer(cat)),
            (4, 5),
            4,
        ),
        (
            "100,000 patches of 64 columns, 50×50",
            patches(size(100_000, 300), 8, 8),
            (size(50, 5),) * 2,
            2,
        ),
    ):
        task = *trainers.prepare(section.scratch, rows, shape), 3, budget
        sides = (ours, trainers.graphsom), (peer, trainers.fastersom)
        calls = [partial(where, trainers.measure, train, *task) for where, train in sides]
        section.at_least(f"{case}: against fastersom", compare(case, "fastersom", calls)[0], goal)

    def by_defaults(where, train):
        return partial(where, of_file, train, section.scratch / "rows.npy", side, 0, budget=budget)

    rows, case = patches(size(1_020_000, 2400), 4, 4), "defaults, a million patches of 16 columns"
    held_out, rows = np.split(rows, [size(20_000, 400)])
    np.save(section.scratch / "rows.npy", rows)
    calls = by_defaults(ours, quality.graphsom_map), by_defaults(peer, quality.fastersom_map)
    ratio, *fits = compare(case, "fastersom", calls)
    section.at_least(f"{case}: against fastersom", ratio, 15)
    maps = [trainers.flat(fit.result) for fit in fits]
    error, peer_error = (quantization_error(held_out, each) for each in maps)
    disorder, peer_disorder = (topographic_error(held_out, each, (side, side)) for each in maps)
    section.at_most("the same: held-out error, against fastersom's", error / peer_error, 1.02)
    section.at_most("the same: topographic error", disorder / max(peer_disorder, 1e-9), 0.5)

    np.save(section.scratch / "rows.npy", speech)
    calls = by_defaults(ours, online_map), by_defaults(peer, quality.flowsom_map)
    section.at_least(
        "online: against flowsom", compare("speech, online", "flowsom", calls, 1)[0], 2
    )

    task = *trainers.prepare(section.scratch, russian, (side, side)), math.inf, budget
    metrics = trainers.graphsom_manhattan, trainers.graphsom
    calls = [partial(ours, trainers.measure, train, *task) for train in metrics]
    ratio = compare("the other speech, Manhattan", "Euclidean", calls)[0]
    section.at_most("Manhattan: time against Euclidean", 1 / ratio, 2.5)

    whole_file, start = trainers.prepare(section.scratch, speech, (side, side))
    is_missing = np.random.default_rng(0).random(speech.shape) < 0.1
    np.save(holed_file := section.scratch / "holed.npy", np.where(is_missing, np.nan, speech))
    calls = [
        partial(ours, trainers.measure, trainers.graphsom, file, start, math.inf, budget)
        for file in (holed_file, whole_file)
    ]
    ratio = compare("speech, a tenth of the cells missing", "none missing", calls)[0]
    section.at_most("missing cells: time against complete rows", 1 / ratio, 1.5)

    calls = [partial(ours, sparse_fit, size(20_000, 300), size(20, 9), on) for on in (True, False)]
    ratio, *fits = compare("sparse, 20,000 × 20,000 with 100 cells a row", "no screen", calls, 1)
    section.agree(
        math.isclose(fits[0].result, fits[1].result, rel_tol=1e-9),
        "the sparse fits with the screen and without",
    )
    section.at_least("sparse: against no screen", ratio, 4)
    section.table(("case", "graphsom", "beside it", "its time"), table)
