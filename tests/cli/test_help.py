from collections import defaultdict

import pytest
from typer.main import get_command

from graphsom.cli import app
from tests.command import run


def commands(command=None, path=()):
    command = command or get_command(app)
    yield path, command
    for name, child in getattr(command, "commands", {}).items():
        yield from commands(child, (*path, name))


@pytest.mark.parametrize("path", [path for path, _ in commands()], ids=" ".join)
def test_every_help_has_an_example_of_its_command(path):
    result = run(*path, "--help")
    assert result.status == 0
    assert " ".join(["graphsom", *path]) in result.out.split("Example:")[1]


def test_an_option_takes_the_same_number_of_values_in_every_command():
    forms = defaultdict(set)
    for _, command in commands():
        for parameter in command.params:
            forms[parameter.opts[0]].add((parameter.nargs, getattr(parameter, "is_flag", False)))
    assert {name for name, seen in forms.items() if len(seen) > 1} == set()
