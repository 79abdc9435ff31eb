"""``graphsom query``, ``list``, ``info``, ``delete`` and ``export``."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import graphsom as gs
from graphsom.cli import options as opt
from graphsom.cli.app import command
from graphsom.cli.options import Job, takes
from graphsom.cli.output import print_record, print_table, remark
from graphsom.errors import InputError
from graphsom_storage import StoreError

_DESCRIBED = ("Field", "Layers", "Transform")
_LISTED = ("name", "kind", "nodes", "edges", "items", "sequences", "saved")


@command(
    "graphsom query \"MATCH (n:Node {map: 'wine'}) RETURN n.id, n.hits, n.label LIMIT 5\"",
    "graphsom query 'MATCH (i:Item {map: $m}) RETURN count(i)' --param m=wine --format json",
)
@takes("timeout", "location", "style", files=False)
def query(
    job: Job,
    cypher: Annotated[str, Argument(metavar="CYPHER", help="One statement that only reads.")],
    parameters: Annotated[
        list[str] | None,
        Option("--param", metavar="NAME=VALUE", help="The value of $NAME: JSON, or else text."),
    ] = None,
) -> None:
    """Ask the graph of the saved maps a question in Cypher."""
    values = dict(map(_parameter, parameters or ()))
    print_table(job.store.query(cypher, **values), job.style)


@command("graphsom list --store maps")
@takes("location", "style", files=False)
def list_models(job: Job) -> None:
    """List the saved models."""
    import pyarrow as pa

    found = []
    for name in job.store.names():
        try:
            found.append(job.store.info(name))
        except StoreError as error:
            remark(f"warning: {error}")
            found.append({"name": name})
    if not found:
        remark(f"There are no models in {job.location}")
    print_table(pa.table({key: [each.get(key) for each in found] for key in _LISTED}), job.style)


@command("graphsom info wine --format json")
@takes("location", "style", files=False)
def info(job: Job, name: opt.StoredName) -> None:
    """Describe a saved model: its size, columns and settings."""
    record = job.store.info(name)
    facts = _of_prototypes(job.store, name, record)
    if "field" in facts:  # Its columns are cells, which have no names.
        del record["columns"]
    print_record(record | facts, job.style)


def _of_prototypes(store: gs.Store, name: str, record: dict[str, Any]) -> dict[str, str]:
    """What only the map itself knows of a field or of layers. Other models are not loaded."""
    settings, is_unnamed = record.get("settings", {}), record.get("columns", [])[:1] == ["x0"]
    if record["maps"] == 1 and (is_unnamed or settings.get("layers") or settings.get("som")):
        with suppress(InputError, StoreError):  # The rest can still be told.
            facts = store.load_map(name).codebook.describe()
            return {key.lower(): facts[key] for key in _DESCRIBED if key in facts}
    return {}


@command("graphsom delete wine")
@takes("location", files=False)
def delete(job: Job, name: opt.StoredName) -> None:
    """Remove a saved model."""
    job.store.delete(name)
    remark(f"Deleted {name!r}")


@command(
    "graphsom export wine wine.gexf --items",
    "graphsom export wine items.csv --table items",
    "graphsom export wine wine-import --neo4j",
)
@takes("location", files=False)
def export(
    job: Job,
    name: opt.StoredName,
    file: Annotated[
        Path, Argument(metavar="FILE", help="A .graphml, .gexf, .parquet, .csv or .tsv.")
    ],
    table: Annotated[
        str | None, opt.option("NAME", "Such as links, items or alarms. By default nodes.")
    ] = None,
    items: Annotated[bool, Option("--items", help="Add the items to the graph.")] = False,
    all_links: Annotated[
        bool, Option("--all-links", help="Keep self-loops, and both directions of each link.")
    ] = False,
    neo4j: Annotated[
        bool, Option("--neo4j", help="Make FILE a folder for `neo4j-admin database import`.")
    ] = False,
) -> None:
    """Write a saved model's graph for Gephi, Cytoscape or Neo4j, or one of its tables."""
    gs.export(job.store, name, file, table, items=items, all_links=all_links, neo4j=neo4j)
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
