"""Classifying real series.

Seven sets of the UCR archive with their official splits, on one thread and at the defaults. They
have 2 to 11 classes and 24 to 1,460 frames. aeon's MiniRocket needs equal lengths, and gets the
series stretched to the median length. A training time is the best of three. The defaults
were chosen on these seven, and 31 other sets had no part in that.
"""

import numpy as np
import pandas as pd

from benchmarks.jobs.classifiers import minirocket, path_classifier
from benchmarks.measure import ours, peer, timed_once
from benchmarks.section import DATA, percent, seconds, times

ORDER = 61
PEERS = ("aeon",)
LONG_OR_MANY_CLASSES = ("ACSF1", "OSULeaf", "PLAID", "PickupGestureWiimoteZ")


def read_sets(most):
    """For each set: the training series, their labels, the test series and theirs."""
    sets = {}
    for name, table in pd.read_parquet(DATA / "series" / "series.parquet").groupby("set"):
        sets[name] = []
        for split in ("train", "test"):
            series = [own for _, own in table[table.split == split].groupby("series", sort=False)]
            series = series[:: max(1, len(series) // most)]
            sets[name].append([own[["value"]].to_numpy() for own in series])
            sets[name].append(np.array([own.label.iloc[0] for own in series]))
    return sets


def read_unseen_sets(most):
    """The same for the 31 others, whose file has a row for each series."""
    sets = {}
    for (name, _), own in reversed(
        [*pd.read_parquet(DATA / "series" / "unseen.parquet").groupby(["set", "split"])]
    ):
        own = own[:: max(1, len(own) // most)]
        sets.setdefault(name, []).extend(
            [[v[:, None] for v in own["values"]], own.label.to_numpy()]
        )
    return sets


def report_unseen(section):
    found = ours(fit_and_score, path_classifier, read_unseen_sets(section.size(10_000, 25)), 1)
    table = pd.read_csv(DATA / "series" / "unseen.csv", index_col="name")
    own = pd.Series({name: round(right, 4) for name, (_, right) in found.items()})
    lead = own - table.MiniROCKET
    section.text(
        f"On the 31 others, `PathClassifier` has a mean of {own.mean():.1%}. The published means "
        f"are {table.MiniROCKET.mean():.1%} for MiniRocket and {table.HC2.mean():.1%} for "
        f"HIVE-COTE 2. Against MiniRocket it wins {sum(lead > 0)} sets and loses {sum(lead < 0)}, "
        f"the worst being {lead.idxmin()}, with {own[lead.idxmin()]:.0%}."
    )


def fit_and_score(fit, sets, rounds):
    """For each set, the seconds of training and the share right. The first round compiles."""
    results = {}
    for name, (training, labels, test, truth) in sets.items():
        fits = [timed_once(lambda x=training, y=labels: fit(x, y)) for _ in range(rounds)]
        results[name] = min(each.seconds for each in fits), np.mean(fits[0].result(test) == truth)
    return results


def run(section):
    sets, rounds = read_sets(section.size(10_000, 25)), section.size(3, 1)
    own = ours(fit_and_score, path_classifier, sets, rounds)
    theirs = peer(fit_and_score, minirocket, sets, rounds)
    rows, gaps = [], []
    for name in sets:
        (time, right), (their_time, their_right) = own[name], theirs[name]
        speeds = seconds(time), seconds(their_time), times(time / their_time)
        rows.append((name, f"{right:.1%}", f"{their_right:.1%}", *speeds))
        gaps.append(their_right - right)
    means = [np.mean([right for _, right in each.values()]) for each in (own, theirs)]
    rows.append(("mean", *(f"{mean:.1%}" for mean in means), "", "", ""))
    header = ("set", "PathClassifier", "MiniRocket", "training", "MiniRocket's", "ratio")
    section.table(header, rows)
    report_unseen(section)
    section.at_least("mean share right", means[0], 0.92, percent)
    section.at_most("widest gap below MiniRocket", max(gaps), 0.05, percent)
    for name in LONG_OR_MANY_CLASSES:
        section.at_most(f"training against MiniRocket, {name}", own[name][0] / theirs[name][0], 3)
