"""``watch`` runs a monitor as a service. ``accept``, ``mute``, ``learn`` and ``name`` teach one.

A monitor is saved before its events are printed, and with them in its ``notes``. After a kill those
are printed again, so an event may come twice, but none is lost and no id changes.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import graphsom as gs
from graphsom.cli import options as opt
from graphsom.cli.app import command
from graphsom.cli.options import OF_SEQUENCES, Job, option, takes
from graphsom.cli.output import as_arrow, print_json, remark
from graphsom.cli.reading import read_as_trained
from graphsom.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_Live = Annotated[str, Argument(metavar="NAME", help="A monitor, or the detector that it watches.")]


@command(
    "graphsom watch pump incoming/ --adapt 7D", "graphsom watch pump pump.csv --states plant --once"
)
@takes("location", "sequence", "order", "time_format")
def watch(
    job: Job,
    name: Annotated[str, Argument(metavar="NAME", help="A detector, or a monitor.")],
    source: Annotated[str, Argument(metavar="FILE|FOLDER|-", help="CSV or JSON lines.")],
    adapt: Annotated[str | None, option("TIME", "Follow a moving normal: 7D, or frames.")] = None,
    states: Annotated[str | None, option("FINDER", "Also tell each change of state.")] = None,
    once: Annotated[bool, Option("--once", help="Take what is new, and stop.")] = False,
    finish: Annotated[bool, Option("--finish", help="As --once, then close all alarms.")] = False,
    every: Annotated[float, Option(metavar="SECONDS", min=0, help="The pause between looks.")] = 1,
) -> None:
    """Follow a log, and print a JSON line for each alarm that opens, changes or closes.

    The monitor is kept in the store as NAME-live. It can be killed at any moment, and goes on
    where it stopped.
    """
    from graphsom.io.following import Cursor, follow_files, follow_input
    from graphsom.io.reading import with_keywords

    kept_as = _monitor_of(store := job.store, name)
    with store.lock(f"watch {kept_as}", f"another watcher is running as {kept_as!r}"):
        with store.lock(kept_as):
            live = _started(store, name, kept_as, states, adapt)
            saved = _save_and_print(store, kept_as, live)
        schema = with_keywords(live.schema, job.reading)
        if "tag" in schema.roles:
            raise InputError("watch needs a column for each sensor, and not a row with --tag")
        key = f"read {Path(source).absolute()}"
        cursors = {path: Cursor(*at) for path, at in live.notes.get(key, {}).items()}
        pause = None if once or finish else every
        portions = (
            follow_input(schema)
            if source == "-"
            else follow_files(Path(source), schema, cursors, pause)
        )
        for portion in chain(portions, [None] * finish):
            with store.lock(kept_as):
                if store.version(kept_as) != saved:  # Another command has taught it.
                    live = store.load(kept_as)
                for events in [live.finish()] if portion is None else map(live.push, portion):
                    _post(live, events)
                live.notes[key] = cursors
                saved = _save_and_print(store, kept_as, live)


@command("graphsom accept pump 17")
@takes("location", files=False)
def accept(
    job: Job, name: _Live, alarm: Annotated[int, Argument(metavar="ID", help="The alarm's id.")]
) -> None:
    """Make what an alarm saw normal for its machine. The watcher may keep running."""
    with _changed(job.store, name, "Monitor") as [live]:
        _post(live, live.accept(alarm))
    remark(f"Accepted alarm {alarm}")


@command("graphsom mute pump vibration")
@takes("location", files=False)
def mute(
    job: Job,
    name: _Live,
    sensor: Annotated[str, Argument(metavar="SENSOR", help="A column of the log.")],
    undo: Annotated[bool, Option("--undo", help="Watch the sensor again.")] = False,
) -> None:
    """Silence a sensor of a monitor. The watcher may keep running."""
    with _changed(job.store, name, "Monitor") as [live]:
        live.mute(sensor, undo)
    remark(f"Muted: {', '.join(live.muted) or 'nothing'}")


@command("graphsom learn pump summer.csv")
@takes("location", *OF_SEQUENCES)
def learn(job: Job, name: opt.StoredName, data: opt.Data) -> None:
    """Teach a detector, and its monitor if it has one, that this log is normal too."""
    with _changed(job.store, name, "AnomalyDetector", "Monitor") as models:
        log = read_as_trained(models[0], data, job)
        for model in models:
            model.partial_fit(log)


@command("graphsom name plant 0=idle 1=wash")
@takes("location", files=False)
def name_states(
    job: Job,
    name: Annotated[str, Argument(metavar="NAME", help="A state finder, or a monitor with one.")],
    names: Annotated[list[str], Argument(metavar="STATE=NAME...", help="Numbers and their names.")],
) -> None:
    """Give names to states, which then stand in events, queries and reports."""
    pairs = [each.partition("=")[::2] for each in names]
    with _changed(job.store, name, "StateFinder", "Monitor") as [model]:
        if (finder := getattr(model, "finder", model)) is None:
            raise InputError(f"the monitor {name!r} has no state finder")
        finder.name_states({int(key) if key.isdecimal() else key: text for key, text in pairs})


def _monitor_of(store: gs.Store, name: str) -> str:
    return name if store.info(name)["kind"] == "Monitor" else f"{name}-live"


def _started(
    store: gs.Store, name: str, kept_as: str, states: str | None, adapt: str | None
) -> gs.Monitor:
    """The saved monitor, or else a new one. It adapts only if this start asks for that."""
    if kept_as not in store:
        return gs.Monitor(store.load(name), store.load(states) if states else None, adapt)
    if not isinstance(live := store.load(kept_as), gs.Monitor):
        raise InputError(f"the name {kept_as!r} is taken by a model that is no monitor")
    if states and not live.finder:
        raise InputError(f"{kept_as!r} was started without --states; delete it to start anew")
    if name != kept_as and live.detector.scales_ != store.load(name).scales_:
        remark(f"warning: {name!r} has been fitted anew; to watch with that, delete {kept_as!r}")
    return live.set_params(adapt=adapt)


def _post(live: gs.Monitor, events: pd.DataFrame) -> None:
    """Put events among those that the watcher has yet to print."""
    live.notes["events"] = live.notes.get("events", []) + as_arrow(events).to_pylist()


def _save_and_print(store: gs.Store, name: str, live: gs.Monitor) -> str:
    """Save the monitor and print its events. This gives the version that is then in the store."""
    store.save(name, live, replace=True)
    if events := live.notes.pop("events", []):
        for event in events:
            print_json(event)
        sys.stdout.flush()
        store.save(name, live, replace=True)
    return store.version(name)


@contextmanager
def _changed(store: gs.Store, name: str, *kinds: str) -> Iterator[list[Any]]:
    """Load the model of a name and its monitor, if they are of these kinds, and save them again."""
    with store.lock(kept_as := _monitor_of(store, name)):
        saved = filter(store.__contains__, dict.fromkeys([name, kept_as]))
        models = {each: store.load(each) for each in saved if store.info(each)["kind"] in kinds}
        if not models:
            raise InputError(f"{name!r} is no {' or '.join(kinds)}, and none is watching it")
        yield [*models.values()]
        for each, model in models.items():
            store.update(each, model)
