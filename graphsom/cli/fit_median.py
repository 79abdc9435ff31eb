"""``graphsom fit median``."""

from typing import Annotated, Any

from typer import Argument, Option

from graphsom.cli import options as opt
from graphsom.cli.app import example, fit
from graphsom.cli.fit import fit_and_save
from graphsom.cli.inputs import CUTTING, DESCRIBING, OF_PAIRS, reads


@fit.command(
    "median",
    help="Train a map of items, from their dissimilarities or a metric between them.",
    epilog=example(
        "graphsom fit median distances.csv --metadata samples.tsv --label site --name samples",
        "graphsom fit median aligned.fasta --metric p-distance --shape 20x20 --name genes",
    ),
)
@reads("columns", "id", *DESCRIBING, *CUTTING, *OF_PAIRS)
def fit_median(
    reading: dict[str, Any],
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
        str, Option(metavar="RULE", help="distinct, or plain for the textbook rule.")
    ] = "distinct",
    sigma: opt.Sigma = None,
    epochs: opt.Epochs = None,
    landmarks: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Order the map on N items and compute no matrix of all. By default, past 10,000.",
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

    fit_and_save(
        gs.MedianSOM(**settings), data, reading, name, store, replace, scheduler, style, checkpoint
    )
