"""Markov chains: maps with given counts, and sequences drawn from known states."""

import numpy as np

import graphsom as gs


def counted_map(counts, prototypes=None):
    """A chain of nodes whose edges have these counts."""
    counts = np.asarray(counts)
    som = gs.Map.from_prototypes(np.c_[range(len(counts))] if prototypes is None else prototypes)
    return som.rewire(lambda context: (*np.nonzero(counts), counts[np.nonzero(counts)]))


def random_counts(seed, n_nodes, density=0.3):
    rng = np.random.default_rng(seed)
    return rng.integers(1, 20, (n_nodes, n_nodes)) * (rng.random((n_nodes, n_nodes)) < density)


def draw_states(chances, n_sequences, length, rng):
    """The states of sequences that all start in state 0, as ``(sequences, frames)``."""
    states = np.zeros((n_sequences, length), int)
    for step in range(1, length):
        limits = np.cumsum(chances, axis=1)[states[:, step - 1], :-1]
        states[:, step] = (rng.random((n_sequences, 1)) > limits).sum(axis=1)
    return states
