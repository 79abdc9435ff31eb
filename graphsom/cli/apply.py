"""``assign``, ``classify``, ``predict``, ``detect`` and ``segment``: apply a saved model to data.

They differ only in their options, and in the table that `results` makes for each.
``scan`` is like ``detect``, with a detector that it fits on the data itself.
"""

from pathlib import Path
from typing import Annotated

import graphsom as gs
from graphsom.cli import options as opt
from graphsom.cli.app import app, example
from graphsom.cli.options import METADATA, OF_SEQUENCES, Job, option, takes
from graphsom.cli.output import counted, print_or_write, remark
from graphsom.cli.reading import read_as_trained, refuse_overwriting, report_reading
from graphsom.errors import InputError

_Save = Annotated[str | None, option("NAME", "Also save the model with these results, for Cypher.")]

# Any other model is for "classify" if it has classes, and otherwise for "assign".
_COMMAND_OF = {"AnomalyDetector": "detect", "StateFinder": "segment", "SOMRegressor": "predict"}


@app.command(epilog=example("graphsom assign speech new.parquet --out paths.parquet"))
@takes("store", "scheduler", *OF_SEQUENCES)
def assign(
    job: Job,
    name: opt.StoredName,
    data: opt.Data,
    out: Annotated[
        Path, option("FILE", "A .parquet, .csv or .tsv file, or a new folder to fill with Parquet.")
    ],
    fcs: Annotated[
        bool, option("", "Copy the FCS files to --out, with node and cluster as channels.", "--fcs")
    ] = False,
) -> None:
    """Write the best matching unit of each row, or the path of each sequence, on a saved map.

    The data is read as the training data was, unless an option says otherwise. A row with no
    value at all gets the node -1.
    """
    if not fcs:
        _apply("assign", job, name, data, out)
        return
    refuse_overwriting(data, out)
    with gs.open_store(job.store) as store:
        som = store.load_map(name)
    paths = gs.write_fcs(som.assign(read_as_trained(som, data, job)), data, out)
    remark(f"Wrote {counted(len(paths), 'file')} to {out}")


@app.command(
    epilog=example(
        "graphsom classify commands new-recordings/",
        "graphsom classify words new.csv --out labels.csv",
    )
)
@takes("store", "scheduler", "style", *OF_SEQUENCES)
def classify(job: Job, name: opt.StoredName, data: opt.Data, out: opt.OutFile = None) -> None:
    """Label sequences or rows with a saved classifier, or cut sequences into symbols.

    The data is read as the training data was, unless an option says otherwise.
    If it has labels of its own, they are shown too, with the accuracy.
    """
    _apply("classify", job, name, data, out)


@app.command(epilog=example("graphsom predict ethanol new.parquet --out ethanol.csv"))
@takes("store", "scheduler", "style")
def predict(job: Job, name: opt.StoredName, data: opt.Data, out: opt.OutFile = None) -> None:
    """Predict a number for each row with a saved regressor.

    The data is read as the training data was, unless an option says otherwise.
    If it has the true values, they are shown too, with R².
    """
    _apply("predict", job, name, data, out)


@app.command(
    epilog=example(
        "graphsom detect pump this-week.csv",
        "graphsom detect pump this-week.csv --out alarms.csv --save pump-week-12",
    )
)
@takes("replace", "store", "scheduler", "style", *OF_SEQUENCES)
def detect(
    job: Job, name: opt.StoredName, data: opt.Data, out: opt.OutFile = None, save: _Save = None
) -> None:
    """List a log's alarms: when, how strong, of what kind, and which columns caused them.

    The log is read as the training data was, unless an option says otherwise.
    """
    _apply("detect", job, name, data, out, save)


@app.command(
    epilog=example(
        "graphsom scan log.csv --order datetime", "graphsom scan fleet.parquet --sequence machine"
    )
)
@takes(
    "max_delay",
    "replace",
    "store",
    "scheduler",
    "style",
    "columns",
    "label",
    *METADATA,
    *OF_SEQUENCES,
)
def scan(job: Job, data: opt.Data, out: opt.OutFile = None, save: _Save = None) -> None:
    """List the anomalies of one log, with no training set.

    With several sequences, also say which is the oddest. The detector that --save keeps can then
    be applied to other logs.
    """
    refuse_overwriting(data, out)
    report_reading(log := gs.read_sequences(data, **job.reading))
    alarms = (detector := gs.AnomalyDetector(**job.settings)).scan(log)
    remark(f"Found {counted(len(alarms), 'alarm')}")
    if len(log) > 1 and (shares := detector.sequences_.share).any():
        remark(f"The oddest is {shares.index[0]}: {shares.iloc[0]:.1%} of its rows alarm")
    print_or_write(alarms, out, job.style)
    if save is not None:
        with gs.open_store(job.store) as store:
            store.save(save, detector, log, job.replace)


@app.command(epilog=example("graphsom segment plant next-month.csv"))
@takes("replace", "store", "scheduler", "style", *OF_SEQUENCES)
def segment(
    job: Job, name: opt.StoredName, data: opt.Data, out: opt.OutFile = None, save: _Save = None
) -> None:
    """Cut a log at its change points, and list the start, stop and state of each segment.

    The log is read as the training data was, unless an option says otherwise.
    """
    _apply("segment", job, name, data, out, save)


def _apply(
    command: str, job: Job, name: str, source: str, out: Path | None, save: str | None = None
) -> None:
    """Load a model, read the data as it was trained, and print or write the results."""
    from graphsom.cli import results

    refuse_overwriting(source, out)
    with gs.open_store(job.store) as store:
        info = store.info(name)
        kind = info["kind"]
        right = _COMMAND_OF.get(kind, "classify" if "classes" in info else "assign")
        if command != right and not (command == "assign" and info["maps"] == 1):
            raise InputError(
                f"'graphsom {command}' does not take the {kind} {name!r}; use 'graphsom {right}'"
            )
        if save is not None:
            store.check_name(save, job.replace)
        if command == "assign" and out:
            # The map alone loads without scikit-learn, and without the user's own functions.
            predictor = store.load(name) if kind in ("SOMClassifier", "SOMRegressor") else None
            som = store.load_map(name) if predictor is None else predictor.map_
            results.write_assignments(som, predictor, read_as_trained(som, source, job), out)
            return
        model = store.load(name)
        data = read_as_trained(model, source, job)
        print_or_write(results.TABLES[command](model, data), out, job.style)
        if save is not None:
            store.save(save, model, data, job.replace)
