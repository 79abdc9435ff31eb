"""The command groups, and the decorator with which the other modules add their commands."""

import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

import graphsom as gs

# Plain help keeps rich from loading, and starts faster.
_SETTINGS: dict[str, Any] = {
    "no_args_is_help": True,
    "rich_markup_mode": None,
    "pretty_exceptions_enable": False,
    "add_completion": False,
    "context_settings": {"help_option_names": ["-h", "--help"], "max_content_width": 100},
}


def _example(*commands: str) -> str:
    """The end of a command's help: lines that are shown as they are written."""
    return "\b\nExample:\n" + "\n".join(f"  {command}" for command in commands)


app = typer.Typer(epilog=_example("graphsom demo"), **_SETTINGS)
fit = typer.Typer(
    help="Train a model and save it in the store.",
    epilog=_example("graphsom fit som wine.csv --scale --label class --name wine"),
    **_SETTINGS,
)
app.add_typer(fit, name="fit")


def command(*examples: str, help: str | None = None) -> Callable[..., Any]:
    """Add a function as the command that these examples call. They end its help."""
    words = examples[0].split()
    group, name = (fit, words[2]) if words[1] == "fit" else (app, words[1])
    return group.command(name, help=help, epilog=_example(*examples))


@fit.callback()
def _import_igraph_without_matplotlib() -> None:
    # Saving a model needs igraph, which imports matplotlib if it can. No `fit` draws anything, so
    # hide matplotlib meanwhile: on the cold start benchmark, `fit som` takes 1.3 s and not 1.6 s.
    if "matplotlib" not in sys.modules:
        sys.modules["matplotlib"] = None  # type: ignore[assignment]
        try:
            import igraph  # noqa: F401
        finally:
            del sys.modules["matplotlib"]


@app.callback(invoke_without_command=True)
def _graphsom(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Self-organizing maps in which the map is a graph."""
    if version:
        print(f"graphsom {gs.__version__}")
        raise typer.Exit
