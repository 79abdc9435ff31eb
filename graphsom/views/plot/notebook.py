"""The report of a fitted model, with no store."""

from __future__ import annotations

from collections.abc import Sequence

from graphsom.analysis.inputs import Model
from graphsom.typing import DataLike, LabelsLike
from graphsom.views.report.page import Report, render
from graphsom.views.report.subject import Subject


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
    return render(Subject.of(model, data, y, holds_values=values, name=title))
