"""Check a codebook that another library has trained, and the scaling that goes with it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from graphsom.data.schema import repeated_names
from graphsom.errors import InputError, listed, warn
from graphsom.io.options import as_names
from graphsom.settings import FINITE, POSITIVE, Allowed, check, several
from graphsom.space.lattice import Grid
from graphsom.space.transform import InputTransform

# The four ways to shift every other row or column of an array, as what turns each into ours.
_SHIFTS = {
    "": lambda array: array,
    "[:, ::-1]": lambda array: array[:, ::-1],
    ".swapaxes(0, 1)": lambda array: array.swapaxes(0, 1),
    ".swapaxes(0, 1)[:, ::-1]": lambda array: array.swapaxes(0, 1)[:, ::-1],
}
_CLEARLY_SHORTER = 0.9


def checked_prototypes(prototypes: ArrayLike) -> np.ndarray:
    """A copy of the array, if it has finite numbers along some sides and columns."""
    try:
        array = np.array(prototypes, dtype=np.float64)
    except (TypeError, ValueError):
        array = np.empty(0)
    if array.ndim < 2 or not array.size or not np.isfinite(array).all():
        raise InputError("prototypes must be finite numbers of shape (*sides, columns)")
    return array


def input_transform(
    width: int, columns: Sequence[str] | None, centre: ArrayLike | None, spread: ArrayLike | None
) -> InputTransform:
    """The transform with these names and this scaling. One number may stand for all columns."""
    names = None if columns is None else as_names(columns)
    if repeated := repeated_names(names or ()):
        raise InputError(f"more than one column is called {listed(repeated)}")
    if names is not None and len(names) != width:
        raise InputError(f"the prototypes have {width} columns, and {len(names)} are named")
    if centre is None and spread is None:
        return InputTransform(width, names)
    means = _by_column("centre", 0 if centre is None else centre, FINITE, width)
    deviations = _by_column("spread", 1 if spread is None else spread, POSITIVE, width)
    return InputTransform(width, names, centre=means, spread=deviations)


def _by_column(name: str, given: ArrayLike, allowed: Allowed, width: int) -> np.ndarray:
    check(name, given, several(allowed))
    if np.size(given) not in (1, width):
        raise InputError(f"the prototypes have {width} columns, and {name} has {np.size(given)}")
    return np.full(width, given, float)


def warn_of_other_shifts(array: np.ndarray) -> None:
    """Libraries shift different nodes of a hexagonal lattice, and a mistake changes no shape."""
    lengths = {}
    for change, turned in _SHIFTS.items():
        other = turned(array)
        pairs = Grid(other.shape[:2], "hexagonal").pairs_within(1)
        ends = other.reshape(-1, array.shape[2])[np.array(pairs)]
        lengths[change] = np.square(ends[0] - ends[1]).sum() / max(len(pairs[0]), 1)
    if lengths[best := min(lengths, key=lengths.__getitem__)] < _CLEARLY_SHORTER * lengths[""]:
        warn(
            f"neighbours are more alike in prototypes{best}, so the map seems to have been trained "
            "with other rows shifted than this lattice has; if so, pass that"
        )
