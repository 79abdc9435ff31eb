"""Which command applies each kind of saved model to new data."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from graphsom.errors import InputError

if TYPE_CHECKING:
    from graphsom.store import Store

_COMMANDS = {"AnomalyDetector": "detect", "StateFinder": "segment", "SOMRegressor": "predict"}


def require_command(command: str, info: dict[str, Any]) -> None:
    """Refuse a model, known by its `Store.info`, that is for another command."""
    right = _COMMANDS.get(info["kind"], "classify" if "classes" in info else "assign")
    if command != right:
        raise InputError(
            f"'graphsom {command}' does not take the {info['kind']} {info['name']!r}; "
            f"use 'graphsom {right}'"
        )


def load_for(command: str, store: Store, name: str) -> Any:
    """A saved model, if it is for this command."""
    require_command(command, store.info(name))
    return store.load(name)
