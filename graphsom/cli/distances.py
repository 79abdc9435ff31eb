"""``graphsom distances``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from graphsom.cli import options as opt
from graphsom.cli.app import app, example
from graphsom.cli.output import print_record


@app.command(
    epilog=example(
        "graphsom distances genes.fasta --metric kmer --out genes-matrix",
        "graphsom fit median genes-matrix --name genes",
    )
)
def distances(
    items: Annotated[
        str,
        Argument(metavar="ITEMS", help="FASTA, a string a line, a graph, or a table of frames."),
    ],
    metric: Annotated[
        str,
        Option(
            metavar="NAME",
            help="edit, p-distance, jukes-cantor, kmer[:K], dtw[:squared] "
            "or shortest-path[:ATTRIBUTE].",
        ),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="A new or empty folder.")],
    sequence: opt.SequenceColumn = None,
    order: opt.OrderColumn = None,
    columns: opt.Columns = None,
    scheduler: opt.Scheduler = None,
    style: opt.OutputFormat = opt.Format.table,
) -> None:
    """Compute the distance between every two items, as Parquet row blocks.

    The matrix is never held in memory, and 'graphsom fit median DIR' trains on it as it lies.
    For dtw, --sequence and --order say how the table's rows make sequences.
    """
    import graphsom as gs
    from graphsom.data.parts import require_free_folder
    from graphsom.engine.cluster import connect

    require_free_folder(out)
    with connect(scheduler):
        source: str | gs.Sequences = items
        if sequence or order or columns:
            source = gs.read_sequences(items, sequence, order, opt.parse_columns(columns))
        matrix = gs.item_distances(source, metric)
        n_bytes = matrix.to_parquet(out)
    written = {"items": len(matrix), "files": len(matrix.block_rows), "bytes": n_bytes}
    print_record({"folder": str(out), "metric": metric, **written}, style)
