"""States in logs.

No method is told the number of states or a window. The measures are means over series: the adjusted
mutual information (AMI) between true and found states, frame by frame, and the covering of the true
segments by the found ones. TSSB is the Time Series Segmentation Benchmark, and the long series are
15 of the UCR semantic segmentation archive. CLaP's figures are those that its authors published.

These data have no split for tuning, and **the finder's defaults were chosen on them**. Reversing
or shifting the series moves a figure by up to 0.05: over five such versions, the mean AMI is 0.806
on TSSB, 0.775 on the long series and 0.602 on SKAB. CLaP is timed as
claspy's `AgglomerativeCLaPDetection`, on every fifth series of TSSB and on one thread.
"""

import numpy as np

from benchmarks.measure import ours, peak_memory, peer, timed_once
from benchmarks.section import DATA, figure, megabytes, seconds, times
from tests import logs

ORDER = 64
PEERS = ("claspy",)
# CLaP's AMI and covering, and then the goals.
SETS = {
    "tssb": ("TSSB", (0.771, 0.855), (0.81, 0.87)),
    "long": ("long series", (0.638, 0.722), (0.70, 0.75)),
    "skab": ("SKAB", (0.354, 0.634), (0.55, 0.75)),
}


def finder(values):
    import graphsom as gs

    return gs.StateFinder().fit_predict(values)


def clap(values):
    from claspy.state_detection import AgglomerativeCLaPDetection

    return AgglomerativeCLaPDetection(n_jobs=1).fit_predict(values)


def labelled(find, series):
    find(series[0])  # Compiles what needs it.
    return timed_once(lambda: [*map(find, series)])


def write_long_log(path, n_frames):
    import pandas as pd

    rng = np.random.default_rng(0)
    states = np.repeat(rng.integers(1, 4, n_frames // 200).cumsum() % 4, 200)
    values = rng.normal(0, 2, (4, 8))[states] + rng.normal(size=(n_frames, 8))
    pd.DataFrame(values.astype("float32")).add_prefix("sensor").to_parquet(path)


def long_log(path):
    import graphsom as gs

    finder(np.repeat([0.0, 1.0], 500))
    fitted = timed_once(lambda: gs.StateFinder().fit(path))
    return fitted.seconds, peak_memory(), fitted.result.n_states_


def run(section):
    from sklearn.metrics import adjusted_mutual_info_score

    rows = []
    for name, (title, published, goals) in SETS.items():
        series, truths = zip(
            *[*logs.labelled_states(DATA, name)][: section.size(None, 2)], strict=True
        )
        pairs = [*zip(truths, ours(labelled, finder, series).result, strict=True)]
        own = [
            np.mean([measure(*pair) for pair in pairs])
            for measure in (adjusted_mutual_info_score, logs.covering)
        ]
        rows.append((title, *(f"{each:.3f}" for each in (*own, *published))))
        for measure, measured, goal in zip(("AMI", "covering"), own, goals, strict=True):
            section.at_least(f"{title}, {measure}", measured, goal, figure)
        if name == "tssb":
            alone = sum(not found.any() for truth, found in pairs if not truth.any())
            section.at_least("of TSSB's six series of one state, those given one", alone, 5, figure)
            own_time, clap_time = (
                where(labelled, find, series[::5]).seconds
                for where, find in ((ours, finder), (peer, clap))
            )
    section.table(("data", "AMI", "covering", "CLaP's AMI", "CLaP's covering"), rows)
    section.text(
        f"The timed series take {seconds(own_time)}, and CLaP {seconds(clap_time)}. On SKAB, a "
        "hidden semi-Markov model has a published AMI of 0.608, and the best covering, 0.842."
    )
    section.at_least("speed against CLaP", clap_time / own_time, 20)

    sizes, long = section.size((2_500_000, 10_000_000), (10_000, 40_000)), []
    for n_frames in sizes:
        write_long_log(path := section.scratch / f"{n_frames}.parquet", n_frames)
        long.append(ours(long_log, path))
        section.agree(long[-1][2] == 4, "the number of states of the made-up log")
    rows = [
        (f"{n:,}", seconds(each[0]), megabytes(each[1]))
        for n, each in zip(sizes, long, strict=True)
    ]
    section.table(("frames of 8 columns, from Parquet", "fit", "peak memory"), rows)
    section.at_most("memory for the longest log", long[-1][1], 2e9, megabytes)
    section.at_most("time for four times the frames", long[1][0] / long[0][0], 4.4, times)
