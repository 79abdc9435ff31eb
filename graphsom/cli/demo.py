"""``graphsom demo``: from the log of a made-up machine to its states, its fault and a report."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import graphsom as gs
from graphsom.cli.app import command
from graphsom.cli.options import option
from graphsom.cli.output import print_table, remark

if TYPE_CHECKING:
    import pandas as pd

# Each phase of the machine: its load, how hard its pressure pulses, and its mean length in frames.
_PHASES = {
    "idle": (0.1, 0, 260),
    "wash": (0.55, 1, 420),
    "drain": (0.35, 0, 200),
    "spin": (1, 0, 320),
}


@command("graphsom demo --out my-demo")
def demo(
    out: Annotated[Path, option("DIR", "The folder for its files.")] = Path("graphsom-demo"),
) -> None:
    """Find the states and a fault in a made-up machine's log, and write the report."""
    normal, today = machine_log("2025-03-03", 16, seed=0), machine_log("2025-03-04", 6, seed=1)
    # In one wash the current is too high, yet lower than in any spin, so no limit would catch it.
    fault = today.index[(today.cycle == 3) & (today.phase == "wash")][90:250]
    today.loc[fault, "current"] += 2.5
    out.mkdir(parents=True, exist_ok=True)
    for name, log in (("normal", normal), ("today", today)):
        log.drop(columns=["cycle", "phase"]).to_csv(out / f"{name}.csv", index=False)

    remark(f"Learning from {out / 'normal.csv'}, a washing machine's log without labels")
    training = gs.read_sequences(out / "normal.csv", order="time")
    finder, detector = gs.StateFinder().fit(training), gs.AnomalyDetector().fit(training)
    remark("Its states:")
    print_table(finder.states_[["share", "stays", "traits"]].round(2), "table")
    remark(f"The alarms in {out / 'today.csv'}:")
    alarms = detector.alarms(out / "today.csv").drop(columns="sequence")
    print_table(alarms.round({"score": 1}), "table")

    with gs.open_store(out / "maps") as store:
        store.save("states", finder, data=training, replace=True)
        store.save("faults", detector, data=out / "today.csv", replace=True)
        page = out / "report.html"
        gs.write_report(store, ["states", "faults"], page, out / "today.csv", values=True)
    remark(f"Saved both models in {out / 'maps'}. Open {page} in a browser")


def machine_log(day: str, n_cycles: int, seed: int) -> pd.DataFrame:
    """A log of four sensors, read every two seconds, with the true ``cycle`` and ``phase``."""
    import numpy as np
    import pandas as pd

    rng, stays = np.random.default_rng(seed), []
    for cycle in range(n_cycles):
        # Every third load is washed twice.
        for phase in ["idle", *["wash", "drain"] * (1 + (cycle % 3 == 1)), "spin"]:
            stays += [(cycle, phase)] * int(_PHASES[phase][2] * rng.uniform(0.8, 1.2))
    log = pd.DataFrame(stays, columns=["cycle", "phase"])
    load, pulse, _ = np.array([_PHASES[phase] for phase in log.phase]).T
    noise = rng.normal(size=(4, len(log)))
    sensors = {
        "speed": 1200 * load + 12 * noise[0],
        "current": 1 + 9 * load + 0.15 * noise[1],
        "pressure": 2 + pulse * (1 + 0.6 * np.sin(log.index / 4)) + 0.06 * noise[2],
        "flow": 14 * (log.phase == "drain") + 0.4 * noise[3],
    }
    log.insert(0, "time", pd.date_range(f"{day} 06:00", periods=len(log), freq="2s"))
    return log.assign(**sensors).round(dict.fromkeys(sensors, 2))
