"""The loop that every fit runs: measure, update, record."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np

from graphsom.engine import track
from graphsom.training.checkpoint import Checkpoint, State

Tally = TypeVar("Tally")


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


class Training(Protocol[Tally]):
    """A fit, as the two halves of an epoch. All that changes must be in the state."""

    def __len__(self) -> int:
        """The number of epochs."""

    def measure(self, state: State, done: int) -> tuple[float, Tally]:
        """Pass over the data after ``done`` epochs: the error, and what the next update needs."""

    def update(self, state: State, tally: Tally, epoch: int) -> State:
        """The state after this epoch, counted from 0."""


@dataclass(frozen=True)
class Trained(Generic[Tally]):
    """The final state, the error after each epoch, and the tally of the final state."""

    state: State
    history: np.ndarray
    tally: Tally


def run_epochs(
    training: Training[Tally],
    state: State,
    callback: Callback | None = None,
    checkpoint: Checkpoint | None = None,
) -> Trained[Tally]:
    """Train from ``state``, or from where the checkpoint left off."""
    state, history = (checkpoint and checkpoint.load()) or (state, [])
    error, tally = training.measure(state, len(history))
    if checkpoint and history and not math.isclose(error, history[-1], rel_tol=1e-9):
        raise checkpoint.mismatch()
    for epoch in track(range(len(history), len(training)), "Training"):
        state = training.update(state, tally, epoch)
        error, tally = training.measure(state, epoch + 1)
        history.append(error)
        if checkpoint:
            checkpoint.save(state, history)
        if callback and callback(Epoch(epoch + 1, tuple(history))):
            break
    return Trained(state, np.array(history), tally)
