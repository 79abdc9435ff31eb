import shutil

import numpy as np
import pandas as pd

import graphsom as gs
from tests.cluster.probes import on_threads, tasks_run
from tests.command import run


def test_fit_and_assign_run_on_the_scheduler_given(cluster, client, walks, tmp_path):
    store, out = tmp_path / "maps", tmp_path / "paths"
    shared = ("--store", store, "--scheduler", cluster.address)
    settings = ("--sequence", "walk", "--order", "step", "--shape", "4x3", "--epochs", 1)
    for command in (
        ("fit", "time", walks, *settings, "--name", "walks", *shared),
        ("assign", "walks", walks, "--out", out, *shared),
    ):
        tasks_before = tasks_run(client)
        result = on_threads(lambda command=command: run(*command))
        assert result.status == 0, result.err
        assert tasks_run(client) != tasks_before

    sequences = gs.read_sequences(walks, sequence="walk", order="step")
    expected = on_threads(lambda: gs.TimeSOM((4, 3), epochs=1).fit(sequences).map_)
    with gs.open_store(store) as opened:
        assert opened.load("walks").map_.prototypes.tobytes() == expected.prototypes.tobytes()
    assert len(list(out.glob("*.parquet"))) == len(sequences.blocks)
    paths = on_threads(lambda: expected.encode(sequences).paths)
    assert np.array_equal(pd.read_parquet(out)["node"], np.concatenate(paths))


def test_a_malformed_scheduler_address_ends_as_one_line(walks, tmp_path):
    store = ("--name", "walks", "--store", tmp_path / "maps")
    result = run("fit", "som", walks, *store, "--scheduler", "127.0.0.1:port")
    assert result.status == 1
    assert result.error_matches("127.0.0.1:port")


def test_an_assignment_that_fails_leaves_no_folder(cluster, client, walks, tmp_path):
    folder, store = shutil.copytree(walks, tmp_path / "walks"), tmp_path / "maps"
    with gs.open_store(store) as opened:
        opened.save("few", gs.SOM((2, 2), epochs=1).fit(gs.read_vectors(walks)[:99]))
    with (folder / "5.parquet").open("r+b") as file:
        file.seek(100_000)
        file.write(b"\xff" * 500_000)
    options = ("--out", tmp_path / "nodes", "--store", store, "--scheduler", cluster.address)
    assert run("assign", "few", folder, *options).error_matches(r"5\.parquet is damaged")
    assert not (tmp_path / "nodes").exists()
