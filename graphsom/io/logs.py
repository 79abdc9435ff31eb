"""Sequences from a log: a table with a row for each frame, or for each time and sensor."""

from dataclasses import replace
from functools import partial
from operator import attrgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data.dataset import starts_of
from graphsom.data.schema import is_called
from graphsom.data.sequences import Sequences
from graphsom.engine import require_memory, require_task_memory
from graphsom.engine.scheduler import active_client
from graphsom.errors import InputError, quoted
from graphsom.io import regroup
from graphsom.io.columns import (
    ORDER_NAMES,
    SEQUENCE_NAMES,
    Request,
    as_names,
    metadata_of,
    own_names,
    select,
)
from graphsom.io.formats.registry import FILE_COLUMN
from graphsom.io.table import (
    Part,
    Table,
    as_numbers,
    can_name,
    column_of,
    columns_of,
    numbered_ids,
    place_among,
    sequence_order,
)
from graphsom.io.times import is_log_order, order_of, passes_midnight


def sequences_of_log(table: Table, request: Request) -> Sequences:
    """The frames of each sequence, in order. They stay where they are if the table is lazy."""
    gap = request.get("max_gap")
    wanted = as_names(request.keywords.get("order", ()))
    # The command splits its option at commas, which one name may hold.
    order = tuple(own_names([", ".join(wanted)], table, may_lack=True) or own_names(wanted, table))
    if FILE_COLUMN in table.aside and request.column("sequence", table) is None and gap is None:
        request = replace(request, keywords={**request.keywords, "sequence": FILE_COLUMN})
    keys = regroup.KeyColumns(
        request.column("sequence", table), order, gap, request.get("time_format")
    )
    if request.get("tag") is not None:
        table = _column_for_each_tag(table, request, keys)
    _stop_if_grouped_otherwise(table, request, keys)

    chosen = select(table, request, "sequence", order)
    cell_bytes = np.dtype(chosen.features.dtype).itemsize
    row_bytes = cell_bytes * len(chosen.features.names)
    runs = regroup.find_sequences(table, keys)
    require_room(int(runs.lengths.max()), row_bytes, table.lazy)
    jobs, block_rows = regroup.plan_blocks(table, runs, keys, row_bytes)
    in_order = jobs.map(regroup.keeps_order)
    stored = {"order": order[0] if len(order) == 1 else list(order), "max_gap": gap}
    chosen.fields["roles"] |= {role: value for role, value in stored.items() if value}
    index = None if order else next(iter(_indexes_of_times(table)), None)
    sequences = Sequences(
        blocks=jobs.map(regroup.block_of, chosen.features),
        block_rows=tuple(block_rows),
        n_columns=len(chosen.features.names),
        info=jobs.map(regroup.info_of, chosen.info_columns, index),
        lazy=table.lazy,
        cell_bytes=cell_bytes,
        lengths=runs.lengths,
        in_table_order=in_order if table.lazy else in_order.computed(),
        **chosen.fields,
    )
    return sequences if table.lazy else sequences.in_even_blocks()


def require_room(n_frames: int, row_bytes: float, lazy: bool) -> None:
    """Refuse a sequence that does not fit in memory, or in one worker's."""
    require = require_task_memory if lazy and active_client() else require_memory
    # Beside the frames lie the keys that order them, and a scaled copy in training.
    require(
        n_frames * (2 * row_bytes + 32),
        f"a sequence of {n_frames:,} frames",
        "cut it up with a sequence column or with max_gap",
    )


def _column_for_each_tag(table: Table, request: Request, keys: regroup.KeyColumns) -> Table:
    """A log with a row for each time and sensor, turned into one with a row for each time."""
    tag, value = (str(request.column(role, table)) for role in ("tag", "value"))
    label = request.column("label", table, may_lack=True)
    names = list(dict.fromkeys([*keys.names, *filter(None, [label])]))
    require_memory(200 * sum(table.part_rows), "giving each tag a column", "pivot the table first")
    rows = table.to_arrow([*names, tag, value])
    places = table.parts.map(attrgetter("place")).gather()
    place = partial(place_among, places, starts_of(table.part_rows))

    by_time = rows.select(keys.names).to_pandas().groupby(keys.names, sort=False, dropna=False)
    times = by_time.ngroup().to_numpy()
    sensors, tags = numbered_ids(rows[tag], tag, place)
    first_readings = np.unique(times * len(tags) + sensors, return_index=True)[1]
    if len(first_readings) < len(rows):
        row = int(np.setdiff1d(np.arange(len(rows)), first_readings)[0])
        sensor = quoted(rows[tag][row].as_py())
        raise InputError(f"{place(row)}: {sensor} has a reading at this time already")

    firsts = np.unique(times, return_index=True)[1]
    job = f"a column for each of {len(tags):,} tags"
    require_memory(16 * len(firsts) * len(tags), job, "check tag=")
    readings = np.full((len(tags), len(firsts)), np.nan)
    readings[sensors, times] = as_numbers(rows[value], value, place)
    columns = [*rows.select(names).take(firsts).columns, *readings]
    wide = pa.Table.from_arrays(columns, [*names, *map(str, tags.to_pylist())])
    aside = {name: why for name, why in table.aside.items() if name in names}
    return Table.holding(
        wide,
        table.name,
        lambda row: place(int(firsts[row])),
        aside=aside,
        skipped=table.skipped,
        from_file=table.from_file,
    )


def _indexes_of_times(table: Table) -> list[str]:
    times = [column.name for column in table.schema if pa.types.is_temporal(column.type)]
    return [name for name in times if table.aside.get(name) == "index"]


def _stop_if_grouped_otherwise(table: Table, request: Request, keys: regroup.KeyColumns) -> None:
    """Look among the columns without a role for a sequence, an order or a tag."""
    taken = {*keys.names, request.column("label", table, may_lack=True), *(request.columns or ())}
    taken |= {*(metadata_of(table, request)[0] or ())}
    taken |= {name for name, why in table.aside.items() if why == "partition key"}
    spare = {column.name: column.type for column in table.schema if column.name not in taken}
    # A capital T is a temperature.
    orders = [name for name in spare if is_called(ORDER_NAMES, name) and name.strip() != "T"]
    orders += [name for name in _indexes_of_times(table) if name in spare]
    names = [name for name, kind in spare.items() if can_name(kind)]
    named_so = [name for name in names if is_called(rf"{SEQUENCE_NAMES}|(.* )?id", name)]
    texts = [name for name in names if spare[name] == pa.string() or name in table.aside]
    texts = [name for name in texts if name not in orders]

    if keys.sequence is None and keys.gap is None:
        # With an order named, a column that comes in runs is a state more often than a sequence.
        may_group = texts if not keys.order or request.get("sequence") is not None else []
        if named_so or may_group:
            table.parts.map(_stop_at_sequence_column, named_so, may_group).first()
    if orders and not keys.order:
        table.parts.map(_stop_at_order_column, keys.sequence, orders, texts).first()


def _stop_at_sequence_column(part: Part, named_so: list[str], texts: list[str]) -> None:
    for name in (*named_so, *texts):
        column = column_of(part, name)
        n_values = len(column.unique())
        n_runs = 1 + (pc.sum(pc.not_equal(column[1:], column[:-1])).as_py() or 0)
        # Unless its name says so, each value must come in one unbroken run.
        if 1 < n_values <= len(column) // 2 and (name in named_so or n_runs == n_values):
            raise InputError(
                f"column {name!r} seems to tell sequences apart; say so with "
                f"read_sequences(..., sequence={name!r}) or --sequence, or name it as "
                "metadata if the rows are one sequence"
            )


def _stop_at_order_column(
    part: Part, sequence: str | None, orders: list[str], texts: list[str]
) -> None:
    by_sequence, goes_on = sequence_order(part, sequence)
    for name in orders:
        try:
            order = order_of(columns_of(part, [name]), part.place)[by_sequence]
        except InputError:
            continue  # It could not serve as the order.
        falls = np.any((order[1:] < order[:-1]) & goes_on)
        if falls and not (is_log_order(order, goes_on) or passes_midnight(order, goes_on)):
            both = " with the sequence column if there is one," * (sequence is None)
            raise InputError(
                f"the frames are not in the order of column {name!r}; name it as the order "
                f"(order=, or --order),{both} or as metadata to keep them as they are"
            )
        n_repeats = np.count_nonzero((order[1:] == order[:-1]) & goes_on)
        for tag in texts if 3 * n_repeats > len(order) else ():
            keys = [name, tag, *filter(None, [sequence])]
            is_once_a_time = len(columns_of(part, keys).group_by(keys).aggregate([])) == len(part)
            if is_once_a_time and 2 * len(column_of(part, tag).unique()) <= len(part):
                raise InputError(
                    f"each {name!r} has a row for each {tag!r}; give order={name!r} (--order), and "
                    f"{tag!r} as tag= with value= (--tag, --value) if it names sensors, or as "
                    "sequence= (--sequence) if it names sequences"
                )
