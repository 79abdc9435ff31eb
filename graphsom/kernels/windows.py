"""Loops over the frames of logs, and over the windows that slide along them.

Sequence ``s`` has the frames from ``starts[s]`` to the next. No loop looks across its ends.
"""

import numpy as np

from graphsom.kernels.compiler import kernel, lean_kernel


@lean_kernel
def fill_holes(
    frames: np.ndarray, starts: np.ndarray, longest: int, ties: np.ndarray, filled: np.ndarray
) -> None:
    """Put a number in each missing cell of `filled`, a copy of `frames`.

    A hole of up to `longest` frames gets the line between its ends, bent as the other columns
    bend there, by their `ties`. A longer hole keeps the value before it.
    """
    for s in range(len(starts) - 1):
        first, stop = starts[s], starts[s + 1]
        for column in range(frames.shape[1]):
            before = first - 1
            for after in range(first, stop + 1):
                if after < stop and np.isnan(frames[after, column]):
                    continue
                is_short = after < stop and after - before - 1 <= longest
                for t in range(before + 1, after):
                    if before < first:
                        filled[t, column] = frames[after, column] if is_short else 0.0
                    elif is_short:
                        filled[t, column] = _bridged(frames, before, t, after, column, ties)
                    else:
                        filled[t, column] = frames[before, column]
                before = after


@lean_kernel
def _bridged(
    frames: np.ndarray, before: int, t: int, after: int, column: int, ties: np.ndarray
) -> float:
    share, value = (t - before) / (after - before), 0.0
    for other in range(frames.shape[1]):
        line = frames[before, other] + share * (frames[after, other] - frames[before, other])
        bend = frames[t, other] - line
        if other == column:
            value += line
        elif not np.isnan(bend):
            value += ties[column, other] * bend
    return value


@lean_kernel
def pattern_rows(
    firsts: np.ndarray,
    whole: np.ndarray,
    shape: tuple[np.ndarray, int, int],
    roughness: tuple[np.ndarray, int, int],
    rows: np.ndarray,
) -> None:
    """Gather each window's cells of shape, less the `whole` window's mean, and of roughness.

    Either is a value for the cell that starts at each frame, a cell's length, and their number.
    """
    (means, shape_cell, n_shape), (logs, rough_cell, n_rough) = shape, roughness
    width = np.uint64(whole.shape[1])
    for row in range(len(firsts)):
        for column in range(width):
            first, at = np.uint64(firsts[row]), np.uint64(column)
            for cell in range(n_shape):
                mean = means[first + np.uint64(cell * shape_cell), column]
                rows[row, at], at = mean - whole[first, column], at + width
            for cell in range(n_rough):
                rows[row, at], at = logs[first + np.uint64(cell * rough_cell), column], at + width


@kernel
def scaled_errors(
    rows: np.ndarray, nodes: np.ndarray, prototypes: np.ndarray, gains: np.ndarray
) -> np.ndarray:
    """The 4-norm of each row less its node, with each axis times that node's gain."""
    errors = np.empty(len(rows), np.float32)
    for row in range(len(rows)):
        node, total = nodes[row], 0.0
        for axis in range(rows.shape[1]):
            total += ((rows[row, axis] - prototypes[node, axis]) * gains[node, axis]) ** 4
        errors[row] = np.sqrt(np.sqrt(total))
    return errors


@kernel
def centred_windows(starts: np.ndarray, length: int, step: int) -> np.ndarray:
    """For each frame, the window that is most nearly centred on it, or -1 if none fits."""
    windows, done = np.full(starts[-1], -1, np.int32), 0
    for s in range(len(starts) - 1):
        first, stop = starts[s], starts[s + 1]
        count = max(0, (stop - first - length) // step + 1)
        for window in range(count):
            until = first + (length + step) // 2 + window * step if window < count - 1 else stop
            since = first + (length - step) // 2 + window * step if window else first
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
def moving_peaks(values: np.ndarray, starts: np.ndarray, step: int, reach: int) -> np.ndarray:
    """In blocks of `step` frames, the greatest value within `reach` blocks. None is below 0."""
    peaks, tops = np.empty_like(values), np.empty_like(values)
    for s in range(len(starts) - 1):
        first, stop = starts[s], starts[s + 1]
        n_blocks = -((first - stop) // step)
        for block in range(n_blocks):
            top = np.float32(0)
            for t in range(first + block * step, min(stop, first + (block + 1) * step)):
                top = max(top, values[t])
            tops[block] = top
        for block in range(n_blocks):
            top = np.float32(0)
            since, until = max(0, block - reach), min(n_blocks, block + reach + 1)
            for near in range(np.uint64(since), np.uint64(until)):
                top = max(top, tops[near])
            for t in range(first + block * step, min(stop, first + (block + 1) * step)):
                peaks[t] = top
    return peaks
