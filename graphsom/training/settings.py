"""Checks of an estimator's settings, with messages that name the setting."""

from collections.abc import Collection
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from graphsom.errors import InputError


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    """The value, if it is among the choices."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def whole_number(name: str, value: Any, least: int) -> int:
    """The value, if it is a whole number of at least ``least``."""
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number from {least} up, not {value!r}")
    return int(value)


def first_and_last(name: str, value: Any) -> tuple[float, float]:
    """The two ends of a schedule, from a pair or from one constant."""
    ends = np.asarray(value)
    numbers = ends.dtype.kind in "iuf" and ends.shape in ((), (2,))
    if not numbers or not np.all(np.isfinite(ends) & (ends > 0)):
        raise InputError(f"{name} must be a number above 0, or a first and a last, not {value!r}")
    first, last = np.broadcast_to(ends, 2)
    return float(first), float(last)


def seed_from(random_state: Any) -> int:
    """One seed from scikit-learn's ``random_state``, from which each epoch derives its own."""
    if isinstance(random_state, Integral) and 0 <= int(random_state) < 2**32:
        return int(random_state)
    try:
        return int(check_random_state(random_state).randint(2**31))
    except ValueError:
        raise InputError(
            f"random_state must be None, a RandomState or a whole number from 0 to {2**32 - 1}, "
            f"not {random_state!r}"
        ) from None
