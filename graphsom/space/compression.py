"""The arcsinh and the logarithm, which shorten the long tails of skewed columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from graphsom.data.dataset import Block, dense
from graphsom.errors import InputError
from graphsom.settings import FLAG, check, number, require, several


@dataclass(frozen=True)
class Compression:
    """The nonlinear transform of each column, which comes before every other step.

    Attributes
    ----------
    cofactors
        A column with a cofactor c becomes ``arcsinh(x / c)``. The others have 0.
    logged
        Whether a column becomes its natural logarithm.
    """

    cofactors: Sequence[float]
    logged: Sequence[bool]

    def apply_to_block(self, block: Block, names: Sequence[str]) -> Block:
        """Compress a block. Sparse data stays sparse under the arcsinh."""
        if isinstance(block.values, np.ndarray) or any(self.logged):
            return replace(block, values=self.apply(dense(block.values), names, block.first_row))
        cells = block.values.copy()
        cells.data = _arcsinh(cells.data, np.take(self.cofactors, cells.indices))
        return replace(block, values=cells)

    def apply(self, rows: np.ndarray, names: Sequence[str], first_row: int = 0) -> np.ndarray:
        """Compress the leading columns of some rows. Those that follow are left as they are."""
        cofactors, logged = self._padded(rows)
        if len(wrong := np.argwhere(rows[:, logged] <= 0)):
            row, column = wrong[0, 0], logged[wrong[0, 1]]
            raise InputError(
                f"row {first_row + row}, column {names[column]!r}: {rows[row, column]:g} has no "
                "logarithm; the arcsinh takes any number"
            )
        compressed = _arcsinh(rows, cofactors)
        compressed[:, logged] = np.log(rows[:, logged])
        return compressed

    def undo(self, rows: np.ndarray) -> np.ndarray:
        """The inverse of `apply`."""
        (cofactors, logged), restored = self._padded(rows), rows.copy()
        with_arcsinh = np.flatnonzero(cofactors)
        restored[:, with_arcsinh] = np.sinh(rows[:, with_arcsinh]) * cofactors[with_arcsinh]
        restored[:, logged] = np.exp(rows[:, logged])
        return restored

    def check_stored(self, n_columns: int) -> None:
        """Refuse stored settings that do not fit this number of columns."""
        require(len(self.cofactors) == len(self.logged) == n_columns, "a column lacks its cofactor")
        check("a cofactor", list(self.cofactors), several(number(0)))
        check("logged", list(self.logged), several(FLAG))

    def _padded(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        more = rows.shape[1] - len(self.cofactors)
        return np.pad(np.array(self.cofactors, float), (0, more)), np.flatnonzero(self.logged)


def _arcsinh(values: np.ndarray, cofactors: np.ndarray) -> np.ndarray:
    ratios = values / np.where(cofactors > 0, cofactors, 1).astype(values.dtype)
    return np.arcsinh(ratios, out=ratios, where=True if cofactors.all() else cofactors > 0)
