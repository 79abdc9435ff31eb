"""Columns of categories, which a data set holds as an indicator for each: ``island=Dream``.

An indicator is 1 in the rows of its category and 0 in those of another. In a row with no category,
or with one that has no indicator, all are NaN. So their names say all that reading must know.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from graphsom.data.dataset import Block, dense
from graphsom.data.schema import find_columns


def indicators_of(sources: Sequence[str], names: Iterable[str]) -> dict[str, list[str]]:
    """Those of the names that are indicators of these columns, by column as the names spell it."""
    found: dict[str, list[str]] = {}
    for name in names if sources else ():
        stems = [name[: sign.start()] for sign in re.finditer("=", name)]
        if known := [stem for stem in stems if find_columns([stem], sources) != [None]]:
            found.setdefault(known[-1], []).append(name)
    return found


def spelled_out(wanted: Sequence[str], names: Sequence[str]) -> list[str]:
    """The wanted columns, with the indicators or the elements of those that have several."""
    spelled = []
    for name, at in zip(wanted, find_columns(wanted, names), strict=True):
        pattern = rf"(?is){re.escape(name)}(=.*|\[[0-9]+\])"
        parts = [each for each in names if re.fullmatch(pattern, each)] if at is None else []
        spelled += parts or [name]
    return spelled


def rearranged(block: Block, positions: np.ndarray, groups: list[list[int]]) -> Block:
    """The columns at these positions, and zeros for -1. A group that is all zeros is missing."""
    values = np.where(positions < 0, 0, dense(block.values).take(positions, axis=1))
    for group in groups:
        values[np.ix_(np.nansum(values[:, group], axis=1) == 0, group)] = np.nan
    return replace(block, values=values, has_missing=bool(np.isnan(values).any()))
