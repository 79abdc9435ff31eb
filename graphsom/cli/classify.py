"""``graphsom fit classifier`` and ``graphsom classify``."""

from __future__ import annotations

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from typer import Option

from graphsom.cli import options as opt
from graphsom.cli.app import app, example, fit
from graphsom.cli.fit import fit_and_save
from graphsom.cli.inputs import CUTTING, DESCRIBING, OF_COLUMNS, reads, report_reading
from graphsom.cli.kinds import load_for
from graphsom.cli.output import print_or_write, print_record, remark
from graphsom.cli.predict import info_of_rows, map_of_rows
from graphsom.errors import InputError, listed

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    import pyarrow as pa

    from graphsom.data.dataset import Data, RowInfo
    from graphsom.data.sequences import Sequences
    from graphsom.recognition.base import SequenceClassifier
    from graphsom.recognition.som_classifier import SOMClassifier
    from graphsom.recognition.symbol_decoder import SymbolDecoder


class Method(StrEnum):
    """How sequences are recognized, or that the rows are independent."""

    paths = "paths"
    templates = "templates"
    symbols = "symbols"
    rows = "rows"


@fit.command(
    "classifier",
    epilog=example(
        "graphsom fit classifier words.csv --sequence take --order frame --label word --name words",
        "graphsom fit classifier recordings/ --label folder --name commands",
        "graphsom fit classifier days/ --label activity --method symbols --name activities",
        "graphsom fit classifier loans.csv --label repaid --method rows --name loans",
    ),
)
@reads("columns", "id", "weight", "metadata", "metadata_id", *CUTTING, *OF_COLUMNS)
def fit_classifier(
    reading: opt.Reading,
    data: opt.Data,
    name: opt.NewName,
    label: Annotated[
        str,
        Option(
            metavar="COLUMN",
            help="The column with the class. For files: 'folder', or a field of --pattern.",
        ),
    ],
    store: opt.Store = opt.DEFAULT_STORE,
    replace: opt.Replace = False,
    pattern: Annotated[
        str | None, Option(metavar="FIELDS", help="What WAV files' names hold: {word}_{speaker}.")
    ] = None,
    sample_rate: Annotated[
        int | None, Option(metavar="HZ", help="Resample WAV files to this rate.")
    ] = None,
    method: Annotated[
        Method,
        Option(
            help="A map for each class; warping onto templates; a label for each frame; "
            "or a map of a table's independent rows."
        ),
    ] = Method.paths,
    shape: opt.Shape = None,
    templates: Annotated[
        int | None, Option(metavar="N", help="For --method templates: how many a class has (1).")
    ] = None,
    label_weight: opt.LabelWeight = None,
    seed: opt.Seed = 0,
    scheduler: opt.Scheduler = None,
    style: opt.OutputFormat = opt.Format.table,
) -> None:
    """Train a classifier of sequences, from a table or from WAV files, or one of rows."""
    sides = opt.parse_shape(shape)
    if templates is not None and method is not Method.templates:
        raise InputError("--templates belongs to --method templates")
    if (pattern or sample_rate) and reading.keys() - DESCRIBING:
        raise InputError("--pattern and --sample-rate are for WAV files, which have no columns")
    of_rows = [
        *reading.keys() & {"id", "weight", *OF_COLUMNS},
        *opt.given(label_weight=label_weight),
    ]
    if of_rows and method is not Method.rows:
        raise InputError(f"{opt.flag(min(of_rows))} belongs to --method rows")
    import graphsom as gs
    from graphsom.engine.cluster import connect

    if method is Method.rows:
        if pattern or sample_rate or reading.keys() & CUTTING:
            raise InputError("--method rows takes independent rows, and no option of sequences")
        som = map_of_rows(reading, shape, seed)
        model = gs.SOMClassifier(som, label_weight=label_weight or 0.0, interpolate=True)
        reading["label"] = label
        fit_and_save(model, data, reading, name, store, replace, scheduler, style)
        return
    if method is Method.templates:
        time_som = None if sides is None else gs.TimeSOM(sides, random_state=seed)
        model = gs.TemplateClassifier(**opt.given(n_templates=templates), som=time_som)
    else:
        kind = gs.PathClassifier if method is Method.paths else gs.SymbolDecoder
        model = kind(sides, random_state=seed)
    with gs.open_store(store) as opened:
        opened.check_name(name, replace)
        with connect(scheduler):
            if pattern or sample_rate:
                sequences = gs.read_audio(
                    data, label=label, pattern=pattern, sample_rate=sample_rate, **reading
                )
            else:
                sequences = gs.read_sequences(data, label=label, **reading)
            report_reading(sequences)
            opened.save(name, model.fit(sequences), data=sequences, replace=replace)
    summary = {"name": name, "kind": type(model).__name__, "sequences": len(sequences)}
    print_record({**summary, "classes": model.classes_.tolist()}, style)


@app.command(
    epilog=example(
        "graphsom classify commands new-recordings/",
        "graphsom classify words new.csv --out labels.csv",
    )
)
@reads(*CUTTING)
def classify(
    reading: opt.Reading,
    name: opt.StoredName,
    data: opt.Data,
    out: opt.OutFile = None,
    store: opt.Store = opt.DEFAULT_STORE,
    scheduler: opt.Scheduler = None,
    style: opt.OutputFormat = opt.Format.table,
) -> None:
    """Label sequences or rows with a saved classifier, or cut sequences into symbols.

    The data is read as the training data was, unless an option says otherwise.
    If it has labels of its own, they are shown too, and the score.
    """
    opt.check_destination(out, data)
    import graphsom as gs
    from graphsom.engine.cluster import connect

    with gs.open_store(store) as opened:
        model = load_for("classify", opened, name)
    with connect(scheduler):
        report_reading(found := model.read(data, **reading), chose_columns=False)
        if isinstance(model, gs.SOMClassifier):
            table = _classes(model, found, info_of_rows(model.map_, found))
        elif isinstance(model, gs.SymbolDecoder):
            table = _symbols(model, found.kept())
        else:
            table = _classes(model, found.kept(), found.item_info())
    print_or_write(table, out, style)


def _classes(model: SOMClassifier | SequenceClassifier, data: Data, info: RowInfo) -> pa.Table:
    import numpy as np
    import pyarrow as pa

    if hasattr(model, "predict_proba"):
        scores = np.asarray(model.predict_proba(data))
        best, score = scores.argmax(axis=1), {"probability": scores.max(axis=1)}
    else:
        scores = model.distances(data)
        best, score = scores.argmin(axis=1), {"distance": scores.min(axis=1)}
    columns = {"id": info.ids, "predicted": model.classes_[best], **score}
    if info.labels is not None:
        columns["label"] = info.labels
        _report_accuracy(info.labels, model.classes_[best], model.classes_)
    return pa.table(columns)


def _report_accuracy(labels: pa.Array, predicted: np.ndarray, classes: np.ndarray) -> None:
    from graphsom.data.labels import label_text

    known = ~labels.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
    given, guessed = labels.filter(known).to_pylist(), predicted[known].tolist()
    pairs = [*zip(map(label_text, given), map(label_text, guessed), strict=True)]
    if pairs:
        right = sum(label == guess for label, guess in pairs)
        remark(f"Right: {right:,} of {len(pairs):,} ({right / len(pairs):.1%})")
    if unseen := sorted({label for label, _ in pairs} - set(map(label_text, classes.tolist()))):
        remark(f"Labels that were not in training, and so count as wrong: {listed(unseen, 10)}")


def _symbols(model: SymbolDecoder, sequences: Sequences) -> pd.DataFrame:
    import pandas as pd

    labels = sequences.frame_labels
    if labels is not None and any(pd.notna(each).any() for each in labels):
        remark(f"Symbol error rate: {1 - model.score(sequences):.1%}")
    return model.segments(sequences)
