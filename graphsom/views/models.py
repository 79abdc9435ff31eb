"""The models that a picture or a page shows together.

The estimators' modules are imported only when there is an estimator. A `Map` alone then needs no
scikit-learn, which takes as long to load as a small report takes to write.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

import graphsom as gs
from graphsom.analysis import hits
from graphsom.analysis.inputs import Model, as_map, require_fitted
from graphsom.data.labels import count_hits
from graphsom.errors import InputError
from graphsom.typing import DataLike


class Models:
    """One fitted model or several, checked. A monitor stands for its finder and its detector.

    Attributes
    ----------
    every, first
        All of them, and the one whose map is shown.
    are_several
        Whether more than one was given. A monitor counts as one.
    finder, detector, monitor
        Those that are among them, or None.
    of_log
        The first model, if it is the finder or the detector.
    one_map
        The first model's map, unless it has one for each class or view.
    """

    finder: gs.StateFinder | None = None
    detector: gs.AnomalyDetector | None = None
    monitor: gs.Monitor | None = None

    def __init__(self, given: Model | Sequence[Model]) -> None:
        every: list[Model] = list(given) if isinstance(given, Sequence) else [given]
        if not every:
            raise InputError("there is no model to show")
        self.are_several = len(every) > 1
        if self.are_several or not isinstance(every[0], gs.Map):
            if len(every) == 1 and isinstance(live := every[0], gs.Monitor):
                self.monitor, every = live, [*filter(None, [live.finder, live.detector])]
            for model in every:
                require_fitted(model)
                if not (hasattr(type(model), "named_maps") and model.named_maps()):
                    raise InputError(f"the {type(model).__name__} has no map to show")
            self.finder = next((m for m in every if isinstance(m, gs.StateFinder)), None)
            self.detector = next((m for m in every if isinstance(m, gs.AnomalyDetector)), None)
        if len(set(every)) < len(every) or not set(every[1:]) <= {self.finder, self.detector}:
            raise InputError(
                "only one StateFinder and one AnomalyDetector can follow the first model"
            )
        self.every, self.first = every, every[0]
        self.of_log = next((m for m in (self.finder, self.detector) if m is self.first), None)
        self.one_map = self.first.named_maps().get(None)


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
