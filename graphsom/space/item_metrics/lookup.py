"""Find a metric between items by its name."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import Any

from graphsom.data.items import Items, as_items
from graphsom.errors import InputError
from graphsom.space.item_metrics.base import ItemMetric
from graphsom.space.item_metrics.function import FunctionMetric

# Loaded on demand: each brings a library of its own, and a fit needs only one.
_CLASSES = {
    "edit": ("edit", "EditDistance"),
    "p-distance": ("alignment", "PDistance"),
    "jukes-cantor": ("alignment", "JukesCantor"),
    "kmer": ("kmer", "KmerDistance"),
    "dtw": ("warping", "WarpingDistance"),
    "shortest-path": ("shortest_path", "ShortestPath"),
}
ITEM_METRICS = tuple(_CLASSES)


def metric_class(name: str) -> type[ItemMetric]:
    """The class of the metric that is called, or stored as, ``name``."""
    if name == FunctionMetric.name:
        return FunctionMetric
    module, attribute = _CLASSES[name]
    return getattr(import_module(f"{__package__}.{module}"), attribute)


def items_with_metric(
    data: Any, metric: str | Callable[[Any, Any], float]
) -> tuple[Items, ItemMetric]:
    """The user's training data as checked items, and the metric with its settings chosen.

    ``metric`` is a function of two items, or one of `ITEM_METRICS` with an optional setting
    after a colon: ``"kmer:6"``, ``"dtw:squared"``, ``"shortest-path:weight"``.
    """
    if callable(metric):
        items = as_items(data)
        function = FunctionMetric(metric, **FunctionMetric.reading_of(items))
        function.try_on(items)
        return items, function
    name, colon, option = str(metric).partition(":")
    if name not in _CLASSES:
        raise InputError(
            f"there is no metric {metric!r} between items; choose from {', '.join(ITEM_METRICS)}"
        )
    items = as_items(data)
    chosen = metric_class(name).for_items(items, option if colon else None)
    return chosen.prepare(items), chosen
