"""``graphsom distances``."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import graphsom as gs
from graphsom.cli.app import command
from graphsom.cli.options import OF_SEQUENCES, Job, option, takes
from graphsom.cli.output import print_record
from graphsom.cli.reading import report_reading


@command(
    "graphsom distances genes.fasta --metric kmer --out genes-matrix",
    "graphsom fit median genes-matrix --name genes",
)
@takes("scheduler", "style", "columns", "id", *OF_SEQUENCES)
def distances(
    job: Job,
    items: Annotated[str, Argument(metavar="ITEMS", help="FASTA, lines of text, a graph or rows.")],
    out: Annotated[Path, option("DIR", "A new or empty folder.")],
    metric: Annotated[
        str | None,
        option(
            "NAME",
            "edit, p-distance, jukes-cantor, kmer[:K], blosum62 (the default for proteins), "
            "dtw[:squared], shortest-path[:ATTRIBUTE], or one of SciPy's names.",
        ),
    ] = None,
) -> None:
    """Compute the distance between every two items, as Parquet row blocks.

    The matrix is never held in memory, and 'graphsom fit median DIR' trains on the files directly.
    For dtw, --sequence and --order say how the table's rows make sequences.
    """
    from graphsom.engine.folders import require_free_folder
    from graphsom.io.reading import read
    from graphsom.metrics.registry import items_schema

    require_free_folder(out)
    report_reading(found := read(items, items_schema(metric), tell=False, **job.reading))
    matrix = gs.item_distances(found, metric)
    n_bytes = matrix.to_parquet(out)
    metric = metric or found.default_metric
    written = {"items": len(matrix), "files": len(matrix.block_rows), "bytes": n_bytes}
    print_record({"folder": str(out), "metric": metric, **written}, job.style)
