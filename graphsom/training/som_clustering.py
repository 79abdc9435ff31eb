"""A clusterer of rows, in scikit-learn's sense, on top of a map."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin

from graphsom.data.dataset import NO_NODE
from graphsom.map.clusters import N_CLUSTERS
from graphsom.settings import check_settings, require
from graphsom.training.base import MapEstimator
from graphsom.training.wrapper import MapWrapper
from graphsom.typing import DataLike, LabelsLike


@dataclass(eq=False, repr=False)
class SOMClustering(ClusterMixin, MapWrapper):
    """Clusters rows: trains a map, merges its nodes, and gives each row the cluster of its node.

    By default nodes merge by the rows that they share, so clusters may have any shape. As with
    scikit-learn's clusterers, the columns are taken as they are: if their units differ, give
    ``som=SOM(scale=True)``.

    Parameters
    ----------
    n_clusters
        How many clusters, or "auto" to choose the number, which may be 1.
    som
        The estimator of the map: any `SOM`, `TimeSOM`, `MedianSOM` or `RelationalSOM`. Its
        ``linkage`` is used, and its own ``n_clusters`` is not. By default ``SOM()``.

    Attributes
    ----------
    som_ : estimator
        The fitted copy of ``som``. Its map is also ``map_``.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> X, _ = make_moons(1000, noise=0.05, random_state=0)
    >>> np.bincount(SOMClustering().fit_predict(X))
    array([500, 500])
    """

    n_clusters: Annotated[int | str, N_CLUSTERS] = "auto"
    _: KW_ONLY
    som: MapEstimator | None = None

    def fit(self, X: DataLike, y: LabelsLike | None = None) -> Self:
        """Train the map and cluster its nodes.

        Parameters
        ----------
        X, y
            Whatever the ``fit`` of ``som`` takes. ``y`` is ignored.
        """
        check_settings(self)
        self.som_ = self._new_som().set_params(n_clusters=self.n_clusters).fit(X)
        self.provenance_ = self.som_.provenance_
        return self

    @property
    def n_clusters_(self) -> int:
        """The number of clusters that the map has."""
        return self.map_.n_clusters

    @property
    def labels_(self) -> ArrayLike:
        """The cluster of each training row, as `predict` gives it."""
        look_up, bmus = np.append(np.asarray(self.map_.clusters), NO_NODE).take, self.som_.labels_
        return look_up(bmus) if isinstance(bmus, np.ndarray) else bmus.map_blocks(look_up)

    def predict(self, X: DataLike) -> ArrayLike:
        """The cluster of each row's best matching unit.

        Returns
        -------
        array
            ``(rows,)``; a Dask array for lazy data. A row with no value at all has -1.
        """
        prepared = self.map_.prepare(X, by_row=True)
        return self.map_.codebook.look_up(prepared, np.asarray(self.map_.clusters), NO_NODE)

    def check_stored(self) -> None:
        super().check_stored()
        require(isinstance(self.map_.clusters, np.ndarray), "the map must have numbered clusters")
