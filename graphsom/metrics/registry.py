"""Every metric, by name. A new one is a subclass of `ItemMetric`, and an entry here."""

from graphsom.data.items import Items
from graphsom.data.schema import Schema
from graphsom.errors import InputError
from graphsom.metrics.base import ItemMetric, MetricFunction
from graphsom.metrics.function import FunctionMetric
from graphsom.metrics.genes import JukesCantor, KmerDistance, PDistance
from graphsom.metrics.graphs import ShortestPath
from graphsom.metrics.proteins import Blosum62
from graphsom.metrics.rows import ROW_METRICS, RowDistance
from graphsom.metrics.strings import EditDistance
from graphsom.metrics.warping import WarpingDistance
from graphsom.settings import FUNCTION, TEXT, Allowed, check

_OF_STRINGS = EditDistance, PDistance, JukesCantor, KmerDistance, Blosum62
METRICS: dict[str, type[ItemMetric]] = {
    **{each.name: each for each in (*_OF_STRINGS, WarpingDistance, ShortestPath)},
    **dict.fromkeys(ROW_METRICS, RowDistance),
}

ITEM_METRIC = FUNCTION | Allowed(
    f"one of {', '.join(METRICS)}",
    lambda name: TEXT.test(name) and name.partition(":")[0] in METRICS,
)


def metric_class(metric: str | MetricFunction) -> type[ItemMetric]:
    """The class behind a function of two items, or behind a name such as "kmer:6"."""
    check("metric", metric, ITEM_METRIC)
    return FunctionMetric if callable(metric) else METRICS[metric.partition(":")[0]]


def items_schema(metric: str | MetricFunction | None) -> Schema:
    """What the items for a metric are read as."""
    return Schema("items", item_kind=None if metric is None else metric_class(metric).item_kind)


def metric_for(items: Items, metric: str | MetricFunction | None) -> ItemMetric:
    """The metric, or else the items' default, with its settings chosen for these training items."""
    metric = items.default_metric if metric is None else metric
    if metric is None:
        raise InputError(
            "these items need a metric, since only FASTA files of proteins have a default; name "
            "it as metric= (--metric), such as 'kmer' for DNA or 'edit' for words"
        )
    if callable(metric):
        function = FunctionMetric(metric)
        function.try_on(items)
        return function
    name, colon, option = metric.partition(":")
    return metric_class(metric).for_items(items, name, option if colon else None)


def stored_metric(name: str, settings: dict[str, object]) -> ItemMetric:
    """The metric whose class is called ``name``, with the values of its fields."""
    classes: list[type[ItemMetric]] = [FunctionMetric, *METRICS.values()]
    return {each.name: each for each in classes}[name](**settings)
