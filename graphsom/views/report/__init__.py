"""A model as one HTML file that needs no network."""

from __future__ import annotations

import os
from collections.abc import Sequence

from graphsom.analysis.inputs import Model
from graphsom.data.labels import labelled
from graphsom.errors import GraphsomError, InputError
from graphsom.settings import FLAG, check
from graphsom.store import Store
from graphsom.typing import DataLike, LabelsLike
from graphsom.views.models import Models
from graphsom.views.report.page import Report, check_path, render
from graphsom.views.report.subject import Subject, load
from graphsom_storage.errors import as_damage


def write_report(
    store: Store,
    name: str | Sequence[str],
    path: str | os.PathLike[str],
    data: DataLike | None = None,
    *,
    values: bool = False,
) -> None:
    """Write a page on which to explore a saved model. It works offline, and can be sent as it is.

    The page holds the id, label and metadata of every item or sequence that was saved with the
    model or is given here, and where it lies.

    Parameters
    ----------
    store
        What `open_store` returned.
    name
        The name in the store. A classifier's several maps are shown side by side. In a list, a
        `StateFinder` and an `AnomalyDetector` may follow, whose results join the timeline.
    path
        The .html file to write, which is replaced whole or not at all.
    data
        What to show on the map, in place of what was saved with it. For sequences, this adds
        the novelty of each frame, and the paths and alarms of a log's model.
    values
        Whether the page also holds the values of ``data``: the signal on the timeline, and the
        columns of the rows that a reader downloads. The page then says so.

    See Also
    --------
    graphsom.plot.report : The same page from a fitted model, for a notebook.

    Examples
    --------
    >>> import graphsom as gs
    >>> with gs.open_store("maps") as store:
    ...     store.save("ramp", gs.Map.from_prototypes([[0.0], [1.0]]), data=[[0.1], [0.8]])
    ...     write_report(store, "ramp", "ramp.html")
    """
    check_path(path)
    names = [name] if isinstance(name, str) else list(name)
    if data is None and not values and len(names) == 1:
        with as_damage(names[0], "its graph", GraphsomError):
            page = render(Subject.stored(store, names[0]))
    else:
        models = [load(store, each) for each in names]
        page = report(models, data, values=values, title=" and ".join(names))
    page.save(path)


def report(
    model: Model | Sequence[Model],
    data: DataLike | None = None,
    y: LabelsLike | None = None,
    *,
    values: bool = False,
    title: str | None = None,
) -> Report:
    """The page of `graphsom.write_report`, straight from a fitted model.

    Parameters
    ----------
    model
        A `Map` or a fitted estimator. In a list, a `StateFinder` and an `AnomalyDetector` may
        follow it, whose states and alarms are then shown on its timeline.
    data, values
        As for `graphsom.write_report`. A notebook that is saved with its output holds the page.
    y
        A label for each item, sequence or frame, in place of the data's own.
    title
        By default the model's class.

    Returns
    -------
    Report
        A notebook shows it in the cell, and ``save(path)`` writes it to an .html file.

    Examples
    --------
    >>> from graphsom import Map
    >>> report(Map.from_prototypes([[0.0], [1.0]]), [[0.1], [0.8]]).save("ramp.html")
    """
    check("values", values, FLAG)
    models = Models(model)
    if data is None and (values or y is not None or models.are_several):
        raise InputError("values, labels and several models need the data: pass data (--data)")
    given = None if data is None else models.first.read(data)
    if given is not None and y is not None:
        given = labelled(given, y)
    return render(Subject.of(models, given, title, values))
