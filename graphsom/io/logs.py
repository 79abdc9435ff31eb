"""Sequences from a log: a table with a row for each frame, or for each time and sensor."""

from dataclasses import replace
from functools import partial
from operator import attrgetter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data.dataset import dense
from graphsom.data.schema import Schema, find_columns, is_called
from graphsom.data.sequences import Sequences
from graphsom.engine import Partitions, one_blas_thread, require_memory, require_task_memory
from graphsom.engine.scheduler import active_client
from graphsom.errors import InputError
from graphsom.io.columns import ORDER_NAMES, SEQUENCE_NAMES, metadata_columns, role_column, select
from graphsom.io.features import Features
from graphsom.io.files import FILE_COLUMN
from graphsom.io.numbers import as_numbers
from graphsom.io.options import as_names, missing_words
from graphsom.io.regroup import BlockPlan, KeyColumns, find_sequences, plan_blocks
from graphsom.io.table import Part, Table, can_name, id_column, numbered, place_among
from graphsom.io.times import is_log_order, order_of, passes_midnight, zone_of


@one_blas_thread()  # Limiting BLAS has a cost, so do it once for all the small tasks.
def sequences_of_log(table: Table, schema: Schema) -> Sequences:
    """The frames of each sequence, in order. They stay lazy if the table is."""
    gap, wanted = schema.roles.get("max_gap"), as_names(schema.roles.get("order", ()))
    # The command splits its option at commas, which one name may hold.
    as_one = table.own_names([", ".join(wanted)] if wanted else [], may_lack=True)
    order = tuple(as_one or table.own_names(wanted))
    if FILE_COLUMN in table.aside and not (role_column(table, schema, "sequence") or gap):
        schema = replace(schema, roles={**schema.roles, "sequence": FILE_COLUMN})
    sequence = role_column(table, schema, "sequence")
    keys = KeyColumns(sequence, order, gap, schema.roles.get("time_format"))
    if "tag" in schema.roles:
        table = _pivoted(table, schema, keys)
    times = [n for n, kind in table.readable.items() if pa.types.is_temporal(kind)]
    indexes = [name for name in times if table.aside.get(name) == "index"]
    _refuse_unnamed_keys(table, schema, keys, indexes)

    chosen = select(table, schema, "sequence", order)
    if order and not table.lazy:
        table = _without_copies(table, keys.names, chosen.features)
        chosen.fields["skipped"] = table.skipped
    stored = {"order": order[0] if len(order) == 1 else list(order), "max_gap": gap}
    chosen.fields["roles"] |= {role: value for role, value in stored.items() if value}
    row_bytes = chosen.features.dtype.itemsize * len(chosen.features.names)
    runs = find_sequences(table, keys)
    require_room(int(runs.lengths.max()), row_bytes, table.lazy)
    plans, block_rows = plan_blocks(table, runs, keys, row_bytes)
    clock = None if len(order) > 1 else next(iter(order or indexes), None)
    # One zone for all blocks, though the offset may change with the season.
    zone = table.parts.map(Part.columns, order).map(zone_of).first() if len(order) == 1 else None
    in_order = plans.map(BlockPlan.keeps_order)
    sequences = Sequences(
        blocks=plans.map(BlockPlan.block, chosen.features),
        block_rows=block_rows,
        info=plans.map(BlockPlan.info, chosen, clock, zone),
        lengths=runs.lengths,
        in_table_order=in_order if table.lazy else in_order.computed(),
        **chosen.fields,
    )
    return sequences if table.lazy else sequences.in_even_blocks()


def require_room(n_frames: int, row_bytes: float, lazy: bool) -> None:
    """Refuse a sequence that does not fit in memory, or in one worker's."""
    require = require_task_memory if lazy and active_client() else require_memory
    # Besides the frames, there are the keys that order them, and a scaled copy in training.
    nbytes, job = n_frames * (2 * row_bytes + 32), f"a sequence of {n_frames:,} frames"
    require(nbytes, job, "cut it up with a sequence column or with max_gap")


def _without_copies(table: Table, keys: list[str], features: Features) -> Table:
    """A log without the frames that it has twice, as where two exports overlap.

    If any frames of one time differ, the clock is coarse or was put back, and all of them stay.
    """
    part = table.parts.first()
    times = part.columns(keys)
    if any(column.null_count for column in times.columns):
        return table  # The search for its sequences refuses the empty cell.
    if len(keys) == 1 and pc.all(pc.greater(times[0][1:], times[0][:-1])).as_py():
        return table
    if len(times.group_by(times.column_names).aggregate([])) == len(times):
        return table
    is_repeat = (times := times.to_pandas()).duplicated()
    if not times.join(pd.DataFrame(dense(features.read(part)))).duplicated().equals(is_repeat):
        return table
    kept, copies = np.flatnonzero(~is_repeat), np.flatnonzero(is_repeat).tolist()
    skipped = table.skipped | dict.fromkeys(map(part.place, copies), "copy of an earlier row")
    once = part.take(kept)
    return replace(table, parts=Partitions([once]), part_rows=(len(kept),), skipped=skipped)


def _pivoted(table: Table, schema: Schema, keys: KeyColumns) -> Table:
    """A log with a row for each time and sensor (long format), as one with a row for each time."""
    tag, value = (str(role_column(table, schema, role)) for role in ("tag", "value"))
    label = role_column(table, schema, "label", may_lack=True)
    names = list(dict.fromkeys([*keys.names, *filter(None, [label])]))
    require_memory(200 * sum(table.part_rows), "giving each tag a column", "pivot the table first")
    rows = table.to_arrow([*names, tag, value])
    place = partial(place_among, table.parts.map(attrgetter("place")).gather(), table.part_rows)
    sensors = numbered(id_column(rows[tag], tag, place))
    tags, lines = [*map(str, rows[tag].unique().to_pylist())], np.arange(len(rows))
    # The readings of sensors that are not asked for need not even be numbers.
    if asked := [at for at in find_columns(schema.wanted or (), tags) if at is not None]:
        lines = np.flatnonzero(np.isin(sensors, asked))
        kept, sensors = np.unique(sensors[lines], return_inverse=True)
        rows, tags = rows.take(lines), [tags[at] for at in kept]

    # A sensor's second reading at one time is in a second frame, as in a log with a column for it.
    cells = rows.select(keys.names).to_pandas()
    by_time = cells.groupby(keys.names, sort=False, dropna=False).ngroup()
    turns = by_time.groupby([by_time, sensors]).cumcount()
    times = by_time.groupby([by_time, turns], sort=False).ngroup()
    firsts = np.flatnonzero(~times.duplicated())
    job = f"a column for each of {len(tags):,} tags"
    require_memory(16 * len(firsts) * len(tags), job, "check tag=")
    readings, words = np.full((len(tags), len(firsts)), np.nan), missing_words(schema.roles)
    readings[sensors, times] = as_numbers(rows[value], value, lambda row: place(lines[row]), words)
    wide = pa.table([*rows.select(names).take(firsts).columns, *readings], [*names, *tags])
    aside = {name: why for name, why in table.aside.items() if name in names}
    wide = Table.holding(wide, table.name, lambda row: place(lines[firsts[row]]), aside=aside)
    return replace(wide, skipped=table.skipped)


def _refuse_unnamed_keys(
    table: Table, schema: Schema, keys: KeyColumns, indexes: list[str]
) -> None:
    """Refuse to ignore a column that is named like a sequence or an order, if that would matter."""
    taken = {*keys.names, role_column(table, schema, "label", True), *(schema.wanted or ())}
    taken |= {*(metadata_columns(table, schema) or ())}
    spare = [n for n in table.readable if n not in taken and table.aside.get(n) != "partition key"]
    # A capital T is a temperature.
    orders = [n for n in spare if n in indexes or (is_called(ORDER_NAMES, n) and n.strip() != "T")]
    names = [name for name in spare if can_name(table.types[name]) and name not in orders]
    texts = [name for name in names if table.types[name] == pa.string() or name in table.aside]
    if keys.sequence is None and keys.gap is None:
        named_so = [n for n in names if is_called(rf"{SEQUENCE_NAMES}|(.* )?id|level 0", n)]
        # If a model's sequence column is absent, any text column may be that one under a new name.
        if suspects := named_so + texts * ("sequence" in schema.roles):
            table.parts.map(_refuse_sequence_column, suspects, named_so).first()
    if orders and not keys.order:
        table.parts.map(_refuse_order_column, keys.sequence, orders, texts).first()


def _refuse_sequence_column(part: Part, names: list[str], named_so: list[str]) -> None:
    for name in names:
        column = part.columns([name])[0]
        n_values = len(column.unique())
        n_runs = 1 + (pc.sum(pc.not_equal(column[1:], column[:-1])).as_py() or 0)
        # Unless its name says so, each value must come in one unbroken run.
        if 1 < n_values <= len(column) // 2 and (name in named_so or n_runs == n_values):
            raise InputError(
                f"column {name!r} seems to tell sequences apart; say so with "
                f"read_sequences(..., sequence={name!r}) or --sequence, or name it as "
                "metadata if the rows are one sequence"
            )


def _refuse_order_column(
    part: Part, sequence: str | None, orders: list[str], texts: list[str]
) -> None:
    owners = numbered(KeyColumns(sequence).read(part)[0])
    by_sequence = np.argsort(owners, kind="stable")
    goes_on = np.diff(owners[by_sequence]) == 0
    for name in orders:
        try:
            order = order_of(part.columns([name]), part.place)[by_sequence]
        except InputError:
            continue  # It could not serve as the order.
        falls = by_sequence[1:][(order[1:] < order[:-1]) & goes_on]
        if len(falls) and not (is_log_order(order, goes_on) or passes_midnight(order, goes_on)):
            both = " with the sequence column (--sequence) if there is one," * (sequence is None)
            raise InputError(
                f"{part.place(int(falls[0]))}: the frames are not in the order of column {name!r}; "
                f"name it as the order (order=, or --order),{both} "
                "or as metadata to keep them as they are"
            )
        n_repeats = np.count_nonzero((order[1:] == order[:-1]) & goes_on)
        for tag in texts if 3 * n_repeats > len(order) else ():
            rows = part.columns([name, tag, *filter(None, [sequence])])
            is_once_a_time = len(rows.group_by(rows.column_names).aggregate([])) == len(rows)
            if is_once_a_time and 2 * len(rows[tag].unique()) <= len(rows):
                raise InputError(
                    f"each {name!r} has a row for each {tag!r}; give order={name!r} (--order), and "
                    f"{tag!r} as tag= with value= (--tag, --value) if it names sensors, or as "
                    "sequence= (--sequence) if it names sequences"
                )
