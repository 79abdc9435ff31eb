"""Lattices, codebooks of each kind of prototype, and the transform of the input."""
