"""What a setting may be, and the check that refuses any other value by the setting's name."""

import math
import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, Protocol, TypeAlias

import numpy as np

from graphsom.errors import InputError

RandomState: TypeAlias = int | np.random.RandomState | None
"""What scikit-learn takes as ``random_state``."""


@dataclass(frozen=True)
class Allowed:
    """A set of allowed values, in words and as a test. ``a | b`` allows what either does."""

    words: str
    test: Callable[[Any], object]

    def __or__(self, other: "Allowed") -> "Allowed":
        return Allowed(f"{self.words} or {other.words}", lambda v: self.test(v) or other.test(v))


class _HasSettings(Protocol):
    _allowed: ClassVar[dict[str, Allowed]]


def check(name: str, value: object, allowed: Allowed) -> None:
    """Refuse a setting that is not among the allowed values."""
    if not allowed.test(value):
        raise InputError(f"{name} must be {allowed.words}, not {reprlib.repr(value)}")


def check_settings(estimator: _HasSettings) -> None:
    """Check every setting of an estimator against its class's table ``_allowed``."""
    for name, allowed in estimator._allowed.items():
        check(name, getattr(estimator, name), allowed)


def check_array(
    name: str, value: object, shape: tuple[int | None, ...], within: range | None = None
) -> None:
    """Refuse what is not an array of finite floats, or else of whole numbers ``within`` a range.

    Kernels check no bounds, so arrays from a file must pass this first. A side of None in ``shape``
    allows any length but 0.
    """
    if not isinstance(value, np.ndarray) or not _has_shape(value, shape):
        sides = " × ".join("some" if side is None else f"{side:,}" for side in shape)
        raise InputError(f"{name} must be an array of {sides} numbers")
    if within is None:
        if value.dtype not in (np.float32, np.float64) or not np.isfinite(value).all():
            raise InputError(f"{name} must be finite floating-point numbers")
    elif value.dtype.kind != "i" or ((value < within.start) | (value >= within.stop)).any():
        raise InputError(f"{name} must be whole numbers from {within.start} to {within.stop - 1:,}")


def _has_shape(array: np.ndarray, shape: tuple[int | None, ...]) -> bool:
    sides = zip(array.shape, shape, strict=False)
    return array.ndim == len(shape) and all(
        n > 0 if want is None else n == want for n, want in sides
    )


def require(holds: object, what: str) -> None:
    """Refuse parts of a stored model that do not fit together, saying what should hold."""
    if not holds:
        raise InputError(what)


def one_of(*names: str) -> Allowed:
    """Any of these names."""
    words = "one of " * (len(names) > 1) + ", ".join(map(repr, names))
    return Allowed(words, lambda value: isinstance(value, str) and value in names)


def whole_number(least: int, most: float = math.inf) -> Allowed:
    """Whole numbers in a range."""
    words = f"a whole number from {least} " + ("up" if most == math.inf else f"to {most:,}")
    return Allowed(words, lambda value: _is(value, Integral) and least <= value <= most)


def number(least: float, most: float = math.inf) -> Allowed:
    """Finite numbers in a range."""
    words = f"a number from {least} " + ("up" if most == math.inf else f"to {most}")
    return Allowed(words, lambda v: _is(v, Real) and least <= v <= most and math.isfinite(v))


def several(allowed: Allowed) -> Allowed:
    """One such value, or a list of them."""

    def test(value: Any) -> bool:
        is_list = isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1
        return all(map(allowed.test, value if is_list else [value]))

    return Allowed(f"{allowed.words}, or a list of such", test)


def dict_of(allowed: Allowed) -> Allowed:
    """A dict that gives such a value for each of some names."""
    return Allowed(
        f"a dict with, for each name, {allowed.words}",
        lambda value: isinstance(value, Mapping) and all(map(allowed.test, value.values())),
    )


def instance_of(*kinds: type) -> Allowed:
    """Objects of these classes."""
    words = " or ".join(f"a {kind.__name__}" for kind in kinds)
    return Allowed(words, lambda value: isinstance(value, kinds))


def seed_from(random_state: RandomState) -> int:
    """One seed from scikit-learn's ``random_state``, from which each epoch derives its own."""
    check("random_state", random_state, RANDOM_STATE)
    if random_state is None or isinstance(random_state, np.random.RandomState):
        # Without a generator of its own, scikit-learn draws on NumPy's global one.
        return int((random_state or np.random).randint(2**31))
    return int(random_state)


def _is(value: object, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


NONE = Allowed("None", lambda value: value is None)
FLAG = Allowed("True or False", lambda value: isinstance(value, bool | np.bool_))
TEXT = Allowed("text", lambda value: isinstance(value, str))
FUNCTION = Allowed("a function", callable)
ARRAY = Allowed("an array", lambda v: isinstance(v, list | tuple | range) or np.ndim(v) > 0)
FINITE = Allowed("a finite number", lambda value: _is(value, Real) and math.isfinite(value))
POSITIVE = Allowed("a number above 0", lambda value: _is(value, Real) and 0 < value < math.inf)
RANDOM_STATE = NONE | instance_of(np.random.RandomState) | whole_number(0, 2**32 - 1)
