"""The columns on which sequences are recognized."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from graphsom.errors import InputError
from graphsom.space.transform import InputTransform
from graphsom.training.settings import whole_number

# A window costs time in proportion to its reach, however short the sequence.
_LONGEST_REACH = 10**6


def reaches(name: str, value: Any) -> list[int]:
    """The half-widths of some windows, from one number or several."""
    given = [whole_number(f"each of {name}", each, 1) for each in np.ravel(value).tolist()]
    if max(given, default=0) > _LONGEST_REACH:
        raise InputError(f"{name} can reach {_LONGEST_REACH:,} frames, not {max(given):,}")
    return list(dict.fromkeys(given))


def weighted(transform: InputTransform, weights: Sequence[float] | np.ndarray) -> InputTransform:
    """The transform that also multiplies each column by its weight."""
    if transform.spread is None:
        return replace(transform, centre=np.zeros(transform.width), spread=1 / np.asarray(weights))
    return replace(transform, spread=transform.spread / weights)
