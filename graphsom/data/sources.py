"""Open whatever the user calls data: it is a table, an array, or files of arrays."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from graphsom.data.arrays import as_matrix
from graphsom.data.columns.selection import Request
from graphsom.data.formats import format_of, table_of_files
from graphsom.data.formats.files import File, find_files, is_path
from graphsom.data.formats.frames import is_bare_matrix, is_frame, table_of_frame
from graphsom.data.formats.npy import read_array
from graphsom.data.formats.wav import Cepstra
from graphsom.errors import InputError


@dataclass(frozen=True)
class ArrayFiles:
    """The array in each of some files. Those of recordings have columns, and settings."""

    files: list[File]
    arrays: list[np.ndarray]
    columns: tuple[str, ...] | None = None
    audio: dict[str, Any] | None = None

    @staticmethod
    def of_recordings(files: list[File], cepstra: Cepstra) -> "ArrayFiles":
        """The cepstra of WAV files."""
        cepstra = cepstra.at_rate_of(files)
        return ArrayFiles(files, cepstra.read(files), cepstra.columns, asdict(cepstra))

    def stacked(self) -> np.ndarray:
        """The rows of all of them."""
        for file, array in zip(self.files, self.arrays, strict=True):
            if array.ndim != 2 or array.shape[1:] != self.arrays[0].shape[1:]:
                raise InputError(
                    f"{file} has shape {array.shape}; every file must hold rows of one width"
                )
        return np.concatenate([as_matrix(array) for array in self.arrays])


def open_source(source: Any, request: Request, audio: Mapping[str, Any] | None = None) -> Any:
    """A `Table`, `ArrayFiles`, or something to take as an array."""
    if is_frame(source) and not (is_bare_matrix(source) and not request.gives_roles):
        return table_of_frame(source)
    if is_path(source):
        files = find_files(source)
        if recordings := only_recordings(files):
            return ArrayFiles.of_recordings(recordings, Cepstra(**(audio or {})))
        if (kind := format_of(files)) != "NumPy":
            return table_of_files(files, kind, request.text)
        if len(files) > 1:
            return ArrayFiles(files, [read_array(file) for file in files])
        source = read_array(files[0])
    request.refuse_roles("an array")
    return source


def only_recordings(files: list[File]) -> list[File]:
    """The WAV files, if there are any and nothing beside them but what may describe them."""
    if any(file.suffix in (".parquet", ".npy") for file in files):
        return []
    return [file for file in files if file.suffix == ".wav"]
