"""The loop that every fit runs, with its schedules and its checkpoints."""

from __future__ import annotations

import hashlib
import json
import math
import os
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np
from sklearn.base import BaseEstimator

from graphsom.atomic import local_path, whole_file
from graphsom.data.dataset import Block, Dataset
from graphsom.engine import track
from graphsom.errors import InputError
from graphsom.settings import one_of
from graphsom.space.lattice import Lattice

State = dict[str, np.ndarray]
Ends: TypeAlias = tuple[float, float] | float
"""The first and the last value of a schedule, or a constant."""
SCHEDULES: dict[str, Callable[..., np.ndarray]] = {
    "linear": np.linspace,
    "exponential": np.geomspace,
}
SCHEDULE = one_of(*SCHEDULES)
Measured = TypeVar("Measured")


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


class Training(Protocol[Measured]):
    """A fit, as the two halves of an epoch. All that changes must be in the state."""

    def __len__(self) -> int:
        """The number of epochs."""

    def measure(self, state: State, done: int) -> tuple[float, Measured]:
        """Pass over the data after ``done`` epochs: the error, and what the next update needs."""

    def update(self, state: State, measured: Measured, epoch: int) -> State:
        """The state after this epoch, counted from 0."""


class Trained(NamedTuple, Generic[Measured]):
    """The final state, the error after each epoch, and what the last pass measured."""

    state: State
    history: np.ndarray
    measured: Measured


def run_epochs(
    training: Training[Measured],
    state: State,
    callback: Callback | None = None,
    checkpoint: Checkpoint | None = None,
) -> Trained[Measured]:
    """Train from ``state``, or from where the checkpoint left off."""
    state, history = (checkpoint and checkpoint.load()) or (state, [])
    # One pass gives both the error of a state and what its update needs, so one comes first.
    error, measured = training.measure(state, len(history))
    # A saved state that does not give its saved error again belongs to some other fit.
    if checkpoint and history and not math.isclose(error, history[-1], rel_tol=1e-9):
        raise checkpoint.mismatch()
    for epoch in track(range(len(history), len(training)), "Training"):
        state = training.update(state, measured, epoch)
        error, measured = training.measure(state, epoch + 1)
        history.append(error)
        if checkpoint:
            checkpoint.save(state, history)
        if callback and callback(Epoch(epoch + 1, tuple(history))):
            break
    return Trained(state, np.array(history), measured)


def schedule(ends: Ends, epochs: int, kind: str) -> np.ndarray:
    """A value for each epoch, from a first to a last, or a constant. One epoch gets the last."""
    first, last = np.broadcast_to(np.asarray(ends, float), 2)
    return SCHEDULES[kind](first, last, epochs) if epochs > 1 else np.full(epochs, last)


@dataclass(frozen=True)
class Checkpoint:
    """Where one fit keeps its state. ``fingerprint`` tells that fit from any other."""

    path: Path
    fingerprint: str

    @classmethod
    def at(
        cls, path: str | os.PathLike[str], estimator: BaseEstimator, lattice: Lattice, data: Dataset
    ) -> Checkpoint:
        """The checkpoint of a fit with these settings on exactly these rows, in this order."""
        if not (path := local_path(path)).parent.is_dir():
            raise InputError(f"the folder of checkpoint {path} does not exist")
        rows = data.blocks.map(_digest).gather()
        settings = type(estimator), estimator.get_params(), repr(lattice), lattice.positions, rows
        text = json.dumps(settings, sort_keys=True, default=_described)
        return cls(path, hashlib.sha256(text.encode()).hexdigest())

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
