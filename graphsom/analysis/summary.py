"""The chief results of every analysis, together."""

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
from graphsom.map.map import Map
from graphsom.settings import RandomState, check, whole_number


def digest(
    model: Model,
    data: object = None,
    *,
    nodes: pa.Table | None = None,
    top: int = 10,
    method: str = "leiden",
    random_state: RandomState = 0,
) -> dict[str, Any]:
    """The chief results of every analysis, as ``graphsom analyze`` prints them.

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
    groups = communities(som, method, random_state)
    by_community = groups.groupby("community").size().to_frame("nodes")
    found: dict[str, Any] = {"map": _overview(som, groups)}
    if data is not None:
        data = read(data, som.schema)
        found["quality"] = quality(som, data, random_state=random_state).to_dict()
        for count in ("dead_nodes", "tied_rows"):
            found["quality"][count] = int(found["quality"][count])
        by_community = by_community.join(_contents(som, data, groups.community.to_numpy()))
    elif nodes is not None and "hits" in nodes.column_names:
        found["map"]["dead_nodes"] = int(np.count_nonzero(nodes["hits"].to_numpy() == 0))
        by_community = by_community.join(_stored_contents(nodes, groups.community.to_numpy()))
    if graphs.counts_steps(som):
        by_community = by_community.join(
            [stationary_distribution(som, groups), dwell_times(som, groups)]
        )
    return found | {
        "communities": by_community.head(top),
        "hubs": hubs(som).head(top),
        "bottlenecks": bottlenecks(som, random_state).head(top),
        "wormholes": wormholes(som).head(top).reset_index(drop=True),
    }


def _overview(som: Map, groups: pd.DataFrame) -> dict[str, Any]:
    pieces = components(som)
    overview = {
        "prototypes": som.codebook.kind,
        "lattice": repr(som.lattice),
        "topology": som.topology,
        "nodes": len(som),
        "edges": len(som.edges),
        "communities": groups.community.nunique(),
        "components": pieces.component.nunique(),
        "largest_component": int(pieces["size"].max()),
        "wormholes": len(wormholes(som)),
    }
    if graphs.counts_steps(som):
        overview["entropy_rate"] = entropy_rate(som)
    return overview


def _contents(som: Map, data: object, groups: np.ndarray) -> pd.DataFrame:
    """The hits of each group of nodes and, if the data has labels, its commonest."""
    contents = hits(som, data).groupby(groups).sum().to_frame()
    if som.prepare(data).row_info().first().labels is None:
        return contents
    votes = votes_of(som, data, None)
    votes = add_votes(votes.set_column(0, "node", [groups[votes["node"].to_numpy()]]))
    return contents.join(majority(votes, len(contents))[["label", "purity"]])


def _stored_contents(nodes: pa.Table, groups: np.ndarray) -> pd.DataFrame:
    """The hits of each group, and the label whose nodes have the most of them."""
    contents = nodes.select(["hits"]).to_pandas().groupby(groups).sum()
    if "label" not in nodes.column_names:
        return contents
    votes = pa.table({"node": groups, "label": nodes["label"], "count": nodes["hits"]})
    votes = add_votes(votes.drop_null())
    return contents.join(majority(votes, len(contents)).label)
