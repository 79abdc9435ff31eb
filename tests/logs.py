"""Logs with known anomalies and states: the public ones, and a made-up plant.

The benchmarks' peers import this too, so it needs only NumPy, SciPy and pandas.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import graphsom as gs


def plant(n_frames, seed, n_spare=0):
    """A cycle, two columns that move together, noise, a constant, a coarse one, and spares."""
    rng = np.random.default_rng(seed)
    load = lfilter([0.3], [1, -0.95], rng.normal(size=n_frames))
    noise = rng.normal(size=(5 + n_spare, n_frames))
    columns = {
        "cycle": np.sin(np.arange(n_frames) / 9 + rng.uniform(0, 6)) + noise[0] / 20,
        "current": load + noise[1] / 20,
        "heat": 2 * load + noise[2] / 10,
        "flow": noise[3],
        "valve": np.full(n_frames, 3.0),
        "gauge": np.round(0.6 * noise[4]),
    }
    return pd.DataFrame(columns | {f"spare{n}": each for n, each in enumerate(noise[5:])})


def pump_runs(folder):
    """For each run of SKAB: its first 400 rows, a list of the rest, and one of their labels."""
    runs = pd.read_parquet(folder / "anomalies/skab.parquet").groupby("run")
    for _, run in runs:
        values = run.drop(columns=["run", "datetime", "anomaly"]).to_numpy(float)
        yield values[:400], [values[400:]], [run.anomaly.to_numpy()[400:]]


def plant_runs(folder):
    """The runs of the Tennessee Eastman plant, by name."""
    runs = pd.read_parquet(folder / "anomalies/tep.parquet").groupby("run")
    return {name: run.drop(columns=["run", "frame", "anomaly"]) for name, run in runs}


def plant_faults(folder):
    """That plant's training run, its 21 faulty runs, and their labels."""
    runs = {name: run.to_numpy(float) for name, run in plant_runs(folder).items()}
    faulty = [runs[f"fault{number:02}"] for number in range(1, 22)]
    return runs["train"], faulty, [np.arange(960) >= 160] * 21


def archive_series(folder):
    """For each series of the UCR anomaly archive: its normal part, the rest, and where in the
    rest the highest score must lie."""
    truths = pd.read_csv(folder / "anomalies/ucr_truth.csv", index_col="series")
    for name, series in pd.read_parquet(folder / "anomalies/ucr.parquet").groupby("series"):
        values, (end, first, last) = series.value.to_numpy(float), truths.loc[name]
        slack = max(100, last - first + 1)
        yield values[:end], values[end:], range(first - slack - end, last + slack + 1 - end)


def labelled_states(folder, name):
    """The values and the true states of each series of "tssb", "long" or "skab"."""
    if name == "skab":
        for _, run in pd.read_parquet(folder / "anomalies/skab.parquet").groupby("run"):
            values = run.drop(columns=["run", "datetime", "anomaly"])
            yield values.to_numpy(float), run.anomaly.to_numpy(int)
    else:
        for _, series in pd.read_parquet(folder / f"states/{name}.parquet").groupby("series"):
            yield series.value.to_numpy(float), pd.factorize(series.state)[0]


def covering(truth, found):
    """The best intersection over union of each true segment, averaged by their lengths."""
    true, own = (np.r_[0, np.flatnonzero(np.diff(each)) + 1, len(each)] for each in (truth, found))
    both = np.minimum.outer(true[1:], own[1:]) - np.maximum.outer(true[:-1], own[:-1])
    either = np.maximum.outer(true[1:], own[1:]) - np.minimum.outer(true[:-1], own[:-1])
    return np.diff(true) @ (both / either).max(axis=1) / len(truth)


class Service(NamedTuple):
    found: int
    n_events: int
    false_a_week: float
    in_alarm: float


def water_works(folder, adapt):
    """A monitor's record after training on 14 days. An alarm within 30 minutes finds an event."""
    log, first = pd.read_parquet(folder / "water.parquet"), 14 * 1440
    detector = gs.AnomalyDetector().fit(gs.read_sequences(log[:first], None, "time", [*log][1:-1]))
    (live := gs.Monitor(detector, adapt=adapt)).push(log := log[first:])
    live.finish()
    starts, stops = (log.time.searchsorted(live.alarms[end]) for end in ("start", "stop"))
    events = np.flatnonzero(np.diff(np.r_[0, log.event, 0])).reshape(-1, 2)
    hits = (starts[:, None] < events[:, 1] + 30) & (stops[:, None] >= events[:, 0] - 30)
    n_false = (~hits.any(axis=1) & (live.alarms.kind != "missing")).sum()
    in_alarm = np.zeros(len(log), bool)
    for start, stop in zip(starts, stops, strict=True):
        in_alarm[start : stop + 1] = True
    return Service(
        hits.any(axis=0).sum(), len(events), n_false * 10_080 / len(log), in_alarm.mean()
    )
