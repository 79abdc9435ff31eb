"""The base classes of all estimators, and of the estimators of maps."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from inspect import get_annotations
from typing import Annotated, Any, ClassVar, get_origin

import numpy as np
from dask.base import is_dask_collection
from dask.tokenize import normalize_token
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from graphsom.data.dataset import NO_NODE, Dataset
from graphsom.data.schema import Schema
from graphsom.io.reading import read
from graphsom.map.clusters import LINKAGE, N_CLUSTERS, clustered
from graphsom.map.groups import Clusters
from graphsom.map.map import Map
from graphsom.settings import NONE, Allowed, check, check_array, instance_of
from graphsom.space.lattice import Lattice
from graphsom.space.prototypes import Prototypes
from graphsom.topologies.wiring import TOPOLOGY, Context, Topology
from graphsom.typing import DataLike, LabelsLike


@cache
def _annotated_settings(owner: type) -> dict[str, Allowed]:
    hints = get_annotations(owner, eval_str=True).items()
    return {name: hint.__metadata__[0] for name, hint in hints if get_origin(hint) is Annotated}


class Estimator(BaseEstimator):
    """A scikit-learn estimator of this package. Any that the package exports can be stored.

    A subclass declares its settings as the fields of a dataclass, each `Annotated` with the values
    that it allows. Those are collected in ``_allowed``, which its ``fit`` checks first.

    Attributes
    ----------
    provenance_ : dict
        The number of ``rows`` of the training data and its ``sources``. A model that came from a
        store, and has not been fitted anew since, also has its ``parent`` and ``parent_saved``.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {}
    map_: Any
    provenance_: dict[str, Any]

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        for base in reversed(cls.__mro__):
            if base.__module__.startswith("graphsom."):
                cls._allowed = cls._allowed | _annotated_settings(base)

    def named_maps(self) -> dict[Any, Map]:
        """The fitted maps: under None if there is one, or else each under the name of its part."""
        som = getattr(self, "map_", None)
        return {} if som is None else {None: som}

    def stored(self) -> dict[str, Any]:
        """The public results of ``fit``. A lazy one is a recipe over the data, and is left out."""
        check_is_fitted(self)
        return {
            name: value
            for name, value in vars(self).items()
            if name.endswith("_") and not name.startswith("_") and not is_dask_collection(value)
        }

    def check_stored(self) -> None:
        """Raise an error unless the fitted attributes, as they came from a file, fit together."""
        for som in self.named_maps().values():
            check("a map", som, instance_of(Map))

    @property
    def schema(self) -> Schema:
        """What the fitted estimator reads its data as."""
        return self._fitted_map.schema

    @property
    def _fitted_map(self) -> Map:
        """The map, or scikit-learn's `NotFittedError`."""
        if not hasattr(self, "map_"):  # Asked first, as the check is slow beside a small job.
            check_is_fitted(self)
        return self.map_

    def read(self, X: DataLike, **keywords: Any) -> Any:
        """A data set from a file or table, read as the training data was but for these keywords.

        The keywords are a reader's, such as ``sequence``, ``order`` or ``encoding``.
        """
        return read(X, self.schema, tell=False, **keywords)

    @property
    def n_features_in_(self) -> int:
        """The number of columns of the training data."""
        if self.schema.n_columns is None:
            raise AttributeError("the training items had no columns")
        return self.schema.n_columns

    @property
    def feature_names_in_(self) -> np.ndarray:
        """Their names, if they had any."""
        if self.schema.columns is None:
            raise AttributeError("the training data had no column names")
        return np.array(self.schema.columns, dtype=object)

    def __dask_tokenize__(self) -> object:
        # Dask would name a dataclass by its settings alone, and take two fits for the same.
        return normalize_token((type(self), vars(self)))


@dataclass(eq=False, repr=False, kw_only=True)
class GraphSettings:
    """The settings for the clusters and the edges of a fitted map."""

    n_clusters: Annotated[int | str | None, NONE | N_CLUSTERS] = None
    linkage: Annotated[str, LINKAGE] = "graph"
    topology: Annotated[str | Topology, TOPOLOGY] = "lattice"


class MapEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator, GraphSettings):
    """An estimator whose ``fit`` sets ``map_``, ``history_`` and ``labels_``."""

    map_: Map
    history_: np.ndarray
    labels_: Any

    @property
    def clusters_(self) -> Clusters:
        """The cluster of each node, from 0 for the one with the most nodes."""
        if (clusters := self._fitted_map.clusters) is None:
            raise AttributeError("the map has no clusters; fit it with n_clusters")
        return clusters

    def predict(self, X: DataLike) -> Any:
        """The best matching unit (BMU) of each row: the node with the nearest prototype.

        Parameters
        ----------
        X
            Data in any form that ``fit`` takes. For a precomputed map, the dissimilarities from
            each new item to the training items.

        Returns
        -------
        array
            ``(rows,)``; a Dask array for lazy data. A row with no value at all has the node -1.
        """
        prepared = self._fitted_map.prepare(X, by_row=True)
        return self.map_.codebook.winners(prepared)

    def fit_predict(self, X: DataLike, y: LabelsLike | None = None, **fit_params: object) -> Any:
        """Call ``fit`` with these arguments, and return ``labels_``: the BMU of each row."""
        return self.fit(X, y, **fit_params).labels_

    def transform(self, X: DataLike) -> Any:
        """The embedding of the rows: the position on the lattice of each row's BMU.

        Parameters
        ----------
        X
            As for `predict`.

        Returns
        -------
        array
            ``(rows, sides)``; a Dask array for lazy data. A row with no value at all has NaN.
        """
        prepared = self._fitted_map.prepare(X, by_row=True)
        return self.map_.codebook.look_up(prepared, self.map_.positions, np.nan)

    def score(self, X: DataLike, y: LabelsLike | None = None) -> float:
        """Minus the quantization error, the mean distance from a row to its BMU's prototype.

        Parameters
        ----------
        X, y
            Data as for `predict`. ``y`` is ignored.

        Returns
        -------
        float
            In the map's units; 0 at best. Rows that were read with weights count by them.
        """
        prepared = self._fitted_map.prepare(X)
        return -self.map_.codebook.mean_error(prepared, weighted=True)

    def check_stored(self) -> None:
        check("map_", self._fitted_map, instance_of(Map))
        if hasattr(self, "labels_"):
            check_array("labels_", self.labels_, (None,), range(NO_NODE, len(self.map_)))

    def _training_schema(self) -> Schema:
        """What the data to fit on is read as."""
        raise NotImplementedError

    def _wired(self, lattice: Lattice, codebook: Prototypes, data: Dataset) -> Map:
        """The map with the edges of ``topology``, which may learn them from the prepared data."""
        return Map.wired(Context(lattice, codebook, data), self.topology)

    def _cluster(self, data: Dataset | None) -> None:
        """Give the fitted map its clusters, if any are asked for, from the prepared data."""
        if self.n_clusters is not None:
            self.map_ = clustered(self.map_, self.n_clusters, self.linkage, data)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "map_")

    @property
    def _n_features_out(self) -> int:
        return int(self.map_.positions.shape[1])
