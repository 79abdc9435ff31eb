"""Stop a table from being read as sequences that it evidently does not hold."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data.columns import vocabulary
from graphsom.data.columns.choosing import Sample
from graphsom.data.columns.order import order_of
from graphsom.data.columns.selection import Request, metadata_of, on_first_part, roles_of
from graphsom.data.sequences.regroup import Keys
from graphsom.data.table import Part, Table, can_name
from graphsom.errors import InputError


def check_grouping(table: Table, request: Request, gap: float | str | None) -> None:
    """Look for a sequence column or an order column that the request should have named."""
    listed, _ = metadata_of(table, request)
    roles = roles_of(table, request, may_look_up_label=True)
    keys = Keys(roles.get("sequence"), roles.get("order"), gap)
    taken = {*roles.values(), *(listed or ()), *(request.columns or ())}

    def is_suspect(column: pa.Field) -> bool:
        if reason := table.aside.get(column.name):
            return reason != "partition key"
        is_named_so = vocabulary.names_a_sequence(column.name) or vocabulary.names_an_order(
            column.name
        )
        return is_named_so or column.type == pa.string()

    spare = [
        column.name for column in table.schema if column.name not in taken and is_suspect(column)
    ]
    if spare and (keys.order is None or (keys.sequence is None and gap is None)):
        on_first_part(table, _check_part, keys, spare, request.roles["sequence"] is not None)


def _check_part(part: Part, keys: Keys, spare: list[str], expects_sequences: bool) -> None:
    sample = Sample(part, False, keys.sequence)
    if keys.sequence is None and keys.gap is None:
        named = [name for name in spare if vocabulary.names_a_sequence(name)]
        others = [
            name for name in spare if name not in named and not vocabulary.names_an_order(name)
        ]
        for name in named + (others if keys.order is None or expects_sequences else []):
            if _tells_sequences_apart(sample.column(name), is_named_so=name in named):
                raise InputError(
                    f"column {name!r} seems to tell sequences apart; say so with "
                    f"read_sequences(..., sequence={name!r}) or --sequence, or name it as "
                    "metadata if the rows are one sequence"
                )
    for name in spare if keys.order is None else ():
        if vocabulary.names_an_order(name) and _falls(sample, name):
            both = " and the sequence column" * (keys.sequence is None)
            raise InputError(
                f"the frames are not in the order of column {name!r}; name it as the order"
                f"{both} (order=, or --order), or as metadata to keep them as they are"
            )


def _tells_sequences_apart(column: pa.ChunkedArray, is_named_so: bool) -> bool:
    """Whether values repeat; unless the name vouches for it, in one unbroken run each."""
    if not can_name(column.type):
        return False
    n_values = len(column.unique())
    if not 1 < n_values <= len(column) // 2:
        return False
    return is_named_so or pc.sum(pc.not_equal(column[1:], column[:-1])).as_py() == n_values - 1


def _falls(sample: Sample, name: str) -> bool:
    try:
        order = sample.in_order(order_of(sample.column(name), name, sample.part.place))
    except InputError:
        return False  # It could not serve as the order.
    return bool(np.any((order[1:] < order[:-1]) & sample.continues))
