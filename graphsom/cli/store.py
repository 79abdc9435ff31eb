"""``graphsom query``, ``list``, ``info``, ``delete`` and ``export``."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from graphsom.cli import options as opt
from graphsom.cli.app import app, example
from graphsom.cli.output import print_record, print_table, remark
from graphsom.errors import InputError
from graphsom_storage import TIMEOUT, StoreError

if TYPE_CHECKING:
    from graphsom.store import Store

_DESCRIBED = ("Field", "Layers", "Transform")
_LISTED = ("name", "kind", "nodes", "edges", "items", "sequences", "saved")


@app.command(
    epilog=example(
        "graphsom query \"MATCH (n:Node {map: 'wine'}) RETURN n.id, n.hits, n.label LIMIT 5\"",
        "graphsom query 'MATCH (i:Item {map: $m}) RETURN count(i)' --param m=wine --format json",
    )
)
def query(
    cypher: Annotated[str, Argument(metavar="CYPHER", help="One statement that only reads.")],
    parameters: Annotated[
        list[str] | None,
        Option("--param", metavar="NAME=VALUE", help="The value of $NAME: JSON, or else text."),
    ] = None,
    timeout: Annotated[
        float, Option(metavar="SECONDS", help="Stop the query after so long.")
    ] = TIMEOUT,
    store: opt.Store = opt.DEFAULT_STORE,
    style: opt.OutputFormat = opt.Format.table,
) -> None:
    """Ask the graph of the saved maps a question in Cypher."""
    import graphsom as gs

    values = dict(map(_parameter, parameters or ()))
    with gs.open_store(store, timeout) as opened:
        print_table(opened.query(cypher, **values), style)


@app.command("list", epilog=example("graphsom list --store maps"))
def list_models(
    store: opt.Store = opt.DEFAULT_STORE, style: opt.OutputFormat = opt.Format.table
) -> None:
    """List the saved models."""
    import pyarrow as pa

    import graphsom as gs

    found = []
    with gs.open_store(store) as opened:
        for name in opened.names():
            try:
                found.append(opened.info(name))
            except StoreError as error:
                remark(f"warning: {error}")
                found.append({"name": name})
        if not found:
            remark(f"There are no models in {store}")
    print_table(pa.table({key: [each.get(key) for each in found] for key in _LISTED}), style)


@app.command(epilog=example("graphsom info wine --format json"))
def info(
    name: opt.StoredName,
    store: opt.Store = opt.DEFAULT_STORE,
    style: opt.OutputFormat = opt.Format.table,
) -> None:
    """Describe a saved model: its size, columns and settings."""
    import graphsom as gs

    with gs.open_store(store) as opened:
        record = opened.info(name)
        facts = _of_prototypes(opened, name, record)
    if "field" in facts:  # Its columns are cells, which have no names.
        del record["columns"]
    print_record(record | facts, style)


def _of_prototypes(store: Store, name: str, record: dict[str, Any]) -> dict[str, str]:
    """What only the map itself knows of a field or of layers. Other models are not loaded."""
    settings, is_unnamed = record.get("settings", {}), record.get("columns", [])[:1] == ["x0"]
    if record["maps"] == 1 and (is_unnamed or settings.get("layers") or settings.get("som")):
        with suppress(InputError, StoreError):  # The rest can still be told.
            facts = store.load_map(name).codebook.describe()
            return {key.lower(): facts[key] for key in _DESCRIBED if key in facts}
    return {}


@app.command(epilog=example("graphsom delete wine"))
def delete(name: opt.StoredName, store: opt.Store = opt.DEFAULT_STORE) -> None:
    """Remove a saved model."""
    import graphsom as gs

    with gs.open_store(store) as opened:
        opened.delete(name)
    remark(f"Deleted {name!r}")


@app.command(
    epilog=example(
        "graphsom export wine wine.gexf --items",
        "graphsom export wine items.csv --table items",
        "graphsom export wine wine-import --neo4j",
    )
)
def export(
    name: opt.StoredName,
    file: Annotated[
        Path, Argument(metavar="FILE", help="A .graphml, .gexf, .parquet, .csv or .tsv.")
    ],
    table: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="nodes (the default), links, items, sequences, visits, alarms, states, segments "
            "or changes.",
        ),
    ] = None,
    items: Annotated[bool, Option("--items", help="Add the items to the graph.")] = False,
    all_links: Annotated[
        bool, Option("--all-links", help="Keep self-loops, and both directions of each link.")
    ] = False,
    neo4j: Annotated[
        bool, Option("--neo4j", help="Make FILE a folder for `neo4j-admin database import`.")
    ] = False,
    store: opt.Store = opt.DEFAULT_STORE,
) -> None:
    """Write a saved model's graph for Gephi, Cytoscape or Neo4j, or one of its tables."""
    import graphsom as gs

    with gs.open_store(store) as opened:
        gs.export(opened, name, file, table, items=items, all_links=all_links, neo4j=neo4j)
    is_graph = neo4j or file.suffix.lower() in (".graphml", ".gexf")
    remark(f"Wrote the {'graph' if is_graph else table or 'nodes'} of {name!r} to {file}")


def _parameter(assignment: str) -> tuple[str, object]:
    name, equals, text = assignment.partition("=")
    if not equals:
        raise InputError(f"--param takes NAME=VALUE, not {assignment!r}")
    try:
        return name, json.loads(text)
    except ValueError:
        return name, text
