"""A file that holds a fit's state after its latest epoch."""

from __future__ import annotations

import hashlib
import json
import os
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from graphsom.data.writing import whole_file
from graphsom.errors import InputError

State = dict[str, np.ndarray]


@dataclass(frozen=True)
class Checkpoint:
    """Where one fit keeps its state. ``fingerprint`` tells that fit from any other."""

    path: Path
    fingerprint: str

    @classmethod
    def at(cls, path: str | os.PathLike[str] | None, *settings: Any) -> Checkpoint | None:
        """The checkpoint of the fit with these settings; None if no path is given."""
        if path is None:
            return None
        if not Path(path).parent.is_dir():
            raise InputError(f"the folder of checkpoint {path} does not exist")
        text = json.dumps(settings, sort_keys=True, default=_described)
        return cls(Path(path), hashlib.sha256(text.encode()).hexdigest())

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


def _described(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return getattr(value, "__qualname__", type(value).__name__)
