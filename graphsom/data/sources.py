"""Open whatever the user calls data: it is a table, an array, or files of arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from graphsom.data.arrays import as_matrix
from graphsom.data.formats import format_of, table_of_files
from graphsom.data.formats.files import find_files, is_path
from graphsom.data.formats.frames import is_bare_matrix, is_frame, table_of_frame
from graphsom.data.formats.npy import read_array
from graphsom.data.selection import Request
from graphsom.errors import InputError


@dataclass(frozen=True)
class ArrayFiles:
    """The arrays in several files, each under the name of its file."""

    names: list[str]
    arrays: list[np.ndarray]

    def stacked(self) -> np.ndarray:
        """The rows of all of them."""
        for name, array in zip(self.names, self.arrays, strict=True):
            if array.ndim != 2 or array.shape[1] != self.arrays[0].shape[1]:
                raise InputError(
                    f"{name} has shape {array.shape}, where rows like those of "
                    f"{self.names[0]} are needed"
                )
        return np.concatenate([as_matrix(array) for array in self.arrays])


def open_source(source: Any, request: Request) -> Any:
    """A `Table`, `ArrayFiles`, or something to take as an array."""
    if is_frame(source) and not (is_bare_matrix(source) and not request.gives_roles):
        return table_of_frame(source)
    if is_path(source):
        files = find_files(source)
        if (kind := format_of(files)) != "NumPy":
            return table_of_files(files, kind, request.text)
        arrays = [read_array(file) for file in files]
        source = arrays[0] if len(files) == 1 else ArrayFiles([f.stem for f in files], arrays)
    request.refuse_roles("an array")
    return source
