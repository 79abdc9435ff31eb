import numpy as np

import graphsom as gs
from tests.command import run


def test_the_demos_time_edges_run_outwards_along_the_rays(tmp_path):
    result = run("demo", "--out", tmp_path)
    assert (result.status, len(result.out.splitlines())) == (0, 6)
    assert {"edges.png", "report.html"} < {path.name for path in tmp_path.iterdir()}

    som = gs.open_store(tmp_path / "maps").load_map("demo")
    points = som.prototypes @ (1, 1j)

    def share_outwards(edges):
        starts, ends = points[edges.sources], points[edges.targets]
        moves = (starts != ends) & (abs(starts) > 0.2)
        return np.mean(abs(np.angle((ends - starts)[moves] / starts[moves], deg=True)) < 30)

    assert share_outwards(som.edges) > 0.85
    assert share_outwards(som.rewire("lattice").edges) < 0.3
