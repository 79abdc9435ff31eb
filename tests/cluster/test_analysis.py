"""Analysis gives on a cluster what it gives on threads."""

import numpy as np

import graphsom as gs
from tests.cluster.probes import on_threads


def test_labels_novelty_and_the_digest(client, walks):
    data = gs.read_sequences(walks, "walk", "step", label="walk")[:50]
    assert len(data.blocks) > 1
    prototypes = np.random.default_rng(0).normal(scale=9, size=(4, 3, 16))
    som = gs.Map.from_prototypes(prototypes, "manhattan").rewire("time", data)

    def job():
        digest = gs.analysis.digest(som, data)
        return (
            digest["quality"],
            digest["communities"].to_dict(),
            gs.analysis.label_counts(som, data, np.arange(len(data)) % 3).to_numpy(),
            np.asarray(gs.analysis.cluster_labels(som, data)),
            som.novelty(data).sequences,
            gs.analysis.cluster_nodes(som, 3, data).to_numpy(),
            gs.analysis.describe(som, data).to_numpy(float),
        )

    np.testing.assert_equal(job(), on_threads(job))
