"""Metrics between items, for the maps that need only dissimilarities."""

from graphsom.space.item_metrics.base import ItemMetric
from graphsom.space.item_metrics.lookup import ITEM_METRICS, items_with_metric
from graphsom.space.item_metrics.matrix import item_distances
from graphsom.space.item_metrics.stored import items_from_tables, items_to_tables

__all__ = [
    "ITEM_METRICS",
    "ItemMetric",
    "item_distances",
    "items_from_tables",
    "items_to_tables",
    "items_with_metric",
]
