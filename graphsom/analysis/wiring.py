"""The edges themselves: listing them, pruning them, and comparing two sets of them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from graphsom.analysis import graphs
from graphsom.analysis.community import components
from graphsom.analysis.inputs import Model, as_map
from graphsom.analysis.measures import topographic_error
from graphsom.data.sequences import Sequences
from graphsom.errors import InputError
from graphsom.io.reading import read
from graphsom.map.map import Map
from graphsom.settings import POSITIVE, check, number
from graphsom.space.lattice import RADIUS_SLACK
from graphsom.topologies import Edges
from graphsom.topologies.wiring import Links
from graphsom.typing import DataLike


def edges(model: Model) -> pd.DataFrame:
    """The map's edges as a table, self-loops included.

    Returns
    -------
    DataFrame
        A row for each edge, from the node ``source`` to ``target``. ``count`` is its observed
        pairs, ``weight`` sums to one over the edges out of a node, ``length`` is the distance
        between its prototypes, and ``lattice_distance`` that between its nodes, in lattice steps.
    """
    som = as_map(model)
    table = pd.DataFrame(som.edges.columns()).rename_axis("edge")
    return table.assign(lattice_distance=som.lattice.between(som.edges.sources, som.edges.targets))


def wormholes(model: Model, min_distance: float | None = None) -> pd.DataFrame:
    """The `edges` that join nodes far apart on the lattice, the highest counts first.

    If the two prototypes are far apart too, the edge is a jump in the data. If they are close, it
    shows where the lattice is folded.

    Parameters
    ----------
    min_distance
        In lattice steps. By default half the lattice's longest side, and at least 2.

    Returns
    -------
    DataFrame
        Those rows of `edges`, with their index.

    References
    ----------
    P. Somervuo, "Time topology for the self-organizing map", IJCNN, 1999.
    """
    som = as_map(model)
    if min_distance is None:
        min_distance = max(2, som.lattice.span / 2)
    check("min_distance", min_distance, POSITIVE)
    table = edges(som)
    far = table[table.lattice_distance >= min_distance - RADIUS_SLACK]
    return far.sort_values(["count", "lattice_distance"], ascending=False)


def prune(model: Model, min_count: int = 2, min_weight: float = 0.0) -> Map:
    """Drop the rare edges of a map whose edges were counted in data.

    Parameters
    ----------
    min_count
        The least count of an edge that stays. Self-loops always stay.
    min_weight
        Likewise, the least weight, from 0 to 1.

    Returns
    -------
    Map
        A new map, in which the weights out of each node sum to one again.
    """
    som = as_map(model)
    if not graphs.is_learned(som):
        raise InputError(f"only edges with counts can be rare, and {som.topology} edges have none")
    check("min_count", min_count, number(0))
    check("min_weight", min_weight, number(0, 1))
    links = som.edges
    kept = (links.counts >= min_count) & (links.weights >= min_weight)
    kept |= ~links.is_move
    left = Edges(links.sources[kept].astype(np.int64), links.targets[kept], links.counts[kept])
    return replace(som, edges=Links.complete(left, som.codebook))


def compare(first: Model, second: Model, data: DataLike | None = None) -> pd.DataFrame:
    """Compare two topologies over the same nodes. Self-loops are not counted.

    Parameters
    ----------
    first, second
        Maps or fitted estimators, on lattices of one shape.

    Returns
    -------
    DataFrame
        A row for each map, with its ``topology`` and number of ``edges``. ``shared`` is how
        many of these the other map has too, and ``jaccard`` is the Jaccard index of the two sets.
        ``shared_traffic`` is the share of its counts, or without counts of its edges, that is on
        shared edges. ``mean_length`` is that of its edges, and ``components`` counts its strongly
        connected components. Data adds the ``topographic_error``, and sequences the ``path_error``.
    """
    maps = as_map(first), as_map(second)
    if maps[0].lattice.shape != maps[1].lattice.shape:
        raise InputError(
            f"the maps must have the same nodes, and are on a {maps[0].lattice} and a "
            f"{maps[1].lattice}; rewire gives one map other edges"
        )
    if data is not None and maps[0].codebook is maps[1].codebook:
        data = read(data, maps[0].schema)
    rows = [_comparison(som, other, data) for som, other in (maps, maps[::-1])]
    return pd.DataFrame(rows, pd.Index(["first", "second"], name="map"))


def _comparison(som: Map, other: Map, data: DataLike | None) -> dict[str, Any]:
    links, others = som.edges, other.edges
    moves = links.is_move
    ends = [each.sources.astype(np.int64) * len(som) + each.targets for each in (links, others)]
    shared = np.isin(*ends)[moves]
    in_either = len(links) + len(others) - 2 * len(som) - shared.sum()
    traffic = np.maximum(links.counts[moves], 1)
    row = {
        "topology": som.topology,
        "edges": len(shared),
        "shared": shared.sum(),
        "jaccard": shared.sum() / in_either if in_either else 1.0,
        "shared_traffic": traffic[shared].sum() / traffic.sum() if len(shared) else 1.0,
        "mean_length": links.lengths[moves].sum() / max(len(shared), 1),
        "components": components(som).component.max() + 1,
    }
    if data is not None:
        data = read(data, som.schema)
        row["topographic_error"] = topographic_error(som, data)
        if isinstance(data, Sequences):
            row["path_error"] = som.encode(data).error
    return row
