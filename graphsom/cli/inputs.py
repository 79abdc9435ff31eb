"""The options that say how DATA is read, and the account of what was read."""

from __future__ import annotations

import csv
import inspect
import re
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

from graphsom.cli.options import Reading, flag, text_option
from graphsom.cli.output import remark
from graphsom.errors import InputError

if TYPE_CHECKING:
    from graphsom.data.dataset import Block, Data

_MOST_NAMES_SHOWN = 12


def _names(lists: list[str]) -> list[str]:
    """Names from options that each hold one or several, quoted as in CSV if need be."""
    return [name for row in csv.reader(lists, skipinitialspace=True) for name in row]


def _number_or_word(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _header(text: str) -> bool | int | str:
    return int(text) if text.isdecimal() else {"yes": True, "no": False}.get(text.lower(), text)


# By the reader's keyword: the option's type, its placeholder and its help.
_OPTIONS: dict[str, tuple[Any, str, str]] = {
    "columns": (
        list[str],
        "A,B,...",
        "The columns to train on; text gives categories. By default, all measurements.",
    ),
    "id": (str, "COLUMN", "The column that names each row."),
    "weight": (str, "COLUMN", "The column with each row's weight."),
    "label": (str, "COLUMN", "The column with each item's class."),
    "metadata": (str, "FILE", "A table of further columns, joined by id."),
    "metadata_id": (str, "COLUMN", "The column of that table with the ids."),
    "sequence": (str, "COLUMN", "The column that says which sequence a row is of."),
    "order": (list[str], "COLUMN", "The column that orders a sequence's rows, or DATE,TIME."),
    "max_gap": (str, "GAP", "Cut a sequence at longer steps in --order: 5min, 3."),
    "time_format": (str, "FORMAT", "How --order is spelled: '%d/%m/%Y %H:%M'."),
    "tag": (str, "COLUMN", "Where each sensor has its own rows, the column with its name."),
    "value": (str, "COLUMN", "The column with a --tag's readings, or with the pairs' distances."),
    "layout": (
        str,
        "FORM",
        "Of series: frames or rows. Of a matrix: square, condensed, pairs or phylip.",
    ),
    "absent": (float, "X", "The distance of the pairs that a list leaves out."),
    "symmetrize": (str, "RULE", "Where a pair's two directions differ: mean, min or max."),
    # These four are settings of a SOM, which `column_settings` takes out again.
    "layer": (list[str], "NAME=A,B,...", "A group of columns to train on. Give one for each."),
    "layer_weight": (list[str], "NAME=WEIGHT", "How much a layer counts, if not 1."),
    "arcsinh": (list[str], "[COLUMN=]C", "Take arcsinh(x / C) of all columns, or of those named."),
    "log": (list[str], "A,B,...", "Take the logarithm of these columns."),
    "missing": (list[str], "CODE", "A number or a word that stands for no value."),
    "encoding": (str, "NAME", "Of a text file, such as cp1252 or utf-16. By default UTF-8."),
    "separator": (str, "MARK", "The mark between cells, or 'tab'."),
    "decimal": (str, "MARK", "The decimal mark."),
    "header": (str, "yes|no|LINE", "Whether the columns have names, or on which line."),
    "footer": (int, "N", "How many rows at the end are no data."),
    "comment": (str, "MARK", "Skip the lines that start with this."),
    "sheet": (str, "NAME", "The sheet of a workbook."),
    "variable": (str, "NAME", "The field of a NetCDF file, or the layer or obsm of an AnnData."),
    "compensate": (bool, "", "Whether to apply the spillover matrix of each FCS file."),
    "area_weights": (bool, "", "Count each cell of a field by its area on the globe."),
}
_PARSERS: dict[str, Callable[[Any], Any]] = {
    "columns": _names,
    "order": _names,
    "missing": lambda codes: [*map(_number_or_word, codes)],
    "separator": lambda mark: "\t" if mark in ("tab", "\\t") else mark,
    "header": _header,
}
_OF_TEXT = ("encoding", "separator", "decimal", "header", "footer", "comment")
_OF_FILES = ("missing", *_OF_TEXT, "sheet", "variable", "compensate")

DESCRIBING = ("label", "metadata", "metadata_id")
CUTTING = ("sequence", "order", "max_gap", "time_format", "tag", "value", "layout")
OF_PAIRS = ("absent", "symmetrize")
OF_COLUMNS = ("layer", "layer_weight", "arcsinh", "log")


def reads(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these options and those of files, as the keywords in its ``reading``."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def run(**given: Any) -> None:
            values = {name: given.pop(name) for name in (*names, *_OF_FILES)}
            present = {name: value for name, value in values.items() if value not in (None, [])}
            command(
                **given, reading={n: _PARSERS.get(n, lambda v: v)(v) for n, v in present.items()}
            )

        parameters = [
            p for p in inspect.signature(command).parameters.values() if p.name != "reading"
        ]
        for name in (*names, *_OF_FILES):
            kind, metavar, about = _OPTIONS[name]
            flags = f"{flag(name)}/{flag(f'no_{name}')}" if kind is bool else flag(name)
            option: Any = Annotated[kind | None, text_option(metavar, about, flags)]
            parameters.append(
                inspect.Parameter(
                    name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option
                )
            )
        vars(run)["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def column_settings(reading: Reading) -> dict[str, Any]:
    """Take the options `OF_COLUMNS` out of ``reading``, as the settings of a `SOM`."""
    layers, weights, arcsinh, log = (reading.pop(name, []) for name in OF_COLUMNS)
    if layers and "columns" in reading:
        raise InputError("--layer names the columns to train on, so leave out --columns")
    settings: dict[str, Any] = {"log": _names(log), "layers": {}}
    for text in layers:
        name, sign, columns = text.partition("=")
        settings["layers"].setdefault(name, []).extend(_names([columns if sign else name]))
    settings["layer_weights"] = _numbers_by_name("--layer-weight", weights)
    is_for_all = len(arcsinh) == 1 and "=" not in arcsinh[0]
    cofactors = (
        _number_or_word(arcsinh[0]) if is_for_all else _numbers_by_name("--arcsinh", arcsinh)
    )
    settings["arcsinh"] = cofactors
    return {name: value for name, value in settings.items() if value not in ([], {})}


def _numbers_by_name(option: str, texts: list[str]) -> dict[str, float | str]:
    pairs = [text.rpartition("=") for text in _names(texts)]
    if odd := [value for _, sign, value in pairs if not sign]:
        raise InputError(f"{option} takes NAME=NUMBER, not {odd[0]!r}")
    return {name: _number_or_word(value) for name, _, value in pairs}


def report_reading(data: Data, *, chose_columns: bool = True) -> None:
    """Say how many rows were read, which lines were not, and which columns were chosen."""
    from graphsom.data.sequences import Sequences
    from graphsom.data.vectors import Rows
    from graphsom.io.reading import skipped_lines, unused_order

    size = f"{len(data):,} " + ("rows" if isinstance(data, Rows) else "items")
    if isinstance(data, Sequences):
        size = f"{data.n_rows:,} frames in {len(data):,} sequence" + "s" * (len(data) > 1)
    remark(f"Read {size}" + f", and skipped {skipped_lines(data)}" * bool(data.skipped))
    if chose_columns and data.columns and not hasattr(data, "cells"):
        used = f"{len(data.columns)} column" + "s" * (len(data.columns) > 1)
        remark(f"Using {used}: {_some(list(data.columns))}")
    if chose_columns and data.grid:
        n_masked = len(data.grid.masked)
        masked = f", and leaving out {n_masked:,} that have no value" * bool(n_masked)
        remark(f"Using {len(data.grid.cells):,} cells of {data.grid.name}{masked}")
    if chose_columns and data.left_out:
        remark(f"Leaving out: {_some([f'{name} ({why})' for name, why in data.left_out.items()])}")
    if chose_columns and (time := unused_order(data)):
        remark(f"For times in the results, give --order {time}")
    if data.lacking:
        remark(f"Lacking, so that the other layers place the rows: {_some(list(data.lacking))}")
    if isinstance(data, Rows):
        for code, columns in data.blocks.map(_suspected_codes).first().items():
            names = _some([data.columns[at] if data.columns else f"column {at}" for at in columns])
            remark(
                f"warning: {code} lies far from the other values of {names}; "
                f"if it stands for no value, give --missing {code}"
            )


def _suspected_codes(block: Block) -> dict[str, list[int]]:
    """The round numbers that stand far apart at an end of a column, each with its columns."""
    import numpy as np

    found: dict[str, list[int]] = {}
    sample = block.values[:5000, :200]
    for at, column in enumerate(sample.T if isinstance(sample, np.ndarray) else ()):
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        for end, rest in ((0, values[1:]), (-1, values[:-1])) if len(values) > 5 else ():
            code, (low, high) = float(values[end]), np.percentile(rest, [5, 95])
            # With all its digits, since --missing must name it exactly.
            text = np.format_float_positional(values[end], trim="-")
            text = str(values[end]) if abs(code) > 1e20 else text
            is_nines = abs(code) > 1e20 or re.fullmatch(r"-?99+(\.9+)?", text)
            is_round = code != 0 and code.is_integer() and counts[end] > 1
            if (is_nines or is_round) and abs(rest[end] - code) > high - low:
                found.setdefault(text, []).append(at)
    return found


def _some(names: list[str]) -> str:
    if len(names) > 4 * _MOST_NAMES_SHOWN:
        names = [*names[:_MOST_NAMES_SHOWN], "...", *names[-2:]]
    return ", ".join(names)
