"""The options that several commands share, so that each has one name and one meaning.

A command lists the shared options that it has in `takes`, and gets their values as a `Job`.
"""

import inspect
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, wraps
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from typer import Argument, Option
from typer.models import OptionInfo

import graphsom as gs
from graphsom.cli import parsing
from graphsom_storage import TIMEOUT

Format = Literal["table", "csv", "json"]


def option(metavar: str, description: str, *flags: str) -> OptionInfo:
    """An option with a placeholder for its value, and a line of help."""
    return Option(*flags, metavar=metavar, help=description)


Data = Annotated[str, Argument(metavar="DATA", help="A file, a folder, a glob or an fsspec URL.")]
StoredName = Annotated[str, Argument(metavar="NAME", help="The name in the store.")]
NewName = Annotated[str, option("NAME", "The name to save under.", "--name")]


@dataclass(frozen=True)
class Job:
    """The values of a command's shared options.

    Attributes
    ----------
    reading, settings
        The keywords for a reader, and the settings of an estimator. They hold only what the user
        gave, so that the library's defaults apply to the rest.
    resources
        What is closed when the command ends.
    """

    reading: dict[str, Any]
    settings: dict[str, Any]
    resources: ExitStack
    location: Annotated[
        str,
        Option("--store", metavar="DIR", envvar="GRAPHSOM_STORE", help="A folder, or bolt://host."),
    ] = "maps"
    timeout: Annotated[float, option("SECONDS", "Stop the query after so long.")] = TIMEOUT
    replace: Annotated[bool, option("", "Replace a saved model of this name.", "--replace")] = False
    checkpoint: Annotated[Path | None, option("FILE", "Save each epoch here, to resume.")] = None
    scheduler: Annotated[str | None, option("ADDRESS", "Run on this Dask cluster.")] = None
    out: Annotated[Path | None, option("FILE", "Write to this .parquet, .csv or .tsv file.")] = None
    style: Annotated[Format, Option("--format", help="How to print the result.")] = "table"

    @cached_property
    def store(self) -> "gs.Store":
        """The store, which is opened on first use."""
        return self.resources.enter_context(gs.open_store(self.location, self.timeout))

    def take(self, name: str) -> dict[str, Any]:
        """Take out a setting that is meant for another call, as the keywords of that call."""
        return {name: self.settings.pop(name)} if name in self.settings else {}


class _Keyword(NamedTuple):
    """An option that becomes a keyword of the library. By default its flag is that keyword."""

    kind: Any
    metavar: str
    help: str
    parse: Callable[[Any], object] = lambda value: value
    flag: str = ""
    default: int | None = None


_READING = {
    "columns": _Keyword(
        list[str],
        "A,B,...",
        "The columns to train on; text gives categories. By default, all measurements.",
        parsing.names,
    ),
    "id": _Keyword(str, "COLUMN", "The column that names each row."),
    "weight": _Keyword(str, "COLUMN", "The column with each row's weight."),
    "label": _Keyword(str, "COLUMN", "The column with each item's class."),
    "metadata": _Keyword(str, "FILE", "A table of further columns, joined by id."),
    "metadata_id": _Keyword(str, "COLUMN", "The column of that table with the ids."),
    "sequence": _Keyword(str, "COLUMN", "The column that says which sequence a row belongs to."),
    "order": _Keyword(list[str], "COLUMN", "The column of times, or DATE,TIME.", parsing.names),
    "max_gap": _Keyword(str, "GAP", "Cut a sequence at longer steps in --order: 5min, 3."),
    "time_format": _Keyword(str, "FORMAT", "How --order is spelled: '%d/%m/%Y %H:%M'."),
    "tag": _Keyword(str, "COLUMN", "Where each sensor has its own rows, the column with its name."),
    "value": _Keyword(str, "COLUMN", "The column with a --tag's readings or the pairs' distances."),
    "layout": _Keyword(
        str, "FORM", "Of series: frames or rows. Of a matrix: square, condensed, pairs or phylip."
    ),
    "absent": _Keyword(float, "X", "The distance of the pairs that a list leaves out."),
    "symmetrize": _Keyword(str, "RULE", "Where a pair's two directions differ: mean, min or max."),
    "pattern": _Keyword(str, "FIELDS", "What the names of WAV files hold: {word}_{speaker}."),
    "sample_rate": _Keyword(int, "HZ", "Resample WAV files to this rate."),
    "area_weights": _Keyword(bool, "", "Weight each cell of a field by its area on the globe."),
    "missing": _Keyword(list[str], "CODE", "A number or word for a missing value.", parsing.codes),
    "encoding": _Keyword(str, "NAME", "Of a text file, such as cp1252. By default UTF-8."),
    "separator": _Keyword(str, "MARK", "The mark between cells, or 'tab'.", parsing.separator),
    "decimal": _Keyword(str, "MARK", "The decimal mark."),
    "header": _Keyword(str, "yes|no|LINE", "Whether or where there is a header.", parsing.header),
    "footer": _Keyword(int, "N", "How many rows to skip at the end."),
    "comment": _Keyword(str, "MARK", "Skip the lines that start with this."),
    "sheet": _Keyword(str, "NAME", "The sheet of a workbook."),
    "variable": _Keyword(str, "NAME", "The field of a NetCDF file, or an AnnData's layer or obsm."),
    "compensate": _Keyword(bool, "", "Whether to apply the spillover matrix of each FCS file."),
}
_SETTINGS = {
    "shape": _Keyword(
        str, "12x10", "Side lengths, or a node count. By default it suits the data.", parsing.shape
    ),
    "n_nodes": _Keyword(int, "N", "How many nodes. By default it suits the data.", flag="--nodes"),
    "lattice": _Keyword(str, "KIND", "square (the default) or hexagonal."),
    "wrap": _Keyword(bool, "", "Join the ends of each side, for a ring or a torus."),
    "scale": _Keyword(bool, "", "Standardize each column."),
    "differences": _Keyword(int, "N", "Append N orders of differences in time."),
    "metric": _Keyword(
        str,
        "NAME",
        "euclidean (the default), cosine or manhattan. For 'fit median' without a matrix: "
        "edit, p-distance, jukes-cantor, kmer, blosum62 (the default for proteins), "
        "shortest-path, dtw, or any of SciPy's names.",
    ),
    "init": _Keyword(
        str,
        "METHOD",
        "The initialization: pca (the default) or sample. For 'fit median': relational "
        "(the default), graph, sample or vectorial.",
    ),
    "sigma": _Keyword(
        tuple[float, float],
        "FIRST LAST",
        "The neighbourhood's radius, for a textbook map. Without it, the map fits more closely.",
    ),
    "epochs": _Keyword(int, "N", "Passes over the data: 20, or in 'fit median' usually 5."),
    "time_epochs": _Keyword(
        int,
        "N",
        "For 'fit time': train the textbook map, then N epochs with neighbours in time. "
        "Without it, the default map takes such steps only where they lower the error.",
    ),
    "k": _Keyword(int, "N", "For --init graph: how many distant pairs (default 6)."),
    "update": _Keyword(
        str,
        "RULE",
        "swap, distinct, or plain for the textbook rule. By default swap, or distinct with "
        "--sigma or another --init.",
    ),
    "landmarks": _Keyword(
        int, "N", "Start from N items, and compute no full matrix. The default past 10,000 items."
    ),
    "n_clusters": _Keyword(
        str, "N|auto", "Group the nodes into this many clusters.", parsing.count, "--clusters"
    ),
    "linkage": _Keyword(str, "RULE", "For --clusters: graph (default), average, complete, ward."),
    "topology": _Keyword(str, "NAME", "The fitted map's edges: lattice, time, neural-gas..."),
    "random_state": _Keyword(int, "N", "The seed of all random choices.", flag="--seed", default=0),
    "layers": _Keyword(
        list[str], "NAME=A,B,...", "A group of columns; one for each.", parsing.layers, "--layer"
    ),
    "layer_weights": _Keyword(
        list[str], "NAME=WEIGHT", "A layer's weight, if not 1.", parsing.weights, "--layer-weight"
    ),
    "arcsinh": _Keyword(
        list[str], "[COLUMN=]C", "Take arcsinh(x / C) of all columns, or some.", parsing.cofactors
    ),
    "log": _Keyword(list[str], "A,B,...", "Take the logarithm of these columns.", parsing.names),
    "label_weight": _Keyword(
        float,
        "W",
        "How much the labels shape a map of rows, where the columns count 1. "
        "By default 0.25 in a regressor, and 0 in a classifier.",
    ),
    "n_templates": _Keyword(int, "N", "Templates for each class (default 1).", flag="--templates"),
    "max_delay": _Keyword(int, "N", "The most frames that a score may have to wait for."),
    "false_alarms": _Keyword(float, "SHARE", "For --calibrate: the frames that may alarm (0.01)."),
    "n_states": _Keyword(int, "N", "How many states. By default the log decides.", flag="--states"),
}
_KEYWORDS = _READING | _SETTINGS

_OF_TEXT = ("encoding", "separator", "decimal", "header", "footer", "comment")
_OF_FILES = ("missing", *_OF_TEXT, "sheet", "variable", "compensate")
METADATA = ("metadata", "metadata_id")
OF_SEQUENCES = ("sequence", "order", "max_gap", "time_format", "tag", "value", "layout")
OF_FITS = ("location", "replace", "scheduler", "style", "columns", *METADATA)
OF_LOGS = (*OF_FITS, "label", *OF_SEQUENCES)
OF_COLUMNS = ("layers", "layer_weights", "arcsinh", "log")


def takes(*names: str, files: bool = True) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these shared options, and those that say how its ``files`` are written.

    The names are fields of `Job`, or keywords of the two tables above. The command gets the
    `Job` as its first argument, and runs on the cluster that ``--scheduler`` names.
    """

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def run(**given: Any) -> None:
            shared = {parameter.name: given.pop(parameter.name) for parameter in added}
            of_job = {name: value for name, value in shared.items() if name not in _KEYWORDS}
            job = Job(_parsed(_READING, shared), _parsed(_SETTINGS, shared), ExitStack(), **of_job)
            with job.resources:
                if job.scheduler is not None:
                    from graphsom.engine.cluster import connect

                    job.resources.enter_context(connect(job.scheduler))
                command(job, **given)

        # Typer finds a command's options in its signature and its annotations.
        added = [_parameter(name) for name in names + _OF_FILES * files]
        _, *own = inspect.signature(command, eval_str=True).parameters.values()
        vars(run)["__signature__"] = inspect.Signature([*own, *added])
        run.__annotations__ = {each.name: each.annotation for each in (*own, *added)}
        return run

    return decorate


def flag(keyword: str) -> str:
    """The option that gives a keyword of the library."""
    return _KEYWORDS[keyword].flag or "--" + keyword.replace("_", "-")


def _parameter(name: str) -> inspect.Parameter:
    if name not in _KEYWORDS:
        return inspect.signature(Job).parameters[name].replace(kind=inspect.Parameter.KEYWORD_ONLY)
    own, flags = _KEYWORDS[name], flag(name)
    if own.kind is bool and name in _READING:  # A saved model may have been read with it on.
        flags += f"/--no-{flags[2:]}"
    kind: Any = Annotated[own.kind | None, option(own.metavar, own.help, flags)]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=own.default, annotation=kind
    )


def _parsed(table: dict[str, _Keyword], values: dict[str, Any]) -> dict[str, Any]:
    given = (name for name in table if values.get(name) not in (None, []))
    return {name: table[name].parse(values[name]) for name in given}
