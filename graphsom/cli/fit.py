"""``graphsom fit som`` and ``graphsom fit time``."""

from __future__ import annotations

import gc
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from graphsom.cli import options as opt
from graphsom.cli.app import example, fit
from graphsom.cli.inputs import (
    CUTTING,
    DESCRIBING,
    OF_COLUMNS,
    column_settings,
    reads,
    report_reading,
)
from graphsom.cli.output import print_record, remark
from graphsom.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from graphsom.data.dataset import Data


@fit.command(
    "time",
    help="Train a map of sequences, with edges that follow their order in time.",
    epilog=example(
        "graphsom fit time speech.parquet --sequence utterance --order frame --name speech",
        "graphsom fit time log.csv --order time --max-gap 5min --scale --name plant",
    ),
)
@fit.command(
    "som",
    help="Train a map of the rows of a table.",
    epilog=example(
        "graphsom fit som wine.csv --scale --label class --shape 10x8 --name wine",
        "graphsom fit som samples/ --arcsinh 5 --clusters 10 --name cells",
        "graphsom fit som pressure.nc --area-weights --shape 3x4 --name weather",
        "graphsom fit som birds.csv --scale --layer size=mass,height --layer island --name birds",
    ),
)
@reads("columns", "id", "weight", "area_weights", *DESCRIBING, *CUTTING, *OF_COLUMNS)
def fit_vectors(
    reading: opt.Reading,
    context: Context,
    data: opt.Data,
    name: opt.NewName,
    store: opt.Store = opt.DEFAULT_STORE,
    replace: opt.Replace = False,
    scale: Annotated[bool, Option("--scale", help="Standardize each column.")] = False,
    differences: Annotated[
        int, Option(metavar="N", help="Append N orders of differences in time.")
    ] = 0,
    metric: Annotated[
        str, Option("--metric", metavar="METRIC", help="euclidean, cosine or manhattan.")
    ] = "euclidean",
    shape: opt.Shape = None,
    lattice: opt.LatticeKind = None,
    wrap: opt.Wrap = False,
    init: opt.Init = None,
    sigma: opt.Sigma = None,
    epochs: opt.Epochs = None,
    time_epochs: Annotated[
        int | None,
        Option(
            metavar="N",
            help="For 'fit time': train the textbook map, then N epochs with neighbours in time. "
            "Without it, the default map takes such steps only where they lower the error.",
        ),
    ] = None,
    clusters: opt.Clusters = None,
    linkage: opt.Linkage = None,
    topology: opt.Topology = None,
    seed: opt.Seed = 0,
    checkpoint: opt.CheckpointFile = None,
    scheduler: opt.Scheduler = None,
    style: opt.OutputFormat = opt.Format.table,
) -> None:
    in_time = context.info_name == "time"
    in_sequences = in_time or differences or reading.keys() & CUTTING
    if time_epochs is not None and not in_time:
        raise InputError("--time-epochs belongs to 'graphsom fit time'")
    if in_sequences and reading.keys() & {"id", "weight"}:
        raise InputError("--id and --weight are for single rows; --sequence names sequences")
    settings = opt.given(
        shape=opt.parse_shape(shape),
        lattice=lattice,
        wrap=wrap,
        init=init,
        sigma=sigma,
        epochs=epochs,
        time_epochs=time_epochs,
        metric=metric,
        scale=scale,
        differences=differences,
        topology=topology,
        random_state=seed,
        **column_settings(reading),
        **opt.cluster_settings(clusters, linkage),
    )
    import graphsom as gs

    estimator = (gs.TimeSOM if in_time else gs.SOM)(**settings)
    fit_and_save(estimator, data, reading, name, store, replace, scheduler, style, checkpoint)


def fit_and_save(
    estimator: Any,
    source: str,
    reading: opt.Reading,
    name: str,
    location: str,
    replace: bool,
    scheduler: str | None,
    style: opt.Format,
    checkpoint: Path | None = None,
    weights_of: Callable[[Data], np.ndarray | None] = lambda data: None,
) -> None:
    """What every ``fit`` of a map does: check the name, read, train, save, and say what came."""
    import graphsom as gs
    from graphsom.engine.cluster import connect
    from graphsom.io.reading import read
    from graphsom.settings import check_settings

    check_settings(estimator)
    with gs.open_store(location) as store:
        store.check_name(name, replace)
        with connect(scheduler):
            data = read(source, estimator._training_schema(), tell=False, **reading)
            report_reading(data)
            estimator.fit(data, **opt.given(checkpoint=checkpoint, sample_weight=weights_of(data)))
            gc.freeze()  # Or `seeded_igraph` would look through all that the imports have made.
            store.save(name, estimator, data=data, replace=replace)
            gc.unfreeze()
    fitted = estimator.map_
    if dominant := gs.analysis.dominant_column(fitted):
        remark(
            f"warning: column {dominant[0]!r} has {dominant[1]:.1%} of the variance, so the "
            "others hardly count; if their units differ, give --scale"
        )
    summary = {
        "name": name,
        "lattice": repr(fitted.lattice),
        "topology": fitted.topology,
        "nodes": len(fitted),
        "edges": len(fitted.edges),
        "quantization_error": float(getattr(estimator, "som_", estimator).history_[-1]),
    }
    if fitted.clusters is not None:
        summary["clusters"] = int(fitted.clusters.max()) + 1
    print_record(summary, style)
