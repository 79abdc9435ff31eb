"""The loop that every fit runs, with its schedules and its checkpoints."""

from __future__ import annotations

import hashlib
import json
import math
import os
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
from sklearn.base import BaseEstimator

from graphsom.atomic import local_path, whole_file
from graphsom.data.dataset import Block, Dataset
from graphsom.engine import track
from graphsom.errors import InputError
from graphsom.settings import POSITIVE, Allowed, one_of, several
from graphsom.space.lattice import Lattice
from graphsom.typing import FilePath

State = dict[str, np.ndarray]
Ends: TypeAlias = tuple[float, float] | float
"""The first and the last value of a schedule, or a constant."""
FIRST_AND_LAST = Allowed(
    "a number above 0, or a first and a last",
    lambda value: several(POSITIVE).test(value) and np.shape(value) in ((), (2,)),
)
SCHEDULES: dict[str, Callable[..., np.ndarray]] = {
    "linear": np.linspace,
    "exponential": np.geomspace,
}
SCHEDULE = one_of(*SCHEDULES)
Found = TypeVar("Found")


class Epoch(NamedTuple):
    """What a callback is told after each epoch.

    Attributes
    ----------
    number
        How many epochs are done, from 1.
    history
        The quantization error after each of them.
    """

    number: int
    history: tuple[float, ...]

    @property
    def error(self) -> float:
        """The quantization error now."""
        return self.history[-1]


Callback: TypeAlias = Callable[[Epoch], bool | None]
"""Called after each epoch. If it returns true, the fit ends there."""

Steps: TypeAlias = Iterator[tuple[State, float, Found]]
"""The states of a fit, each with its error and with whatever else the pass over the data found."""

Training: TypeAlias = Callable[[State, int], Steps[Found]]
"""Given the state after so many epochs, it yields that state, and then one after each later epoch.

A state must hold all that the later ones depend on, so that a fit can resume from it.
"""


def run_epochs(
    training: Training[Found],
    epochs: int,
    state: State,
    callback: Callback | None = None,
    checkpoint: Checkpoint | None = None,
) -> tuple[State, np.ndarray, Found]:
    """Train from ``state``, or from where the checkpoint left off.

    Returns the last state, the error after each epoch, and what the last pass found.
    """
    state, history = (checkpoint and checkpoint.load()) or (state, [])
    steps = training(state, len(history))
    state, error, found = next(steps)
    # A saved state that does not give its saved error again belongs to some other fit.
    if checkpoint and history and not math.isclose(error, history[-1], rel_tol=1e-9):
        raise checkpoint.mismatch()
    for epoch in track(range(len(history), epochs), "Training"):
        state, error, found = next(steps)
        history.append(error)
        if checkpoint:
            checkpoint.save(state, history)
        if callback and callback(Epoch(epoch + 1, tuple(history))):
            break
    return state, np.array(history), found


def schedule(ends: Ends, epochs: int, kind: str) -> np.ndarray:
    """A value for each epoch, from a first to a last, or a constant. One epoch gets the last."""
    first, last = np.broadcast_to(np.asarray(ends, float), 2)
    return SCHEDULES[kind](first, last, epochs) if epochs > 1 else np.full(epochs, last)


@dataclass(frozen=True)
class Checkpoint:
    """Where one fit keeps its state. ``fingerprint`` tells that fit from any other."""

    path: Path
    fingerprint: str

    def load(self) -> tuple[State, list[float]] | None:
        """The saved state and history, if there are any."""
        if not self.path.exists():
            return None
        try:
            with np.load(self.path, allow_pickle=False) as archive:
                state = dict(archive)
            fingerprint, history = str(state.pop("fingerprint")), state.pop("history").tolist()
        except (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile):
            raise InputError(f"{self.path} is not a checkpoint; choose another path") from None
        if fingerprint != self.fingerprint:
            raise self.mismatch()
        return state, history

    def mismatch(self) -> InputError:
        """The error for a file that some other fit wrote."""
        return InputError(
            f"checkpoint {self.path} is of a fit with other data or settings; "
            "delete it or choose another path"
        )

    def save(self, state: State, history: list[float]) -> None:
        """Replace the file in one step, so that a kill leaves the old state or the new."""
        with whole_file(self.path) as partial, partial.open("wb") as file:
            np.savez(
                file, allow_pickle=False, fingerprint=self.fingerprint, history=history, **state
            )
            file.flush()
            os.fsync(file.fileno())


def checkpoint_at(
    path: FilePath | None, estimator: BaseEstimator, lattice: Lattice, data: Dataset, *more: Block
) -> Checkpoint | None:
    """The checkpoint of a fit with these settings on exactly these rows, in this order.

    ``more`` is whatever else the fit depends on. Without a path there is no checkpoint.
    """
    if path is None:
        return None
    if not (path := local_path(path)).parent.is_dir():
        raise InputError(f"the folder of checkpoint {path} does not exist")
    rows = [*data.blocks.map(_digest).gather(), *map(_digest, more)]
    settings = type(estimator), estimator.get_params(), repr(lattice), lattice.positions, rows
    text = json.dumps(settings, sort_keys=True, default=_described)
    return Checkpoint(path, hashlib.sha256(text.encode()).hexdigest())


def _described(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return getattr(value, "__qualname__", type(value).__name__)


def _digest(block: Block) -> str:
    values, digest = block.values, hashlib.sha256()
    cells = (
        [values] if isinstance(values, np.ndarray) else [values.data, values.indices, values.indptr]
    )
    for array in (*cells, block.starts, block.weights):
        digest.update(b"" if array is None else np.ascontiguousarray(array).data)
    return digest.hexdigest()
