"""``graphsom report``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import graphsom as gs
from graphsom.cli.app import command
from graphsom.cli.options import METADATA, OF_SEQUENCES, Job, flag, option, takes
from graphsom.cli.output import remark
from graphsom.cli.reading import read_as_trained
from graphsom.errors import InputError


@command(
    "graphsom report wine --out wine.html",
    "graphsom report plant pump --data this-week.csv --values --out week.html",
)
@takes("location", "id", "label", *METADATA, *OF_SEQUENCES)
def report(
    job: Job,
    names: Annotated[
        list[str],
        Argument(metavar="NAME...", help="A model. A state finder and a detector may follow it."),
    ],
    out: Annotated[Path, option("FILE", "The HTML file to write.")],
    data: Annotated[str | None, option("DATA", "Show this, not what was saved.", "--data")] = None,
    values: Annotated[
        bool, Option("--values", help="Put the data's values in the page too, such as a signal.")
    ] = False,
) -> None:
    """Write a page on which to explore a saved model.

    It is one file that works offline. It holds the data's ids, labels and metadata, and its values
    only with --values.
    """
    if job.reading and data is None:
        raise InputError(f"{flag(next(iter(job.reading)))} says how to read --data")
    from graphsom.views.report.subject import load

    given = None if data is None else read_as_trained(load(job.store, names[0]), data, job)
    gs.write_report(job.store, names, out, given, values=values)
    remark(f"Wrote the report of {' and '.join(map(repr, names))} to {out}")
    if values:
        remark("It holds the data's values, so send it only to those who may see them")
