"""Anomalies in logs.

Each method is trained on the normal part alone, and no measure uses point adjustment. On 94 series
of the UCR anomaly archive, a series is found if its highest score lies at its one anomaly. On the
34 runs of SKAB and the 21 faults of the Tennessee Eastman plant, the measure is the mean area under
the ROC curve; "caught" is the share of faulty frames above 99% of a normal run's.

The 88 series of TSB-AD are a part of its evaluation split that leans to faults of shape, so a mean
here is no leaderboard score. Each is trained on its first part and scored whole, by VUS-PR and by
the plain area under the precision curve. "Best published" is the best mean of six leading methods
on these same series. After the first part, an event is found if a frame within 20 of it alarms,
and the false frames are the share that alarm of those over 100 from any event. A scan has no
first part.

These data have no split for tuning, and **the detector's defaults were chosen on them**. So the
baselines get their best case too: each cell is the best of moving means over 1 to 64 frames of
their scores, and stumpy's is the best of four windows. The matrix profile joins the rest of a
series to its normal part, which is the same job, and four times as quick as joining the whole
series to itself. Times are on one thread.
"""

import runpy

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from benchmarks.measure import ours, peak_memory, peer, timed, timed_once
from benchmarks.section import DATA, figure, megabytes, percent, seconds, times
from tests import logs

ORDER = 62
PEERS = ("stumpy",)
SMOOTHING = (1, 4, 16, 64)


def detector(normal):
    import graphsom as gs

    fitted = gs.AnomalyDetector().fit([normal])
    return lambda log: fitted.novelty([log]).frames[0]


def detector_without_edges(normal):
    import graphsom as gs

    fitted = gs.AnomalyDetector().fit([normal])
    fitted.scales_["order 1"] = (0.0, 1e30)
    return lambda log: fitted.novelty([log]).frames[0]


def one_map(normal, by_edges=True):
    import graphsom as gs

    som = gs.TimeSOM(scale=True).fit([normal]).map_
    return lambda log: som.novelty([log]).frames[0] if by_edges else som.place([log]).errors


def nearest_node(normal):
    return one_map(normal, by_edges=False)


def nearest_neighbours(normal):
    from sklearn.neighbors import NearestNeighbors

    centre, spread = normal.mean(axis=0), normal.std(axis=0) + 1e-12
    index = NearestNeighbors().fit((normal - centre) / spread)
    return lambda log: index.kneighbors((log - centre) / spread)[0].mean(axis=1)


def hotelling(normal):
    from sklearn.covariance import EmpiricalCovariance

    spread = normal.std(axis=0) + 1e-12
    fitted = EmpiricalCovariance().fit(normal / spread)
    return lambda log: fitted.mahalanobis(log / spread)


def isolation_forest(normal):
    from sklearn.ensemble import IsolationForest

    forest = IsolationForest(random_state=0).fit(normal)
    return lambda log: -forest.score_samples(log)


def plant_figures(fit, widths):
    """The pump's AUC, the plant's, and the share of its faults caught, each at its best width."""
    from sklearn.metrics import roc_auc_score

    pump = [(truth, fit(normal)(run)) for normal, [run], [truth] in logs.pump_runs(DATA)]
    normal, faulty, truths = logs.plant_faults(DATA)
    score = fit(normal)
    usual, faults = score(logs.plant_runs(DATA)["normal"].to_numpy(float)), [*map(score, faulty)]
    found = []
    for width in widths:
        level = np.quantile(uniform_filter1d(usual, width), 0.99)
        smooth = uniform_filter1d(faults, width)
        of_pump = np.mean([roc_auc_score(truth, uniform_filter1d(s, width)) for truth, s in pump])
        of_plant = np.mean([*map(roc_auc_score, truths, smooth)])
        found.append((of_pump, of_plant, np.mean(smooth[:, 160:] > level)))
    return np.max(found, axis=0)


def own_alarms():
    """The shares above the detector's own level: of normal frames, and of the pump's faults."""
    normal = logs.plant_runs(DATA)["normal"].to_numpy(float)
    of_plant = detector(logs.plant_faults(DATA)[0])(normal) > 1
    pump = [(truth, detector(first)(run) > 1) for first, [run], [truth] in logs.pump_runs(DATA)]
    is_faulty, of_pump = np.hstack(pump)
    return of_plant.mean(), of_pump[~is_faulty].mean(), of_pump[is_faulty].mean()


def archive(fit, series):
    fit(series[0][0])(series[0][1])  # Compiles what needs it.
    return timed_once(lambda: np.mean([fit(a)(b).argmax() in place for a, b, place in series]))


def profiles(window, series):
    import stumpy

    def fit(normal):
        def score(rest):
            found = stumpy.stump(rest, window, normal, ignore_trivial=False)[:, 0].astype(float)
            return np.pad(found, (window // 2, 0))

        return score

    return archive(fit, series)


def wrong_orders(fit):
    """The AUC for steps that skip a stage of a cycle, and are as large as its usual steps."""
    from sklearn.metrics import roc_auc_score

    rng, usual = np.random.default_rng(0), [0, 1, 3, 2]

    def visit(levels):
        return np.repeat(levels, rng.integers(10, 40, len(levels)))

    def noisy(levels):
        return levels + rng.normal(0, 0.05, len(levels))

    score = fit(noisy(visit(usual * 100)))
    runs = [visit([*usual, 0, *middle, 2, *usual]) for middle in [[1, 3], []] * 50]
    return roc_auc_score([0, 1] * 50, [score(noisy(run)).max() for run in runs])


def events_and_false_frames(scores, labels):
    events = np.flatnonzero(np.diff(np.r_[0, labels, 0])).reshape(-1, 2)
    is_near, is_far = maximum_filter1d(scores > 1, 41), ~maximum_filter1d(labels, 201)
    found = [is_near[first:stop].any() for first, stop in events]
    return [np.mean(each) if len(each) else np.nan for each in (found, scores[is_far] > 1)]


def tsb_series(count):
    """The name, the end of training, the values and the labels of each series of TSB-AD."""
    import pandas as pd

    about = pd.read_csv(DATA / "anomalies/tsb_ad.csv", index_col="series")
    for part in "um":
        table = pd.read_parquet(DATA / f"anomalies/tsb_ad_{part}.parquet")
        for name, series in [*table.groupby("series", observed=True)][:count]:
            end, width = about.loc[name, ["train_end", "n_columns"]]
            values = series.drop(columns=["series", "anomaly"]).to_numpy(float)[:, :width]
            yield name, end, values, series.anomaly.to_numpy(bool)


def tsb_figures(count):
    """A row for each series of TSB-AD, with the published scores and ours."""
    import pandas as pd
    from sklearn.metrics import average_precision_score

    import graphsom as gs

    vus_pr = runpy.run_path(DATA / "anomalies/vus_pr.py")["vus_pr"]
    about, rows = pd.read_csv(DATA / "anomalies/tsb_ad.csv", index_col="series"), {}
    for name, end, values, labels in tsb_series(count):
        scores, scanner = detector(values[:end])(values), gs.AnomalyDetector()
        scanner.scan([values])
        rows[name] = [
            vus_pr(scores, labels, about.window[name]),
            average_precision_score(labels, scores),
            *events_and_false_frames(scores[end:], labels[end:]),
            *events_and_false_frames(scanner.scores_, labels),
        ]
    columns = ["vus", "area", "found", "wrong", "scan_found", "scan_wrong"]
    return about.join(pd.DataFrame.from_dict(rows, "index", columns=columns), how="inner")


def measure_tsb(section):
    table, rows = ours(tsb_figures, section.size(None, 2)), []
    parts = table.groupby("part").mean(numeric_only=True)
    for part, name, goal in (("U", "one column", 0.65), ("M", "many columns", 0.45)):
        own = parts.loc[part]
        best = own["TimeRCD_MAFT":"KMeansAD"]
        published = f"{best.max():.3f}, {best.idxmax()}"
        shares = map(percent, own[["found", "wrong", "scan_found", "scan_wrong"]])
        rows.append((name, f"{own.vus:.3f}", published, f"{own.area:.3f}", *shares))
        section.at_least(f"TSB-AD, {name}, VUS-PR", own.vus, goal, figure)
    alarms = "events found", "false frames", "scan: events found", "scan: false frames"
    section.table(("TSB-AD", "VUS-PR", "best published", "plain area", *alarms), rows)
    section.at_least("TSB-AD, events found", table.found.mean(), 0.82, percent)
    section.at_most("TSB-AD, false frames", table.wrong.mean(), 0.06, percent)
    section.at_least("scan of one column, events found", parts.scan_found["U"], 0.75, percent)
    section.at_most("scan of one column, false frames", parts.scan_wrong["U"], 0.01, percent)


def write_long_log(path, n_frames):
    import pyarrow as pa
    import pyarrow.parquet as pq

    parts = (logs.plant(n_frames // 10, seed, n_spare=2).astype("float32") for seed in range(10))
    first = pa.Table.from_pandas(next(parts))
    with pq.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for part in parts:
            writer.write_table(pa.Table.from_pandas(part))


def long_log(path):
    import graphsom as gs

    gs.AnomalyDetector().fit(logs.plant(1000, 0)).alarms(logs.plant(1000, 1) + 1)
    fitted = timed_once(lambda: gs.AnomalyDetector().fit(path))
    return fitted.seconds, timed_once(lambda: fitted.result.alarms(path)).seconds, peak_memory()


def frames_a_second():
    import graphsom as gs

    stream = gs.AnomalyDetector().fit(logs.plant(50_000, 0, n_spare=2)).stream()
    portions = np.split(logs.plant(50_000, 1, n_spare=2).to_numpy(), 50)
    return 50_000 / timed(lambda: [*map(stream.push, portions)]).seconds


def run(section):
    measure_tsb(section)
    series = sorted(logs.archive_series(DATA), key=lambda each: len(each[1]))[: section.size(94, 3)]
    own, without = (ours(archive, fit, series) for fit in (detector, detector_without_edges))
    rivals = {
        window: peer(profiles, window, series) for window in section.size((16, 32, 64, 128), (32,))
    }
    window, rival = max(rivals.items(), key=lambda each: each[1].result)
    methods = {
        "AnomalyDetector": (detector, [1], own.result),
        "the same, smoothed as the baselines are": (detector, SMOOTHING, None),
        "the same without its edges": (detector_without_edges, [1], without.result),
        "`Map.novelty` of one scaled `TimeSOM`": (one_map, SMOOTHING, None),
        "the distance to that map's nearest node": (nearest_node, SMOOTHING, None),
        "five nearest neighbours": (nearest_neighbours, SMOOTHING, None),
        "Hotelling's T²": (hotelling, SMOOTHING, None),
        "isolation forest": (isolation_forest, SMOOTHING, None),
    }
    found = {name: ours(plant_figures, fit, widths) for name, (fit, widths, _) in methods.items()}
    rows = [
        (name, "" if share is None else f"{share:.3f}", *(f"{x:.3f}" for x in found[name]))
        for name, (_, _, share) in methods.items()
    ]
    rows.append((f"stumpy, window {window}", f"{rival.result:.3f}", "", "", ""))
    section.table(("method", "UCR, found", "SKAB, AUC", "TEP, AUC", "TEP, caught"), rows)

    with_edges, nodes_alone = (
        ours(wrong_orders, fit) for fit in (detector, detector_without_edges)
    )
    of_plant, of_pump, of_pump_faults = ours(own_alarms)
    section.text(
        "None of these anomalies is a wrong order of usual states, so the edges add nothing there. "
        f"On made-up cycles that skip two stages, the AUC is {with_edges:.3f} with them and "
        f"{nodes_alone:.3f} without. At its own level the detector alarms on {percent(of_plant)} "
        f"of the plant's normal run. On the pump, whose temperatures drift, it learns from 400 "
        f"frames and then alarms on {percent(of_pump)} of the normal ones and "
        f"{percent(of_pump_faults)} of the faulty ones."
    )

    sizes, long = section.size((2_500_000, 10_000_000), (5000, 20_000)), []
    for n_frames in sizes:
        write_long_log(path := section.scratch / f"{n_frames}.parquet", n_frames)
        long.append(ours(long_log, path))
    rows = [
        (f"{n:,}", *map(seconds, each[:2]), megabytes(each[2]))
        for n, each in zip(sizes, long, strict=True)
    ]
    section.table(("frames of 8 columns, from Parquet", "fit", "alarms", "peak memory"), rows)

    quickest = min(each.seconds for each in rivals.values())
    section.text(
        f"The archive takes {seconds(own.seconds)}, and stumpy {seconds(quickest)} a window."
    )
    pump, plant, caught = found["AnomalyDetector"]
    section.at_least("UCR, share found", own.result, 0.85, figure)
    section.at_least("SKAB, AUC", pump, 0.85, figure)
    section.at_least("TEP, AUC", plant, 0.93, figure)
    section.at_least("TEP, caught at 1% false alarms", caught, 0.82, percent)
    section.at_most("TEP, false alarms at its own level", of_plant, 0.05, percent)
    section.at_least("speed on the archive against stumpy", quickest / own.seconds, 10)
    section.at_most("memory for the longest log", long[-1][2], 2e9, megabytes)
    section.at_most(
        "time for four times the frames", sum(long[1][:2]) / sum(long[0][:2]), 4.4, times
    )
    section.at_least(
        "frames a second in a stream, 1,000 at a time", ours(frames_a_second), 1e5, figure
    )
