"""Named, immutable Parquet snapshots that can be queried as one graph.

The package knows Arrow tables and the graph's schema, and nothing of how maps are trained.
Importing it loads no heavy library.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from graphsom_storage.errors import DamageError, StoreError, StoreWarning

if TYPE_CHECKING:
    from graphsom_storage.storage import Storage

__all__ = ["TIMEOUT", "DamageError", "StoreError", "StoreWarning", "open_storage"]

TIMEOUT = 60.0


def open_storage(location: str | os.PathLike[str], timeout: float | None = TIMEOUT) -> Storage:
    """Open a folder, which the first write creates, or a server's ``bolt://`` address.

    A query is stopped after ``timeout`` seconds, unless that is None.
    """
    if isinstance(location, str) and "://" in location:
        try:
            from graphsom_storage.bolt.server import BoltStorage
        except ModuleNotFoundError as error:
            raise StoreError(
                "a store on a server needs the neo4j driver: pip install neo4j"
            ) from error
        return BoltStorage(location, timeout)

    from graphsom_storage.folder import FolderStorage

    return FolderStorage(location, timeout)
