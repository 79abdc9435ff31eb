"""``graphsom fit detector`` and ``detect``; ``graphsom fit states`` and ``segment``."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

from typer import Option

from graphsom.cli import options as opt
from graphsom.cli.app import app, example, fit
from graphsom.cli.inputs import CUTTING, DESCRIBING, reads, report_reading
from graphsom.cli.output import print_record, print_table, remark
from graphsom.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from graphsom.data.sequences import Sequences
    from graphsom.monitoring.logs import LogEstimator
    from graphsom.store import Store

Model = TypeVar("Model", bound="LogEstimator")
Out = Annotated[
    Path | None, Option(metavar="FILE", help="Write to this .parquet, .csv or .tsv file.")
]
SaveAs = Annotated[
    str | None,
    opt.text_option("NAME", "Also save the model with these results, for Cypher.", "--save"),
]


@fit.command(
    "detector", epilog=example("graphsom fit detector normal.csv --order datetime --name pump")
)
@reads("columns", *DESCRIBING, *CUTTING)
def fit_detector(
    reading: dict[str, object],
    data: opt.Data,
    name: opt.NewName,
    store: opt.Store = opt.DEFAULT_STORE,
    replace: opt.Replace = False,
    max_delay: Annotated[
        int | None, opt.text_option("N", "Use only windows that wait for at most N frames.")
    ] = None,
    calibrate: Annotated[
        str | None, opt.text_option("DATA", "Set the alarm level from this other normal log.")
    ] = None,
    false_alarms: Annotated[
        float | None,
        opt.text_option("SHARE", "Its frames that may alarm (default 0.01)."),
    ] = None,
    scheduler: opt.Scheduler = None,
    style: opt.OutputFormat = opt.Format.table,
) -> None:
    """Learn what a log is like when all is well."""
    if false_alarms is not None and calibrate is None:
        raise InputError("--false-alarms needs --calibrate, with a normal log to count them in")
    import graphsom as gs
    from graphsom.engine.cluster import connect

    with gs.open_store(store) as opened, connect(scheduler):
        opened.check_name(name, replace)
        detector = gs.AnomalyDetector(max_delay=max_delay).fit(log := _training_log(data, reading))
        if calibrate is not None:
            report_reading(other := detector.read(calibrate, **reading), chose_columns=False)
            detector.calibrate(other, **opt.given(false_alarms=false_alarms))
        opened.save(name, detector, replace=replace)
    summary = {"name": name, "frames": log.n_rows, "views": list(detector.maps_)}
    print_record({**summary, "delay": detector.stream().delay}, style)


@app.command(
    epilog=example(
        "graphsom detect pump this-week.csv",
        "graphsom detect pump this-week.csv --out alarms.csv --save pump-week-12",
    )
)
@reads(*CUTTING)
def detect(
    reading: dict[str, object],
    name: opt.StoredName,
    data: opt.Data,
    out: Out = None,
    save: SaveAs = None,
    replace: opt.Replace = False,
    store: opt.Store = opt.DEFAULT_STORE,
    scheduler: opt.Scheduler = None,
    style: opt.OutputFormat = opt.Format.table,
) -> None:
    """List a log's alarms: when, how strong, of what kind, and which columns are to blame.

    The log is read as the training data was, unless an option says otherwise.
    """
    import graphsom as gs
    from graphsom.engine.cluster import connect

    with gs.open_store(store) as opened, connect(scheduler):
        detector = _load(opened, name, gs.AnomalyDetector, "detector")
        log = _new_log(detector, data, reading, out, opened, save, replace)
        alarms = detector.alarms(log)
        remark(f"Found {len(alarms):,} alarm" + "s" * (len(alarms) != 1))
        _deliver(alarms, out, style)
        if save is not None:
            opened.save(save, detector, data=log, replace=replace)


@fit.command("states", epilog=example("graphsom fit states log.csv --order datetime --name plant"))
@reads("columns", *DESCRIBING, *CUTTING)
def fit_states(
    reading: dict[str, object],
    data: opt.Data,
    name: opt.NewName,
    store: opt.Store = opt.DEFAULT_STORE,
    replace: opt.Replace = False,
    states: Annotated[
        int | None, opt.text_option("N", "How many there are. By default, as many as stand out.")
    ] = None,
    scheduler: opt.Scheduler = None,
    style: opt.OutputFormat = opt.Format.table,
) -> None:
    """Find the states of a system in its log, and say what sets each apart."""
    import graphsom as gs
    from graphsom.engine.cluster import connect

    with gs.open_store(store) as opened, connect(scheduler):
        opened.check_name(name, replace)
        finder = gs.StateFinder(states).fit(log := _training_log(data, reading))
        opened.save(name, finder, data=log, replace=replace)
    table = finder.states_[["share", "stays", "dwell_frames", "dwell_time", "traits"]]
    if table.dwell_time.dtype.kind == "m":
        seconds = table.dwell_time.dt.total_seconds()
        table = table.assign(dwell_time=seconds).rename(columns={"dwell_time": "dwell_seconds"})
    print_table(table, style)


@app.command(epilog=example("graphsom segment plant next-month.csv"))
@reads(*CUTTING)
def segment(
    reading: dict[str, object],
    name: opt.StoredName,
    data: opt.Data,
    out: Out = None,
    save: SaveAs = None,
    replace: opt.Replace = False,
    store: opt.Store = opt.DEFAULT_STORE,
    scheduler: opt.Scheduler = None,
    style: opt.OutputFormat = opt.Format.table,
) -> None:
    """List the start, stop and state of each stretch of a log.

    The log is read as the training data was, unless an option says otherwise.
    """
    import graphsom as gs
    from graphsom.engine.cluster import connect

    with gs.open_store(store) as opened, connect(scheduler):
        finder = _load(opened, name, gs.StateFinder, "states")
        log = _new_log(finder, data, reading, out, opened, save, replace)
        _deliver(finder.segments(log), out, style)
        if save is not None:
            opened.save(save, finder, data=log, replace=replace)


def _training_log(source: str, reading: dict[str, object]) -> Sequences:
    from graphsom.data.schema import Schema
    from graphsom.io.reading import read

    log: Sequences = read(source, Schema("sequences"), tell=False, **reading)  # type: ignore[arg-type]
    report_reading(log)
    return log


def _load(store: Store, name: str, kind: type[Model], command: str) -> Model:
    if not isinstance(model := store.load(name), kind):
        raise InputError(f"{name!r} is no {kind.__name__}; 'graphsom fit {command}' makes one")
    return model


def _new_log(
    model: LogEstimator,
    source: str,
    reading: dict[str, object],
    out: Path | None,
    store: Store,
    save: str | None,
    replace: bool,
) -> Sequences:
    """Read a log, once it is clear that the results have a place to go."""
    if out:
        opt.check_destination(out, source)
    if save is not None:
        store.check_name(save, replace)
    log: Sequences = model.read(source, **reading)
    report_reading(log, chose_columns=False)
    return log


def _deliver(table: pd.DataFrame, out: Path | None, style: opt.Format) -> None:
    import pyarrow as pa

    from graphsom.io.writing import write_tables

    if out:
        write_tables([pa.Table.from_pandas(table, preserve_index=False)], out)
        remark(f"Wrote {len(table):,} rows to {out}")
    elif len(table) or style is not opt.Format.table:
        print_table(table, style)
