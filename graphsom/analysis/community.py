"""Community detection and strongly connected components of a map's graph."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, triu
from scipy.sparse.csgraph import connected_components, dijkstra

from graphsom.analysis import graphs
from graphsom.analysis.inputs import Model, as_map, node_index
from graphsom.analysis.nearest_nodes import NEAREST, NearestNodes
from graphsom.errors import InputError
from graphsom.map.clusters import numbered_by_size
from graphsom.map.graph_linkage import mutual_best
from graphsom.map.linkage import clusters_after
from graphsom.map.map import Map
from graphsom.settings import POSITIVE, RandomState, check, one_of, seed_from
from graphsom.space.graphs import seeded_igraph

# A border is a ridge if its edges have less than this share of the strength on either side.
_RIDGE = 0.4


def communities(
    model: Model, method: str = "leiden", random_state: RandomState = 0, *, resolution: float = 1.0
) -> pd.DataFrame:
    """Divide the nodes into communities: groups with strong edges inside and weak ones between.

    An edge that was learned from data is as strong as its count. A node without any count joins
    the community of the nearest node that has some.

    Other edges, such as a lattice's, are strong if they are short. Two communities are then merged
    unless a ridge of the U-matrix runs between them, so a map of one uniform cloud is one
    community. On a median map, noise hides those ridges. There an edge is strong if its ends share
    many nearest neighbours, and two communities are merged unless they share few.

    Parameters
    ----------
    method
        "leiden" maximizes modularity, with the two directions of an edge added up. "infomap"
        minimizes the description length of a random walk, and tends to find smaller groups.
    resolution
        For "leiden", above 1 gives more communities, and below 1 fewer.
    random_state
        The seed of either method.

    Returns
    -------
    DataFrame
        A row for each node, with its ``community``. Community 0 has the most nodes.

    Examples
    --------
    >>> chain = Map.from_prototypes([[0.0], [1.0], [2.0], [10.0], [11.0]])
    >>> communities(chain).community.tolist()
    [0, 0, 0, 1, 1]

    References
    ----------
    V. Traag, L. Waltman and N. van Eck, "From Louvain to Leiden", Scientific Reports, 2019.
    M. Rosvall and C. Bergstrom, "Maps of random walks on complex networks reveal community
    structure", PNAS, 2008.
    """
    som = as_map(model)
    check("method", method, one_of("leiden", "infomap"))
    check("resolution", resolution, POSITIVE)
    if method == "infomap" and resolution != 1:
        raise InputError(f"resolution is for 'leiden'; {method!r} got {resolution!r}")
    seed = seed_from(random_state)

    def divide(strengths: csr_array) -> np.ndarray:
        with seeded_igraph(seed):
            if method == "infomap":
                graph, weights = graphs.as_graph(strengths, directed=True)
                return np.array(graph.community_infomap(weights).membership)
            # Self-loops count stays, which say nothing of which nodes belong together.
            graph, weights = graphs.as_graph(triu(strengths + strengths.T, k=1), directed=False)
            return np.array(graph.community_leiden("modularity", weights, resolution).membership)

    if som.codebook.is_noisy and not graphs.is_learned(som) and len(som) > 2 * NEAREST:
        nearest = NearestNodes(som.codebook)
        groups = nearest.merged(divide(nearest.strengths(som.edges)), _RIDGE * resolution)
    else:
        groups = divide(strengths := graphs.strengths(som))
        if graphs.is_learned(som):
            seen = strengths.sum(axis=0) + strengths.sum(axis=1) > 0
            groups = _with_unseen_joined(som, groups, seen)
        else:
            groups = _merge_up_to_ridges(strengths, groups, _RIDGE * resolution)
    return pd.DataFrame({"community": numbered_by_size(groups)}, node_index(len(som)))


def _with_unseen_joined(som: Map, groups: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Give each unseen node the group of the seen one that is nearest along the lattice."""
    if seen.all():
        return groups
    first, second = som.lattice.pairs_within(1)
    ways = csr_array((som.codebook.between(first, second), (first, second)), (len(som),) * 2)
    *_, nearest = dijkstra(ways, False, np.flatnonzero(seen), True, min_only=True)
    return np.where(nearest < 0, groups, groups[np.maximum(nearest, 0)])


def _merge_up_to_ridges(strengths: csr_array, groups: np.ndarray, ridge: float) -> np.ndarray:
    """Merge neighbouring groups, strongest border first, until every border is a ridge.

    Both methods cut even a uniform lattice into tiles, since any patch of it has more edges
    inside than across its rim.
    """
    strengths = strengths + strengths.T
    counts, totals = graphs.lumped(strengths.sign(), groups), graphs.lumped(strengths, groups)
    while len(borders := np.stack(triu(counts, k=1).coords, axis=1)):
        first, second = borders.T
        inside = totals.diagonal() / np.maximum(counts.diagonal(), 1)
        across = totals[first, second] / counts[first, second]
        flat = np.flatnonzero(across >= ridge * np.minimum(inside[first], inside[second]))
        if not len(flat):
            break
        flat = flat[np.argsort(-across[flat], kind="stable")]
        strongest_first = np.arange(len(flat), 0, -1)  # Ranks, in which no two borders tie.
        pairs = flat[mutual_best(first[flat], second[flat], strongest_first, len(inside))]
        merged = np.unique(clusters_after(borders[pairs], len(inside)), return_inverse=True)[1]
        groups = merged[groups]
        counts, totals = graphs.lumped(counts, merged), graphs.lumped(totals, merged)
    return groups


def components(model: Model) -> pd.DataFrame:
    """The strongly connected components: the sets of nodes that can all reach one another.

    Returns
    -------
    DataFrame
        A row for each node. ``component`` is 0 for the largest, ``size`` is its number of nodes,
        and ``closed`` says that no edge leaves it.
    """
    som = as_map(model)
    edges = som.edges
    _, groups = connected_components(edges.matrix(edges.weights), connection="strong")
    groups = numbered_by_size(groups)
    sources, targets = groups[edges.sources], groups[edges.targets]
    columns = {
        "component": groups,
        "size": np.bincount(groups)[groups],
        "closed": ~np.isin(groups, sources[sources != targets]),
    }
    return pd.DataFrame(columns, node_index(len(som)))
