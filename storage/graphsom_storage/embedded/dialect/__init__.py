"""Translates openCypher for the embedded engine, whose dialect answers differently in places.

What is not known to differ passes through as it was written, the engine's own syntax included.
"""

from graphsom_storage.embedded.dialect.clauses import headings, translate

__all__ = ["headings", "translate"]
