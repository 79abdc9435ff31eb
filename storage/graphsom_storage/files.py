"""File operations that leave a folder sound wherever a process or the power stops."""

import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

# What file managers, editors, Git and file systems leave in a folder that its owner calls empty.
_LITTER = re.compile(
    r"\.DS_Store|\._.*|\.localized|Thumbs\.db|desktop\.ini|\.directory|lost\+found"
    r"|\.gitkeep|\.gitignore|\.gitattributes|\.ipynb_checkpoints",
    re.IGNORECASE,
)
# Windows' codes for "access is denied" and "used by another process".
_IN_USE = (5, 32)
_PAUSES = [0.01 * 1.5**attempt for attempt in range(17)]  # 20 s in all


def entries(folder: Path) -> list[str]:
    """The names in a folder, which need not exist."""
    try:
        return os.listdir(folder)  # noqa: PTH208
    except (FileNotFoundError, NotADirectoryError):
        return []


def is_litter(name: str) -> bool:
    """Whether a folder may hold a file of this name and still count as empty."""
    return bool(_LITTER.fullmatch(name))


def rename(source: Path, target: Path) -> None:
    """Put a file or folder in another's place. Windows must wait until nobody reads either."""
    for pause in _PAUSES:
        try:
            source.replace(target)
            return
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _IN_USE:
                raise
        time.sleep(pause)
    source.replace(target)


def flush(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    if os.name == "nt" and path.is_dir():
        return  # Windows cannot open a folder, and journals renames itself.
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def publish(source: Path, target: Path) -> None:
    """Move a file or folder into place by one rename, its contents on the disk before its name."""
    for path in (*source.rglob("*"), source):
        flush(path)
    rename(source, target)
    flush(target.parent)


@contextmanager
def scratch_folder(work: Path) -> Iterator[Path]:
    """A new folder in ``work``. A lock marks it as in use until the block ends and removes it."""
    _sweep(work)
    folder = work / uuid.uuid4().hex
    lock = FileLock(folder.with_suffix(".lock"))
    try:
        with lock:
            folder.mkdir()
            yield folder
    finally:
        _remove(folder)


def _sweep(work: Path) -> None:
    """Remove the scratch folders of processes that died, whose locks the system has released."""
    for folder in (work / name for name in entries(work)):
        if folder.is_dir():
            with suppress(Timeout), FileLock(folder.with_suffix(".lock"), blocking=False):
                _remove(folder)


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        folder.with_suffix(".lock").unlink()
