"""The tables behind a model's graph: its maps, their nodes and links, and what lies on them."""

from __future__ import annotations

import math
from datetime import date
from importlib.metadata import version
from typing import Any

import numpy as np
import pyarrow as pa

from graphsom.analysis import centrality, communities
from graphsom.analysis.measures import fit_measures
from graphsom.data.dataset import Dataset
from graphsom.data.labels import count_hits
from graphsom.map.map import Map
from graphsom.monitoring.logs import LogEstimator
from graphsom.monitoring.monitor import Monitor
from graphsom.space.tables import list_column
from graphsom.store.findings import write_findings
from graphsom.store.placement import Occupancy, write_placement
from graphsom.topologies.wiring import Links
from graphsom.training.base import Estimator
from graphsom.typing import DataLike
from graphsom_storage.snapshot import Draft


def write_graph(draft: Draft, model: Map | Estimator, data: DataLike | None) -> dict[str, Any]:
    """Add the graph's tables to a draft, and return a summary of the model in plain values.

    The nodes of a model's several maps are numbered on from one map to the next.
    """
    named = model.named_maps()
    parts, maps = list(named) or [None], list(named.values())
    kind = type(model).__name__
    draft.append("maps", pa.table({"kind": [kind] * len(parts), "part": pa.array(parts)}))
    occupancy = Occupancy()
    if isinstance(model, LogEstimator | Monitor):
        write_findings(draft, model, data)
    elif data is None:
        occupancy = _from_training(model)
    else:
        occupancy = write_placement(draft, model, maps, data)
    nodes, first = [], 0
    for part, som in enumerate(maps):
        nodes.append(_nodes(som, part, first))
        draft.append("links", _links(som.edges, first))
        first += len(som)
    if nodes:
        table = pa.concat_tables(nodes)
        if isinstance(model, LogEstimator):
            # The prototypes of a log's views are whitened windows, which mean nothing to a query.
            table = table.drop_columns("prototype")
        draft.append("nodes", occupancy.on(table))
    tied = {"tied_items": occupancy.n_tied} if occupancy.n_tied else {}
    return {"kind": kind, **_summary(model, maps), **_quality(model, maps, occupancy), **tied}


def _quality(model: Map | Estimator, maps: list[Map], occupancy: Occupancy) -> dict[str, float]:
    """How well a model's only map fits the data saved with it, or else its training data."""
    measures = {}
    if len(maps) == 1 and occupancy.sample and occupancy.hits is not None:
        n_rows = occupancy.hits.sum()
        sample = Dataset.of_blocks(occupancy.sample)
        measures = fit_measures(maps[0], sample, occupancy.squared_error / n_rows)
        measures["quantization_error"] = occupancy.total_error / n_rows
    elif hasattr(trained := getattr(model, "som_", model), "history_"):
        measures = {"quantization_error": trained.history_[-1]}
    return {name: float(value) for name, value in measures.items() if math.isfinite(value)}


def _from_training(model: Map | Estimator) -> Occupancy:
    winners = getattr(getattr(model, "som_", model), "labels_", None)
    if isinstance(model, Map) or not isinstance(winners, np.ndarray):
        return Occupancy()
    return Occupancy(count_hits(winners, len(model.map_)))


def _nodes(som: Map, part: int, first: int) -> pa.Table:
    return pa.table(
        {
            "id": first + np.arange(len(som)),
            "part": np.full(len(som), part),
            "position": list_column(som.positions),
            som.codebook.stored_as: som.codebook.as_column(),
            **({} if som.clusters is None else {"cluster": som.clusters.tolist()}),
            "community": communities(som).community.to_numpy(),
            "centrality": centrality(som).to_numpy(),
        }
    )


def _links(edges: Links, first: int) -> pa.Table:
    ends = {"source": first + edges.sources, "target": first + edges.targets}
    return pa.table(edges.columns() | ends).select([*ends, "weight", "count", "length"])


def _summary(model: Map | Estimator, maps: list[Map]) -> dict[str, Any]:
    summary = {
        "maps": len(maps),
        "version": version("graphsom"),
        **getattr(model, "provenance_", {}),
    }
    if maps:
        summary |= {"lattice": repr(maps[0].lattice), "topology": maps[0].topology}
        if maps[0].clusters is not None:
            summary["clusters"] = maps[0].n_clusters
        if names := getattr(model, "column_names", maps[0].codebook.column_names):
            summary["columns"] = list(names)
    if "columns" not in summary and hasattr(model, "feature_names_in_"):
        summary["columns"] = model.feature_names_in_.tolist()
    if hasattr(model, "classes_"):
        summary["classes"] = _plain(model.classes_.tolist())
    if not isinstance(model, Map):
        summary["settings"] = _plain(model.get_params(deep=False))
    return summary


def _plain(value: object) -> object:
    """A setting as JSON for people to read; what is too large for that, by its type's name."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, date):
        return value.isoformat()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    return f"<{getattr(value, '__name__', type(value).__name__)}>"
