"""``graphsom fit regressor`` and ``graphsom predict``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from typer import Option

from graphsom.cli import options as opt
from graphsom.cli.app import app, example, fit
from graphsom.cli.fit import fit_and_save
from graphsom.cli.inputs import OF_COLUMNS, column_settings, reads, report_reading
from graphsom.cli.kinds import load_for
from graphsom.cli.output import print_or_write, remark

if TYPE_CHECKING:
    from graphsom.data.dataset import Data, RowInfo
    from graphsom.map.map import Map
    from graphsom.training.som import SOM


@fit.command(
    "regressor",
    epilog=example("graphsom fit regressor spectra.parquet --label ethanol --name ethanol"),
)
@reads("columns", "id", "weight", "metadata", "metadata_id", *OF_COLUMNS)
def fit_regressor(
    reading: opt.Reading,
    data: opt.Data,
    name: opt.NewName,
    label: Annotated[str, Option(metavar="COLUMN", help="The column to predict.")],
    store: opt.Store = opt.DEFAULT_STORE,
    replace: opt.Replace = False,
    label_weight: opt.LabelWeight = None,
    shape: opt.Shape = None,
    seed: opt.Seed = 0,
    scheduler: opt.Scheduler = None,
    style: opt.OutputFormat = opt.Format.table,
) -> None:
    """Train a map of standardized rows that predicts a number."""
    import graphsom as gs

    model = gs.SOMRegressor(
        map_of_rows(reading, shape, seed), **opt.given(label_weight=label_weight)
    )
    fit_and_save(model, data, reading | {"label": label}, name, store, replace, scheduler, style)


def map_of_rows(reading: opt.Reading, shape: str | None, seed: int) -> SOM:
    """The `SOM` of a regressor or a classifier. Its settings are taken out of ``reading``."""
    import graphsom as gs

    return gs.SOM(opt.parse_shape(shape), scale=True, random_state=seed, **column_settings(reading))


@app.command(epilog=example("graphsom predict ethanol new.parquet --out ethanol.csv"))
@reads()
def predict(
    reading: opt.Reading,
    name: opt.StoredName,
    data: opt.Data,
    out: opt.OutFile = None,
    store: opt.Store = opt.DEFAULT_STORE,
    scheduler: opt.Scheduler = None,
    style: opt.OutputFormat = opt.Format.table,
) -> None:
    """Give each row its number, from a saved regressor.

    The data is read as the training data was, unless an option says otherwise.
    If it has labels of its own, they are shown too, and the score.
    """
    opt.check_destination(out, data)
    import numpy as np
    import pyarrow as pa

    import graphsom as gs
    from graphsom.engine.cluster import connect

    with gs.open_store(store) as opened:
        model = load_for("predict", opened, name)
    with connect(scheduler):
        report_reading(rows := model.read(data, **reading), chose_columns=False)
        info = info_of_rows(model.map_, rows)
        columns = {"id": info.ids, "predicted": np.asarray(model.predict(rows))}
        if info.labels is not None and info.labels.is_null(nan_is_null=True).false_count:
            remark(f"R²: {model.score(rows):.3f}")
    print_or_write(pa.table(columns | opt.given(label=info.labels)), out, style)


def info_of_rows(som: Map, data: Data) -> RowInfo:
    """The id and the label of each row, frame or item that the map gives a node."""
    from graphsom.data.dataset import RowInfo

    return RowInfo.concatenate(som.codebook.prepare(data).row_info().gather())
