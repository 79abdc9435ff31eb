"""Median maps beside k-medoids.

FasterPAM, from the package kmedoids, chooses as many medoids as the map has nodes and does not
order them. Its error is the mean of five seeds. "Epochs" is `update="distinct"`. *Near* is the
share of each item's ten nearest items within lattice distance 2 of it, and the topographic error
counts four neighbours. *Purity* is the share of items that are of their node's commonest class,
where there are classes. The defaults were chosen on these five data sets, with no items held out.

The times are of a 20×20 map and of 400 medoids, on one thread, from the same NumPy array. FasterPAM
reads by columns, and is much quicker on that array's transpose, so that time is given too; the
targets are against the array as it comes. The words are synthetic, by edit distance, and the speech
frames are real, by Euclidean distance.
"""

import numpy as np

from benchmarks.data import spoken_digits
from benchmarks.measure import best_in_turns, ours, peer, timed
from benchmarks.section import DATA, figure, percent, seconds

ORDER = 51
PEERS = ("kmedoids",)


def fasterpam_errors(matrices, counts):
    import kmedoids

    return [
        np.mean([kmedoids.fasterpam(m, k, random_state=s, n_cpu=1).loss / len(m) for s in range(5)])
        for m, k in zip(matrices, counts, strict=True)
    ]


def fasterpam_fit(path, side, transposed):
    import kmedoids

    def fit(matrix):
        return kmedoids.fasterpam(matrix, side**2, random_state=0, n_cpu=1).loss / len(matrix)

    matrix, few = np.load(path).T if transposed else np.load(path), 2 * side**2
    return timed(lambda: fit(matrix), warm_up=lambda: fit(matrix[:few, :few]))


def graphsom_fit(path, side):
    import graphsom as gs

    matrix, median = np.load(path), gs.MedianSOM((side, side))
    return timed(lambda: median.fit(matrix).history_[-1])


def scores(matrix, classes, shape, update):
    """The error, near, topographic error and purity of a map."""
    import graphsom as gs
    from tests.item_maps import near, purity

    median = gs.MedianSOM(shape, update=update).fit(matrix)
    return (
        matrix[median.medians_].min(axis=0).mean(),
        near(matrix, median.transform(matrix)),
        gs.analysis.topographic_error(median, matrix),
        None if classes is None else purity(median.labels_, classes),
    )


def matrix_of(kind, count):
    import graphsom as gs
    from tests.item_maps import word_families

    if kind == "words":
        return gs.item_distances(word_families(count), "edit").to_numpy()
    frames = np.random.default_rng(0).permutation(np.concatenate(spoken_digits()))[:count]
    return gs.item_distances(frames, "euclidean").to_numpy()


def compare_quality(section):
    from tests.item_maps import REAL_SHAPES, real_items

    shapes = section.size(REAL_SHAPES, {name: REAL_SHAPES[name] for name in ("globins", "mites")})
    data = {name: real_items(DATA, name) for name in shapes}
    counts = [int(np.prod(shape)) for shape in shapes.values()]
    theirs = peer(fasterpam_errors, [matrix for matrix, _ in data.values()], counts)
    new, old = (
        {name: scores(*data[name], shape, update) for name, shape in shapes.items()}
        for update in ("auto", "distinct")
    )
    rows = []
    for (name, shape), error in zip(shapes.items(), theirs, strict=True):
        title = f"{name}, {len(data[name][0]):,} items, {shape[0]}×{shape[1]}"
        rows.append((title, "FasterPAM", f"{error:.4g}", "", "", ""))
        for method, (error, *shares) in (("defaults", new[name]), ("epochs", old[name])):
            cells = ("" if share is None else f"{share:.3f}" for share in shares)
            rows.append(("", method, f"{error:.4g}", *cells))
    section.table(("data", "method", "error", "near", "topographic error", "purity"), rows)

    excess = max(new[name][0] / error - 1 for name, error in zip(shapes, theirs, strict=True))
    section.at_most("error above FasterPAM's, at worst", excess, 0.01, show=percent)
    gains = np.array([np.subtract(new[name][1:3], old[name][1:3]) for name in shapes])
    section.at_least("near less the epochs', at worst", gains[:, 0].min(), 0, show=figure)
    section.at_most("topographic error less the epochs', at worst", gains[:, 1].max(), 0.03, figure)
    if "rRNA" in new:
        error, nearness, _, purity = new["rRNA"]
        section.at_most("error on the rRNA", error, 0.0128, show=figure)
        section.at_least("near on the rRNA", nearness, 0.89, show=figure)
        section.at_least("purity on the rRNA", purity, 0.99, show=figure)


def compare_speed(section):
    goals, side = section.size(({2000: 0.7, 8000: 2}, 20), ({200: 0.7}, 4))
    path, rows, excesses = section.scratch / "matrix.npy", [], []
    for kind in section.size(("words", "speech frames"), ("speech frames",)):
        for count, goal in goals.items():
            np.save(path, matrix_of(kind, count))
            contestants = {
                "ours": lambda: ours(graphsom_fit, path, side),
                "theirs": lambda: peer(fasterpam_fit, path, side, False),
                "transposed": lambda: peer(fasterpam_fit, path, side, True),
            }
            timings = best_in_turns(contestants, section.size(2, 1))
            mine, theirs = timings["ours"], timings["theirs"]
            excesses.append(mine.result / theirs.result - 1)
            times = (seconds(each.seconds) for each in timings.values())
            rows.append((f"{count:,} {kind}", *times, f"{mine.result:.4g}", f"{theirs.result:.4g}"))
            speed = theirs.seconds / mine.seconds
            section.at_least(f"speed against FasterPAM, {count:,} {kind}", speed, goal)
    times = ("graphsom", "FasterPAM", "FasterPAM, transposed")
    section.table(("items", *times, "graphsom's error", "FasterPAM's error"), rows)
    section.at_most("error above FasterPAM's in those runs", max(excesses), 0.01, show=percent)


def run(section):
    compare_quality(section)
    compare_speed(section)
