"""Median maps of many items.

The items are synthetic words in families, of about 12 letters, by edit distance. Every fit has a
20×20 lattice, otherwise default settings, and two threads in a fresh process. The exact map reads
its matrix from Parquet row blocks. Beside it stand median epochs (`update="distinct"`), which read
them about 25 times. The others never compute a matrix.
"""

from benchmarks.measure import ours, peak_memory, timed_once
from benchmarks.section import figure, megabytes, percent, seconds

ORDER = 85


def write_matrix(n_words, folder):
    import graphsom as gs
    from tests.item_maps import word_families

    matrix = gs.item_distances(word_families(n_words), "edit")
    return *timed_once(lambda: matrix.to_parquet(folder)), peak_memory()


def fit(source, side, **settings):
    """The time, the error and the peak memory of a fit on a folder, or on so many words."""
    import graphsom as gs
    from tests.item_maps import word_families

    gs.MedianSOM((3, 3), metric="edit", landmarks=30).fit(word_families(60))
    gs.MedianSOM((3, 3), metric="edit", update=settings.get("update", "auto")).fit(
        word_families(60)
    )
    data = word_families(source) if isinstance(source, int) else source
    median = gs.MedianSOM((side, side), random_state=0, **settings)
    return *timed_once(lambda: median.fit(data).history_[-1]), peak_memory()


def run(section):
    few, some, many, side = section.size((5000, 30_000, 200_000, 20), (300, 400, 800, 4))
    folder = section.scratch / "matrix"
    sampled = {"metric": "edit", "landmarks": section.size(3000, 100)}
    writing, size, writing_memory = ours(write_matrix, some, folder, threads=2)
    runs = {
        (few, "exact, in memory"): ours(fit, few, side, metric="edit", landmarks=None, threads=2),
        (some, "exact, from Parquet"): ours(fit, folder, side, threads=2),
        (some, "median epochs, from Parquet"): ours(
            fit, folder, side, update="distinct", threads=2
        ),
        **{
            (count, "no matrix"): ours(fit, count, side, **sampled, threads=2)
            for count in (few, some, many // 2, many)
        },
    }
    section.table(
        ("items", "method", "time", "error", "peak memory"),
        [
            (f"{count:,}", method, seconds(time), figure(error), megabytes(memory))
            for (count, method), (time, error, memory) in sorted(runs.items())
        ],
    )
    section.text(f"Computing and writing the matrix of {megabytes(size)} took {seconds(writing)}.")

    memory = max(writing_memory, runs[some, "exact, from Parquet"][2])
    section.at_most(f"memory, exact map of {some:,} items", memory, 1.5e9, show=megabytes)
    speed = runs[some, "median epochs, from Parquet"][0] / runs[some, "exact, from Parquet"][0]
    section.at_least("speed from Parquet against median epochs", speed, 5)
    time, _, memory = runs[many, "no matrix"]
    section.at_most(f"memory, {many:,} items without a matrix", memory, 2e9, show=megabytes)
    section.at_most("time for twice the items", time / runs[many // 2, "no matrix"][0], 2.2)
    for count, method in list(runs)[:2]:
        loss = runs[count, "no matrix"][1] / runs[count, method][1] - 1
        section.at_most(f"error above the exact map's, {count:,} items", loss, 0.1, show=percent)
