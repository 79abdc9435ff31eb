import os
import subprocess
import sys
from pathlib import Path

import pytest

import graphsom

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")


def pip(*arguments):
    offline = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([sys.executable, "-m", "pip", *arguments, *offline], check=True)


def run_installed(site, *command):
    environment = {**os.environ, "PYTHONPATH": str(site)}
    return subprocess.check_output(command, env=environment, cwd=site.parent, text=True)


def shipped(site):
    return {path.relative_to(site) for path in site.glob("graphsom*/**/*") if path.is_file()}


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(["git", "clone", "--quiet", ROOT, folder / "clone"], check=True)
    pip("wheel", folder / "clone", "--wheel-dir", folder)
    pip("install", next(folder.glob("*.whl")), "--no-compile", "--target", folder / "site")
    return folder / "site", shipped(folder / "site")


def test_a_wheel_runs_the_demo_outside_the_checkout(from_wheel):
    site, files = from_wheel
    where = "import graphsom, graphsom_storage as s; print(graphsom.__file__, s.__file__)"
    assert run_installed(site, sys.executable, "-c", where).count(str(site)) == 2
    assert {Path("graphsom/py.typed"), Path("graphsom_storage/py.typed")} <= files

    *_, alarm = run_installed(site, site / "bin/graphsom", "demo").splitlines()
    assert alarm.endswith("[current]")
    demo = site.parent / "graphsom-demo"
    assert "<script" in (demo / "report.html").read_text("utf-8")
    with graphsom.open_store(demo / "maps") as store:
        assert store.load("states").n_states_ == 4


def test_a_git_url_installs_the_same_files_and_runs(from_wheel, tmp_path):
    site = tmp_path / "site"
    pip("install", f"git+{ROOT.as_uri()}", "--no-compile", "--target", site)
    assert shipped(site) == from_wheel[1]
    assert run_installed(site, site / "bin/graphsom", "--version").startswith("graphsom 0.")


@pytest.mark.parametrize("name", graphsom.__all__)
def test_every_public_name_loads_and_is_documented(name):
    assert getattr(graphsom, name).__doc__
