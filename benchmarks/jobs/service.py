"""A detector in service.

The water works has nine sensors and a frame a minute for 97 days. The detector is trained on the
first 14, events and all. An alarm within 30 minutes of an event finds it, and any other is false,
unless its kind is `missing`. The series of TSB-AD are measured as [above](#anomalies-in-logs), but
every frame from an alarm's start to its stop counts as alarming. **The constants of adapting were
chosen on these data.** An adapting monitor is never more sensitive than its detector.

The times are on one thread, for ten sensors with a clock. A machine's frame is pushed as a dict,
and a fleet's frames of one second as a table. A watcher of a file is killed at random moments.
"""

import json
from pathlib import Path

import numpy as np

from benchmarks.jobs.anomalies import events_and_false_frames, tsb_series
from benchmarks.measure import ours, peak_memory, timed, timed_once
from benchmarks.section import DATA, figure, megabytes, percent, seconds
from tests import logs

ORDER = 63
PEERS = ()


def tsb_figures(count, adapt):
    import graphsom as gs

    found = []
    for _, end, values, labels in tsb_series(count):
        live = gs.Monitor(gs.AnomalyDetector().fit([values[:end]]), adapt=adapt)
        live.push(values[end:])
        live.finish()
        scores = np.zeros(len(values) - end)
        for alarm in live.alarms.itertuples():
            scores[alarm.start : alarm.stop + 1] = 2
        found.append(events_and_false_frames(scores, labels[end:]))
    return np.nanmean(found, axis=0)


def log_from(second, n_frames, seed=1):
    import pandas as pd

    times = pd.to_datetime(1.7e9 + second + np.arange(n_frames), unit="s")
    return logs.plant(n_frames, seed, n_spare=4).assign(at=times)


def monitor():
    import graphsom as gs

    return gs.Monitor(gs.AnomalyDetector().fit(gs.read_sequences(log_from(0, 8000, 0), order="at")))


def one_frame(n_frames):
    live, log = monitor(), log_from(0, 3000 + n_frames)
    live.push(log[:3000])
    frames = log[3000:].to_dict("records")
    return timed_once(lambda: [*map(live.push, frames)]).seconds / n_frames


def fleet(n_machines, n_seconds):
    """The time that one second of all machines takes, and the time to save them."""
    import graphsom as gs

    live, log = monitor(), log_from(0, 2000 + n_seconds)
    for machine in range(n_machines):
        live.push(log[:2000], machine)
    tables = [log.loc[[at] * n_machines].assign(unit=range(n_machines)) for at in log.index[2000:]]
    pushed = timed_once(lambda: [live.push(table, "unit") for table in tables])
    return pushed.seconds / n_seconds, timed_once(lambda: gs.open_store().save("a", live)).seconds


def long_run(n_frames):
    """The peak memory, the time to save and the alarms so far, after each tenth of the frames."""
    import graphsom as gs

    live, store, found, size = monitor(), gs.open_store(), [], n_frames // 100
    for part in range(100):
        log = log_from(part * size, size, part + 1)
        log.loc[::5000, "heat"] += 20
        live.push(log)
        if part % 10 == 9:
            saved = timed(lambda: store.save("a", live, replace=True))
            found.append((peak_memory(), saved.seconds, len(live.alarms)))
    return found


def kills(n_kills):
    """Whether the closed alarms are those of the whole log, each with one id; and their number."""
    import graphsom as gs
    from tests.cli.killing import watch_with_kills

    detector, log = monitor().detector, log_from(0, 150 * n_kills)
    log.loc[log.index % 1500 < 20, "heat"] += 20
    log.to_csv("all.csv", index=False)
    gs.open_store().save("pump", detector)
    watch_with_kills("all.csv", n_kills)
    events = [*map(json.loads, Path("events.jsonl").read_text().splitlines())]
    closed = {e["id"]: (e["start"], e["stop"], e["kind"]) for e in events if e["event"] == "close"}
    expected = [(str(a.start), str(a.stop), a.kind) for a in detector.alarms(log).itertuples()]
    return [*closed.values()] == expected and {e["id"] for e in events} == {*closed}, len(closed)


def run(section):
    rows = []
    for name, days, frames in (("fixed", None, None), ("adapting", "7D", 500)):
        water = ours(logs.water_works, DATA / "anomalies", days)
        found, wrong = ours(tsb_figures, section.size(None, 1), frames)
        of_water = f"{water.found} of {water.n_events}", figure(water.false_a_week)
        rows.append((name, *of_water, *map(percent, (water.in_alarm, found, wrong))))
    of_water = "water, 7 days: events found", "false alarms a week", "time in alarm"
    section.table(("monitor", *of_water, "TSB-AD, 500 frames: events found", "false frames"), rows)
    section.at_least("water, events found", water.found, 42, figure)
    section.at_most("water, false alarms a week", water.false_a_week, 1.5, figure)
    section.at_most("water, time in alarm", water.in_alarm, 0.04, percent)
    section.at_least("TSB-AD, events found", found, 0.8, percent)
    section.at_most("TSB-AD, false frames", wrong, 0.03, percent)

    section.at_most("push one frame", ours(one_frame, section.size(8192, 64)), 3e-4, seconds)
    n_machines, n_frames, n_kills = section.size((1000, 10**7, 200), (3, 10**5, 3))
    cores, saving = ours(fleet, n_machines, section.size(256, 4))
    section.at_most(f"cores for {n_machines:,} machines at a frame a second", cores, 1, figure)
    first, *_, last = ours(long_run, n_frames)
    is_same, n_alarms = ours(kills, n_kills)
    section.agree(is_same, "the alarms of a watcher that is killed")
    section.text(
        f"Saving the {n_machines:,} machines takes {seconds(saving)}. After {n_frames // 10:,} "
        f"frames of one, the peak memory is {megabytes(first[0])} and a save takes "
        f"{seconds(first[1])}; after {n_frames:,}, with {last[2]:,} alarms, they are "
        f"{megabytes(last[0])} and {seconds(last[1])}. Through {n_kills} kills, the {n_alarms} "
        "closed alarms are those of the whole log, and none has a second id."
    )
