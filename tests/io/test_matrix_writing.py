import subprocess
import sys
import tracemalloc
from types import SimpleNamespace

import dask
import numpy as np
import pytest
from filelock import FileLock

from graphsom.data import dissimilarities
from graphsom.distances import item_distances
from graphsom.engine import folders
from graphsom.errors import InputError
from graphsom.io.matrices import read_dissimilarities
from tests.matrices import dissimilarities_to, joined, random_square, small_blocks

VALUES = random_square(12).astype(np.float32)
IDS = [f"n{at}" for at in range(12)]

KILLED_RUN = """
import os, sys, dask
from graphsom import item_distances
from tests.matrices import small_blocks

def distance(a, b):
    if a == b == 13 and len(os.listdir(sys.argv[1])) > 1:
        os._exit(9)
    return abs(a - b)

with small_blocks(40), dask.config.set(scheduler="synchronous"):
    item_distances(range(40), distance).to_parquet(sys.argv[1])
"""


def write(folder):
    with small_blocks(36):
        return read_dissimilarities(VALUES, ids=IDS).to_parquet(folder)


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "matrix")
    return tmp_path / "matrix"


def test_what_is_written_is_read_back_lazily(folder):
    matrix = read_dissimilarities(folder)
    assert not matrix.blocks.in_memory
    assert matrix.ids.tolist() == IDS
    assert matrix.to_numpy().dtype == np.float32
    assert np.array_equal(matrix, VALUES)
    assert np.array_equal(
        joined(dissimilarities_to(folder, ["n7", "n2"], [0, 1])), VALUES[:, [7, 2]]
    )


def test_a_missing_block_is_named(folder):
    (folder / "part-00003-of-00004.parquet").unlink()
    with pytest.raises(InputError, match=r"incomplete: it has 3 of 4 files.*part-00003-of-00004"):
        read_dissimilarities(folder)


def test_one_changed_bit_is_noticed(folder):
    path = folder / "part-00002-of-00004.parquet"
    content = bytearray(path.read_bytes())
    content[content.index(VALUES[3].tobytes()) + 4] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"part-00002-of-00004\.parquet is damaged"):
        read_dissimilarities(folder)


def test_a_finished_matrix_is_never_overwritten(folder):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(InputError, match="nothing was overwritten"):
        item_distances(["a", "b"], "edit").to_parquet(folder)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_killed_run_reads_as_incomplete_and_can_be_run_again(tmp_path, pytestconfig):
    killed = subprocess.run([sys.executable, "-c", KILLED_RUN, tmp_path], cwd=pytestconfig.rootpath)
    assert killed.returncode == 9
    with pytest.raises(InputError, match="incomplete"):
        read_dissimilarities(tmp_path)
    (tmp_path / "info.txt").write_text("mine")
    with pytest.raises(InputError, match="nothing was overwritten"):
        write(tmp_path)
    (tmp_path / "info.txt").unlink()
    write(tmp_path)
    assert np.array_equal(read_dissimilarities(tmp_path), VALUES)


def test_a_failed_run_leaves_nothing(tmp_path):
    rows = ["ACGT"] * 9 + ["AC--", "--GT"]
    with small_blocks(11), pytest.raises(InputError, match="no column in common"):
        item_distances(rows, "p-distance").to_parquet(tmp_path / "matrix")
    assert not list(tmp_path.iterdir())


def test_two_runs_cannot_share_a_folder(tmp_path):
    with (
        FileLock(tmp_path / "_graphsom_unfinished"),
        pytest.raises(InputError, match="another run"),
    ):
        write(tmp_path)


def test_a_matrix_too_large_for_the_disk_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "disk_usage", lambda _: SimpleNamespace(free=100))
    with pytest.raises(InputError, match="needs 576 B, and 100 B is free"):
        write(tmp_path / "matrix")


def test_checking_a_file_holds_a_small_part_of_it(tmp_path, monkeypatch):
    monkeypatch.setattr(dissimilarities, "_SMALL_BYTES", 0)
    values = random_square(2000)
    values[1999, 3] += 1
    np.save(tmp_path / "m.npy", values)
    tracemalloc.start()
    try:
        with (
            small_blocks(2**16),
            dask.config.set(num_workers=2),
            pytest.raises(InputError, match="from 3 to 1999"),
        ):
            read_dissimilarities(tmp_path / "m.npy")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < values.nbytes / 2
    np.save(tmp_path / "m.npy", values[:100, :100])
    with small_blocks(1000):
        assert not read_dissimilarities(tmp_path / "m.npy").kept().blocks.in_memory
