"""``graphsom assign``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from graphsom.cli import options as opt
from graphsom.cli.app import app, example
from graphsom.cli.inputs import CUTTING, reads, report_reading
from graphsom.cli.output import remark
from graphsom.errors import InputError


@app.command(epilog=example("graphsom assign speech new.parquet --out paths.parquet"))
@reads(*CUTTING)
def assign(
    reading: dict[str, Any],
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
    scheduler: opt.Scheduler = None,
) -> None:
    """Write the node of each row, or the path of each sequence, on a saved map.

    The data is read as the training data was, unless an option says otherwise. A row with no
    value at all has the node -1.
    """
    import graphsom as gs
    from graphsom.engine.cluster import connect
    from graphsom.engine.folders import parts_folder
    from graphsom.io.writing import write_tables
    from graphsom.map.assignment import assignment_tables

    opt.check_destination(out, data)
    with gs.open_store(store) as opened:
        model = opened.load(name)
    som = getattr(model, "map_", model)
    if not isinstance(som, gs.Map):
        kind, command = {
            "AnomalyDetector": ("detector", "detect"),
            "StateFinder": ("state finder", "segment"),
        }.get(type(model).__name__, ("classifier", "classify"))
        raise InputError(f"{name!r} is a {kind} and has no one map; use 'graphsom {command}'")
    with connect(scheduler):
        report_reading(rows := som.read(data, **reading), chose_columns=False)
        prepared = som.codebook.prepare(rows)
        tables = assignment_tables(prepared, som.codebook, som.edges, som.positions, som.clusters)
        if getattr(model, "values_", None) is not None:
            shared = model.interpolation(), getattr(model, "classes_", None)
            tables = tables.zip(prepared.blocks).map(_with_interpolation, *shared)
        elif isinstance(model, gs.SOMClassifier):
            tables = tables.map(_with_prediction, model.node_classes)
        if out.suffix:
            write_tables(tables.stream(), out)
        else:
            with parts_folder(out) as write:
                write(tables)
    remark(f"Wrote {prepared.n_rows:,} rows to {out}")


def _with_interpolation(part: tuple[Any, Any], interpolation: Any, classes: Any) -> Any:
    import pyarrow as pa

    table, answers = part[0], interpolation.of(part[1])
    predicted = answers[:, 0] if classes is None else classes[answers.argmax(axis=1)]
    return table.append_column("predicted", pa.array(predicted, mask=table["node"].to_numpy() < 0))


def _with_prediction(table: Any, node_classes: Any) -> Any:
    import pyarrow as pa

    nodes = table["node"].to_numpy()
    return table.append_column("predicted", pa.array(node_classes[nodes], mask=nodes < 0))
