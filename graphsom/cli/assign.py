"""``graphsom assign``."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from graphsom.cli import options as opt
from graphsom.cli.app import app, example
from graphsom.cli.inputs import CUTTING, reads, report_reading
from graphsom.cli.kinds import require_command
from graphsom.cli.output import remark

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa

    from graphsom.data.dataset import Block, Dataset
    from graphsom.engine import Partitions
    from graphsom.recognition.interpolation import Interpolation
    from graphsom.recognition.som_classifier import SOMClassifier
    from graphsom.recognition.som_regressor import SOMRegressor


@app.command(epilog=example("graphsom assign speech new.parquet --out paths.parquet"))
@reads(*CUTTING)
def assign(
    reading: opt.Reading,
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
        info = opened.info(name)
        if info["maps"] != 1:
            require_command("assign", info)
        predictor = opened.load(name) if info["kind"] in ("SOMClassifier", "SOMRegressor") else None
        som = opened.load_map(name) if predictor is None else predictor.map_
    with connect(scheduler):
        report_reading(rows := som.read(data, **reading), chose_columns=False)
        prepared = som.codebook.prepare(rows)
        tables = assignment_tables(prepared, som.codebook, som.edges, som.positions, som.clusters)
        if predictor is not None:
            tables = _with_predictions(tables, prepared, predictor)
        if out.suffix:
            write_tables(tables.stream(), out)
        else:
            with parts_folder(out) as write:
                write(tables)
    remark(f"Wrote {prepared.n_rows:,} rows to {out}")


def _with_predictions(
    tables: Partitions[pa.Table], rows: Dataset, model: SOMClassifier | SOMRegressor
) -> Partitions[pa.Table]:
    from graphsom.recognition.som_classifier import SOMClassifier

    if not isinstance(model, SOMClassifier):
        return tables.zip(rows.blocks).map(_interpolated, model.interpolation(), None)
    if model.values_ is None:
        return tables.map(_looked_up, model.node_classes)
    return tables.zip(rows.blocks).map(_interpolated, model.interpolation(), model.classes_)


def _interpolated(
    part: tuple[pa.Table, Block], interpolation: Interpolation, classes: np.ndarray | None
) -> pa.Table:
    table, answers = part[0], interpolation.of(part[1])
    return _appended(table, answers[:, 0] if classes is None else classes[answers.argmax(axis=1)])


def _looked_up(table: pa.Table, node_classes: np.ndarray) -> pa.Table:
    return _appended(table, node_classes[table["node"].to_numpy()])


def _appended(table: pa.Table, predicted: np.ndarray) -> pa.Table:
    import pyarrow as pa

    return table.append_column("predicted", pa.array(predicted, mask=table["node"].to_numpy() < 0))
