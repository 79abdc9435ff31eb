"""Small jobs.

Calls so short that fixed costs decide them, on one thread: 20 epochs of the 150 irises on a
10×10 map, and the best matching units (BMUs) of 1,000 rows and of one. MiniSom has no call
for the BMUs of many rows, so it is timed on `quantization`, which finds them all at once.
The peers are given graphsom's prototypes, and must find the same nodes.

The second table has each library's default 10×10 map of some frames of speech. graphsom trains for
twice as many epochs as the others, which buys its [order](#quality-at-each-librarys-defaults).
"""

import numpy as np

from benchmarks.data import spoken_digits
from benchmarks.jobs import quality
from benchmarks.measure import ours, peer, timed
from benchmarks.section import seconds

ORDER = 70
PEERS = ("MiniSom", "scikit-learn", "fastersom", "flowsom")

FIT, MANY, ONE = "fit iris", "predict 1,000 rows", "predict one row"


def graphsom_jobs(iris, rows):
    import graphsom as gs

    fit = timed(lambda: gs.SOM(shape=(10, 10), epochs=20).fit(iris))
    som, row = fit.result, rows[:1]
    return {
        FIT: fit._replace(result=som.map_.prototypes),
        MANY: timed(lambda: som.predict(rows), budget=0.5),
        ONE: timed(lambda: som.predict(row), budget=0.5),
    }


def minisom_jobs(iris, rows, prototypes):
    from minisom import MiniSom

    def fit():
        MiniSom(10, 10, 4, random_seed=0).train(iris, 20, use_epochs=True)

    som = MiniSom(10, 10, 4)
    som._weights = prototypes.reshape(10, 10, 4)
    return {FIT: timed(fit), MANY: timed(lambda: som.quantization(rows), budget=0.5)}


def kmeans_jobs(rows, prototypes):
    from sklearn.cluster import KMeans

    kmeans, row = KMeans(len(prototypes), init=prototypes, n_init=1).fit(prototypes), rows[:1]
    return {
        MANY: timed(lambda: kmeans.predict(rows), budget=0.5),
        ONE: timed(lambda: kmeans.predict(row), budget=0.5),
    }


def default_fits(train, samples, budget):
    return [timed(lambda rows=rows: train(rows, 10, 0), budget).seconds for rows in samples]


def compare_defaults(section):
    speech = np.random.default_rng(0).permutation(np.concatenate(spoken_digits()))
    samples = [speech[:count] for count in section.size((300, 3000, 30_000), (300,))]
    trainers = (
        (ours, quality.graphsom_map),
        (peer, quality.fastersom_map),
        (peer, quality.flowsom_map),
    )
    found = [where(default_fits, train, samples, section.size(0.5, 0)) for where, train in trainers]
    rows = []
    for goal, sample, own, *others in zip((1.2, 1.5, 1), samples, *found, strict=False):
        rows.append((f"{len(sample):,}", *map(seconds, (own, *others))))
        section.at_least(
            f"defaults, {len(sample):,} rows: against the faster", min(others) / own, goal
        )
    section.table(("rows", "graphsom", "fastersom", "flowsom"), rows)


def run(section):
    from sklearn.datasets import load_iris

    iris = load_iris().data
    random = np.random.default_rng(0)
    rows = random.choice(iris, 1000) + random.normal(scale=0.1, size=(1000, 4))
    own = ours(graphsom_jobs, iris, rows)
    prototypes, nodes = own[FIT].result, own[MANY].result
    minisom = peer(minisom_jobs, iris, rows, prototypes)
    kmeans = peer(kmeans_jobs, rows, prototypes)

    section.agree(np.array_equal(minisom[MANY].result, prototypes[nodes]), "MiniSom's BMUs")
    for job in (MANY, ONE):
        section.agree(np.array_equal(kmeans[job].result, own[job].result), "KMeans's BMUs")

    section.table(
        ("job", "graphsom", "MiniSom", "scikit-learn's `KMeans`"),
        [
            (
                job,
                *(
                    seconds(each[job].seconds) if job in each else ""
                    for each in (own, minisom, kmeans)
                ),
            )
            for job in own
        ],
    )
    for job, name, other in (
        (FIT, "MiniSom", minisom),
        (MANY, "MiniSom", minisom),
        (ONE, "`KMeans`", kmeans),
    ):
        section.at_least(f"{job}: speed against {name}", other[job].seconds / own[job].seconds, 1)
    compare_defaults(section)
