"""Distances for users who want them without a map."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from graphsom.data.dissimilarities import Dissimilarities
from graphsom.data.schema import Schema
from graphsom.data.sequences import Sequences
from graphsom.errors import InputError
from graphsom.io.reading import read
from graphsom.metrics.base import MetricFunction
from graphsom.metrics.registry import items_schema, metric_for
from graphsom.metrics.warping import Warping
from graphsom.typing import DataLike, SequencesLike


class Alignment(NamedTuple):
    """A warping path, as rows of a frame of each sequence, and the distance along it."""

    path: np.ndarray
    distance: float


def dtw_distances(
    a: SequencesLike,
    b: SequencesLike | None = None,
    form: str = "symmetric",
    band: int | None = None,
) -> np.ndarray:
    """The distance by dynamic time warping (DTW) from each sequence of ``a`` to each of ``b``.

    A warping path pairs the first frames, the last frames, and on the way steps forward in one
    sequence or in both. Missing cells (NaN) are left out of the distance between two frames.

    Parameters
    ----------
    a, b
        Lists of ``(frames, columns)`` arrays of any lengths, or `Sequences`. Without ``b``,
        the distances within ``a``.
    form
        "symmetric" adds up Euclidean distances between frames, twice on a step in both
        sequences, and divides by the sum of the two lengths. "squared" is the root of the sum
        of squared distances, as in tslearn and dtaidistance.
    band
        The Sakoe-Chiba band: frame i may be paired with frame j only if ``|i - j| <= band``.

    Returns
    -------
    array
        ``(sequences of a, sequences of b)``, in the units of the frames.

    Examples
    --------
    >>> dtw_distances([[0, 1, 2], [0, 0, 1, 2, 2], [0, 1, 5]], form="squared")
    array([[0.        , 0.        , 3.        ],
           [0.        , 0.        , 3.16227766],
           [3.        , 3.16227766, 0.        ]])

    References
    ----------
    H. Sakoe and S. Chiba, "Dynamic programming algorithm optimization for spoken word
    recognition", IEEE Transactions on Acoustics, Speech, and Signal Processing 26(1), 1978.
    """
    warping = Warping(form, band)
    first = _sequences(a, "a", None)
    columns = first.columns if first.n_columns > 1 else None  # Two series may differ in name.
    return warping.table(first, first if b is None else _sequences(b, "b", columns))


def _sequences(given: SequencesLike, name: str, columns: tuple[str, ...] | None) -> Sequences:
    sequences = read(given, Schema("sequences", columns=columns))
    if len(getattr(given, "shape", ())) == 2 and sequences.n_columns > 1 and len(sequences) == 1:
        raise InputError(
            f"{name} has rows and columns, which may be one sequence or a series in each row; "
            f"pass [{name}] for the first, or list(numpy.asarray({name})) for the second"
        )
    return sequences


def dtw_path(
    a: ArrayLike, b: ArrayLike, form: str = "symmetric", band: int | None = None
) -> Alignment:
    """The best warping path of two sequences, and the distance along it.

    Parameters
    ----------
    a, b
        Arrays of ``(frames, columns)``, or of ``(frames,)`` for one column.
    form
        "symmetric" or "squared", as for `dtw_distances`.
    band
        The Sakoe-Chiba band: frame i may be paired with frame j only if ``|i - j| <= band``.

    Returns
    -------
    path, distance
        The path is ``(steps, 2)``, with the frame of ``a`` and that of ``b`` at each step.

    Examples
    --------
    >>> path, distance = dtw_path([0, 1, 2], [0, 0, 1, 2])
    >>> path.tolist(), distance
    ([[0, 0], [0, 1], [1, 2], [2, 3]], 0.0)
    """
    return Alignment(*Warping(form, band).path(*read([a, b], Schema("sequences"))))


def item_distances(items: DataLike, metric: str | MetricFunction | None = None) -> Dissimilarities:
    """The dissimilarity of every item to every other, computed in parallel as it is read.

    Take the result with ``to_numpy()``, write it with ``to_parquet(folder)``, which never holds
    the whole matrix, or fit a map on it.

    Parameters
    ----------
    items
        Whatever `read_items` takes or gives.
    metric
        "edit", "p-distance", "jukes-cantor", "kmer", "blosum62", "dtw", "shortest-path", any of
        SciPy's names, or a function of two items. A setting follows a colon: "kmer:6",
        "minkowski:3". A FASTA file of proteins gets "blosum62" by default.

    Returns
    -------
    Dissimilarities
        A square matrix, with the items in their order along both sides.

    Examples
    --------
    >>> item_distances(["kitten", "sitting"], "edit").to_numpy().tolist()
    [[0.0, 3.0], [3.0, 0.0]]
    """
    given = read(items, items_schema(metric))
    chosen = metric_for(given, metric)
    return chosen.matrix(chosen.prepare(given))
