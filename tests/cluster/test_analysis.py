"""Analysis gives on a cluster what it gives on threads."""

import numpy as np
import pandas as pd

import graphsom as gs
from tests.cluster.probes import on_threads


def test_labels_novelty_and_the_digest(client, tmp_path):
    rng = np.random.default_rng(0)
    for part in range(3):
        table = pd.DataFrame(rng.normal(size=(400, 2)).cumsum(axis=0), columns=["x", "y"])
        table = table.assign(walk=np.repeat([f"{part}a", f"{part}b"], 200), side=table.x > 0)
        table.to_parquet(tmp_path / f"{part}.parquet")
    walks = gs.read_sequences(tmp_path, "walk", label="side")
    som = on_threads(lambda: gs.TimeSOM((5, 4), epochs=3, metric="manhattan").fit(walks).map_)
    assert len(walks.blocks) > 1

    def job():
        digest = gs.analysis.digest(som, walks)
        return (
            digest["quality"],
            digest["communities"].to_dict(),
            gs.analysis.label_counts(som, walks, list("abcabc")).to_numpy(),
            np.asarray(gs.analysis.cluster_labels(som, walks)),
            som.novelty(walks).sequences,
        )

    np.testing.assert_equal(job(), on_threads(job))
