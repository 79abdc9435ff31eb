"""The features of a table that were asked for by name, of which some may hold categories."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

import pyarrow as pa

from graphsom.data.categories import indicators_of
from graphsom.data.schema import Wanted, find_columns, require_columns
from graphsom.engine import require_memory
from graphsom.errors import InputError, listed
from graphsom.io.numbers import mostly_words, without_missing
from graphsom.io.table import Features, Part, Table, columns_of, is_vector, source_of


def named_features(table: Table, wanted: Sequence[str]) -> Features | None:
    """The features with these names. None if a table without a header goes by position."""
    names, of_model = table.schema.names, wanted if isinstance(wanted, Wanted) else None
    lacking = of_model.lacking(names) if of_model else []
    present = [name for name in with_indicators([table], wanted) if name not in lacking]
    absent = [n for n, at in zip(present, find_columns(present, names), strict=True) if at is None]
    indicators = indicators_of(names, absent)
    owners = {each: name for name, own in indicators.items() for each in own}
    names_layers = of_model and of_model.layers and not of_model.is_fitted
    if not (table.named or names_layers) and {*absent} - {*owners}:
        return None
    if repeated := [name for name, count in Counter(wanted).items() if count > 1]:
        raise InputError(f"column {listed(repeated)} is asked for more than once")
    lists = {column.name for column in table.schema if is_vector(column.type)}
    asked = (owners.get(n, source_of(n) if source_of(n) in lists else n) for n in present)
    sources = list(dict.fromkeys(asked))
    own = [names[at] for at in require_columns(sources, names, table.name)]
    categories = {
        name: {each: each[len(source) + 1 :] for each in indicators[source]}
        for name, source in zip(own, sources, strict=True)
        if source in indicators
    }
    return Features.of(table, own, present, categories)


def with_indicators(tables: Iterable[Table], wanted: Sequence[str]) -> Sequence[str]:
    """The wanted names, with an indicator for each category that the tables have in a column."""
    if isinstance(wanted, Wanted) and wanted.is_fitted:
        return wanted
    holders: dict[str, list[tuple[Table, str]]] = {}
    for table in tables:
        names = table.schema.names
        for name, at in zip(wanted, find_columns(wanted, names), strict=True):
            if at is not None and _holds_categories(table, names[at]):
                holders.setdefault(name, []).append((table, names[at]))
    indicators = {n: [f"{n}={v}" for v in _categories(own, n)] for n, own in holders.items()}
    return tuple(each for name in wanted for each in indicators.get(name, [name]))


def _holds_categories(table: Table, name: str) -> bool:
    if table.aside.get(name) == "category":
        return True
    # Numbers that are stored as text stay numbers, so that a stray word among them is named.
    is_text = table.schema.field(name).type == pa.string()
    return is_text and table.parts.map(_has_words, name).first()


def _has_words(part: Part, name: str) -> bool:
    return mostly_words(without_missing(columns_of(part, [name])[0]).drop_null().unique())


def _categories(holders: list[tuple[Table, str]], name: str) -> list[str]:
    counts = (table.parts.map(_counted, own).gather() for table, own in holders)
    counted = pa.concat_arrays([*chain(*counts)])
    values = counted.field("values").unique().sort().cast(pa.string()).to_pylist()
    if not values:
        raise InputError(f"column {name!r} has no values to learn from; leave it out")
    if len(values) == counted.field("counts").to_numpy().sum() > 2:
        raise InputError(
            f"column {name!r} has another value in every row, like an id, and so no categories; "
            "leave it out"
        )
    job = f"a column for each of the {len(values):,} categories of {name!r}"
    require_memory(24 * max(holders[0][0].part_rows) * len(values), job, "leave it out")
    return [value for value in values if value]


def _counted(part: Part, name: str) -> pa.Array:
    return columns_of(part, [name])[0].drop_null().value_counts()
