"""Categorical columns, which a data set holds one-hot encoded: ``island=Dream``.

An indicator is 1 in the rows of its category and 0 in those of another. In a row with no category,
or with one that has no indicator, all are NaN. The names of the indicators are therefore all that
a model has to store.
"""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from graphsom.data.schema import find_columns, folded, folded_positions
from graphsom.errors import listed, warn


def indicators_of(sources: Sequence[str], names: Iterable[str]) -> dict[str, list[str]]:
    """For each source column, spelled as in ``names``, the names that are its indicators."""
    found: dict[str, list[str]] = {}
    for name in names if sources else ():
        stems = [name[: sign.start()] for sign in re.finditer("=", name)]
        if known := [stem for stem in stems if find_columns([stem], sources) != [None]]:
            found.setdefault(known[-1], []).append(name)
    return found


def new_indicators(known: Sequence[str], found: Sequence[str]) -> list[str]:
    """The indicators that are ``found`` and not ``known``, even in another letter case."""
    old = set(map(folded, known))
    return [name for name in found if folded(name) not in old]


def find_categories(column: str, values: Sequence[str], categories: Sequence[str]) -> np.ndarray:
    """The position of each value among a model's categories, or -1, which it warns of.

    Letter case and outer spaces count only where they tell two categories apart.
    """
    exact, loose = {each: at for at, each in enumerate(categories)}, folded_positions(categories)
    found = [exact.get(v, exact.get(v.strip(), loose.get(folded(v), -1))) for v in values]
    if unseen := [v for v, at in zip(values, found, strict=True) if at < 0 and v.strip()]:
        warn(
            f"column {column!r} has {listed(unseen, 5)}, which is no category and counts as missing"
        )
    return np.array(found, np.int64)


def spelled_out(wanted: Sequence[str], names: Sequence[str]) -> list[str]:
    """The wanted columns, with a categorical or list column replaced by its features."""
    spelled = []
    for name, at in zip(wanted, find_columns(wanted, names), strict=True):
        pattern = rf"(?is){re.escape(name)}(=.*|\[[0-9]+\])"
        parts = [each for each in names if re.fullmatch(pattern, each)] if at is None else []
        spelled += parts or [name]
    return spelled
