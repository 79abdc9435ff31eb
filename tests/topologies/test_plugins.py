import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import graphsom as gs
from graphsom.engine import add
from graphsom.topologies import Edges, available, count_pairs

CHAIN = gs.Map.from_prototypes([[0.0], [1.0], [3.0]])


def test_the_built_in_topologies_are_entry_points():
    built_in = "complete lattice minimum-spanning-tree neural-gas relative-neighbourhood time"
    assert set(built_in.split()) <= set(available())


def test_a_separate_package_adds_a_topology(tmp_path):
    source = shutil.copytree(Path(__file__).parent / "plugin", tmp_path / "source")
    install = ["pip", "install", "--no-build-isolation", "--no-index", "--target", "site", source]
    subprocess.run([sys.executable, "-m", *install], cwd=tmp_path, check=True, capture_output=True)
    program = (
        "import graphsom as gs; chain = gs.Map.from_prototypes([[0], [1], [3]]); "
        "print(chain.rewire('star', hub=1).graph.get_edgelist())"
    )
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert printed.strip() == "[(0, 0), (1, 0), (1, 1), (1, 2), (2, 2)]"
    assert "star" not in available()


def test_the_map_merges_repeats_and_adds_loops_weights_and_lengths():
    def twice(context):
        return [0, 0, 0, 2], [1, 2, 1, 2], [2, 4, 1, 7]

    rewired = CHAIN.rewire(twice)
    graph = rewired.graph
    assert rewired.topology == "twice"
    assert graph.get_edgelist() == [(0, 0), (0, 1), (0, 2), (1, 1), (2, 2)]
    assert graph.es["count"] == [0, 3, 4, 0, 7]
    assert graph.es["weight"] == [1 / 8, 3 / 8, 4 / 8, 1, 1]
    assert graph.es["length"] == [0, 1, 3, 0, 0]


def test_a_plain_function_can_learn_from_the_bmus():
    def skips(winners):
        return count_pairs(winners.nearest[:-2], winners.nearest[2:], winners.n_nodes)

    def two_ahead(context):
        return Edges.counted(context.winners().map(skips).reduce(add))

    edges = CHAIN.rewire(two_ahead, np.array([[0.0], [1.0], [3.0]])).edges
    assert (edges.sources[edges.counts > 0], edges.targets[edges.counts > 0]) == ([0], [2])


def test_an_estimator_takes_a_function_as_its_topology():
    som = gs.SOM((3,), topology=lambda context: ([0], [2])).fit(np.eye(3))
    assert som.map_.graph.get_edgelist() == [(0, 0), (0, 2), (1, 1), (2, 2)]


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (None, "must return a tuple"),
        (([0], [1, 2]), "flat arrays of one length"),
        (([0], [3]), "targets .* from 0 to 2"),
        (([-1], [0]), "sources .* from 0 to 2"),
        (([0.5], [0]), "sources .* whole numbers"),
        (([0], [1], [-2]), "counts .* from 0 up"),
    ],
)
def test_edges_that_do_not_fit_the_map_are_refused(returned, message):
    with pytest.raises(gs.InputError, match=message):
        CHAIN.rewire(lambda context: returned)


def test_an_unknown_name_or_option_and_absent_data_are_explained():
    with pytest.raises(gs.InputError, match=r"no topology 'tiem'; there are complete, .*time"):
        CHAIN.rewire("tiem")
    with pytest.raises(gs.InputError, match=r"'lattice'.* 'radios'"):
        CHAIN.rewire("lattice", radios=2)
    with pytest.raises(gs.InputError, match="learned from data"):
        CHAIN.rewire("time")
