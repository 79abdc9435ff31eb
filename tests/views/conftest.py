import os

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.spatial.distance import cdist

import graphsom as gs
from graphsom.cli.demo import machine_log
from tests.browser import CHROMIUM, LAPTOP, PHONE, Reader, chromium


@pytest.fixture(scope="module")
def readers():
    if not CHROMIUM and not os.environ.get("CI"):
        pytest.skip("needs chromium on the PATH")
    assert CHROMIUM
    with chromium() as browser:
        yield {"laptop": Reader(browser, LAPTOP), "phone": Reader(browser, PHONE)}


@pytest.fixture
def read(readers, tmp_path):
    """Save a model, open its report, and at the end see that the browser had no complaint."""
    used = []

    def read(model, data=None, name="map", device="laptop", **unsaved):
        """With the keywords of `gs.plot.report`, the page comes from that instead."""
        if unsaved:
            gs.plot.report(model, data, **unsaved).save(tmp_path / "report.html")
        else:
            with gs.open_store(tmp_path / "maps") as store:
                store.save(name, model, data, replace=True)
                gs.write_report(store, name, tmp_path / "report.html")
        used.append(readers[device])
        return readers[device].open(tmp_path / "report.html")

    yield read
    assert [reader.complaints for reader in used] == [[]] * len(used)


@pytest.fixture(scope="session")
def plants():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(300, 2)) * (30, 1), columns=["height", "width"])
    table["id"] = [f"plant {number}" for number in rng.permutation(300)]
    table["kind"] = np.where(table.height + rng.normal(0, 9, 300) > 0, "tall", "short")
    table["site"] = np.where(table.width > 0, "North (dry)", "South")
    table["mass"] = rng.uniform(1, 9, 300)
    table["seen"] = pd.Timestamp("2024-05-01 12:00")
    data = gs.read_vectors(table, ["height", "width"], label="kind", id="id")
    som = gs.SOM((4, 3), scale=True, lattice="hexagonal").fit(data)
    scaled = som.map_.transform.to_map_units(table[["height", "width"]].to_numpy())
    distances = cdist(scaled, som.map_.codebook.vectors)
    return som, data, table.assign(node=distances.argmin(axis=1), error=distances.min(axis=1))


@pytest.fixture(scope="session")
def weather():
    """Anomalies whose latitudes rise, and whose south-western cell is masked."""
    values = np.random.default_rng(0).normal(size=(60, 3, 4))
    values[:, 0, 0] = np.nan
    days = pd.date_range("2024-01-01", periods=60)
    grid = {"time": days, "lat": [10.0, 40.0, 70.0], "lon": [0.0, 5.0, 10.0, 15.0]}
    field = xr.DataArray(values, grid, name="wind", attrs={"units": "m/s"})
    return gs.SOM((2, 3)).fit(gs.read_vectors(field, area_weights=True)), field


@pytest.fixture(scope="session")
def walks():
    steps = np.random.default_rng(0).normal(size=(12, 40, 2))
    sequences = list(steps.cumsum(axis=1))
    return gs.TimeSOM((4, 4), time_epochs=0).fit(sequences), sequences


@pytest.fixture(scope="session")
def machine():
    """A state finder, a detector, and a log with too much current in the frames 400 to 479."""
    normal = machine_log("2025-03-03", 6, seed=0).drop(columns=["cycle", "phase"])
    log = machine_log("2025-03-04", 2, seed=1).drop(columns=["cycle", "phase"])
    training = gs.read_sequences(normal, order="time")
    detector = gs.AnomalyDetector(max_delay=50).fit(training).calibrate(log, false_alarms=0)
    detector.level_ *= 1.5
    log.loc[400:479, "current"] += 2.5
    return gs.StateFinder().fit(training), detector, log
