"""Dynamic time warping (DTW). One sequence meets a bundle of partners at once, one in each lane.

The table of a pair has a row for each frame of the sequence and a column for each frame of the
partner. It is filled column by column, and only the last column is kept.
"""

import numpy as np

from graphsom.kernels import simd
from graphsom.kernels.compiler import inline, kernel
from graphsom.kernels.simd import FLOAT64_LANES

#: How many partners a bundle holds. Wider bundles lose more to unequal lengths than they gain.
BUNDLE = 2 * FLOAT64_LANES

_BOTH, _FIRST, _SECOND = range(3)

Spans = tuple[np.ndarray, np.ndarray]
"""One array of frames, and the first frame and the length of each of some sequences in it."""
Options = tuple[bool, int, bool]
"""Whether the form is the symmetric one, the Sakoe-Chiba band, and whether any cell is missing."""


@kernel
def warp_all(own: Spans, partners: Spans, wanted: np.ndarray, options: Options) -> np.ndarray:
    """``(sequences, partners)``: the least cost of warping each onto each.

    The partners come shortest first. Sequence s needs only the first ``wanted[s]`` of them, and
    may get 0 for the others.
    """
    (frames, spans), (partner_frames, partner_spans) = own, partners
    totals = np.zeros((len(spans), len(partner_spans)))
    bundle = np.zeros((partner_spans[-1, 1], frames.shape[1], BUNDLE))
    column = np.empty((spans[:, 1].max(), BUNDLE))
    for first in range(0, len(partner_spans), BUNDLE):
        spans_here = partner_spans[first : first + BUNDLE]
        for lane in range(len(spans_here)):
            for j in range(spans_here[lane, 1]):
                for k in range(frames.shape[1]):
                    bundle[j, k, lane] = partner_frames[spans_here[lane, 0] + j, k]
        for s in range(len(spans)):
            if wanted[s] <= first:
                continue
            sequence = frames[spans[s, 0] : spans[s, 0] + spans[s, 1]]
            column[: len(sequence)] = np.inf
            done = 0
            for lane in range(len(spans_here)):
                for j in range(done, spans_here[lane, 1]):
                    _next_column(sequence, bundle, j, options, column)
                done = spans_here[lane, 1]
                totals[s, first + lane] = column[len(sequence) - 1, lane]
    return totals


@inline
def _next_column(
    sequence: np.ndarray, bundle: np.ndarray, j: int, options: Options, column: np.ndarray
) -> None:
    symmetric, band, missing = options
    top = min(max(0, j - band), len(sequence))
    above = simd.broadcast(np.inf, BUNDLE)
    corner = simd.broadcast(np.inf if j else 0.0, BUNDLE)
    diagonal = simd.load(column, top - 1, BUNDLE) if top else corner
    for i in range(top, min(len(sequence), j + band + 1)):
        cost = simd.broadcast(0.0, BUNDLE)
        if missing:
            for k in range(sequence.shape[1]):
                gap = simd.load(bundle, (j, k), BUNDLE) - sequence[i, k]
                cost = simd.where(simd.not_nan(gap), simd.fma(gap, gap, cost), cost)
        else:
            for k in range(sequence.shape[1]):
                gap = simd.load(bundle, (j, k), BUNDLE) - sequence[i, k]
                cost = simd.fma(gap, gap, cost)
        if symmetric:
            cost = simd.sqrt(cost)
            diagonal += cost
        left = simd.load(column, i, BUNDLE)
        above = simd.minimum(simd.minimum(diagonal, left), above) + cost
        simd.store(column, i, above)
        diagonal = left


@kernel
def warp_pair(
    first: np.ndarray, second: np.ndarray, symmetric: bool, band: int
) -> tuple[np.ndarray, float]:
    """The cheapest warping of one pair, as rows of two frame numbers, and its cost."""
    n, m = len(first), len(second)
    # Row i holds the cells from column max(0, i - band) on.
    steps = np.empty((n, min(m, 2 * band + 1)), np.int8)
    row = np.full(m, np.inf)
    for i in range(n):
        start = max(0, i - band)
        left = np.inf
        diagonal = row[start - 1] if start else np.inf if i else 0.0
        for j in range(start, min(m, i + band + 1)):
            cost = 0.0
            for k in range(first.shape[1]):
                gap = first[i, k] - second[j, k]
                cost += gap * gap if gap == gap else 0.0
            if symmetric:
                cost = np.sqrt(cost)
                diagonal += cost
            least = min(diagonal, row[j], left)
            steps[i, j - start] = (
                _BOTH if diagonal == least else _FIRST if row[j] == least else _SECOND
            )
            diagonal = row[j]
            left = row[j] = least + cost

    path = np.zeros((n + m - 1, 2), np.int64)
    i, j, at = n - 1, m - 1, n + m - 2
    while i or j:
        path[at, 0], path[at, 1] = i, j
        step = steps[i, j - max(0, i - band)] if i and j else _FIRST if i else _SECOND
        i, j, at = i - (step != _SECOND), j - (step != _FIRST), at - 1
    return path[at:], row[m - 1]
