"""``graphsom distances``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from graphsom.cli import options as opt
from graphsom.cli.app import app, example
from graphsom.cli.inputs import CUTTING, reads, report_reading
from graphsom.cli.output import print_record


@app.command(
    epilog=example(
        "graphsom distances genes.fasta --metric kmer --out genes-matrix",
        "graphsom fit median genes-matrix --name genes",
    )
)
@reads("columns", "id", *CUTTING)
def distances(
    reading: opt.Reading,
    items: Annotated[
        str,
        Argument(metavar="ITEMS", help="FASTA, a string a line, a graph, or a table."),
    ],
    metric: Annotated[
        str,
        Option(
            metavar="NAME",
            help="edit, p-distance, jukes-cantor, kmer[:K], dtw[:squared], "
            "shortest-path[:ATTRIBUTE], or one of SciPy's names.",
        ),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="A new or empty folder.")],
    scheduler: opt.Scheduler = None,
    style: opt.OutputFormat = opt.Format.table,
) -> None:
    """Compute the distance between every two items, as Parquet row blocks.

    The matrix is never held in memory, and 'graphsom fit median DIR' trains on it as it lies.
    For dtw, --sequence and --order say how the table's rows make sequences.
    """
    import graphsom as gs
    from graphsom.data.schema import Schema
    from graphsom.engine.cluster import connect
    from graphsom.engine.folders import require_free_folder
    from graphsom.io.reading import read
    from graphsom.metrics.registry import metric_class

    require_free_folder(out)
    with connect(scheduler):
        found = read(
            items, Schema("items", item_kind=metric_class(metric).item_kind), tell=False, **reading
        )
        report_reading(found)
        matrix = gs.item_distances(found, metric)
        n_bytes = matrix.to_parquet(out)
    written = {"items": len(matrix), "files": len(matrix.block_rows), "bytes": n_bytes}
    print_record({"folder": str(out), "metric": metric, **written}, style)
