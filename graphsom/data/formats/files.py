"""Find the files that a path, a folder, a glob or a URL means."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from glob import has_magic
from os import PathLike, fspath
from pathlib import PurePosixPath
from typing import IO, Any

from graphsom.errors import InputError

# Hidden files, Excel's locks, and the markers and unfinished work that Spark leaves.
_HIDDEN = re.compile(r"(^|/)(\.|~\$|_(?![^/]*=[^/]*/))")
_DOCUMENT = re.compile(r"(^|/)(readme|licen[cs]e)[^/]*$|\.(md|json|ya?ml|crc|log)$", re.IGNORECASE)


@dataclass(frozen=True)
class File:
    """A file on any fsspec file system.

    Attributes
    ----------
    within
        Its path below the folder that the user named; for a file named alone, its name.
    """

    system: Any
    path: str
    within: str

    def __str__(self) -> str:
        # The path that fsspec gives holds no password, as a URL may.
        return self.path

    @property
    def suffix(self) -> str:
        """The ending that tells its format, in lower case: ".csv" also for "a.CSV.gz"."""
        return PurePosixPath(self._unpacked_name).suffix.lower()

    @property
    def stem(self) -> str:
        """`within`, without endings."""
        return str(PurePosixPath(self._unpacked_name).with_suffix(""))

    @property
    def _unpacked_name(self) -> str:
        return re.sub(r"\.(gz|bz2|xz|zip)$", "", self.within, flags=re.IGNORECASE)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Its bytes, unpacked if its name says that they are packed."""
        from lzma import LZMAError
        from zipfile import BadZipFile
        from zlib import error as ZlibError

        try:
            with self.system.open(self.path, "rb", compression="infer") as stream:
                yield stream
        except (OSError, EOFError, BadZipFile, LZMAError, ZlibError) as error:
            raise InputError(f"{self} cannot be read: {first_line(error)}") from None


def is_path(source: Any) -> bool:
    """Whether ``source`` names files: one path, or a list of them."""
    if isinstance(source, list | tuple):
        return bool(source) and all(isinstance(each, str | PathLike) for each in source)
    return isinstance(source, str | PathLike)


def find_files(source: Any) -> list[File]:
    """The files that ``source`` means, in natural order: part-2 comes before part-10."""
    if isinstance(source, File):
        return [source]
    if isinstance(source, list | tuple):
        return [file for each in source for file in find_files(each)]
    if not fspath(source):
        raise InputError("the path is empty")
    from fsspec.core import url_to_fs

    try:
        system, path = url_to_fs(fspath(source))
    except (ImportError, ValueError) as error:
        raise InputError(f"this URL cannot be opened: {first_line(error)}") from None
    try:
        if system.isfile(path):
            return [File(system, path, PurePosixPath(path).name)]
        if system.isdir(path):
            root, paths = path, system.find(path)
        elif has_magic(path):
            root, paths = re.split(r"[*?[]", path)[0].rpartition("/")[0], _matches(system, path)
        else:
            raise InputError(f"there is no file or folder {path}")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {first_line(error)}") from None
    files = [File(system, each, each[len(root) :].lstrip("/")) for each in paths]
    if any("_delta_log/" in file.within for file in files):
        raise InputError(f"{path} is a Delta table, whose files hold deleted rows too; export it")
    files = [file for file in files if not _HIDDEN.search(file.within)]
    files = [file for file in files if not _DOCUMENT.search(file.within)] or files
    if not files:
        raise InputError(f"there are no data files in {path}")
    return sorted(files, key=_natural_order)


def first_line(error: BaseException) -> str:
    """What a library's error says, cut to fit in one of our messages."""
    return (str(error).strip() or type(error).__name__).splitlines()[0]


def _matches(system: Any, pattern: str) -> set[str]:
    found = system.glob(pattern, detail=True)
    folders = [path for path, details in found.items() if details["type"] == "directory"]
    return {*found, *(path for folder in folders for path in system.find(folder))} - {*folders}


def _natural_order(file: File) -> tuple[list[Any], str]:
    pieces = re.split(r"([0-9]+)", file.within)
    return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)], file.within
