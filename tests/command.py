"""Running the ``graphsom`` command inside the test's own process."""

import gc
import io
import re
import sys
import warnings
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

from graphsom.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def error_matches(self, pattern):
        """Whether standard error ends in a one-line error with this in it."""
        return re.match(f"error: .*({pattern})", self.err.splitlines()[-1])


def run(*arguments):
    out, err = io.TextIOWrapper(io.BytesIO(), encoding="utf-8"), io.StringIO()
    command_line = patch.object(sys, "argv", ["graphsom", *map(str, arguments)])
    thresholds = gc.get_threshold()
    with command_line, warnings.catch_warnings(), redirect_stdout(out), redirect_stderr(err):
        try:
            main()
        except SystemExit as stop:
            status = stop.code or 0
        finally:
            gc.set_threshold(*thresholds)
    out.seek(0)
    return Result(status, out.read(), err.getvalue())
