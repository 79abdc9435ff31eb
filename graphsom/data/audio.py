"""Recordings as sequences of cepstra."""

from typing import Any

from graphsom.data.columns.selection import Request
from graphsom.data.formats.files import find_files
from graphsom.data.formats.wav import Cepstra
from graphsom.data.sequences import Sequences
from graphsom.data.sequences.of_arrays import from_files
from graphsom.data.sources import ArrayFiles
from graphsom.errors import InputError


def read_audio(
    source: Any,
    *,
    label: str | None = None,
    metadata: Any = None,
    pattern: str | None = None,
    window: float = Cepstra.window,
    step: float = Cepstra.step,
    coefficients: int = Cepstra.coefficients,
    sample_rate: int | None = None,
) -> Sequences:
    """Read WAV files as sequences of mel cepstra, a sequence a file.

    Channels are averaged. Each window is pre-emphasized by 0.97 and shaped by a Hamming window;
    its coefficients are the cosine transform of the logarithms of 20 mel filters. Coefficient 0,
    the loudness, is left out. This needs the ``audio`` extra.

    Parameters
    ----------
    source
        A file, a folder with its subfolders, a glob, or a list of files.
    label
        Where each file's class is: "folder" for the name of its subfolder, a field of
        ``pattern``, or a column of ``metadata``.
    metadata
        A file or table with a row for each recording, which it names with or without ".wav".
    pattern
        The fields in the files' names, as in ``"{word}_{speaker}_{take}"``.
    window, step
        The length of a frame, and the time from one to the next, in seconds.
    coefficients
        How many to keep. They are called c1, c2 and so on.
    sample_rate
        Resample to this rate, which no file may be below. By default all must have the same.

    References
    ----------
    S. Davis and P. Mermelstein, "Comparison of parametric representations for monosyllabic word
    recognition in continuously spoken sentences", IEEE Trans. ASSP 28(4), 1980.
    """
    cepstra = Cepstra(window, step, coefficients, sample_rate)
    files = [file for file in find_files(source) if file.suffix == ".wav"]
    if not files:
        raise InputError(f"there are no WAV files in {source}")
    request = Request(None, {"label": label}, metadata)
    return from_files(ArrayFiles.of_recordings(files, cepstra), request, pattern)
