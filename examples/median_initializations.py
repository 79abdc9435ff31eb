"""Fiannaca et al.'s comparison of three starts for a median map, with graphsom's default beside.

    python examples/median_initializations.py aligned.fasta.gz --metric p-distance
    python examples/median_initializations.py distances.csv --seeds 10 --side 6

It prints each start's final error and times, tests initGraph against the other two, and draws
the mean error by epoch.
"""

import argparse
import time

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import ttest_ind

import graphsom as gs

STARTS = ("graph", "sample", "vectorial")


def timed_fit(median, matrix):
    """Fit. The gaps between callbacks tell the time of the epochs from that of the start."""
    moments = []
    began = time.perf_counter()
    median.fit(matrix, callback=lambda epoch: moments.append(time.perf_counter()))
    total = time.perf_counter() - began
    learning = np.mean(np.diff(moments)) * len(moments)
    return {
        "error": median.history_[-1],
        "distinct medians": len(set(median.medians_)),
        "seconds in epochs": learning,
        "other seconds": total - learning,
        "history": median.history_,
    }


def compare(matrix, side, seeds):
    """A row for each fit. The default has nothing random in it, so it runs once."""
    paper = {"update": "plain", "sigma": (max(side / 4, 1), 1), "epochs": 20}
    fits = [
        (init, gs.MedianSOM((side, side), init=init, random_state=seed, **paper))
        for init in STARTS
        for seed in range(seeds)
    ]
    fits.append(("default", gs.MedianSOM((side, side))))
    for _, median in fits[::seeds]:  # Compile and load before anything is timed.
        median.fit(matrix[:20])
    return pd.DataFrame({"start": name, **timed_fit(median, matrix)} for name, median in fits)


def t_tests(runs):
    """Welch's test of initGraph's final errors against those of each other start."""
    errors = runs.groupby("start")["error"]
    tests = {
        other: ttest_ind(errors.get_group("graph"), errors.get_group(other), equal_var=False)
        for other in STARTS[1:]
    }
    return pd.DataFrame(
        [{"graph against": other, "t": t.statistic, "p": t.pvalue} for other, t in tests.items()]
    )


def draw(runs, path):
    """The mean error by epoch, with a band of two standard errors."""
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for name, histories in runs.groupby("start", sort=False)["history"]:
        errors = np.stack(histories)
        epochs, mean = np.arange(1, errors.shape[1] + 1), errors.mean(axis=0)
        band = 2 * errors.std(axis=0) / np.sqrt(len(errors))
        axes.plot(epochs, mean, marker=".", label=name)
        axes.fill_between(epochs, mean - band, mean + band, alpha=0.2)
    axes.set(xlabel="median epoch", ylabel="quantization error", xticks=[1, 5, 10, 15, 20])
    axes.set_ylim(bottom=0)
    axes.legend()
    figure.savefig(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", help="a matrix of dissimilarities, or items for --metric")
    parser.add_argument("--metric", help="such as p-distance, for aligned sequences")
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--side", type=int, default=20, help="of the square lattice")
    parser.add_argument("--figure", default="median_initializations.png")
    arguments = parser.parse_args()
    if arguments.metric:
        matrix = gs.item_distances(arguments.data, arguments.metric).kept()
    else:
        matrix = gs.read_dissimilarities(arguments.data)

    runs = compare(matrix, arguments.side, arguments.seeds)
    by_start = runs.drop(columns="history").groupby("start", sort=False)
    summary = by_start.mean()
    summary.insert(1, "deviation", by_start["error"].std())
    print(summary.to_string(float_format="{:.4g}".format, na_rep=""), end="\n\n")
    print(t_tests(runs).to_string(index=False, float_format="{:.3g}".format))
    draw(runs, arguments.figure)


if __name__ == "__main__":
    main()
