"""``graphsom report``."""

from pathlib import Path
from typing import Annotated

from typer import Option

from graphsom.cli import options as opt
from graphsom.cli.app import app, example
from graphsom.cli.output import remark


@app.command(epilog=example("graphsom report wine --out wine.html"))
def report(
    name: opt.StoredName,
    out: Annotated[Path, Option(metavar="FILE", help="The HTML file to write.")],
    store: opt.Store = opt.DEFAULT_STORE,
) -> None:
    """Write a page on which to explore a saved map.

    It is one file that works offline. It holds the ids, labels and metadata that were saved with
    the map.
    """
    import graphsom as gs

    with gs.open_store(store) as opened:
        gs.write_report(opened, name, out)
    remark(f"Wrote the report of {name!r} to {out}")
