"""The folder: what it refuses, and what it does with damage."""

import json
import os
import shutil

import pytest

from graphsom_storage import DamageError, StoreError, StoreWarning, open_storage, snapshot
from tests.snapshots import change_a_byte, cut_short, files, graph_seeds, seed_of, write


@pytest.fixture
def root(tmp_path):
    return tmp_path / "deep" / "maps"


@pytest.fixture
def storage(root):
    storage = open_storage(root)
    write(storage, "a", seed=1)
    write(storage, "я", seed=2)
    return storage


def test_nothing_but_a_save_creates_the_folder(root, tmp_path):
    storage = open_storage(root)
    storage.check_name("a")
    assert storage.names() == []
    with pytest.raises(StoreError, match="no store at"):
        storage.query("RETURN 1")
    with pytest.raises(StoreError, match="holds nothing"):
        storage.delete("a")
    with pytest.raises(ZeroDivisionError), storage.write("a") as draft:
        draft.header = 1 / 0
    assert files(tmp_path) == {}


def test_a_folder_that_is_not_a_store_is_never_written(tmp_path):
    opened_while_empty = open_storage(tmp_path)
    (tmp_path / "thesis.txt").write_text("mine")
    for location in (tmp_path, tmp_path / "thesis.txt"):
        with pytest.raises(StoreError, match="is not a graphsom store"):
            open_storage(location)
    with pytest.raises(StoreError, match="is not a graphsom store"):
        write(opened_while_empty, "a")
    with pytest.raises(StoreError, match=r"thesis\.txt is no writable folder"):
        open_storage(tmp_path / "thesis.txt" / "maps").check_name("a")
    assert files(tmp_path) == {tmp_path / "thesis.txt": b"mine"}


def test_names_stay_inside_the_store_and_apart_on_any_file_system(storage, root, tmp_path):
    for name in ["../../x", str(tmp_path / "y"), "A"]:
        write(storage, name)
    assert all(root in path.parents or path in (root, root.parent) for path in files(tmp_path))
    assert len({path.name.casefold() for path in (root / "snapshots").iterdir()}) == 5


def test_a_newer_store_is_refused(storage, root):
    (root / "graphsom-store.json").write_text(json.dumps({"format": snapshot.FORMAT + 1}))
    with pytest.raises(StoreError, match=rf"has format {snapshot.FORMAT + 1}.*upgrade graphsom"):
        open_storage(root)


def test_a_newer_snapshot_is_refused_and_the_others_open(storage, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(snapshot, "FORMAT", snapshot.FORMAT + 1)
        write(storage, "new")
    with pytest.raises(
        StoreError, match=rf"'new' has format {snapshot.FORMAT + 1}.*upgrade graphsom"
    ):
        storage.read("new")
    assert seed_of(storage, "a") == 1


@pytest.mark.parametrize(
    ("file", "damage"),
    [
        ("links.parquet", cut_short),
        ("nodes.parquet", change_a_byte),
        ("items.parquet", os.remove),
        ("manifest.json", change_a_byte),
    ],
)
def test_a_damaged_snapshot_is_named_and_the_others_open(storage, root, file, damage):
    [path] = root.glob(f"snapshots/a-*/*/{file}")
    sound = path.read_bytes()
    damage(path)
    assert storage.names() == ["a", "я"]
    with pytest.raises(DamageError, match=f"'a' is damaged: {file}"):
        storage.read("a")
    assert seed_of(storage, "я") == 2
    with pytest.warns(StoreWarning, match="'a' is damaged"):
        assert graph_seeds(storage) == {"я": 2}
    path.write_bytes(sound)
    assert graph_seeds(storage) == {"a": 1, "я": 2}


def test_a_damaged_snapshot_can_be_replaced_or_deleted(storage, root):
    for manifest in root.glob("snapshots/*/*/manifest.json"):
        manifest.unlink()
    write(storage, "a", seed=3, replace=True)
    storage.delete("я")
    assert graph_seeds(storage) == {"a": 3}


def test_a_snapshot_outlives_its_name_file_and_is_listed_without_any_name(storage, root):
    [home] = root.glob("snapshots/a-*")
    (home / "name").write_bytes(b"\xff")
    assert storage.names() == ["a", "я"]
    assert seed_of(storage, "a") == 1
    next(home.glob("*/manifest.json")).write_text("[]")
    assert storage.names() == [home.name, "я"]
    storage.delete(home.name)
    assert storage.names() == ["я"]


def test_replacing_and_deleting_free_the_disk(storage, root):
    write(storage, "a", seed=3, replace=True)
    storage.delete("я")
    assert len(list(root.rglob("manifest.json"))) == 1


def test_a_copy_of_a_store_is_a_store(storage, root, tmp_path):
    graph_seeds(storage)
    shutil.copytree(root, tmp_path / "copy", copy_function=shutil.copy)
    assert graph_seeds(open_storage(tmp_path / "copy")) == {"a": 1, "я": 2}


def test_a_store_that_cannot_be_written_can_be_queried(storage, root, monkeypatch):
    before = files(root)
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # Permissions do not bind root.
    with open_storage(root) as reader:
        assert graph_seeds(reader) == {"a": 1, "я": 2}
    assert files(root) == before
