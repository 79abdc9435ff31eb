"""A saved map as one HTML file that needs no network."""

import os
from pathlib import Path

from graphsom.atomic import whole_file
from graphsom.errors import InputError
from graphsom.store import Store
from graphsom.views.report.page import render
from graphsom.views.report.subject import Subject

__all__ = ["write_report"]


def write_report(store: Store, name: str, path: str | os.PathLike[str]) -> None:
    """Write a page on which to explore a saved map. It works offline, and can be sent as it is.

    If the map was saved with ``data=``, the page holds the id, label and metadata of every item
    or sequence, and where it lies.

    Parameters
    ----------
    store
        What `open_store` returned.
    name
        The name in the store. A classifier's several maps are shown side by side.
    path
        The .html file to write, which is replaced whole or not at all.

    Examples
    --------
    >>> import graphsom as gs
    >>> with gs.open_store("maps") as store:
    ...     store.save("ramp", gs.Map.from_prototypes([[0.0], [1.0]]), data=[[0.1], [0.8]])
    ...     write_report(store, "ramp", "ramp.html")
    """
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"cannot write {path}: the name must end in .html")
    with whole_file(path) as partial:
        partial.write_text(render(Subject.read(store, name)), encoding="utf-8")
