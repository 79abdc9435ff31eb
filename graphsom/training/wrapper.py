"""The base class of the estimators that train a map with another estimator."""

from typing import Annotated, ClassVar

from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from graphsom.data.schema import Schema
from graphsom.map.map import Map
from graphsom.settings import NONE, check, check_settings, instance_of
from graphsom.training.base import Estimator, MapEstimator
from graphsom.training.som import SOM


class MapWrapper(Estimator):
    """An estimator that trains a copy of ``som``, and answers by where a row lies on its map."""

    _default_som: ClassVar[MapEstimator] = SOM()
    som: Annotated[MapEstimator | None, NONE | instance_of(MapEstimator)]
    som_: MapEstimator

    @property
    def map_(self) -> Map:
        """The fitted map."""
        check_is_fitted(self, "som_")
        return self.som_.map_

    def check_stored(self) -> None:
        check("som", self.som, self._allowed["som"])
        check("som_", self.som_, instance_of(MapEstimator))

    def _new_som(self) -> MapEstimator:
        som = clone(self._default_som if self.som is None else self.som)
        check_settings(som)
        return som

    def _training_schema(self) -> Schema:
        return self._new_som()._training_schema()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = (SOM() if self.som is None else self.som).__sklearn_tags__().input_tags
        return tags
