"""Sequences of frames, from wherever they are."""

from graphsom.data.sequences.reading import as_sequences, read_sequences
from graphsom.data.sequences.sequences import Sequences

__all__ = ["Sequences", "as_sequences", "read_sequences"]
