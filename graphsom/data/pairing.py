"""Pair the labels that a caller passes with the items of a data set."""

from typing import Any

import pandas as pd

from graphsom.errors import InputError


def in_order_of(data: Any, y: Any) -> Any:
    """``y`` as it is, unless it is a pandas Series indexed by the data's ids: then in their order.

    Ids that merely count the items say nothing, since a shuffled index looks the same.
    """
    if not isinstance(y, pd.Series) or len(y) != len(data) or not y.index.is_unique:
        return y
    ids = pd.Index(data.ids)
    if ids.equals(pd.RangeIndex(len(ids))) or not ids.is_unique:
        return y
    found = ids.isin(y.index)
    if found.all():
        return y.loc[ids]
    if found.any() and not pd.api.types.is_numeric_dtype(ids):
        raise InputError(f"y is indexed by id, and has no label for {ids[~found][0]!r}")
    return y
