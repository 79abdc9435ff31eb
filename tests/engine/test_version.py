import subprocess
import sys
import tomllib
from pathlib import Path

import graphsom


def test_the_version_is_the_projects():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    assert graphsom.__version__ == project["project"]["version"]


def test_the_import_does_not_read_the_version():
    code = "import sys, graphsom; print('importlib.metadata' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
