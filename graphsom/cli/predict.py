"""``graphsom fit regressor`` and ``graphsom predict``, which serves a classifier of rows too."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from graphsom.cli import options as opt
from graphsom.cli.app import app, example, fit
from graphsom.cli.fit import fit_and_save
from graphsom.cli.inputs import OF_COLUMNS, column_settings, reads, report_reading
from graphsom.cli.output import print_or_write, remark, report_accuracy
from graphsom.errors import InputError


@fit.command(
    "regressor",
    epilog=example("graphsom fit regressor spectra.parquet --label ethanol --name ethanol"),
)
@reads("columns", "id", "weight", "metadata", "metadata_id", *OF_COLUMNS)
def fit_regressor(
    reading: dict[str, Any],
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


def map_of_rows(reading: dict[str, Any], shape: str | None, seed: int) -> Any:
    """The `SOM` of a regressor or a classifier. Its settings are taken out of ``reading``."""
    import graphsom as gs

    return gs.SOM(opt.parse_shape(shape), scale=True, random_state=seed, **column_settings(reading))


@app.command(epilog=example("graphsom predict ethanol new.parquet --out ethanol.csv"))
@reads()
def predict(
    reading: dict[str, Any],
    name: opt.StoredName,
    data: opt.Data,
    out: opt.OutFile = None,
    store: opt.Store = opt.DEFAULT_STORE,
    scheduler: opt.Scheduler = None,
    style: opt.OutputFormat = opt.Format.table,
) -> None:
    """Give each row its number or its class, from a saved regressor or classifier of rows.

    The data is read as the training data was, unless an option says otherwise.
    If it has labels of its own, they are shown too, and the score.
    """
    if out:
        opt.check_destination(out, data)
    import graphsom as gs

    with gs.open_store(store) as opened:
        model = opened.load(name)
    if not isinstance(model, gs.SOMRegressor | gs.SOMClassifier):
        raise InputError(f"{name!r} is a {type(model).__name__}, and predicts nothing of rows")
    predict_rows(model, data, reading, out, scheduler, style)


def predict_rows(
    model: Any,
    source: str,
    reading: dict[str, Any],
    out: Path | None,
    scheduler: str | None,
    style: opt.Format,
) -> None:
    """Print or write each row's prediction, and say how good they are if the data has labels."""
    import numpy as np
    import pyarrow as pa

    from graphsom.data.dataset import RowInfo
    from graphsom.engine.cluster import connect

    with connect(scheduler):
        report_reading(rows := model.read(source, **reading), chose_columns=False)
        info = RowInfo.concatenate(model.map_.codebook.prepare(rows).row_info().gather())
        columns = {"id": info.ids}
        has_labels = info.labels is not None and info.labels.null_count < len(info)
        if hasattr(model, "classes_"):
            shares = np.asarray(model.predict_proba(rows))
            columns |= {"predicted": model.classes_[shares.argmax(axis=1)]}
            columns |= {"probability": shares.max(axis=1)}
            if has_labels:
                report_accuracy(info.labels, columns["predicted"], model.classes_)
        else:
            columns["predicted"] = np.asarray(model.predict(rows))
            if has_labels:
                remark(f"R²: {model.score(rows):.3f}")
    print_or_write(pa.table(columns | opt.given(label=info.labels)), out, style)
