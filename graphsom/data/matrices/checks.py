"""Check that a matrix holds dissimilarities, a block at a time."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from graphsom.data.dataset import Block, Dataset
from graphsom.data.matrices.blocks import BLOCK_CELLS, take_cells
from graphsom.data.names import quoted
from graphsom.engine import one_blas_thread
from graphsom.errors import InputError

D = TypeVar("D", bound=Dataset)

# Shares of the mean dissimilarity. The first allows for the last digit of a printed matrix; the
# second for formulas such as 1 - correlation, which land just below zero.
ROUNDING = 1e-3
_NEGATIVE_ROUNDING = 1e-6
_PROBES = 8
_CACHED_CELLS = 2**18


def impossible(value: float, first: Any, second: Any) -> InputError:
    """The error for a dissimilarity that is missing, infinite or negative."""
    fault = "missing" if np.isnan(value) else "infinite" if np.isinf(value) else "negative"
    shown = f" ({value:g})" if fault == "negative" else ""
    return InputError(
        f"the dissimilarity between {quoted(first)} and {quoted(second)} is {fault}{shown}"
    )


@dataclass(frozen=True)
class _Survey:
    """What one pass learns of consecutive rows of a square matrix D, given probe vectors P."""

    diagonal: np.ndarray
    row_least: np.ndarray
    row_total: np.ndarray
    by_rows: np.ndarray  # these rows of D P
    by_columns: np.ndarray  # their share of D' P

    def followed_by(self, other: _Survey) -> _Survey:
        return _Survey(
            np.concatenate([self.diagonal, other.diagonal]),
            np.concatenate([self.row_least, other.row_least]),
            np.concatenate([self.row_total, other.row_total]),
            np.concatenate([self.by_rows, other.by_rows]),
            self.by_columns + other.by_columns,
        )


def _survey(block: Block, probes: np.ndarray) -> _Survey:
    own_probes = probes[block.first_row :]
    least, total = np.empty((2, len(block)))
    by_rows, by_columns = np.empty((len(block), _PROBES)), np.zeros((_PROBES, len(probes)))
    # Sums in float32 would look asymmetric, so rows are widened, a cacheful at a time.
    step = max(8, _CACHED_CELLS // len(probes))
    with np.errstate(all="ignore"):
        for start in range(0, len(block), step):
            span = slice(start, min(start + step, len(block)))
            rows = np.asarray(block.values[span], dtype=np.float64)
            least[span], total[span] = rows.min(axis=1), rows.sum(axis=1)
            by_rows[span] = rows @ probes
            by_columns += own_probes[span].T @ rows
    diagonal = block.values.diagonal(block.first_row).copy()
    return _Survey(diagonal, least, total, by_rows, by_columns.T)


def checked_square(matrix: D) -> D:
    """Refuse a square matrix that holds no dissimilarities, and clear rounding from its zeros."""
    n_items = len(matrix)
    probes = np.random.default_rng(0).standard_normal((n_items, _PROBES))
    with one_blas_thread():
        survey = matrix.blocks.map(_survey, probes).reduce(_Survey.followed_by)

    for row in np.flatnonzero(~np.isfinite(survey.row_total))[:1]:
        raise _impossible_in_row(matrix, row)
    mean = float(np.abs(survey.row_total).sum()) / n_items**2
    _require_zero_diagonal(matrix, survey.diagonal, mean)
    for row in np.flatnonzero(survey.row_least < -_NEGATIVE_ROUNDING * mean)[:1]:
        raise _impossible_in_row(matrix, row)
    _require_symmetry(matrix, survey, ROUNDING * mean)
    if survey.diagonal.any() or survey.row_least.min() < 0:
        return replace(matrix, blocks=matrix.blocks.map(_with_exact_zeros))
    return matrix


def _impossible_in_row(matrix: Dataset, row: int) -> InputError:
    values, ids = matrix.rows_at(np.array([row]))[0], matrix.ids
    column = _worst(values)
    return impossible(values[column], ids[row], ids[column])


def _worst(values: np.ndarray) -> int:
    return int(np.argmin(np.where(np.isfinite(values), values, -np.inf)))


def _require_zero_diagonal(matrix: Dataset, diagonal: np.ndarray, mean: float) -> None:
    off = np.flatnonzero(np.abs(diagonal) > ROUNDING * mean)
    if not len(off):
        return
    fault = f"{quoted(matrix.ids[off[0]])} against itself is {diagonal[off[0]]:g}, not 0"
    if diagonal.mean() >= mean:
        raise InputError(
            f"the matrix looks like similarities: {fault}; "
            "turn them into dissimilarities first, for example as largest - similarity"
        )
    raise InputError(f"the dissimilarity of {fault}")


def starts_with_zero_diagonal(matrix: Dataset) -> bool:
    """Whether the diagonal is zero but for rounding, as far as the first block shows it."""
    return bool(matrix.blocks.select([0]).map(_has_zero_diagonal).gather()[0])


def _has_zero_diagonal(block: Block) -> bool:
    return not (np.abs(block.values.diagonal()) > ROUNDING * block.values.max()).any()


def _require_symmetry(matrix: Dataset, survey: _Survey, tolerance: float) -> None:
    # Row blocks give no cheap view of a column, so this is Freivalds' test. Entry i of
    # (D - D') p is normal, with a deviation no less than the largest asymmetry in row i. The
    # chance that all probes miss one in both of its rows is below 1e-11.
    with np.errstate(all="ignore"):
        suspicion = np.abs(survey.by_rows - survey.by_columns).max(axis=1)
    suspects = np.argsort(-suspicion, kind="stable")[: np.sum(~(suspicion <= tolerance / 4))]
    everyone = np.arange(len(matrix))
    at_once = max(1, 2 * BLOCK_CELLS // len(matrix))
    for start in range(0, len(suspects), at_once):
        some_items = suspects[start : start + at_once]
        rows = take_cells(matrix, some_items, everyone)
        columns = take_cells(matrix, everyone, some_items).T
        gaps = np.abs(rows - columns)
        place, other = np.unravel_index(gaps.argmax(), gaps.shape)
        if gaps[place, other] > tolerance:
            first, second = (quoted(name) for name in matrix.ids[[some_items[place], other]])
            raise InputError(
                f"the matrix is not symmetric: from {first} to {second} is "
                f"{rows[place, other]:g}, but from {second} to {first} is "
                f"{columns[place, other]:g}"
            )


def _with_exact_zeros(block: Block) -> Block:
    values = np.maximum(block.values, 0)
    np.fill_diagonal(values[:, block.first_row :], 0)
    return replace(block, values=values)


def checked_rows(matrix: Dataset, column_ids: np.ndarray) -> Dataset:
    """The same rectangular matrix, each block of which is checked when it is read."""
    parts = matrix.blocks.zip(matrix.row_notes()) if matrix.notes else matrix.blocks.zip()
    return replace(matrix, blocks=parts.map(_checked_block, column_ids))


def _checked_block(part: tuple[Any, ...], column_ids: np.ndarray) -> Block:
    block, *notes = part
    values = block.values
    least, largest = values.min(), values.max()
    if not (np.isfinite(largest) and least >= -_NEGATIVE_ROUNDING * largest):
        row, column = divmod(_worst(values.ravel()), values.shape[1])
        name = notes[0].ids[row].as_py() if notes else block.first_row + row
        raise impossible(values[row, column], name, column_ids[column])
    return replace(block, values=np.maximum(values, 0)) if least < 0 else block
