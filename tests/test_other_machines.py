"""What differs on a Mac, on Windows or on a full disk, as far as it can be staged here."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement

import graphsom as gs
from graphsom.errors import OutputError
from graphsom_storage import StoreError, files

ROOT = Path(__file__).parents[1]
ROWS = np.random.default_rng(0).normal(size=(40, 3))
COMMAND = "from graphsom.cli import main; main()"
NOT_INSTALLED = """
import sys
from importlib import metadata
sys.modules["arcadedb"], version = None, metadata.version
metadata.version = lambda name: version(name.replace("arcadedb", "not-installed"))
"""


def python(code, *arguments, **environment):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, env=os.environ | environment)


@pytest.fixture
def store(tmp_path):
    store = gs.open_store(tmp_path / "maps")
    store.save("日本é😀", gs.SOM((3, 3), epochs=1).fit(ROWS), data=ROWS)
    return store


def test_the_demo_and_the_store_work_without_the_engine(tmp_path):
    then = """
import graphsom as gs
store = gs.open_store(sys.argv[3] + "/maps")
store.save("copy", store.load("faults"))
gs.export(store, "copy", sys.argv[3] + "/copy.graphml")
store.delete("faults")
print(store.names(), store.info("copy")["nodes"] == len(store.table("copy", "nodes")))
"""
    demo = "from graphsom.cli import app; app(standalone_mode=False)"
    result = python(NOT_INSTALLED + demo + then, "demo", "--out", tmp_path)
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines()[-1] == b"['copy', 'states'] True"
    assert {"report.html", "copy.graphml"} < {path.name for path in tmp_path.iterdir()}


def test_a_query_without_the_engine_says_what_to_install(store, tmp_path):
    result = python(NOT_INSTALLED + COMMAND, "query", "RETURN 1", "--store", tmp_path / "maps")
    [line] = result.stderr.decode().splitlines()
    assert (result.returncode, line[:7]) == (1, "error: ")
    assert "pip install --pre arcadedb" in line


@pytest.mark.parametrize(
    ("system", "machine", "has_wheel"),
    [
        ("linux", "x86_64", True),
        ("linux", "aarch64", True),
        ("linux", "ppc64le", False),
        ("win32", "AMD64", True),
        ("win32", "ARM64", False),
        ("darwin", "arm64", True),
        ("darwin", "x86_64", False),
    ],
)
def test_the_engine_is_required_only_where_it_has_a_wheel(system, machine, has_wheel):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    [engine] = [r for r in map(Requirement, project["dependencies"]) if r.name == "arcadedb"]
    assert (
        engine.marker.evaluate({"sys_platform": system, "platform_machine": machine}) == has_wheel
    )


def test_any_name_is_printed_in_any_encoding(store, tmp_path):
    def listing(style):
        arguments = "list", "--store", tmp_path / "maps", "--format", style
        result = python(COMMAND, *arguments, PYTHONIOENCODING="cp1252")
        assert result.returncode == 0, result.stderr
        return result.stdout

    assert r"\u65e5\u672cé\U0001f600" in listing("table").decode("cp1252")
    assert json.loads(listing("json"))[0]["name"] == "日本é😀"
    assert "日本é😀" in listing("csv").decode("utf-8")


@pytest.mark.parametrize("litter", [".DS_Store", "._maps", "Thumbs.db", "desktop.ini", ".gitkeep"])
def test_a_folder_with_only_a_file_managers_litter_is_empty(tmp_path, litter):
    for folder in (tmp_path / "maps", tmp_path / "matrix"):
        folder.mkdir()
        (folder / litter).write_text("theirs")
    store = gs.open_store(tmp_path / "maps")
    store.save("a", gs.Map.from_prototypes(ROWS))
    assert store.names() == ["a"]
    gs.item_distances(["a", "ab"], "edit").to_parquet(tmp_path / "matrix")
    assert gs.read_dissimilarities(tmp_path / "matrix").to_numpy().tolist() == [[0, 1], [1, 0]]
    assert [path.read_text() for path in tmp_path.glob(f"*/{litter}")] == ["theirs"] * 2


WRITERS = {
    "a.csv": lambda store, path: gs.export(store, "日本é😀", path),
    "a.parquet": lambda store, path: gs.export(store, "日本é😀", path),
    "a.graphml": lambda store, path: gs.export(store, "日本é😀", path),
    "a.html": lambda store, path: gs.write_report(store, "日本é😀", path),
    "a.npz": lambda store, path: gs.SOM((3, 3), epochs=1).fit(ROWS, checkpoint=path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk_is_named_with_the_file_and_leaves_nothing(store, tmp_path, name):
    resource = pytest.importorskip("resource")
    WRITERS[name](store, tmp_path / name)
    (tmp_path / name).unlink()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(OutputError) as raised:
            WRITERS[name](store, tmp_path / name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert str(raised.value) == f"cannot write {tmp_path / name}: File too large"
    assert isinstance(raised.value, OSError)
    assert list(tmp_path.iterdir()) == [tmp_path / "maps"]


@pytest.fixture
def windows(monkeypatch):
    """Each rename fails twice, as it does there while a reader has the file open."""
    replace, attempts = os.replace, []

    def in_use(source, target):
        attempts.append(target)
        if len(attempts) % 3 == 0:
            return replace(source, target)
        error = PermissionError(13, "Access is denied", str(source))
        error.winerror = (5, 32)[len(attempts) % 2]
        raise error

    monkeypatch.setattr(os, "replace", in_use)
    return attempts


def test_a_rename_waits_for_readers_and_then_gives_up(store, tmp_path, windows, monkeypatch):
    store.save("b", store.load("日本é😀"))
    store.delete("日本é😀")
    assert store.query("MATCH (m:Map) RETURN m.name AS name").to_pylist() == [{"name": "b"}]
    gs.export(store, "b", tmp_path / "b.csv")
    assert windows.count(tmp_path / "b.csv") == 3

    monkeypatch.setattr(files, "_PAUSES", [])
    with pytest.raises(StoreError, match=r"cannot delete 'b'.*Access is denied"):
        store.delete("b")
    with pytest.raises(OutputError, match=r"cannot write .*b\.csv"):
        gs.export(store, "b", tmp_path / "b.csv")
    assert store.names() == ["b"]
