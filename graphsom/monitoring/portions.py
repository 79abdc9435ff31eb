"""The next frames of a live log, machine by machine."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from graphsom.data.dataset import dense
from graphsom.data.schema import Schema
from graphsom.data.sequences import Sequences
from graphsom.errors import InputError
from graphsom.io.files import is_path
from graphsom.io.reading import read, read_frames
from graphsom.io.table import is_frame
from graphsom.monitoring.feed import Time
from graphsom.monitoring.logs import times_of
from graphsom.monitoring.preparation import as_numbers
from graphsom.typing import SequencesLike

Name = str | int
FrameValues = Mapping[str, Any]


class Portion(NamedTuple):
    """A machine's next rows, their times `as_numbers`, and the first time as it was given.

    The last columns of the values mark the ``new`` categories.
    """

    name: Name
    values: np.ndarray
    times: np.ndarray | None = None
    clock: Time | None = None
    new: tuple[str, ...] = ()


def read_portions(
    frames: SequencesLike | FrameValues, schema: Schema, sequence: Name | None
) -> list[Portion]:
    """``sequence`` is the column of the machines' names or, without such a column, the one name."""
    if isinstance(frames, Mapping) or (isinstance(frames, pd.Series) and schema.n_columns != 1):
        frames = dict(frames)
    titles = frames if isinstance(frames, dict) else getattr(frames, "columns", None)
    if titles is not None and sequence in titles:
        schema, sequence = replace(schema, roles={**schema.roles, "sequence": sequence}), None
    if isinstance(frames, dict):
        with suppress(KeyError, TypeError, ValueError):
            return [_plain_frame(frames, schema, sequence)]
        frames = pd.DataFrame([frames])
    elif not (is_frame(frames) or is_path(frames) or isinstance(frames, pd.Series | Sequences)):
        values = read_frames(frames, schema)
        return [Portion(0 if sequence is None else sequence, values)][: len(values)]
    if getattr(frames, "shape", [1])[0] == 0:
        return []
    log = read(frames, schema)
    if sequence is not None and len(log) > 1:
        raise InputError(f"the frames are of {len(log):,} machines, and not only of {sequence!r}")
    new = tuple(log.columns[schema.n_columns :]) if schema.columns and log.columns else ()
    if (width := log.n_columns - len(new)) != schema.n_columns:
        raise InputError(f"a frame of this detector has {schema.n_columns} values, not {width}")
    portions = []
    for block, info in log.blocks.zip(log.row_info()).gather():
        values, times = dense(block.values), times_of(info.times)
        names = info.ids.take(block.starts[:-1]).to_pylist() if sequence is None else [sequence]
        clock = None if times is None else times[:1].tolist()[0]
        numbers = None if times is None else as_numbers(times)
        for name, (first, stop) in zip(names, pairwise(block.starts), strict=True):
            own = None if numbers is None else numbers[first:stop]
            portions.append(Portion(name, values[first:stop], own, clock, new))
    return portions


def _plain_frame(frame: Mapping[str, Any], schema: Schema, name: Name | None) -> Portion:
    """A dict of numbers, with at most a name and a plain time, read without a table's overhead.

    Anything else raises an error, and is left to the readers.
    """
    roles, values = schema.roles, np.array([[frame[each] for each in schema.columns or ()]], float)
    needs_reader = roles.keys() & {"missing", "tag", "time_format"}
    if needs_reader or not values.size or np.isinf(values).any():
        raise ValueError
    if name is None:
        name = frame[roles["sequence"]] if "sequence" in roles else 0
    if not isinstance(name, str | int):
        raise TypeError
    if "order" not in roles:
        return Portion(name, values)
    time = frame[roles["order"]]
    time = datetime.fromisoformat(time) if isinstance(time, str) and "-" in time else time
    if isinstance(time, datetime) and time is not pd.NaT:
        return Portion(name, values, np.array([(time := pd.Timestamp(time)).value]), time)
    if not (isinstance(time, int | float) and np.isfinite(time)):
        raise TypeError
    return Portion(name, values, np.array([time]), time)
