"""The main results of every analysis, together."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from graphsom.analysis import graphs
from graphsom.analysis.community import communities, components
from graphsom.analysis.flow import dwell_times, entropy_rate, stationary_distribution
from graphsom.analysis.importance import bottlenecks, hubs
from graphsom.analysis.inputs import Model, as_map
from graphsom.analysis.labels import votes_of
from graphsom.analysis.measures import quality
from graphsom.analysis.nodes import hits
from graphsom.analysis.wiring import wormholes
from graphsom.data.labels import add_votes, majority
from graphsom.io.reading import read
from graphsom.settings import RandomState, check, whole_number
from graphsom.typing import DataLike


def digest(
    model: Model,
    data: DataLike | None = None,
    *,
    nodes: pa.Table | None = None,
    top: int = 10,
    method: str = "leiden",
    random_state: RandomState = 0,
) -> dict[str, Any]:
    """The main results of every analysis, as ``graphsom analyze`` prints them.

    Parameters
    ----------
    data
        With data, the digest has its `quality`, and each community's hits and commonest label.
    nodes
        Without data, the store's table of the map's nodes can give the hits and labels.
    top
        The most rows of each table.
    method
        How to find the `communities`.
    random_state
        The seed for `communities`, `quality` and `bottlenecks`.

    Returns
    -------
    dict
        "map" and "quality" are dicts. "communities", "hubs", "bottlenecks" and "wormholes"
        are tables. The flow through the map is given only if it has time edges.
    """
    som = as_map(model)
    check("top", top, whole_number(1))
    groups, pieces, far = communities(som, method, random_state), components(som), wormholes(som)
    members, by_community = groups.community.to_numpy(), groups.groupby("community").size()
    overview: dict[str, Any] = {
        "prototypes": som.codebook.kind,
        "lattice": repr(som.lattice),
        "topology": som.topology,
        "nodes": len(som),
        "edges": len(som.edges),
        "communities": len(by_community),
        "components": pieces.component.nunique(),
        "largest_component": int(pieces["size"].max()),
        "wormholes": len(far),
    }
    found, columns, flow = {"map": overview}, [by_community.rename("nodes")], []
    if graphs.counts_steps(som):
        overview["entropy_rate"] = entropy_rate(som)
        flow = [stationary_distribution(som, groups), dwell_times(som, groups)]
    if data is not None:
        data = read(data, som.schema)
        measures = quality(som, data, random_state=random_state)
        found["quality"] = measures.to_dict()
        found["quality"] |= measures[["dead_nodes", "tied_rows"]].astype(int).to_dict()
        columns.append(hits(som, data).groupby(members).sum())
        if som.prepare(data).row_info().first().labels is not None:
            columns.append(_majority(votes_of(som, data), members)[["label", "purity"]])
    elif nodes is not None and "hits" in nodes.column_names:
        counts = nodes["hits"].to_pandas().rename("hits")
        overview["dead_nodes"] = int((counts == 0).sum())
        columns.append(counts.groupby(members).sum())
        if "label" in nodes.column_names:  # All the hits of a node then vote for its label.
            votes = pa.table({"node": counts.index, "label": nodes["label"], "count": counts})
            columns.append(_majority(votes.drop_null(), members).label)
    return found | {
        "communities": pd.concat([*columns, *flow], axis=1).rename_axis("community").head(top),
        "hubs": hubs(som).head(top),
        "bottlenecks": bottlenecks(som, random_state).head(top),
        "wormholes": far.head(top).reset_index(drop=True),
    }


def _majority(votes: pa.Table, members: np.ndarray) -> pd.DataFrame:
    """The majority vote in each group, from the votes at each node."""
    by_group = votes.set_column(0, "node", [members[votes["node"].to_numpy()]])
    return majority(add_votes(by_group), members.max() + 1)
