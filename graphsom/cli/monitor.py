"""``graphsom fit detector`` and ``detect``; ``graphsom fit states`` and ``segment``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from typer import Context

from graphsom.cli import options as opt
from graphsom.cli.app import app, example, fit
from graphsom.cli.inputs import CUTTING, DESCRIBING, reads, report_reading
from graphsom.cli.kinds import load_for
from graphsom.cli.output import print_or_write, print_record, print_table, remark
from graphsom.errors import InputError

if TYPE_CHECKING:
    from graphsom.data.sequences import Sequences

_READ_AS_TRAINED = "The log is read as the training data was, unless an option says otherwise."


@fit.command(
    "detector", epilog=example("graphsom fit detector normal.csv --order datetime --name pump")
)
@reads("columns", *DESCRIBING, *CUTTING)
def fit_detector(
    reading: opt.Reading,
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


@fit.command("states", epilog=example("graphsom fit states log.csv --order datetime --name plant"))
@reads("columns", *DESCRIBING, *CUTTING)
def fit_states(
    reading: opt.Reading,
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


@app.command(
    "segment",
    help=f"List the start, stop and state of each stretch of a log.\n\n{_READ_AS_TRAINED}",
    epilog=example("graphsom segment plant next-month.csv"),
)
@app.command(
    "detect",
    help="List a log's alarms: when, how strong, of what kind, and which columns are to blame."
    f"\n\n{_READ_AS_TRAINED}",
    epilog=example(
        "graphsom detect pump this-week.csv",
        "graphsom detect pump this-week.csv --out alarms.csv --save pump-week-12",
    ),
)
@reads(*CUTTING)
def list_stretches(
    reading: opt.Reading,
    context: Context,
    name: opt.StoredName,
    data: opt.Data,
    out: opt.OutFile = None,
    save: Annotated[
        str | None,
        opt.text_option("NAME", "Also save the model with these results, for Cypher.", "--save"),
    ] = None,
    replace: opt.Replace = False,
    store: opt.Store = opt.DEFAULT_STORE,
    scheduler: opt.Scheduler = None,
    style: opt.OutputFormat = opt.Format.table,
) -> None:
    opt.check_destination(out, data)
    import graphsom as gs
    from graphsom.engine.cluster import connect

    command, noun = ("detect", "alarm") if context.info_name == "detect" else ("segment", "segment")
    with gs.open_store(store) as opened, connect(scheduler):
        model = load_for(command, opened, name)
        if save is not None:
            opened.check_name(save, replace)
        report_reading(log := model.read(data, **reading), chose_columns=False)
        found = model.alarms(log) if command == "detect" else model.segments(log)
        remark(f"Found {len(found):,} {noun}" + "s" * (len(found) != 1))
        if out or len(found) or style is not opt.Format.table:
            print_or_write(found, out, style)
        if save is not None:
            opened.save(save, model, data=log, replace=replace)


def _training_log(source: str, reading: opt.Reading) -> Sequences:
    from graphsom.data.schema import Schema
    from graphsom.io.reading import read

    log: Sequences = read(source, Schema("sequences"), by_row=False, tell=False, **reading)
    report_reading(log)
    return log
