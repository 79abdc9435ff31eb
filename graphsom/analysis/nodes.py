"""Statistics of the nodes: the hit histogram, the U-matrix, and a column that dominates."""

import numpy as np
import pandas as pd

from graphsom.analysis.inputs import Model, as_map, by_node
from graphsom.typing import DataLike

_NEARLY_ALL = 0.95


def hits(model: Model, data: DataLike) -> pd.Series:
    """The hit histogram: how many rows, frames or items have each node as their best matching unit.

    Returns
    -------
    Series
        Whole numbers, indexed by node. Every row counts once, whatever its weight.

    Examples
    --------
    >>> from graphsom import Map
    >>> hits(Map.from_prototypes([[0.0], [5.0], [9.0]]), [[0], [1], [8]]).tolist()
    [2, 0, 1]
    """
    som = as_map(model)
    return by_node(som.codebook.hits(som.prepare(data)), "hits")


def dead_nodes(model: Model, data: DataLike) -> pd.Index:
    """The numbers of the nodes without `hits`, as a pandas Index in rising order."""
    found = hits(model, data)
    return found.index[found == 0]


def u_matrix(model: Model) -> pd.Series:
    """The U-matrix: the mean distance from each node's prototype to those of its neighbours.

    High values mark the borders between clusters. The neighbours are the nodes at lattice distance
    1, whatever the map's edges are: four on a square plane and six on a hexagonal one. They
    include those across a wrapped side.

    Returns
    -------
    Series
        Indexed by node, in the map's units. A node without neighbours has 0.

    Examples
    --------
    >>> from graphsom import Map
    >>> u_matrix(Map.from_prototypes([[0.0], [1.0], [4.0]])).tolist()
    [1.0, 2.0, 3.0]

    References
    ----------
    A. Ultsch and H. P. Siemon, "Kohonen's self organizing feature maps for exploratory data
    analysis", INNC, 1990.
    """
    som = as_map(model)
    first, second = som.lattice.pairs_within(1)
    ends = np.concatenate([first, second])
    totals = np.bincount(ends, np.tile(som.codebook.between(first, second), 2), len(som))
    return by_node(totals / np.maximum(np.bincount(ends, minlength=len(som)), 1), "u_matrix")


def dominant_column(model: Model) -> tuple[str, float] | None:
    """The unscaled column, if any, whose variance is so large that the others hardly count.

    Returns
    -------
    name, share
        The column that has 95% or more of the prototypes' variance, or on a map with layers, of
        the variance in its layer. None if there is none, or if the map is scaled or of items.

    Examples
    --------
    >>> from graphsom import Map
    >>> dominant_column(Map.from_prototypes([[0.0, 0.0], [1.0, 1000.0]]))[0]
    'x1'
    """
    som = as_map(model)
    if not (names := som.codebook.column_names):
        return None
    transform, variances = som.transform, som.vector_codebook.vectors.var(axis=0)
    for layer in map(list, transform.layers or [range(transform.n_columns)]):
        own = variances[layer]
        is_unscaled = transform.spread is None or not np.ptp(transform.spread[layer])
        if is_unscaled and np.count_nonzero(own) > 1 and own.max() >= _NEARLY_ALL * own.sum():
            return names[layer[own.argmax()]], float(own.max() / own.sum())
    return None
