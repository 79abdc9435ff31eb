"""All the distances among some items, for users who want the matrix itself."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphsom.data.dissimilarities import Dissimilarities
from graphsom.space.item_metrics.lookup import items_with_metric


def item_distances(items: Any, metric: str | Callable[[Any, Any], float]) -> Dissimilarities:
    """The dissimilarity of every item to every other, computed in parallel as it is read.

    Take the result with ``to_numpy()``, write it with ``to_parquet(folder)``, which never holds
    the whole matrix, or fit a map on it.

    Parameters
    ----------
    items
        Whatever `read_items` takes or gives.
    metric
        "edit", "p-distance", "jukes-cantor", "kmer", "dtw", "shortest-path", or a function of
        two items. A setting follows a colon: "kmer:6", "dtw:squared", "shortest-path:weight".

    Examples
    --------
    >>> item_distances(["kitten", "sitting"], "edit").to_numpy().tolist()
    [[0.0, 3.0], [3.0, 0.0]]
    """
    checked, chosen = items_with_metric(items, metric)
    return chosen.matrix(checked)
