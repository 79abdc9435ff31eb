"""Loops over the frames of logs, and over the windows that slide along them.

Sequence ``s`` has the frames from ``starts[s]`` to the next. No loop looks across its ends.
"""

import numpy as np

from graphsom.kernels.compiler import kernel, lean_kernel


@lean_kernel
def fill_gaps(
    frames: np.ndarray, starts: np.ndarray, max_gap: int, ties: np.ndarray, filled: np.ndarray
) -> None:
    """Put a number in each missing cell of `filled`, a copy of `frames`.

    A gap of up to `max_gap` frames is interpolated. In a longer one, the last value is carried
    forward. Where there is no such value, the column is at its centre, which is 0.
    """
    for s in range(len(starts) - 1):
        first, stop = starts[s], starts[s + 1]
        for column in range(frames.shape[1]):
            before = first - 1
            for after in range(first, stop + 1):
                if after < stop and np.isnan(frames[after, column]):
                    continue
                is_short = after < stop and after - before - 1 <= max_gap
                for t in range(before + 1, after):
                    if before < first:
                        filled[t, column] = frames[after, column] if is_short else 0.0
                    elif is_short:
                        filled[t, column] = _interpolated(frames, before, t, after, column, ties)
                    else:
                        filled[t, column] = frames[before, column]
                before = after


@lean_kernel
def _interpolated(
    frames: np.ndarray, before: int, t: int, after: int, column: int, ties: np.ndarray
) -> float:
    """The line between a gap's ends, corrected by how far the other columns are off their lines."""
    share, value = (t - before) / (after - before), 0.0
    for other in range(frames.shape[1]):
        line = frames[before, other] + share * (frames[after, other] - frames[before, other])
        residual = frames[t, other] - line
        if other == column:
            value += line
        elif not np.isnan(residual):
            value += ties[column, other] * residual
    return value


@kernel
def scaled_errors(
    rows: np.ndarray, bmus: np.ndarray, codebook: np.ndarray, gains: np.ndarray
) -> np.ndarray:
    """The 4-norm of each row less its BMU, with each axis times that node's gain."""
    errors = np.empty(len(rows), np.float32)
    for row in range(len(rows)):
        node, total = bmus[row], 0.0
        for axis in range(rows.shape[1]):
            total += ((rows[row, axis] - codebook[node, axis]) * gains[node, axis]) ** 4
        errors[row] = np.sqrt(np.sqrt(total))
    return errors


@kernel
def centred_windows(starts: np.ndarray, length: int, stride: int, to_the_ends: bool) -> np.ndarray:
    """For each frame, the window that is most nearly centred on it, or -1 if none fits."""
    windows, done = np.full(starts[-1], -1, np.int32), 0
    for s in range(len(starts) - 1):
        first, stop = starts[s], starts[s + 1]
        count = max(0, (stop - first - length) // stride + 1)
        for window in range(count):
            since = first + (length - stride) // 2 + window * stride
            until = stop if to_the_ends and window == count - 1 else since + stride
            since = first if to_the_ends and not window else since
            windows[since:until] = done + window
        done += count
    return windows


@kernel
def moving_means(values: np.ndarray, starts: np.ndarray, reach: int) -> np.ndarray:
    """The mean of each value and those within `reach` of it."""
    means = np.empty_like(values)
    for s in range(len(starts) - 1):
        for t in range(starts[s], starts[s + 1]):
            first, stop = max(starts[s], t - reach), min(starts[s + 1], t + reach + 1)
            total = 0.0
            for near in range(np.uint64(first), np.uint64(stop)):
                total += values[near]
            means[t] = total / (stop - first)
    return means


@kernel
def moving_maxima(values: np.ndarray, starts: np.ndarray, step: int, reach: int) -> np.ndarray:
    """The greatest value in the `reach` blocks before a frame's own, in that, and in those after.

    A block has `step` frames. Each is at least 0.
    """
    maxima, tops = np.empty((3, len(values)), values.dtype), np.empty_like(values)
    for s in range(len(starts) - 1):
        first, stop = starts[s], starts[s + 1]
        n_blocks = -((first - stop) // step)
        for block in range(n_blocks):
            top = np.float32(0)
            for t in range(first + block * step, min(stop, first + (block + 1) * step)):
                top = max(top, values[t])
            tops[block] = top
        for block in range(n_blocks):
            before = after = np.float32(0)
            for away in range(1, reach + 1):
                before = max(before, tops[block - away]) if away <= block else before
                after = max(after, tops[block + away]) if block + away < n_blocks else after
            for t in range(first + block * step, min(stop, first + (block + 1) * step)):
                maxima[0, t], maxima[1, t], maxima[2, t] = before, tops[block], after
    return maxima
