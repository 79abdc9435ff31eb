"""``graphsom fit median``."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from graphsom.cli import options as opt
from graphsom.cli.app import example, fit
from graphsom.cli.fit import fit_and_save
from graphsom.cli.inputs import CUTTING, DESCRIBING, OF_PAIRS, reads
from graphsom.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from graphsom.data.dataset import Data


@fit.command(
    "median",
    help="Train a map of items, from their dissimilarities or a metric between them.",
    epilog=example(
        "graphsom fit median distances.csv --metadata samples.tsv --label site --name samples",
        "graphsom fit median aligned.fasta --metric p-distance --shape 20x20 --name genes",
    ),
)
@reads("columns", "id", "weight", *DESCRIBING, *CUTTING, *OF_PAIRS)
def fit_median(
    reading: opt.Reading,
    data: Annotated[
        str,
        Argument(
            metavar="DATA",
            help="A matrix; with --metric, FASTA, a string a line, a graph or a table.",
        ),
    ],
    name: opt.NewName,
    store: opt.Store = opt.DEFAULT_STORE,
    replace: opt.Replace = False,
    metric: Annotated[
        str,
        Option(
            "--metric",
            metavar="METRIC",
            help="For items: edit, p-distance, jukes-cantor, kmer, shortest-path or dtw. "
            "For rows: any of SciPy's names.",
        ),
    ] = "precomputed",
    shape: opt.Shape = None,
    lattice: opt.LatticeKind = None,
    wrap: opt.Wrap = False,
    init: Annotated[
        str, Option("--init", metavar="INIT", help="relational, graph, sample or vectorial.")
    ] = "relational",
    k: Annotated[
        int | None,
        Option("--k", metavar="N", help="For --init graph: how many distant pairs (default 6)."),
    ] = None,
    update: Annotated[
        str,
        Option(
            metavar="RULE",
            help="swap, distinct, or plain for the textbook rule. "
            "auto is swap, or distinct with --sigma or another --init.",
        ),
    ] = "auto",
    sigma: opt.Sigma = None,
    epochs: opt.Epochs = None,
    landmarks: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Start from N items, and compute no matrix of all. The default past 10,000 items.",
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
    settings = opt.given(
        shape=opt.parse_shape(shape),
        metric=metric,
        lattice=lattice,
        wrap=wrap,
        init=init,
        k=k,
        update=update,
        sigma=sigma,
        epochs=epochs,
        landmarks=landmarks,
        topology=topology,
        random_state=seed,
        **opt.cluster_settings(clusters, linkage),
    )
    import graphsom as gs
    from graphsom.metrics.registry import metric_class
    from graphsom.settings import check_settings

    median, weight = gs.MedianSOM(**settings), reading.get("weight")
    check_settings(median)
    # The reader of rows must know the column, or it would take it for a measurement.
    if metric == "precomputed" or metric_class(metric).item_kind != "vectors":
        reading.pop("weight", None)
    fit_and_save(
        median,
        data,
        reading,
        name,
        store,
        replace,
        scheduler,
        style,
        checkpoint,
        partial(_weights, weight),
    )


def _weights(column: str | None, data: Data) -> np.ndarray | None:
    """The column of weights, from the data's own table or from its --metadata."""
    from graphsom.data.schema import require_columns

    if column is None:
        return None
    if (table := data.metadata) is None:
        raise InputError(f"--weight names a column; give a table that has {column!r} as --metadata")
    (position,) = require_columns([column], table.column_names, "the metadata")
    return table.column(position).to_numpy()
