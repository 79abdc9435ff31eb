"""How well clusters hold when the map is fitted again on a part of the data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from graphsom.analysis.clusters import groups_or_own
from graphsom.analysis.inputs import as_map
from graphsom.data.dataset import NO_NODE, Data
from graphsom.data.sequences import Sequences
from graphsom.errors import InputError
from graphsom.map.map import Map
from graphsom.settings import RandomState, check, number, seed_from, whole_number
from graphsom.typing import DataLike

if TYPE_CHECKING:
    from graphsom.training.base import Estimator


@dataclass(frozen=True, eq=False)
class Stability:
    """The result of `stability`.

    Attributes
    ----------
    agreement
        The mean adjusted Rand index between the clusters and those of a resample, on the rows of
        that resample. It is 1 if they are the same, and about 0 if they agree only by chance.
    clusters
        A row for each cluster: its ``size`` in rows, and its ``jaccard``, the mean Jaccard index
        with the most similar cluster of a resample. Below 0.5, Hennig calls a cluster dissolved.
    resamples
        A row for each resample, with its ``agreement`` and its ``n_clusters``.
    """

    agreement: float
    clusters: pd.DataFrame
    resamples: pd.DataFrame


def stability(
    estimator: Estimator,
    data: DataLike,
    *,
    n_resamples: int = 20,
    share: float = 0.8,
    random_state: RandomState = 0,
) -> Stability:
    """Fit the estimator again on random parts of the data, and compare the clusters.

    Other seeds would show little, since the default fit is not random. Stable clusters may still
    be wrong: an elongated cloud, cut in two, is cut in the same place every time.

    Parameters
    ----------
    estimator
        A `SOMClustering`, or an estimator of maps with ``n_clusters``. If it is not fitted, a copy
        is fitted on all the data.
    n_resamples, share
        How many parts are drawn, and the share of the rows, sequences or items that each has.
        They are drawn without replacement, since repeated rows would look like small clusters.
    random_state
        The seed of the draws.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from graphsom import SOMClustering
    >>> X, _ = make_blobs(600, centers=[[0, 0], [12, 0], [0, 12]], random_state=0)
    >>> stability(SOMClustering(), X, n_resamples=5).agreement
    1.0

    References
    ----------
    C. Hennig, "Cluster-wise assessment of cluster stability", Computational Statistics & Data
    Analysis, 2007.
    """
    from sklearn.base import clone  # Slow to import, but an estimator has imported it already.
    from sklearn.metrics import adjusted_rand_score

    check("n_resamples", n_resamples, whole_number(1))
    check("share", share, number(0, 1))
    settings = {} if isinstance(estimator, Map) else estimator.get_params()
    if settings.get("n_clusters", settings.get("som__n_clusters")) is None:
        raise InputError("this needs an estimator with n_clusters, which it can fit again")
    som = as_map(estimator if hasattr(estimator, "map_") else clone(estimator).fit(data))
    given, random = som.read(data), np.random.default_rng(seed_from(random_state))
    if not 0 < (count := round(share * len(given))) < len(given):
        noun = "sequences" if isinstance(given, Sequences) else "rows or items"
        raise InputError(f"a share of {share} of {len(given):,} {noun} is none or all of them")
    names, reference = groups_or_own(som, None)[1], _clusters_of_rows(som, given)

    resamples, jaccards = [], []
    for _ in range(n_resamples):
        is_drawn = random.permutation(len(given)) < count
        part = given[is_drawn]
        refitted = as_map(clone(estimator).fit(part))
        rows = np.repeat(is_drawn, given.lengths) if isinstance(given, Sequences) else is_drawn
        own, new = reference[rows], _clusters_of_rows(refitted, part)
        own, new = own[own != NO_NODE], new[own != NO_NODE]
        resamples.append((adjusted_rand_score(own, new), refitted.n_clusters))
        jaccards.append(_best_jaccard(own, new, len(names)))
    by_resample = pd.DataFrame(resamples, columns=["agreement", "n_clusters"])
    sizes = np.bincount(reference[reference != NO_NODE], minlength=len(names))
    jaccard = pd.DataFrame(jaccards).mean().to_numpy()
    by_cluster = pd.DataFrame({"size": sizes, "jaccard": jaccard}, names)
    return Stability(float(by_resample.agreement.mean()), by_cluster, by_resample)


def _clusters_of_rows(som: Map, data: Data) -> np.ndarray:
    members, _ = groups_or_own(som, None)
    return np.asarray(som.codebook.look_up(som.prepare(data), members, NO_NODE))


def _best_jaccard(own: np.ndarray, new: np.ndarray, n_clusters: int) -> np.ndarray:
    """For each cluster in ``own``, the best Jaccard index; NaN if it has no row there."""
    width = new.max() + 1
    both = np.bincount(own * width + new, minlength=n_clusters * width).reshape(-1, width)
    sizes = both.sum(axis=1, keepdims=True)
    return (both / (np.where(sizes, sizes, np.nan) + both.sum(axis=0) - both)).max(axis=1)
