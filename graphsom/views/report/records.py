"""The items or sequences, column by column, for assets/records.js."""

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import starts_of
from graphsom.views.report.layers import is_numeric, texts_of
from graphsom.views.report.packing import Json, significant
from graphsom.views.report.separation import misplaced_items
from graphsom.views.report.subject import Subject

MOST_RECORDS = 2_000_000
MOST_VALUES = 12_000_000


def records(subject: Subject) -> Json | None:
    """Their fields, and their stays: those of record ``r`` start at ``starts[r]``."""
    table, stays = subject.records, subject.stays
    if table is None:
        return None
    rows = listed(subject)
    names = ["id", *["label"] * (subject.labels is not None), *subject.metadata]
    roles = (subject.data or subject.model.schema).roles
    found: Json = {
        "noun": "sequence" if subject.of_sequences else "item",
        "total": len(table),
        "listed": len(rows),
        "fields": [_field(name, table[name].take(rows)) for name in names],
        "sourceNames": {role: roles.get(role) for role in ("id", "label", "sequence", "order")},
    }
    if "error" in table.column_names:
        found["errors"] = significant(table["error"].to_numpy()[rows]).astype(np.float32)
    if subject.of_sequences:
        found["firstFrames"] = starts_of(table["frames"].to_numpy()[rows]).astype(np.float64)
    if stays is not None:
        kept = np.isin(stays.records, rows) if len(rows) < len(table) else slice(None)
        found["nodes"] = stays.nodes[kept].astype(np.int32)
        if subject.of_sequences:
            found["frames"] = stays.frames[kept].astype(np.int32)
            found["starts"] = starts_of(np.bincount(stays.records)[rows]).astype(np.int32)
    if (misplaced := misplaced_items(subject)) is not None:
        own = misplaced[misplaced.index.isin(rows)]
        own = own.assign(rows=rows.searchsorted(own.index))
        found["misplaced"] = {name: pa.array(column) for name, column in own.items()}
    return found


def listed(subject: Subject) -> np.ndarray:
    """The records on the page. If too many, items are evenly spaced and sequences the first."""
    assert subject.records is not None
    total, count = len(subject.records), min(len(subject.records), MOST_RECORDS)
    return np.arange(count) if subject.of_sequences else np.arange(count) * total // count


def values(subject: Subject) -> list[Json]:
    """The data's own columns, if they were asked for. If too many, those of most interest."""
    if not subject.holds_values or subject.values is None:
        return []
    names, table = subject.values
    if subject.timeline:
        table, ranked = table[:MOST_VALUES], subject.timeline.by_interest()
    else:
        table, ranked = table[listed(subject)], list(range(len(names)))
    kept = ranked[: max(1, MOST_VALUES // len(table))]
    return [
        {"name": names[column], "rank": kept.index(column), "values": _compact(table[:, column])}
        for column in sorted(kept)
    ]


def _compact(column: np.ndarray) -> np.ndarray:
    """In single precision if that gives back every digit, as it does for numbers of six digits."""
    single = column.astype(np.float32)
    is_kept = np.array_equal(significant(single.astype(float), 6), column, equal_nan=True)
    return single if is_kept else column


def _field(name: str, column: pa.ChunkedArray) -> Json:
    """Its different ``texts`` and, if any repeats, the place of each record's among them."""
    coded = texts_of(column).combine_chunks().fill_null("").dictionary_encode()
    return {
        "name": name,
        "isNumber": is_numeric(column),
        "texts": coded.dictionary,
        "codes": None if len(coded.dictionary) == len(coded) else coded.indices.to_numpy(),
    }
