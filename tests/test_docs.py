import doctest
import pkgutil
import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest
from typer.main import get_command

import graphsom
from graphsom.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def pages_with(language):
    return pytest.mark.parametrize(
        "page",
        [page for page in PAGES if blocks(page, language)],
        ids=lambda page: f"{page.parent.name}/{page.name}",
    )


@pages_with("python")
def test_the_python_of_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    namespace = {"__name__": "__docs__"}
    for number, block in enumerate(blocks(page, "python"), 1):
        exec(compile(block, f"{page.name}, block {number}", "exec"), namespace)


@pages_with("sh")
def test_the_commands_of_a_page_parse(page):
    script = "".join(blocks(page, "sh")).replace("\\\n", " ")
    for line in re.findall(r"^graphsom (.*)", script, re.M):
        words, command = (
            shlex.split(re.split(r" (?:[|>]|>>) ", line)[0], comments=True),
            get_command(app),
        )
        while hasattr(command, "commands") and not words[0].startswith("-"):
            command = command.commands[words.pop(0)]
        if "--help" not in words:
            command.make_context(page.name, words)


def test_the_examples_in_docstrings_give_what_they_show(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = pkgutil.walk_packages(graphsom.__path__, "graphsom.")
    modules = [import_module(each.name) for each in found if each.name != "graphsom.__main__"]
    results = [doctest.testmod(each, optionflags=doctest.NORMALIZE_WHITESPACE) for each in modules]
    assert sum(result.attempted for result in results) > 20
    assert sum(result.failed for result in results) == 0
