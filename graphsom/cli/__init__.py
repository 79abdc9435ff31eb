"""The ``graphsom`` command: parse, call the public API, print.

Heavy libraries are imported inside the commands, so that ``--help`` is quick.
"""

import pkgutil
import sys
import warnings
from importlib import import_module

from graphsom_storage import StoreError

from graphsom.cli.app import app
from graphsom.cli.output import remark
from graphsom.errors import GraphsomError

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")


def main() -> None:
    """Run the command. What the user can mend ends as one line and exit status 1."""
    warnings.showwarning = lambda message, *_: remark(f"warning: {message}")
    try:
        app(prog_name="graphsom")
    except (GraphsomError, StoreError, OSError, MemoryError) as error:
        remark(f"error: {error}")
        sys.exit(1)
