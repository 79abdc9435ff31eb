"""Dynamic time warping.

Every distance between two sets of 200 spoken digits, of about 54 frames of 10 cepstra each, in
the squared form, which all the peers have. All compute in float64. A cell is one pair of frames.
aeon runs on a fifth of the first set.
"""

import numpy as np

from benchmarks.data import spoken_digits
from benchmarks.measure import ours, peer, timed
from benchmarks.section import figure

ORDER = 40
PEERS = ("dtaidistance", "aeon", "tslearn")


def graphsom_dtw(first, second):
    import graphsom as gs

    return timed(lambda: gs.dtw_distances(first, second, form="squared"), budget=2)


def dtaidistance_dtw(first, second, parallel):
    from dtaidistance import dtw_ndim

    def distances():
        block = ((0, len(first)), (len(first), len(first) + len(second)))
        found = dtw_ndim.distance_matrix_fast(
            first + second, block=block, compact=True, parallel=parallel
        )
        return np.reshape(found, (len(first), len(second)))

    return timed(distances)


def aeon_dtw(first, second):
    from aeon.distances import dtw_pairwise_distance

    a, b = ([np.ascontiguousarray(each.T) for each in group] for group in (first, second))
    return timed(
        lambda: np.sqrt(dtw_pairwise_distance(a, b)),
        warm_up=lambda: dtw_pairwise_distance(a[:2], b),
    )


def tslearn_dtw(first, second):
    from tslearn.metrics import cdist_dtw

    return timed(lambda: cdist_dtw(first, second), warm_up=lambda: cdist_dtw(first[:2], second[:2]))


def run(section):
    count = section.size(200, 10)
    digits = spoken_digits()
    chosen = np.random.default_rng(0).choice(len(digits), (2, count), replace=False)
    first, second = ([digits[number].astype(np.float64) for number in group] for group in chosen)
    fifth = first[: count // 5]
    timings = {
        "graphsom": [ours(graphsom_dtw, first, second, threads=n) for n in (1, 2)],
        "dtaidistance": [peer(dtaidistance_dtw, first, second, n > 1, threads=n) for n in (1, 2)],
        "aeon": [peer(aeon_dtw, fifth, second)],
        "tslearn": [peer(tslearn_dtw, first, second)],
    }

    expected = timings["dtaidistance"][0].result
    speeds = {}
    for name, by_threads in timings.items():
        rows = len(by_threads[0].result)
        for timing in by_threads:
            close = np.allclose(timing.result, expected[:rows], rtol=1e-5, atol=0)
            section.agree(close, f"the distances of {name} and dtaidistance")
        cells = sum(map(len, first[:rows])) * sum(map(len, second))
        speeds[name] = [cells / timing.seconds / 1e6 for timing in by_threads]

    section.table(
        ("million cells a second", "one thread", "two threads"),
        [(name, *map(figure, speed), "")[:3] for name, speed in speeds.items()],
    )
    section.text("All the distances agree with dtaidistance's to 1 part in 100,000.")
    one, two = speeds["graphsom"]
    section.at_least("speed against dtaidistance", one / speeds["dtaidistance"][0], 4)
    section.at_least("two threads against one", two / one, 1.7)
