"""The things by which a reader can colour the map, as values for the page's script."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.analysis import u_matrix
from graphsom.data.labels import add_votes, majority
from graphsom.views import colours
from graphsom.views.regions import Regions
from graphsom.views.report.subject import Subject
from graphsom_storage.schema import as_text

MOST_PROTOTYPE_CELLS = 2_000_000

_TALLY = ["node", "label", "count"]

Layer = dict[str, Any]


def layers(subject: Subject) -> list[Layer]:
    """Every layer, with the ``section`` of the menu that it stands in."""
    sections = {"Map": _of_map, "Metadata": _of_metadata, "Prototype": _of_prototypes}
    return [{"section": name, **each} for name, make in sections.items() for each in make(subject)]


def _of_map(subject: Subject) -> Iterator[Layer]:
    nodes, noun = subject.nodes, subject.row_noun
    if "label" in nodes.column_names:
        if subject.labels is not None and is_quantity(subject.labels):
            yield _of_column(subject, "label") | {"name": "Label"}
        else:
            about = f"The commonest label of each node's {noun}s."
            yield _groups(subject, "Label", about, nodes["label"])
    elif hasattr(subject.model, "probabilities_"):
        answers = subject.model.classes_[subject.model.probabilities_.argmax(axis=1)]
        yield _groups(subject, "Label", "The classifier's answer at each node.", pa.array(answers))
    heights = np.concatenate([u_matrix(som) for som in subject.maps])
    about = "How unlike its neighbours each node is. Light ridges part the clusters."
    yield _numbers("Distance", about, heights)
    if subject.hits is not None:
        about = f"How many {noun}s have each node as their nearest."
        yield _numbers("Hits", about, np.where(subject.hits > 0, subject.hits, np.nan))
    about = "Groups of nodes that the edges bind together."
    yield _groups(subject, "Community", about, nodes["community"])
    about = "How much of its time a walk along the edges spends at each node (PageRank)."
    yield _numbers("Centrality", about, nodes["centrality"].to_numpy())
    if subject.records is not None and not subject.of_sequences:
        about = "The mean distance from a node's items to its prototype."
        yield _numbers("Error", about, _means(subject, subject.records["error"]))


def _of_metadata(subject: Subject) -> Iterator[Layer]:
    return (_of_column(subject, name) for name in subject.metadata)


def _of_prototypes(subject: Subject) -> Iterator[Layer]:
    """The map's columns or, if these are too many for a page, those that vary most."""
    if "prototype" not in subject.nodes.column_names:
        return
    names = subject.maps[0].codebook.column_names
    values = np.vstack([som.prototypes for som in subject.maps])
    spread = np.vstack([som.vector_codebook.vectors for som in subject.maps]).std(axis=0)
    kept = np.argsort(-spread, kind="stable")[: max(1, MOST_PROTOTYPE_CELLS // len(values))]
    for column in np.sort(kept):
        yield _numbers(names[column], "Its value in each node's prototype.", values[:, column])


def _of_column(subject: Subject, name: str) -> Layer:
    assert subject.records is not None
    column, whose = subject.records[name], f"of each node's {subject.row_noun}s"
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        milliseconds = column.cast(pa.timestamp("ms"), safe=False).cast(pa.int64())
        times = _means(subject, milliseconds)
        return _numbers(name, f"The mean {whose}, in UTC.", times) | {"dates": True}
    if is_quantity(column):
        return _numbers(name, f"The mean {whose}.", _means(subject, column))
    if not _is_numeric(column):
        column = as_text(column)
    stays = subject.stays
    votes = pa.table([stays.nodes, column.take(stays.records), stays.frames], _TALLY)
    votes = votes.filter(~pc.field("label").is_null(nan_is_null=True))
    winners = majority(add_votes(votes), len(subject.nodes)).label
    return _groups(subject, name, f"The commonest value {whose}.", pa.array(winners))


def is_quantity(column: pa.ChunkedArray) -> bool:
    """Whether a mean says more than the commonest value. A few whole numbers are codes."""
    if not _is_numeric(column):
        return False
    different = column.unique().cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    different = different[np.isfinite(different)]
    return len(different) > len(colours.GROUPS) or bool((different % 1).any())


def _is_numeric(column: pa.ChunkedArray) -> bool:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    return any(is_kind(column.type) for is_kind in kinds)


def _means(subject: Subject, column: pa.ChunkedArray) -> np.ndarray:
    stays, n_nodes = subject.stays, len(subject.nodes)
    values = column.cast(pa.float64(), safe=False).to_numpy()[stays.records]
    weights = np.where(np.isfinite(values), stays.frames, 0)
    sums = np.bincount(stays.nodes, np.where(weights, values, 0) * weights, n_nodes)
    mass = np.bincount(stays.nodes, weights, n_nodes)
    return sums / np.where(mass > 0, mass, np.nan)


def _numbers(name: str, about: str, values: np.ndarray) -> Layer:
    """Five digits of their range are kept, and a node without a value has None."""
    known = np.isfinite(values)
    extent = np.ptp(values[known]) if known.any() else 0
    if extent > 1e-100:
        values = values.round(max(0, 4 - math.floor(math.log10(extent))))
    return {"name": name, "about": about, "values": np.ma.masked_invalid(values).tolist()}


def _groups(subject: Subject, name: str, about: str, values: Any) -> Layer:
    regions = Regions.of(pd.Series(values.to_pylist(), dtype=object))
    return {
        "name": name,
        "about": about,
        "texts": as_text(values).to_pylist(),
        "codes": regions.codes.tolist(),
        "groups": [
            group._asdict() | {"ink": colours.ink_on(group.colour)} for group in regions.groups
        ],
        "spots": regions.spots(subject.layout),
    }
