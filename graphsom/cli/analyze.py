"""``graphsom analyze``."""

from typing import Annotated, Any

from typer import Argument, Option

from graphsom.cli import options as opt
from graphsom.cli.app import app, example
from graphsom.cli.inputs import CUTTING, reads, report_reading
from graphsom.cli.output import as_arrow, print_json, print_record, print_table, remark
from graphsom.errors import InputError

_HEADINGS = {
    "map": "Map",
    "quality": "Quality on the data",
    "communities": "Communities, largest first",
    "hubs": "Hubs: the nodes with the most edges",
    "bottlenecks": "Bottlenecks: the nodes that the most paths go through",
    "wormholes": "Wormholes: edges between nodes far apart on the lattice",
}


@app.command(
    epilog=example("graphsom analyze speech", "graphsom analyze speech test.parquet --format json")
)
@reads(*CUTTING)
def analyze(
    reading: opt.Reading,
    name: opt.StoredName,
    data: Annotated[
        str | None, Argument(metavar="DATA", help="Measure the map's quality on this data.")
    ] = None,
    store: opt.Store = opt.DEFAULT_STORE,
    method: Annotated[
        str, Option("--method", metavar="METHOD", help="For communities: leiden or infomap.")
    ] = "leiden",
    top: Annotated[int, Option(metavar="N", help="The most rows of each table.")] = 10,
    seed: opt.Seed = 0,
    scheduler: opt.Scheduler = None,
    style: opt.OutputFormat = opt.Format.table,
) -> None:
    """Print a saved map's communities, flow, hubs, bottlenecks and wormholes.

    With DATA, also print the map's quality. The data is read as the training data was, unless
    an option says otherwise.
    """
    if reading and data is None:
        raise InputError(f"{opt.flag(next(iter(reading)))} says how to read DATA; give it")
    import graphsom as gs
    from graphsom.engine.cluster import connect

    with gs.open_store(store) as opened:
        som, nodes = opened.load_map(name), opened.table(name, "nodes")
    with connect(scheduler):
        if (rows := None if data is None else som.read(data, **reading)) is not None:
            report_reading(rows, chose_columns=False)
        digest = gs.analysis.digest(
            som, rows, nodes=nodes, top=top, method=method, random_state=seed
        )
    digest["map"] = {"name": name, **digest["map"]}
    if style is opt.Format.table:
        _print_sections(digest)
        if data is None:
            remark("Give DATA after the name to see the map's quality too.")
        elif n_tied := digest["quality"]["tied_rows"]:
            remark(
                f"No single node is nearest to {n_tied:,} of the rows or items. The measures take "
                "the mean over the tied nodes; hits and labels go to the first of them."
            )
    elif style is opt.Format.json:
        print_json({section: _plain(content) for section, content in digest.items()})
    else:
        _print_long_table(digest)


def _print_sections(digest: dict[str, Any]) -> None:
    for number, section in enumerate(each for each in digest if len(digest[each])):
        print("\n" * bool(number) + _HEADINGS[section])
        show = print_record if isinstance(digest[section], dict) else print_table
        show(digest[section], opt.Format.table)


def _print_long_table(digest: dict[str, Any]) -> None:
    """CSV holds one table, so each value gets a row."""
    import pyarrow as pa

    cells = [
        {
            "section": section,
            "row": row,
            "name": name,
            "value": None if value is None else str(value),
        }
        for section, content in digest.items()
        for row, record in enumerate([content] if isinstance(content, dict) else _plain(content))
        for name, value in record.items()
    ]
    print_table(pa.Table.from_pylist(cells), opt.Format.csv)


def _plain(content: Any) -> Any:
    """A table as a list of dicts, with None for what is missing."""
    return content if isinstance(content, dict) else as_arrow(content).to_pylist()
