import shutil

import numpy as np
import pytest

import graphsom as gs
from graphsom.errors import ClusterError, InputError

COLUMNS = [f"x{n}" for n in range(16)]


@pytest.fixture
def folder(walks, tmp_path):
    return shutil.copytree(walks, tmp_path / "walks")


def test_a_relative_path_means_the_same_to_workers_in_another_folder(client, folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    assert gs.read_vectors("walks", COLUMNS)[-1].shape == (16,)


def test_workers_without_a_file_say_so(client, folder):
    vectors = gs.read_vectors(folder, COLUMNS)
    (folder / "3.parquet").unlink()
    with pytest.raises(ClusterError, match=r"worker at tcp://127.* cannot find .*3\.parquet"):
        gs.SOM((3, 3)).fit(vectors)


def test_workers_without_a_matrix_say_so(client, tmp_path):
    np.save(tmp_path / "matrix.npy", 1 - np.eye(3000, dtype=np.float32))
    matrix = gs.read_dissimilarities(tmp_path / "matrix.npy")
    (tmp_path / "matrix.npy").unlink()
    with pytest.raises(ClusterError, match=r"cannot find .*matrix\.npy"):
        gs.MedianSOM((3, 3)).fit(matrix)


def test_a_damaged_partition_is_named_and_not_skipped(client, folder):
    with (folder / "3.parquet").open("r+b") as file:
        file.seek(100_000)
        file.write(b"\xff" * 500_000)
    with pytest.raises(InputError, match=r"3\.parquet is damaged"):
        gs.SOM((3, 3)).fit(gs.read_vectors(folder, COLUMNS))
