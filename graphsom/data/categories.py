"""Categorical columns, which a data set holds one-hot encoded: ``island=Dream``.

An indicator is 1 in the rows of its category and 0 in those of another. In a row with no category,
or with one that has no indicator, all are NaN. The names of the indicators are therefore all that
a model has to store.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from graphsom.data.schema import find_columns


def indicators_of(sources: Sequence[str], names: Iterable[str]) -> dict[str, list[str]]:
    """For each source column, spelled as in ``names``, the names that are its indicators."""
    found: dict[str, list[str]] = {}
    for name in names if sources else ():
        stems = [name[: sign.start()] for sign in re.finditer("=", name)]
        if known := [stem for stem in stems if find_columns([stem], sources) != [None]]:
            found.setdefault(known[-1], []).append(name)
    return found


def spelled_out(wanted: Sequence[str], names: Sequence[str]) -> list[str]:
    """The wanted columns, with a categorical or list column replaced by its features."""
    spelled = []
    for name, at in zip(wanted, find_columns(wanted, names), strict=True):
        pattern = rf"(?is){re.escape(name)}(=.*|\[[0-9]+\])"
        parts = [each for each in names if re.fullmatch(pattern, each)] if at is None else []
        spelled += parts or [name]
    return spelled
