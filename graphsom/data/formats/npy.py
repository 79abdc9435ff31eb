"""NumPy's .npy files."""

import numpy as np

from graphsom.data.formats.files import File, first_line
from graphsom.errors import InputError


def read_array(file: File) -> np.ndarray:
    """The array in a file. Pickled objects are refused."""
    with file.open() as stream:
        try:
            return np.lib.format.read_array(stream, allow_pickle=False)
        except ValueError as error:
            raise InputError(f"{file} is not an array of numbers: {first_line(error)}") from None
