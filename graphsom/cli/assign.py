"""``graphsom assign``."""

from pathlib import Path
from typing import Annotated

from typer import Option

from graphsom.cli import options as opt
from graphsom.cli.app import app, example
from graphsom.cli.output import remark
from graphsom.errors import InputError


@app.command(epilog=example("graphsom assign speech new.parquet --out paths.parquet"))
def assign(
    name: opt.StoredName,
    data: opt.Data,
    out: Annotated[
        Path,
        Option(
            metavar="FILE",
            help="A .parquet, .csv or .tsv file, or a new folder for workers to fill with Parquet.",
        ),
    ],
    store: opt.Store = opt.DEFAULT_STORE,
    sequence: opt.SequenceColumn = None,
    order: opt.OrderColumn = None,
    max_gap: opt.MaxGap = None,
    scheduler: opt.Scheduler = None,
) -> None:
    """Write the node of each row, or the path of each sequence, on a saved map.

    The data is read as the training data was, unless --sequence or --order says otherwise.
    """
    import graphsom as gs
    from graphsom.data.parts import parts_folder
    from graphsom.data.writing import write_tables
    from graphsom.engine.cluster import connect
    from graphsom.map.assignment import assignment_tables

    _check_destination(out, Path(data))
    with gs.open_store(store) as opened:
        model = opened.load(name)
    som = getattr(model, "map_", model)
    if not isinstance(som, gs.Map):
        raise InputError(f"{name!r} is a classifier and has no one map; use 'graphsom classify'")
    with connect(scheduler):
        rows = data
        if sequence or order or max_gap:
            rows = gs.read_sequences(data, sequence, order, som.transform.columns, max_gap=max_gap)
        elif isinstance(model, gs.TimeSOM):
            rows = som.transform.read_sequences(data)
        prepared = som.prepare(rows)
        tables = assignment_tables(som, prepared)
        if out.suffix:
            write_tables(tables.stream(), out)
        else:
            with parts_folder(out) as write:
                write(tables)
    remark(f"Wrote {prepared.n_rows:,} rows to {out}")


def _check_destination(out: Path, data: Path) -> None:
    if out.resolve().is_relative_to(data.resolve()) or out.match(str(data)):
        raise InputError(f"--out {out} would change the data itself; choose another place")
