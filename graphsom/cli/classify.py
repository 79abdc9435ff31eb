"""``graphsom fit classifier`` and ``graphsom classify``."""

from enum import StrEnum
from typing import Annotated, Any

from typer import Option

from graphsom.cli import options as opt
from graphsom.cli.app import app, example, fit
from graphsom.cli.inputs import CUTTING, DESCRIBING, reads, report_reading
from graphsom.cli.output import print_record, print_table, remark
from graphsom.errors import InputError


class Method(StrEnum):
    """How sequences are recognized."""

    paths = "paths"
    templates = "templates"
    symbols = "symbols"


@fit.command(
    "classifier",
    epilog=example(
        "graphsom fit classifier words.csv --sequence take --order frame --label word --name words",
        "graphsom fit classifier recordings/ --label folder --name commands",
        "graphsom fit classifier days/ --label activity --method symbols --name activities",
    ),
)
@reads("columns", "metadata", "metadata_id", *CUTTING)
def fit_classifier(
    reading: dict[str, Any],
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
        Option(help="A map for each class; warping onto templates; or a label for each frame."),
    ] = Method.paths,
    shape: opt.Shape = None,
    templates: Annotated[
        int | None, Option(metavar="N", help="For --method templates: how many a class has (1).")
    ] = None,
    seed: opt.Seed = 0,
    scheduler: opt.Scheduler = None,
    style: opt.OutputFormat = opt.Format.table,
) -> None:
    """Train a classifier of sequences, from a table or from WAV files."""
    sides = opt.parse_shape(shape)
    if templates is not None and method is not Method.templates:
        raise InputError("--templates belongs to --method templates")
    if (pattern or sample_rate) and reading.keys() - DESCRIBING:
        raise InputError("--pattern and --sample-rate are for WAV files, which have no columns")
    import graphsom as gs
    from graphsom.engine.cluster import connect

    if method is Method.templates:
        som = None if sides is None else gs.TimeSOM(sides, random_state=seed)
        model = gs.TemplateClassifier(**opt.given(n_templates=templates), som=som)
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
    reading: dict[str, Any],
    name: opt.StoredName,
    data: opt.Data,
    out: opt.OutFile = None,
    store: opt.Store = opt.DEFAULT_STORE,
    scheduler: opt.Scheduler = None,
    style: opt.OutputFormat = opt.Format.table,
) -> None:
    """Label sequences with a saved classifier, or cut them into symbols with a saved decoder.

    The data is read as the training data was, unless an option says otherwise.
    If it has labels of its own, they are shown too, and the score.
    """
    if out:
        opt.check_destination(out, data)
    import pyarrow as pa

    import graphsom as gs
    from graphsom.engine.cluster import connect
    from graphsom.io.writing import write_tables
    from graphsom.recognition.base import SequenceEstimator

    with gs.open_store(store) as opened:
        model = opened.load(name)
    if not isinstance(model, SequenceEstimator):
        raise InputError(f"{name!r} is no classifier of sequences; use 'graphsom assign'")
    with connect(scheduler):
        sequences = model.read(data, **reading).kept()
        report_reading(sequences, chose_columns=False)
        describe = _symbols if isinstance(model, gs.SymbolDecoder) else _classes
        table = pa.table(describe(model, sequences))
    if out:
        write_tables([table], out)
        remark(f"Wrote {len(table):,} rows to {out}")
    else:
        print_table(table, style)


def _classes(model: Any, sequences: Any) -> dict[str, Any]:
    info = sequences.item_info()
    if hasattr(model, "predict_proba"):
        scores = model.predict_proba(sequences)
        best, score = scores.argmax(axis=1), {"probability": scores.max(axis=1)}
    else:
        scores = model.distances(sequences)
        best, score = scores.argmin(axis=1), {"distance": scores.min(axis=1)}
    columns = {"id": info.ids, "predicted": model.classes_[best], **score}
    if info.labels is not None:
        columns["label"] = info.labels
        _report_accuracy(info.labels.to_pylist(), model.classes_[best].tolist(), model.classes_)
    return columns


def _report_accuracy(labels: list[Any], predicted: list[Any], classes: Any) -> None:
    from graphsom.data.labels import label_text

    pairs = [
        (label_text(label), label_text(guess))
        for label, guess in zip(labels, predicted, strict=True)
        if label is not None
    ]
    if pairs:
        right = sum(label == guess for label, guess in pairs)
        remark(f"Right: {right:,} of {len(pairs):,} ({right / len(pairs):.1%})")
    if unseen := sorted({label for label, _ in pairs} - set(map(label_text, classes.tolist()))):
        listed = ", ".join(unseen[:10]) + ", ..." * (len(unseen) > 10)
        remark(f"Labels that were not in training, and so count as wrong: {listed}")


def _symbols(model: Any, sequences: Any) -> dict[str, Any]:
    from pandas import notna

    labels = sequences.frame_labels
    if labels is not None and any(notna(each).any() for each in labels):
        remark(f"Symbol error rate: {1 - model.score(sequences):.1%}")
    return {name: column.to_numpy() for name, column in model.segments(sequences).items()}
