"""Reading a command's DATA, and telling the user what was read."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

import graphsom as gs
from graphsom.cli.options import Job
from graphsom.cli.output import counted, remark
from graphsom.errors import InputError

if TYPE_CHECKING:
    from graphsom.data.dataset import Block, Data
    from graphsom.training.base import Estimator

_MOST_NAMES_SHOWN = 12


def read_as_trained(model: gs.Map | Estimator, source: str, job: Job) -> Data:
    """Read new data as the model's training data was read, unless an option says otherwise."""
    data = model.read(source, **job.reading)
    report_reading(data, chose_columns=False)
    return data


def refuse_overwriting(source: str, out: Path | None) -> None:
    """Refuse a place for the results that is the data, or lies in it."""
    if out:
        target, origin = out.resolve(), Path(source).resolve()
        if target.is_relative_to(origin) or target.match(str(origin)):
            raise InputError(f"--out {out} would change the data itself; choose another place")


def report_reading(data: Data, *, chose_columns: bool = True) -> None:
    """Say how many rows were read, which lines were not, and which columns were chosen."""
    from graphsom.data.vectors import Rows
    from graphsom.io.reading import skipped_lines, unused_order

    size = f"{len(data):,} " + ("rows" if isinstance(data, Rows) else "items")
    if isinstance(data, gs.Sequences):
        size = f"{data.n_rows:,} frames in {counted(len(data), 'sequence')}"
    remark(f"Read {size}" + f", and skipped {skipped_lines(data)}" * bool(data.skipped))
    if chose_columns and data.columns and not hasattr(data, "cells"):
        remark(f"Using {counted(len(data.columns), 'column')}: {_some(list(data.columns))}")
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
                f"if it stands for a missing value, give --missing {code}"
            )


def _suspected_codes(block: Block) -> dict[str, list[int]]:
    """Numbers that may stand for a missing value, each with the columns that have it.

    Such a code is the least or greatest value of a column, lies far from the other values, and
    is either all nines or a whole number that repeats.
    """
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
