"""The models that a picture or a page shows together.

The estimators' modules are imported only when there is an estimator. A `Map` alone then needs no
scikit-learn, which takes as long to load as a small report takes to write.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import graphsom as gs
from graphsom.analysis import hits
from graphsom.analysis.inputs import Model, as_map, require_fitted
from graphsom.data.labels import count_hits
from graphsom.errors import InputError
from graphsom.typing import DataLike


@dataclass(frozen=True, eq=False)
class Models:
    """Fitted models, and the state finder and the detector among them, or the monitor of both."""

    every: list[Model]
    finder: gs.StateFinder | None = None
    detector: gs.AnomalyDetector | None = None
    monitor: gs.Monitor | None = None

    @classmethod
    def of(cls, given: Model | Sequence[Model]) -> Models:
        """One model or several, checked."""
        every = list(given) if isinstance(given, Sequence) else [given]
        if not every:
            raise InputError("there is no model to show")
        if len(every) == 1 and isinstance(every[0], gs.Map):
            return cls(every)
        if len(every) == 1 and isinstance(live := every[0], gs.Monitor):
            return cls(
                [*filter(None, [live.finder, live.detector])], live.finder, live.detector, live
            )
        for model in every:
            require_fitted(model)
            if not (hasattr(type(model), "named_maps") and model.named_maps()):
                raise InputError(f"the {type(model).__name__} has no map to show")
        finder = next((each for each in every if isinstance(each, gs.StateFinder)), None)
        detector = next((each for each in every if isinstance(each, gs.AnomalyDetector)), None)
        if len(set(every)) < len(every) or not set(every[1:]) <= {finder, detector}:
            raise InputError(
                "only one StateFinder and one AnomalyDetector can follow the first model"
            )
        return cls(every, finder, detector)

    @property
    def first(self) -> Model:
        """The model whose map is shown."""
        return self.every[0]

    @property
    def of_log(self) -> gs.StateFinder | gs.AnomalyDetector | None:
        """The first model, if it is the finder or the detector."""
        return next((each for each in (self.finder, self.detector) if each is self.first), None)

    @property
    def one_map(self) -> gs.Map | None:
        """The first model's map, unless it has one for each class or view."""
        return self.first.named_maps().get(None)


def trainer_of(model: Model) -> Any:
    """The estimator that trained a model's map. A classifier or regressor of rows holds it."""
    require_fitted(model)
    return getattr(model, "som_", model)


def known_hits(model: Model, data: DataLike | None) -> np.ndarray | None:
    """The hits of each node: on this data, or else on an estimator's training data."""
    if data is not None:
        return hits(model, data).to_numpy()
    bmus = getattr(trainer_of(model), "labels_", None)
    return None if bmus is None else count_hits(np.asarray(bmus), len(as_map(model)))
