"""What one pass over the matrix tells of each item's closest company."""

from typing import NamedTuple

import numpy as np

from graphsom.data.dataset import Block, Dataset
from graphsom.kernels.arrays import readonly
from graphsom.kernels.medians import summarize_rows


class Survey(NamedTuple):
    """For each item, the first item that equals it, and its distance to the nearest other."""

    originals: np.ndarray
    gaps: np.ndarray

    @property
    def copies(self) -> np.ndarray:
        """Whether each item equals an earlier one."""
        return self.originals != np.arange(len(self.originals))


def survey(matrix: Dataset) -> Survey:
    """Items count as equal if their rows have the same first zero and the same sum."""
    first_zeros, totals, gaps = np.concatenate(matrix.blocks.map(_summaries).gather()).T
    _, firsts, kinds = np.unique(first_zeros + 1j * totals, return_index=True, return_inverse=True)
    return Survey(firsts[kinds], gaps)


def _summaries(block: Block) -> np.ndarray:
    return summarize_rows(readonly(block.values))
