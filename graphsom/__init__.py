"""Self-organizing maps in which the map is a graph.

The public names load on first use, so that the command line starts at once.
"""

from importlib import import_module
from typing import Any

_MODULE_OF = {
    "Dissimilarities": "data.dissimilarities",
    "GraphsomError": "errors",
    "InputError": "errors",
    "Items": "data.items",
    "Map": "map.map",
    "MedianSOM": "training.median_som",
    "PathClassifier": "recognition.path_classifier",
    "RelationalSOM": "training.relational_som",
    "SOM": "training.som",
    "SOMClassifier": "recognition.som_classifier",
    "Sequences": "data.sequences",
    "SymbolDecoder": "recognition.symbol_decoder",
    "TemplateClassifier": "recognition.template_classifier",
    "TimeSOM": "training.time_som",
    "Vectors": "data.vectors",
    "dtw_distances": "space.dtw",
    "dtw_path": "space.dtw",
    "export": "store",
    "item_distances": "space.item_metrics",
    "open_store": "store",
    "read_audio": "data.audio",
    "read_dissimilarities": "data.dissimilarities",
    "read_items": "data.items",
    "read_sequences": "data.sequences",
    "read_vectors": "data.vectors",
    "write_report": "views.report",
}
_SUBMODULES = {"analysis": "analysis", "plot": "views.plot"}

__all__ = [*_MODULE_OF, *_SUBMODULES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        value = import_module(f"graphsom.{_SUBMODULES[name]}")
    elif name in _MODULE_OF:
        value = getattr(import_module(f"graphsom.{_MODULE_OF[name]}"), name)
    else:
        raise AttributeError(f"module 'graphsom' has no attribute {name!r}")
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return __all__
