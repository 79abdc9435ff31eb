"""How the neighbourhood's width and the learning rate shrink from epoch to epoch."""

from typing import Any

import numpy as np

from graphsom.space.lattice import Lattice
from graphsom.training.settings import first_and_last, one_of

_SPACINGS: dict[str, Any] = {"linear": np.linspace, "exponential": np.geomspace}


def schedule(name: str, ends: Any, epochs: int, kind: str) -> np.ndarray:
    """A value for each epoch, from the first end to the last. A single epoch gets the last."""
    first, last = first_and_last(name, ends)
    spacing = _SPACINGS[one_of("schedule", kind, _SPACINGS)]
    return spacing(first, last, epochs) if epochs > 1 else np.full(epochs, last)


def default_sigma(lattice: Lattice) -> tuple[float, float]:
    """From half the lattice's longest side down to 1, or less on a map that 1 would stiffen."""
    last = min(max(lattice.span / 10, 0.5), 1.0)
    return max(lattice.span / 2, last), last
