"""Options that several commands share, so that each has one name and one meaning."""

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from graphsom.errors import InputError

DEFAULT_STORE = "maps"

Reading = dict[str, Any]
"""The keywords for a reader, which `inputs.reads` gathers from its options."""


class Format(StrEnum):
    """How results are printed."""

    table = "table"
    csv = "csv"
    json = "json"


def text_option(metavar: str, description: str, *names: str) -> Any:
    """An option whose default goes without saying."""
    return Option(*names, metavar=metavar, help=description, show_default=False)


Data = Annotated[str, Argument(metavar="DATA", help="A file, a folder, a glob or an fsspec URL.")]
StoredName = Annotated[str, Argument(metavar="NAME", help="The name in the store.")]
NewName = Annotated[str, text_option("NAME", "The name to save under.", "--name")]
Store = Annotated[
    str,
    Option("--store", metavar="DIR", envvar="GRAPHSOM_STORE", help="A folder, or bolt://host."),
]
Replace = Annotated[bool, Option("--replace", help="Replace what is saved under this name.")]
OutFile = Annotated[
    Path | None, Option(metavar="FILE", help="Write to this .parquet, .csv or .tsv file.")
]
OutputFormat = Annotated[Format, Option("--format", help="How to print the result.")]
Scheduler = Annotated[
    str | None, text_option("ADDRESS", "Run on this Dask cluster.", "--scheduler")
]

Shape = Annotated[
    str | None,
    text_option("12x10", "Side lengths, or a node count. By default, by the data.", "--shape"),
]
Sigma = Annotated[
    tuple[float, float] | None,
    text_option(
        "FIRST LAST",
        "The neighbourhood's width, for a textbook map. Without it, the map fits more closely.",
        "--sigma",
    ),
]
Epochs = Annotated[
    int | None,
    text_option("N", "Rounds of training: 20, or in 'fit median' usually 5.", "--epochs"),
]
Init = Annotated[
    str | None, text_option("INIT", "The start: pca (the default) or sample.", "--init")
]
LatticeKind = Annotated[
    str | None, text_option("KIND", "square (the default) or hexagonal.", "--lattice")
]
Wrap = Annotated[bool, Option("--wrap", help="Join each side's ends: a ring or a torus.")]
Topology = Annotated[
    str | None,
    text_option("NAME", "The fitted map's edges: lattice, time, neural-gas...", "--topology"),
]
Clusters = Annotated[
    str | None, text_option("N|auto", "Group the nodes into so many clusters.", "--clusters")
]
Linkage = Annotated[
    str | None,
    text_option("RULE", "For --clusters: average (the default), complete or ward.", "--linkage"),
]
LabelWeight = Annotated[
    float | None,
    text_option(
        "W",
        "How much the labels shape a map of rows, beside 1 for the columns. "
        "By default 0.25 in a regressor, and 0 in a classifier.",
        "--label-weight",
    ),
]
Seed = Annotated[int, Option("--seed", metavar="N", help="The seed of all random choices.")]
CheckpointFile = Annotated[
    Path | None, text_option("FILE", "Keep each epoch here, and resume from here.", "--checkpoint")
]


def parse_shape(text: str | None) -> tuple[int, ...] | int | None:
    """Side lengths from "12x10", or a node count from "120"."""
    if text is None:
        return None
    sides = re.split(r"\s*[xX×,]\s*", text.strip())
    if not all(re.fullmatch(r"\d{1,18}", side) and int(side) > 0 for side in sides):
        raise InputError(f"--shape must be whole numbers of 1 or more, like 12x10, not {text!r}")
    return tuple(map(int, sides)) if len(sides) > 1 else int(sides[0])


def cluster_settings(clusters: str | None, linkage: str | None) -> dict[str, Any]:
    """The settings of a map for ``--clusters`` and ``--linkage``."""
    if linkage is not None and clusters is None:
        raise InputError("--linkage needs --clusters")
    count = int(clusters) if clusters and re.fullmatch(r"\d{1,18}", clusters) else clusters
    return given(n_clusters=count, linkage=linkage)


def check_destination(out: Path | None, data: str) -> None:
    """Refuse to write over the data, or into the folder or pattern that it is read from."""
    if out is None:
        return
    target, source = out.resolve(), Path(data).resolve()
    if target.is_relative_to(source) or target.match(str(source)):
        raise InputError(f"--out {out} would change the data itself; choose another place")


def flag(keyword: str) -> str:
    """The option that gives a keyword."""
    return "--" + keyword.replace("_", "-")


def given(**settings: Any) -> dict[str, Any]:
    """The settings that the user gave, so that the library's defaults hold for the rest."""
    return {name: value for name, value in settings.items() if value is not None}
