"""``graphsom fit``: a command for each kind of estimator. All of them go through `_training`."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Context, Option

import graphsom as gs
from graphsom.cli import options as opt
from graphsom.cli.app import command
from graphsom.cli.options import OF_LOGS, OF_SEQUENCES, Job, option, takes
from graphsom.cli.output import print_record, print_table, remark
from graphsom.cli.reading import read_as_trained, report_reading
from graphsom.errors import InputError

if TYPE_CHECKING:
    from graphsom.data.dataset import Data
    from graphsom.training.base import Estimator, MapEstimator

    _Supervised = gs.SOMClassifier | gs.SOMRegressor

_OF_ROWS = ("id", "weight", "label_weight", *opt.OF_COLUMNS)
_OF_SUPERVISED = (*opt.OF_FITS, "shape", "random_state", *_OF_ROWS)
_OF_TRAINING = ("metric", "init", "sigma", "epochs", "random_state", "checkpoint")
_OF_GRAPH = ("shape", "lattice", "wrap", "topology", "n_clusters", "linkage")
_OF_GAS = ("topology", "n_clusters", "linkage", *opt.OF_FITS, "label", "id", "weight")
_OF_MAPS = (*_OF_GRAPH, *_OF_TRAINING, *OF_LOGS, "id", "weight")


@command(
    "graphsom fit time speech.parquet --sequence utterance --order frame --name speech",
    "graphsom fit time log.csv --order time --max-gap 5min --scale --name plant",
    help="Train a map of sequences, with edges that follow their order in time.",
)
@command(
    "graphsom fit som wine.csv --scale --label class --shape 10x8 --name wine",
    "graphsom fit som samples/ --arcsinh 5 --clusters 10 --name cells",
    "graphsom fit som pressure.nc --area-weights --shape 3x4 --name weather",
    "graphsom fit som birds.csv --scale --layer size=mass,height --layer island --name birds",
    help="Train a map of the rows of a table.",
)
@takes("scale", "differences", "time_epochs", *_OF_MAPS, "area_weights", *opt.OF_COLUMNS)
def fit_vectors(job: Job, context: Context, data: opt.Data, name: opt.NewName) -> None:
    in_time = context.info_name == "time"
    in_sequences = in_time or job.settings.get("differences") or job.reading.keys() & OF_SEQUENCES
    if "time_epochs" in job.settings and not in_time:
        raise InputError("--time-epochs belongs to 'graphsom fit time'")
    if in_sequences and job.reading.keys() & {"id", "weight"}:
        raise InputError("--id and --weight are for single rows; --sequence names sequences")
    _fit_map(job, (gs.TimeSOM if in_time else gs.SOM)(**job.settings), data, name)


@command("graphsom fit gas cells.parquet --nodes 200 --name cells")
@takes("n_nodes", "metric", "scale", "checkpoint", *_OF_GAS, *opt.OF_COLUMNS)
def fit_gas(job: Job, data: opt.Data, name: opt.NewName) -> None:
    """Grow a neural gas on the rows of a table: a map that learns its own edges."""
    _fit_map(job, gs.GrowingNeuralGas(**job.settings), data, name)


@command(
    "graphsom fit median distances.csv --metadata samples.tsv --label site --name samples",
    "graphsom fit median aligned.fasta --metric p-distance --shape 20x20 --name genes",
)
@takes("k", "update", "landmarks", *_OF_MAPS, "absent", "symmetrize")
def fit_median(job: Job, data: opt.Data, name: opt.NewName) -> None:
    """Train a map of items, from their dissimilarities or a metric between them.

    DATA is a matrix, or FASTA with proteins. With --metric it is any FASTA, a string on each line,
    a graph or a table.
    """
    from graphsom.data.schema import require_columns

    som = gs.MedianSOM(**job.settings)
    # Only the reader of rows takes the column of weights, which it must keep out of the features.
    column, weights = job.reading.get("weight"), None
    if som._training_schema().item_kind != "vectors":
        job.reading.pop("weight", None)
    with _training(job, som, data, name) as items:
        if column is not None:
            if (table := items.metadata) is None:
                raise InputError(f"--weight needs a table with the column {column!r} as --metadata")
            [position] = require_columns([column], table.column_names, "the metadata")
            weights = table.column(position).to_numpy()
        som.fit(items, sample_weight=weights, checkpoint=job.checkpoint)
    _print_map(job, name, som)


@command(
    "graphsom fit classifier words.csv --sequence take --order frame --label word --name words",
    "graphsom fit classifier recordings/ --label folder --name commands",
    "graphsom fit classifier days/ --label activity --method symbols --name activities",
    "graphsom fit classifier loans.csv --label repaid --method rows --name loans",
)
@takes("n_templates", "pattern", "sample_rate", *_OF_SUPERVISED, *OF_SEQUENCES)
def fit_classifier(
    job: Job,
    data: opt.Data,
    name: opt.NewName,
    label: Annotated[
        str, option("COLUMN", "The column of classes. For files: 'folder', or a --pattern field.")
    ],
    method: Annotated[
        Literal["paths", "templates", "symbols", "rows"],
        Option(
            help="A map for each class; time warping onto templates; a label for each frame; "
            "or a map of a table's independent rows."
        ),
    ] = "paths",
) -> None:
    """Train a classifier of sequences, from a table or from WAV files, or one of rows."""
    given, of_audio = {*job.reading, *job.settings}, {"pattern", "sample_rate"}
    if "n_templates" in given and method != "templates":
        raise InputError("--templates belongs to --method templates")
    if given & of_audio and job.reading.keys() - of_audio - {*opt.METADATA}:
        raise InputError("--pattern and --sample-rate are for WAV files, which have no columns")
    if method == "rows":
        if given & {*of_audio, *OF_SEQUENCES}:
            raise InputError("--method rows takes independent rows, and no option of sequences")
        _fit_supervised(job, partial(gs.SOMClassifier, interpolate=True), data, name, label)
        return
    if misplaced := given & {*_OF_ROWS}:
        raise InputError(f"{opt.flag(min(misplaced))} belongs to --method rows")

    model: gs.TemplateClassifier | gs.PathClassifier | gs.SymbolDecoder
    if method == "templates":
        count = job.take("n_templates")
        time_som = gs.TimeSOM(**job.settings) if "shape" in given else None
        model = gs.TemplateClassifier(**count, som=time_som)
    else:
        model = (gs.PathClassifier if method == "paths" else gs.SymbolDecoder)(**job.settings)
    job.reading["label"] = label
    reader = gs.read_audio if given & of_audio else gs.read_sequences
    with _training(job, model, data, name, reader) as sequences:
        model.fit(sequences)
    summary = {"name": name, "kind": type(model).__name__, "sequences": len(sequences)}
    print_record({**summary, "classes": model.classes_.tolist()}, job.style)


@command("graphsom fit regressor spectra.parquet --label ethanol --name ethanol")
@takes(*_OF_SUPERVISED)
def fit_regressor(
    job: Job,
    data: opt.Data,
    name: opt.NewName,
    label: Annotated[str, option("COLUMN", "The column to predict.")],
) -> None:
    """Train a map of standardized rows that predicts a number."""
    _fit_supervised(job, gs.SOMRegressor, data, name, label)


@command("graphsom fit detector normal.csv --order datetime --name pump")
@takes("false_alarms", "max_delay", *OF_LOGS)
def fit_detector(
    job: Job,
    data: opt.Data,
    name: opt.NewName,
    calibrate: Annotated[
        str | None, option("DATA", "Set the alarm threshold from this other normal log.")
    ] = None,
) -> None:
    """Train an anomaly detector on a log of normal operation."""
    if (share := job.take("false_alarms")) and calibrate is None:
        raise InputError("--false-alarms needs --calibrate, with a normal log to count them in")
    detector = gs.AnomalyDetector(**job.settings)
    with _training(job, detector, data, name, gs.read_sequences, save_data=False) as log:
        detector.fit(log)
        if calibrate is not None:
            detector.calibrate(read_as_trained(detector, calibrate, job), **share)
    summary = {"name": name, "frames": log.n_rows, "views": list(detector.maps_)}
    print_record({**summary, "delay": detector.stream().delay}, job.style)


@command("graphsom fit states log.csv --order datetime --name plant")
@takes("n_states", *OF_LOGS)
def fit_states(job: Job, data: opt.Data, name: opt.NewName) -> None:
    """Find the states of a system in its log, and say what sets each apart."""
    finder = gs.StateFinder(**job.settings)
    with _training(job, finder, data, name, gs.read_sequences) as log:
        finder.fit(log)
    table = finder.states_[["share", "stays", "dwell_frames", "dwell_time", "traits"]]
    if table.dwell_time.dtype.kind == "m":
        seconds = table.dwell_time.dt.total_seconds()
        table = table.assign(dwell_time=seconds).rename(columns={"dwell_time": "dwell_seconds"})
    print_table(table, job.style)


@contextmanager
def _training(
    job: Job,
    estimator: Estimator,
    source: str,
    name: str,
    reader: Callable[..., Data] | None = None,
    save_data: bool = True,
) -> Iterator[Any]:
    """Give the block the data to fit the estimator on, and afterwards save the estimator.

    The settings and the name are checked first, so that no long fit is wasted. Without a
    ``reader``, the data is read as the estimator's own ``fit`` would read it.
    """
    from graphsom.io.reading import read
    from graphsom.settings import check_settings

    if "layers" in job.settings and "columns" in job.reading:
        raise InputError("--layer names the columns to train on, so leave out --columns")
    if "linkage" in job.settings and "n_clusters" not in job.settings:
        raise InputError("--linkage needs --clusters")
    check_settings(estimator)
    reader = reader or partial(read, schema=estimator._training_schema(), tell=False)
    job.store.check_name(name, job.replace)
    report_reading(data := reader(source, **job.reading))
    yield data
    # To seed igraph, saving looks through every object that is not frozen: 5% of a small fit.
    gc.freeze()
    job.store.save(name, estimator, data if save_data else None, job.replace)
    gc.unfreeze()


def _fit_map(job: Job, som: gs.SOM | gs.GrowingNeuralGas, source: str, name: str) -> None:
    with _training(job, som, source, name) as rows:
        som.fit(rows, checkpoint=job.checkpoint)
    _print_map(job, name, som)


def _fit_supervised(
    job: Job, kind: Callable[..., _Supervised], source: str, name: str, label: str
) -> None:
    weight = job.take("label_weight")
    model = kind(gs.SOM(scale=True, **job.settings), **weight)
    job.reading["label"] = label
    with _training(job, model, source, name) as rows:
        model.fit(rows)
    _print_map(job, name, model.som_)


def _print_map(job: Job, name: str, estimator: MapEstimator) -> None:
    som = estimator.map_
    if dominant := gs.analysis.dominant_column(som):
        remark(
            f"warning: column {dominant[0]!r} has {dominant[1]:.1%} of the variance, so the "
            "others hardly count; if their units differ, give --scale"
        )
    summary = {
        "name": name,
        "lattice": repr(som.lattice),
        "topology": som.topology,
        "nodes": len(som),
        "edges": len(som.edges),
        "quantization_error": float(estimator.history_[-1]),
    }
    if som.clusters is not None:
        summary["clusters"] = som.n_clusters
    print_record(summary, job.style)
