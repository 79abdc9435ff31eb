"""The ``graphsom`` command: parse, call the public API, print.

Heavy libraries are imported inside the commands, so that ``--help`` is quick.
"""

import atexit
import gc
import io
import os
import sys
import warnings

# Importing these modules adds their commands.
from graphsom.cli import analyze, apply, demo, distances, fit, report, store, watch  # noqa: F401
from graphsom.cli.app import app
from graphsom.cli.output import remark
from graphsom.errors import GraphsomError
from graphsom_storage import StoreError

_INTERRUPTED = 130


def main() -> None:
    """Run the command. An error that the user can fix prints one line, and gives exit status 1."""
    # The imports make half a million objects and no garbage, so collecting then only costs time.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    warnings.showwarning = lambda message, *_: remark(f"warning: {message}")
    # Not every name can be written in the encoding of a console or a pipe.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="graphsom")
    except (GraphsomError, StoreError, OSError, MemoryError) as error:
        remark(f"error: {error}")
        sys.exit(1)
    except SystemExit as stop:
        if stop.code == _INTERRUPTED:
            # Cleanup has finished, and a normal exit would wait for the tasks still on threads.
            sys.stdout.flush()
            os._exit(_INTERRUPTED)
        raise
