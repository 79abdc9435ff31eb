"""Fitted models in and out of a graph database."""

from graphsom.store.exporting import export
from graphsom.store.store import Store, open_store

__all__ = ["Store", "export", "open_store"]
