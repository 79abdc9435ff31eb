"""The models that a picture or a page shows together.

Estimators are imported only where there is one: a `Map` alone then needs no scikit-learn, which
takes as long to load as a small report takes to write.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from graphsom.errors import InputError
from graphsom.map.map import Map

if TYPE_CHECKING:
    from graphsom.monitoring.detector import AnomalyDetector
    from graphsom.monitoring.logs import LogEstimator
    from graphsom.monitoring.state_finder import StateFinder
    from graphsom.training.base import Estimator

    Fitted = Map | Estimator


@dataclass(frozen=True, eq=False)
class Models:
    """Fitted models, and the state finder and the detector among them."""

    every: list[Fitted]
    finder: StateFinder | None = None
    detector: AnomalyDetector | None = None

    @classmethod
    def of(cls, given: Fitted | Sequence[Fitted]) -> Models:
        """One model or several, checked."""
        every = list(given) if isinstance(given, Sequence) else [given]
        if not every:
            raise InputError("there is no model to show")
        if len(every) == 1 and isinstance(every[0], Map):
            return cls(every)
        from graphsom.monitoring.detector import AnomalyDetector
        from graphsom.monitoring.state_finder import StateFinder
        from graphsom.training.base import Estimator

        for model in every:
            if not (isinstance(model, Map | Estimator) and model.named_maps()):
                raise InputError(
                    f"the {type(model).__name__} has no map to show; is it a fitted model?"
                )
        finder = next((each for each in every if isinstance(each, StateFinder)), None)
        detector = next((each for each in every if isinstance(each, AnomalyDetector)), None)
        if len(set(every)) < len(every) or not set(every[1:]) <= {finder, detector}:
            raise InputError(
                "only one StateFinder and one AnomalyDetector can join the first model"
            )
        return cls(every, finder, detector)

    @property
    def first(self) -> Fitted:
        """The model whose map is shown."""
        return self.every[0]

    @property
    def of_log(self) -> LogEstimator | None:
        """The first model, if it is the finder or the detector."""
        return next((each for each in (self.finder, self.detector) if each is self.first), None)

    @property
    def one_map(self) -> Map | None:
        """The first model's map, unless it has one for each class or view."""
        return self.first.named_maps().get(None)


def trainer_of(model: object) -> Any:
    """The estimator that trained a model's map. A classifier or regressor of rows holds it."""
    return getattr(model, "som_", model)
