"""``assign``, ``classify``, ``predict``, ``detect`` and ``segment``: apply a saved model to data.

They differ only in their options, and in the table that `results` makes for each.
``scan`` is like ``detect``, with a detector that it fits on the data itself.
"""

from pathlib import Path
from typing import Annotated, Any

import graphsom as gs
from graphsom.cli import options as opt
from graphsom.cli.app import command
from graphsom.cli.options import OF_LOGS, OF_SEQUENCES, Job, option, takes
from graphsom.cli.output import counted, print_or_write, remark
from graphsom.cli.reading import read_as_trained, refuse_overwriting, report_reading
from graphsom.errors import InputError

_Save = Annotated[str | None, option("NAME", "Also save the model with these results, for Cypher.")]

# Any other model is for "classify" if it has classes, and otherwise for "assign".
_COMMAND_OF = {"AnomalyDetector": "detect", "StateFinder": "segment", "SOMRegressor": "predict"}


@command("graphsom assign speech new.parquet --out paths.parquet")
@takes("location", "scheduler", *OF_SEQUENCES)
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
    from graphsom.cli.results import write_assignments

    refuse_overwriting(data, out)
    if (info := job.store.info(name))["maps"] != 1:
        _require_command("assign", info)
    # The map alone loads without scikit-learn, and without the user's own functions.
    predictor = job.store.load(name) if info["kind"] in ("SOMClassifier", "SOMRegressor") else None
    som = job.store.load_map(name) if predictor is None else predictor.map_
    rows = read_as_trained(som, data, job)
    if fcs:
        remark(f"Wrote {counted(len(gs.write_fcs(som.assign(rows), data, out)), 'file')} to {out}")
    else:
        write_assignments(som, predictor, rows, out)


@command(
    "graphsom classify commands new-recordings/", "graphsom classify words new.csv --out labels.csv"
)
@takes("out", "location", "scheduler", "style", *OF_SEQUENCES)
def classify(job: Job, name: opt.StoredName, data: opt.Data) -> None:
    """Label sequences or rows with a saved classifier, or cut sequences into symbols.

    The data is read as the training data was, unless an option says otherwise.
    If it has labels of its own, they are shown too, with the accuracy.
    """
    _apply("classify", job, name, data)


@command("graphsom predict ethanol new.parquet --out ethanol.csv")
@takes("out", "location", "scheduler", "style")
def predict(job: Job, name: opt.StoredName, data: opt.Data) -> None:
    """Predict a number for each row with a saved regressor.

    The data is read as the training data was, unless an option says otherwise.
    If it has the true values, they are shown too, with R².
    """
    _apply("predict", job, name, data)


@command(
    "graphsom detect pump this-week.csv",
    "graphsom detect pump this-week.csv --out alarms.csv --save pump-week-12",
)
@takes("out", "replace", "location", "scheduler", "style", *OF_SEQUENCES)
def detect(job: Job, name: opt.StoredName, data: opt.Data, save: _Save = None) -> None:
    """List a log's alarms: when, how strong, of what kind, and which columns caused them.

    The log is read as the training data was, unless an option says otherwise.
    """
    _apply("detect", job, name, data, save)


@command("graphsom scan log.csv --order datetime", "graphsom scan fleet.parquet --sequence machine")
@takes("out", "max_delay", *OF_LOGS)
def scan(job: Job, data: opt.Data, save: _Save = None) -> None:
    """List the anomalies of one log, with no training set.

    With several sequences, also say which is the oddest. The detector that --save keeps can then
    be applied to other logs.
    """
    refuse_overwriting(data, job.out)
    report_reading(log := gs.read_sequences(data, **job.reading))
    alarms = (detector := gs.AnomalyDetector(**job.settings)).scan(log)
    remark(f"Found {counted(len(alarms), 'alarm')}")
    if len(log) > 1 and (shares := detector.sequences_.share).any():
        remark(f"The oddest is {shares.index[0]}: {shares.iloc[0]:.1%} of its rows alarm")
    print_or_write(alarms, job)
    if save is not None:
        job.store.save(save, detector, log, job.replace)


@command("graphsom segment plant next-month.csv")
@takes("out", "replace", "location", "scheduler", "style", *OF_SEQUENCES)
def segment(job: Job, name: opt.StoredName, data: opt.Data, save: _Save = None) -> None:
    """Cut a log at its change points, and list the start, stop and state of each segment.

    The log is read as the training data was, unless an option says otherwise.
    """
    _apply("segment", job, name, data, save)


def _apply(verb: str, job: Job, name: str, source: str, save: str | None = None) -> None:
    """Load a model, read the data as it was trained, and print or write the results."""
    from graphsom.cli import results

    refuse_overwriting(source, job.out)
    _require_command(verb, job.store.info(name))
    if save is not None:
        job.store.check_name(save, job.replace)
    data = read_as_trained(model := job.store.load(name), source, job)
    print_or_write(results.TABLES[verb](model, data), job)
    if save is not None:
        job.store.save(save, model, data, job.replace)


def _require_command(verb: str, info: dict[str, Any]) -> None:
    kind, name = info["kind"], info["name"]
    if verb != (right := _COMMAND_OF.get(kind, "classify" if "classes" in info else "assign")):
        raise InputError(
            f"'graphsom {verb}' does not take the {kind} {name!r}; use 'graphsom {right}'"
        )
