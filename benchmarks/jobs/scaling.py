"""Ten times the input.

How much longer a default fit takes when one size of its input grows tenfold, on one thread. The
log has 10,000 frames, in which every sensor mixes ten slow signals, with noise, about four modes of
operation. The table has 10,000 rows of four numbers and a category. The regressor learns the first
cepstrum of speech frames from the other nine.
"""

import numpy as np

from benchmarks.measure import ours, timed
from benchmarks.section import DATA, seconds

ORDER = 77


def log(n_frames, n_sensors):
    from scipy.signal import lfilter

    random = np.random.default_rng(0)
    signals = lfilter([0.3], [1, -0.95], random.normal(size=(n_frames, 10)), axis=0)
    signals += 3 * random.normal(size=(4, 10))[np.arange(n_frames) * 12 // n_frames % 4]
    return signals @ random.normal(size=(10, n_sensors)) + random.normal(size=(n_frames, n_sensors))


def detector(n_rows, n_sensors):
    import graphsom as gs

    return gs.AnomalyDetector(), log(n_rows, n_sensors)


def finder(n_rows, n_sensors):
    import graphsom as gs

    return gs.StateFinder(), log(n_rows, n_sensors)


def categories(n_rows, n_categories):
    import pandas as pd

    import graphsom as gs

    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(n_rows, 4)), columns=[*"abcd"])
    table["shop"] = [f"shop {n}" for n in random.integers(n_categories, size=n_rows)]
    return gs.SOM(layers={"numbers": [*"abcd"], "shop": ["shop"]}), table


def regressor(_, n_rows):
    import pandas as pd

    import graphsom as gs

    tables = [pd.read_parquet(DATA / name / "cepstra.parquet") for name in ("fsdd", "phones")]
    frames = np.concatenate([table.filter(regex=r"^c\d+$") for table in tables])
    frames = np.random.default_rng(0).permutation(frames)[:n_rows]
    return gs.SOMRegressor(), frames[:, 1:], frames[:, 0]


def both_times(job, n_rows, size, budget):
    def fit(model, *data):
        return timed(lambda: model.fit(*data), budget).seconds

    return fit(*job(n_rows, size)), fit(*job(n_rows, 10 * size))


def run(section):
    n_rows, table = section.size(10_000, 600), []
    for name, job, size, goal in (
        ("sensors of `AnomalyDetector`", detector, section.size(100, 2), 15),
        ("sensors of `StateFinder`", finder, section.size(100, 2), 15),
        ("categories of `SOM`", categories, section.size(300, 3), 12),
        ("rows of `SOMRegressor`", regressor, section.size(30_000, 100), 12),
    ):
        small, large = ours(both_times, job, n_rows, size, section.size(1, 0))
        table.append((name, f"{size:,}", seconds(small), seconds(large)))
        section.at_most(name, large / small, goal)
    section.table(("what grows", "from", "time", "with ten times as many"), table)
