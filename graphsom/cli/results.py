"""What each kind of saved model says about new data, as a table. Scores are remarks."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

import graphsom as gs
from graphsom.cli.output import counted, remark
from graphsom.data.dataset import Block, Data, RowInfo
from graphsom.data.labels import accuracy, is_labelled, label_text
from graphsom.engine.folders import parts_folder
from graphsom.errors import listed
from graphsom.io.writing import write_tables
from graphsom.map.assignment import assignment_tables


def write_assignments(
    som: gs.Map, predictor: gs.SOMClassifier | gs.SOMRegressor | None, data: Data, out: Path
) -> None:
    """Write the table of `Map.assign` partition by partition, with any predictions."""
    prepared = som.codebook.prepare(data)
    tables = assignment_tables(prepared, som.codebook, som.edges, som.positions, som.clusters)
    if predictor is not None:
        tables = tables.zip(prepared.blocks).starmap(_with_predictions, predictor)
    if out.suffix:
        write_tables(tables.stream(), out)
    else:
        with parts_folder(out) as write:
            write(tables)
    remark(f"Wrote {prepared.n_rows:,} rows to {out}")


def _with_predictions(
    table: pa.Table, block: Block, model: gs.SOMClassifier | gs.SOMRegressor
) -> pa.Table:
    nodes = table["node"].to_numpy()
    if isinstance(model, gs.SOMRegressor):
        predicted = model.interpolation().of(block)[:, 0]
    elif model.values_ is None:
        predicted = model.node_classes[nodes]
    else:
        predicted = model.classes_[model.interpolation().of(block).argmax(axis=1)]
    return table.append_column("predicted", pa.array(predicted, mask=nodes < 0))


def _classes(
    model: gs.SOMClassifier | gs.PathClassifier | gs.TemplateClassifier | gs.SymbolDecoder,
    data: gs.Sequences,
) -> pa.Table | pd.DataFrame:
    if isinstance(model, gs.SOMClassifier):
        info = _row_info(model.map_, data)
    else:
        data, info = data.kept(), data.item_info()
    if isinstance(model, gs.SymbolDecoder):
        if any(pd.notna(labels).any() for labels in data.frame_labels or ()):
            remark(f"Symbol error rate: {1 - model.score(data):.1%}")
        return model.segments(data)
    if hasattr(model, "predict_proba"):
        scores = np.asarray(model.predict_proba(data))
        best, score = scores.argmax(axis=1), {"probability": scores.max(axis=1)}
    else:
        scores = model.distances(data)
        best, score = scores.argmin(axis=1), {"distance": scores.min(axis=1)}
    if _has_labels(info):
        _remark_accuracy(info.labels, model.classes_[best], model.classes_)
    return _predictions(info, predicted=model.classes_[best], **score)


def _remark_accuracy(labels: pa.Array, predicted: np.ndarray, classes: np.ndarray) -> None:
    share, given = accuracy(predicted, labels), labels.filter(is_labelled(labels))
    remark(f"Right: {round(share * len(given)):,} of {len(given):,} ({share:.1%})")
    names = {*map(label_text, given.unique().to_pylist())}
    if unseen := sorted(names - {*map(label_text, classes.tolist())}):
        remark(f"Labels that were not in training, and so count as wrong: {listed(unseen, 10)}")


def _has_labels(info: RowInfo) -> bool:
    return info.labels is not None and info.labels.is_null(nan_is_null=True).false_count > 0


def _numbers(model: gs.SOMRegressor, data: Data) -> pa.Table:
    info = _row_info(model.map_, data)
    if _has_labels(info):
        remark(f"R²: {model.score(data):.3f}")
    return _predictions(info, predicted=np.asarray(model.predict(data)))


def _row_info(som: gs.Map, data: Data) -> RowInfo:
    """The id and the label of each row, frame or item that the map gives a node."""
    return RowInfo.concatenate(som.codebook.prepare(data).row_info().gather())


def _predictions(info: RowInfo, **columns: np.ndarray) -> pa.Table:
    labels = {} if info.labels is None else {"label": info.labels}
    return pa.table({"id": info.ids, **columns, **labels})


def _found(table: pd.DataFrame, noun: str) -> pd.DataFrame:
    remark(f"Found {counted(len(table), noun)}")
    return table


TABLES: dict[str, Callable[..., pa.Table | pd.DataFrame]] = {
    "classify": _classes,
    "predict": _numbers,
    "detect": lambda detector, log: _found(detector.alarms(log), "alarm"),
    "segment": lambda finder, log: _found(finder.segments(log), "segment"),
}
"""For each command that prints a table, the function that makes it from the model and the data."""
