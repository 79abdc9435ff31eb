"""``graphsom analyze`` and ``graphsom describe``."""

from typing import Annotated, Any

from typer import Argument

import graphsom as gs
from graphsom.cli import options as opt
from graphsom.cli import output
from graphsom.cli.app import command
from graphsom.cli.options import OF_SEQUENCES, Job, option, takes
from graphsom.cli.reading import read_as_trained, refuse_overwriting
from graphsom.errors import InputError

_HEADINGS = {
    "map": "Map",
    "quality": "Quality on the data",
    "communities": "Communities, largest first",
    "hubs": "Hubs: the nodes with the most edges",
    "bottlenecks": "Bottlenecks: the nodes that the most paths go through",
    "wormholes": "Wormholes: edges between nodes far apart on the lattice",
}


@command("graphsom analyze speech", "graphsom analyze speech test.parquet --format json")
@takes("location", "random_state", "scheduler", "style", *OF_SEQUENCES)
def analyze(
    job: Job,
    name: opt.StoredName,
    data: Annotated[
        str | None, Argument(metavar="DATA", help="Measure the map's quality on this data.")
    ] = None,
    method: Annotated[str, option("NAME", "For communities: leiden or infomap.")] = "leiden",
    top: Annotated[int, option("N", "The most rows of each table.")] = 10,
) -> None:
    """Print a saved map's communities, flow, hubs, bottlenecks and wormholes.

    With DATA, also print the map's quality. The data is read as the training data was, unless
    an option says otherwise.
    """
    if job.reading and data is None:
        raise InputError(f"{opt.flag(next(iter(job.reading)))} says how to read DATA; give it")
    som, nodes = job.store.load_map(name), job.store.table(name, "nodes")
    rows = None if data is None else read_as_trained(som, data, job)
    digest = gs.analysis.digest(som, rows, nodes=nodes, top=top, method=method, **job.settings)
    digest["map"] = {"name": name, **digest["map"]}
    plain = {
        section: content if isinstance(content, dict) else output.as_arrow(content).to_pylist()
        for section, content in digest.items()
    }
    if job.style == "json":
        output.print_json(plain)
    elif job.style == "csv":
        _print_long_table(plain)
    else:
        _print_sections(digest)


@command("graphsom describe wine wine.csv", "graphsom describe cells samples/ --out clusters.csv")
@takes("out", "location", "scheduler", "style", *OF_SEQUENCES)
def describe(job: Job, name: opt.StoredName, data: opt.Data) -> None:
    """Describe each cluster of a saved map: its size, and its mean and spread in every column.

    Columns that the map was not trained on are described too. Each cluster's columns are sorted
    by their test value, so those in which it is highest come first, and lowest last. A map without
    clusters is described by its communities.
    """
    refuse_overwriting(data, job.out)
    som = job.store.load_map(name)
    table = gs.analysis.describe(som, read_as_trained(som, data, job))
    order = [table.index.names[0], "test_value"]
    output.print_or_write(table.sort_values(order, ascending=[True, False]), job)


def _print_sections(digest: dict[str, Any]) -> None:
    for number, section in enumerate(each for each in digest if len(digest[each])):
        print("\n" * bool(number) + _HEADINGS[section])
        show = output.print_record if isinstance(digest[section], dict) else output.print_table
        show(digest[section], "table")
    if "quality" not in digest:
        output.remark("Give DATA after the name to see the map's quality too.")
    elif n_tied := digest["quality"]["tied_rows"]:
        output.remark(
            f"No single node is nearest to {n_tied:,} of the rows or items. The measures take "
            "the mean over the tied nodes; hits and labels go to the first of them."
        )


def _print_long_table(sections: dict[str, Any]) -> None:
    """A CSV file holds only one table, so each value gets a row of its own."""
    import pyarrow as pa

    cells = [
        {"section": section, "row": row, "name": name, "value": None if cell is None else str(cell)}
        for section, content in sections.items()
        for row, record in enumerate([content] if isinstance(content, dict) else content)
        for name, cell in record.items()
    ]
    output.print_table(pa.Table.from_pylist(cells), "csv")
