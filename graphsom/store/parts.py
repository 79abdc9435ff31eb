"""The parts of a model: one, or one for each class where each has a map of its own."""

from typing import Any

from graphsom.map.map import Map


def maps_of(model: Any) -> tuple[list[Any], list[Map]]:
    """The name of each part of a model, and its map. A model without a map still has a part."""
    if hasattr(model, "maps_"):
        return model.classes_.tolist(), list(model.maps_)
    som = getattr(model, "map_", model)
    return [None], [som] if isinstance(som, Map) else []
