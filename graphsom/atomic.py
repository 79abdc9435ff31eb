"""Files that appear whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from graphsom.errors import InputError, OutputError, first_line
from graphsom_storage.files import rename


def local_path(path: str | os.PathLike[str]) -> Path:
    """A path to write to. A leading ``~`` is the home folder, as it is for the readers."""
    return Path(os.path.expanduser(path))  # noqa: PTH111  Path's own fails on "~name.csv".


@contextmanager
def whole_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a path to write to, which takes the place of ``path`` only if the block succeeds."""
    final = local_path(path)
    if not final.parent.is_dir():
        raise InputError(f"cannot write {final}: there is no folder {final.parent}")
    partial = final.with_name(f".{uuid4().hex}.partial")
    try:
        yield partial
        rename(partial, final)
    except OSError as error:
        # The block may also read, and then the error is about another file.
        if isinstance(error, FileNotFoundError) or error.filename not in (None, str(partial)):
            raise
        cause = os.strerror(error.errno) if error.errno else first_line(error)
        raise OutputError(f"cannot write {final}: {cause}") from error
    finally:
        with suppress(OSError):
            partial.unlink()
