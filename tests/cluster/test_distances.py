import numpy as np

import graphsom as gs
from tests.command import run
from tests.matrices import small_blocks


def test_workers_write_the_matrix_that_threads_compute(client, cluster, tmp_path):
    words = [f"{number**3:b}" for number in range(60)]
    path, out = tmp_path / "words.txt", tmp_path / "matrix"
    path.write_text("\n".join(words))
    expected = gs.item_distances(words, "edit").to_numpy()
    with small_blocks(600):
        result = run(
            "distances", path, "--metric", "edit", "--out", out, "--scheduler", cluster.address
        )
    assert result.status == 0, result.err
    assert len(list(out.iterdir())) == 6
    assert np.array_equal(gs.read_dissimilarities(out), expected)
