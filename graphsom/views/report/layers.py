"""The layers by which a reader can colour the map, as values for the page's script."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.analysis import u_matrix
from graphsom.io.numbers import is_number
from graphsom.store.placement import commonest
from graphsom.views import colours, fields
from graphsom.views.regions import Group, Regions
from graphsom.views.report.packing import Json
from graphsom.views.report.subject import Subject
from graphsom_storage.schema import as_text

MOST_PROTOTYPE_CELLS = 2_000_000

_MOST_CODES = 30
# The letters of a date such as 2024-01-31 23:59 that name each kind of period, the shortest first.
_PERIODS = {"minute": (0, 16), "hour": (0, 13), "day": (0, 10), "month": (0, 7), "year": (0, 4)}
_MONTH_OF_YEAR = (5, 7)


def layers(subject: Subject) -> list[Json]:
    """Every layer, with the ``section`` of the menu that it stands in. The first is shown first.

    A layer of groups has a ``field`` if the groups are values of the records. If it has ``border``,
    its borders stay visible while the map is coloured by another layer. If it has ``letters``, its
    groups are periods, which that slice of a date names.
    """
    sections = {"Map": _of_map, "Metadata": _of_metadata, "Columns": _of_prototypes}
    return [{"section": name, **each} for name, make in sections.items() for each in make(subject)]


def patterns(subject: Subject) -> Json | None:
    """How to draw a node of a field of two dimensions from the layers of the columns.

    Patterns that are all much alike, as a raw climate's are, are drawn less their mean.
    """
    if subject.grid is None or subject.prototypes is None:
        return None
    columns, dimensions = fields.picture_of(subject.grid, {})
    values = subject.prototypes.values
    if columns.ndim != 2 or values.size > MOST_PROTOTYPE_CELLS:
        return None
    values = values[:, : len(subject.grid.cells)]
    mean = np.average(values, axis=0, weights=subject.hits)
    centred = bool(mean.var() > (values - mean).var())
    stops, low, high = fields.scale_of(values - centred * mean)
    return {
        "title": fields.quantity(subject.grid) + ", less the mean" * centred,
        "columns": columns.tolist(),
        "axes": [(name, fields.marks_along(subject.grid, name)) for name in dimensions],
        "origins": (centred * mean).tolist(),
        "ramp": colours.ramp(stops),
        "masked": colours.OTHER,
        "low": low,
        "high": high,
    }


def _of_map(subject: Subject) -> Iterator[Json]:
    nodes, noun = subject.nodes, subject.row_noun
    yield from ({"border": "groups" in each, **each} for each in _of_classes(subject))
    heights = np.concatenate([u_matrix(som) for som in subject.maps])
    about = "The U-matrix: how unlike its neighbours each node is. Light ridges separate clusters."
    yield _numbers("Distance", about, heights)
    if subject.hits is not None:
        about = f"How many {noun}s have each node as their best matching unit."
        yield _numbers("Hits", about, np.where(subject.hits > 0, subject.hits, np.nan))
    about = "Groups of nodes with strong edges between them."
    yield _groups(subject, "Community", about, nodes["community"])
    about = "How much of its time a walk along the edges spends at each node (PageRank)."
    yield _numbers("Centrality", about, nodes["centrality"].to_numpy())
    if subject.records is not None and not subject.of_sequences:
        about = "The quantization error: the mean distance from a node to its items."
        yield _numbers("Error", about, _means(subject, subject.records["error"]))


def _of_classes(subject: Subject) -> Iterator[Json]:
    """The states, labels and clusters, as far as the model has them."""
    model, noun = subject.model, subject.row_noun
    if subject.models.finder and (states := _states_of_nodes(subject)) is not None:
        names = subject.models.finder.state_names
        hues = colours.of_groups(len(names))
        groups = [Group(names[state], str(state), hue) for state, hue in enumerate(hues)]
        regions = Regions(states.fill_null(-1).to_numpy(), groups)
        about = "The state that is commonest at each node."
        yield _groups(subject, "State", about, states, regions) | {"ofStates": True}
    if subject.stays and subject.labels is not None and is_quantity(subject.labels):
        yield from ({**each, "name": "Label"} for each in _of_column(subject, "label"))
    elif "label" in subject.nodes.column_names:
        about = f"The commonest label of each node's {noun}s."
        field = None if subject.labels is None else "label"
        yield _groups(subject, "Label", about, subject.nodes["label"]) | {"field": field}
    elif (answers := getattr(model, "node_classes", None)) is not None:
        yield _groups(subject, "Label", "The classifier's answer at each node.", pa.array(answers))
    if subject.clusters is not None:
        about = "The clusters into which the model divides its nodes."
        regions = Regions.of(subject.clusters)
        yield _groups(subject, "Cluster", about, pa.array(subject.clusters.tolist()), regions)


def _states_of_nodes(subject: Subject) -> pa.Array | None:
    timeline, stays = subject.timeline, subject.stays
    if timeline and stays:
        bmus = np.repeat(stays.nodes, stays.frames)
        return commonest(bmus, pa.array(timeline.states), len(subject.nodes))
    states = subject.frame_view.likeliest_states() if subject.frame_view else None
    return None if states is None else pa.array(states, mask=states < 0)


def _of_metadata(subject: Subject) -> Iterator[Json]:
    return (each for key in subject.metadata if subject.stays for each in _of_column(subject, key))


def _of_prototypes(subject: Subject) -> Iterator[Json]:
    """The map's columns or, if these are too many for a page, those that vary most."""
    if subject.prototypes is None:
        return
    names, values, scaled = subject.prototypes
    about = f"Its typical value among the {subject.row_noun}s that each node stands for."
    for column in fields.most_varied(scaled, max(1, MOST_PROTOTYPE_CELLS // len(values))):
        yield _numbers(names[column], about, values[:, column])


def _of_column(subject: Subject, name: str) -> Iterator[Json]:
    """The mean of measurements, or else the commonest value. A mean of dates would mislead."""
    stays = subject.stays
    assert subject.records is not None
    assert stays is not None
    column, whose = subject.records[name], f"of each node's {subject.row_noun}s"

    def by_vote(title: str, values: pa.ChunkedArray, noun: str) -> Json:
        votes = values.take(stays.records)
        winners = commonest(stays.nodes, votes, len(subject.nodes), stays.frames)
        return _groups(subject, title, f"The commonest {noun} {whose}.", winners) | {"field": name}

    if is_quantity(column):
        yield _numbers(name, f"The mean {whose}.", _means(subject, column))
    elif pc.all(pc.match_substring_regex(texts := texts_of(column), r"^\d{4}-\d\d-\d\d")).as_py():
        for noun, letters in _PERIODS.items():
            periods = pc.utf8_slice_codeunits(texts, *letters)
            if len(periods.unique()) <= _MOST_CODES or noun == "year":
                yield by_vote(f"{name} ({noun})", periods, noun) | {"letters": letters}
                break
        if noun == "year":
            months = pc.utf8_slice_codeunits(texts, *_MONTH_OF_YEAR)
            yield by_vote(f"{name} (month)", months, "month") | {"letters": _MONTH_OF_YEAR}
    else:
        yield by_vote(name, column if is_numeric(column) else texts, "value")


def texts_of(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Its values as text. Times are in their own zone, and have decimals only if any needs them."""
    texts = pc.if_else(column.is_null(nan_is_null=True), None, as_text(column))
    if not pa.types.is_timestamp(column.type):
        return texts
    if not pc.any(pc.match_substring_regex(texts, r"\.0*[1-9]")).as_py():
        texts = pc.replace_substring_regex(texts, r"\.0+", "")
    return pc.replace_substring_regex(texts, r"([+-]\d\d)(\d\d)$", r"\1:\2")


def is_quantity(column: pa.ChunkedArray) -> bool:
    """Whether a column holds measurements. A few different whole numbers count as categories."""
    if not is_numeric(column):
        return False
    different = column.unique().cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    different = different[np.isfinite(different)]
    return len(different) > _MOST_CODES or bool((different % 1).any())


def is_numeric(column: pa.ChunkedArray) -> bool:
    """Whether it holds numbers."""
    return is_number(column.type) and column.type != pa.bool_()


def _means(subject: Subject, column: pa.ChunkedArray) -> np.ndarray:
    stays, n_nodes = subject.stays, len(subject.nodes)
    assert stays is not None
    values = column.cast(pa.float64(), safe=False).to_numpy()[stays.records]
    weights = np.where(np.isfinite(values), stays.frames, 0)
    sums = np.bincount(stays.nodes, np.where(weights, values, 0) * weights, n_nodes)
    mass = np.bincount(stays.nodes, weights, n_nodes)
    return sums / np.where(mass > 0, mass, np.nan)


def _numbers(name: str, about: str, values: np.ndarray) -> Json:
    """Five digits of their range are kept, and a node without a value has None."""
    known = np.isfinite(values)
    extent = np.ptp(values[known]) if known.any() else 0
    if extent > 1e-100:
        values = values.round(max(0, 4 - math.floor(math.log10(extent))))
    return {"name": name, "about": about, "values": np.ma.masked_invalid(values).tolist()}


def _groups(
    subject: Subject, name: str, about: str, values: pa.Array, regions: Regions | None = None
) -> Json:
    regions = regions or Regions.of(pd.Series(values.to_pylist(), dtype=object))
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
