"""``graphsom report``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from graphsom.cli import options as opt
from graphsom.cli.app import app, example
from graphsom.cli.inputs import CUTTING, DESCRIBING, reads, report_reading
from graphsom.cli.output import remark
from graphsom.errors import InputError


@app.command(
    epilog=example(
        "graphsom report wine --out wine.html",
        "graphsom report plant pump --data this-week.csv --values --out week.html",
    )
)
@reads("id", *DESCRIBING, *CUTTING)
def report(
    reading: opt.Reading,
    names: Annotated[
        list[str],
        Argument(metavar="NAME...", help="A model. A state finder and a detector may follow it."),
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The HTML file to write.")],
    data: Annotated[
        str | None, opt.text_option("DATA", "Show this, in place of what was saved.", "--data")
    ] = None,
    values: Annotated[
        bool, Option("--values", help="Put its values in the page too, such as a log's signal.")
    ] = False,
    store: opt.Store = opt.DEFAULT_STORE,
) -> None:
    """Write a page on which to explore a saved model.

    It is one file that works offline. It holds the data's ids, labels and metadata, and its values
    only with --values.
    """
    if reading and data is None:
        raise InputError(f"{opt.flag(next(iter(reading)))} says how to read --data")
    import graphsom as gs
    from graphsom.views.report.subject import load

    with gs.open_store(store) as opened:
        given = None
        if data is not None:
            given = load(opened, names[0]).read(data, **reading)
            report_reading(given, chose_columns=False)
        gs.write_report(opened, names, out, given, values=values)
    remark(f"Wrote the report of {' and '.join(map(repr, names))} to {out}")
    if values:
        remark("It holds the data's values, so send it only to those who may see them")
