"""The items or sequences as pages of text, which the browser unpacks only when it needs them.

A line is ``id FIELD label FIELD metadata... FOUND error FIELD place END``. Search looks at what
stands before FOUND. A place is " node" for an item, and " node*frames node*frames..." for a
sequence. assets/records.js is the reader.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.views.report.subject import Subject
from graphsom_storage.schema import as_text

MOST_RECORDS = 2_000_000

_FIELD, _FOUND, _END = "\x1f", "\x1d", "\x1e"
_LINES_A_PAGE = 20_000


class Page(NamedTuple):
    """Lines, and the least and the greatest node in them."""

    text: bytes
    first_node: int
    last_node: int


def fields(subject: Subject) -> list[str]:
    """The columns that stand before FOUND."""
    return ["id", *["label"] * (subject.labels is not None), *subject.metadata]


def listed(subject: Subject) -> np.ndarray:
    """The records on the pages, in order: items by node, and within a node the nearest first."""
    records = subject.records
    assert records is not None
    order = np.arange(len(records))
    if not subject.of_sequences:
        order = np.lexsort((records["error"].to_numpy(), records["node"].to_numpy()))
    if len(order) > MOST_RECORDS:
        order = order[np.linspace(0, len(order) - 1, MOST_RECORDS).astype(np.int64)]
    return order


def pages(subject: Subject) -> Iterator[Page]:
    """All that is `listed`."""
    if subject.records is None:
        return
    order, stays = listed(subject), subject.stays
    records = subject.records.combine_chunks()
    starts = np.searchsorted(stays.records, np.arange(len(records) + 1))
    stays_of = pa.LargeListArray.from_arrays(starts, np.arange(len(stays.nodes)))
    for first in range(0, len(order), _LINES_A_PAGE):
        rows = order[first : first + _LINES_A_PAGE]
        page, own = records.take(rows), stays_of.take(rows)
        nodes, frames = (column[own.flatten()] for column in (stays.nodes, stays.frames))
        stops = _joined("", " ", nodes, *(("*", frames) if subject.of_sequences else ()))
        places = pc.binary_join(pa.LargeListArray.from_arrays(own.offsets, stops), "")
        notes = _joined(_FIELD, *(_without_separators(page[name]) for name in fields(subject)))
        errors = significant(page["error"].to_numpy())
        lines = _joined("", notes, _FOUND, errors, _FIELD, places, _END)
        yield Page("".join(lines.to_pylist()).encode(), int(nodes.min()), int(nodes.max()))


def significant(values: np.ndarray) -> np.ndarray:
    """Numbers of 0 or more with four significant digits, which pack to half the size."""
    powers = 10.0 ** (3 - np.floor(np.log10(np.maximum(values, 1e-18))))
    return np.round(values * powers) / powers


def _without_separators(column: pa.ChunkedArray) -> Any:
    texts = as_text(column).cast(pa.string()).fill_null("")
    return pc.replace_substring_regex(texts, r"[\x1d-\x1f]", "\ufffd")


def _joined(separator: str, *parts: Any) -> Any:
    texts = (pc.cast(part, pa.string()) if isinstance(part, np.ndarray) else part for part in parts)
    return pc.binary_join_element_wise(*texts, separator)
