"""Find the files that a path, a folder, a glob, an archive or a URL means."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from glob import escape, has_magic
from importlib.util import find_spec
from itertools import chain, product
from numbers import Real
from os import PathLike, fspath
from pathlib import Path, PurePosixPath
from typing import IO, Annotated, Any, TypedDict, TypeGuard, TypeVar
from zipfile import BadZipFile, ZipFile

from fsspec import AbstractFileSystem

from graphsom.data.dataset import Data
from graphsom.engine import Partitions
from graphsom.errors import InputError, first_line, without_secrets
from graphsom.settings import FLAG, TEXT, Allowed, one_of, several, whole_number
from graphsom.typing import DataLike, Paths

T = TypeVar("T")
D = TypeVar("D", bound=Data)

Options = Mapping[str, Any]
"""The keywords that a reader was given."""

FILE_COLUMN = "file"
"""The column that says which of several files a row came from."""

# Hidden files, those of Windows and macOS, Excel's locks, and what Spark leaves.
HIDDEN = re.compile(r"(?i)(^|/)(\.|~\$|_(?![^/]*=[^/]*/)|(desktop\.ini|thumbs\.db|icon\r)$)")
_DOCUMENT = re.compile(r"(?i)(^|/)(readme|licen[cs]e)[^/]*$|\.(md|json|ya?ml|crc|log)$")
_PACKED = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz"}
# For each versioned table format: the subfolder with its rows, and its transaction log.
_VERSIONED = {
    "a Delta": ("", "_delta_log"),
    "a Hudi": ("", ".hoodie"),
    "an Iceberg": ("/data", "metadata/*.metadata.json"),
}
_MOST_PARTITION_LEVELS = 4
_VERSION_KEYS = ("size", "mtime", "created", "ETag", "etag", "LastModified", "Last-Modified")
_CHARACTER = Allowed("one character", lambda value: TEXT.test(value) and len(value.encode()) == 1)
_NUMBER = Allowed("a number", lambda value: isinstance(value, Real))


@dataclass(frozen=True, repr=False)
class File:
    """A file on any fsspec file system, or a ``member`` of a zip archive there.

    ``within`` is its path below the folder that the user named, or else its name.
    """

    system: AbstractFileSystem
    path: str
    within: str
    member: str | None = None

    def __repr__(self) -> str:
        return without_secrets(self.path) + (f"/{self.member}" if self.member else "")

    @property
    def suffix(self) -> str:
        """The ending that tells its format, in lower case: ".csv" also for "a.CSV.gz"."""
        return self._unpacked_name.suffix.lower()

    @property
    def stem(self) -> str:
        """`within`, without endings."""
        return str(self._unpacked_name.with_suffix(""))

    @property
    def _unpacked_name(self) -> PurePosixPath:
        name = PurePosixPath(self.within)
        return name.with_suffix("") if name.suffix.lower() in _PACKED else name

    @property
    def local_path(self) -> str | None:
        """The path by which another library can open it, if it lies unpacked on this machine."""
        is_packed = self.member or PurePosixPath(self.within).suffix.lower() in _PACKED
        return self.path if getattr(self.system, "local_file", False) and not is_packed else None

    def version(self) -> list[object]:
        """What changes when the file is written again."""
        self.system.invalidate_cache(self.path)
        details = self.system.info(self.path)
        # A local file's "created" is the time of its last change of owner or rights.
        is_local = "ino" in details
        return [details.get(key) for key in _VERSION_KEYS if not (is_local and key == "created")]

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Its bytes, unpacked if its name says that they are packed."""
        from lzma import LZMAError
        from zlib import error as ZlibError

        packing = None if self.member else _PACKED.get(PurePosixPath(self.within).suffix.lower())
        errors = OSError, EOFError, BadZipFile, LZMAError, ZlibError
        with reading_errors(f"{self} cannot be read", *errors), ExitStack() as stack:
            stream = stack.enter_context(self.system.open(self.path, "rb", compression=packing))
            if self.member:
                stream = stack.enter_context(ZipFile(stream).open(self.member))
            yield stream

    def utf8(self, encoding: str | None) -> bytes:
        """All its text, in UTF-8 without a byte-order mark."""
        with self.open() as stream:
            return as_utf8(stream.read(), encoding, str(self))

    def lines(self, encoding: str | None) -> list[str]:
        """The lines of its text, without their ends."""
        return [line.decode() for line in self.utf8(encoding).splitlines()]


class FileOptions(TypedDict, total=False):
    """Keywords that every reader takes. All but the last three replace a guess about a file.

    Attributes
    ----------
    encoding
        Of text files, by Python's name for it. By default UTF-8.
    separator, decimal
        The mark between cells, with " " for any run of blanks; and "." or ",".
    header
        Whether the columns have names, or the number of the line that holds them, from 1.
    footer
        How many rows at the end to skip. With 0, rows of totals are read as data too.
    comment
        Lines that start with this are skipped. With "", no line is a comment.
    sheet
        The name of a workbook's sheet.
    variable
        The field of a NetCDF file or an xarray Dataset; the layer or ``obsm`` of an AnnData.
    compensate
        Whether to apply the spillover matrix of each FCS file.
    area_weights
        Whether a `SOM` counts each cell of a field by its area on the globe.
    missing
        A number or a word that stands for a missing value, or a list of such.
    metadata_id
        The column of a table of metadata that holds the ids.
    """

    encoding: Annotated[str, TEXT]
    separator: Annotated[str, _CHARACTER]
    decimal: Annotated[str, one_of(".", ",")]
    header: Annotated[bool | int, FLAG | whole_number(1)]
    footer: Annotated[int, whole_number(0)]
    comment: Annotated[str, TEXT]
    sheet: Annotated[str, TEXT]
    variable: Annotated[str, TEXT]
    compensate: Annotated[bool, FLAG]
    area_weights: Annotated[bool, FLAG]
    missing: Annotated[float | str | Sequence[float | str], several(TEXT | _NUMBER)]
    metadata_id: Annotated[str, TEXT]


def as_utf8(content: bytes, encoding: str | None, name: str) -> bytes:
    """The text of a file of this name, in UTF-8 without a byte-order mark."""
    try:
        if encoding or not content.isascii():
            content = content.decode(encoding or "utf-8").removeprefix("\ufeff").encode()
        if b"\0" not in content:
            return content
    except LookupError:
        raise InputError(f"there is no encoding {encoding!r}") from None
    except UnicodeError:
        pass
    raise InputError(
        f"{name} is not {encoding or 'UTF-8'} text, nor of a format that its name tells; "
        "give its encoding= (--encoding), such as 'cp1252' or 'utf-16'"
    )


def name_of_files(files: list[File]) -> str:
    """What messages call some files together."""
    return str(files[0]).removesuffix(files[0].within if len(files) > 1 else "")


def for_each_file(read: Callable[[File], T], files: list[File], per_task: int) -> list[T]:
    """``read(file)`` for each file, computed by the workers."""
    calls = [(read, files[at : at + per_task]) for at in range(0, len(files), per_task)]
    return list(chain.from_iterable(Partitions.from_calls(map, calls).map(list).gather()))


@contextmanager
def naming(source: File | DataLike) -> Iterator[None]:
    """If the source is a file or a path, put its name before each message about its content."""
    try:
        yield
    except InputError as error:
        if not isinstance(source, File | str | PathLike) or str(source) in str(error):
            raise
        raise InputError(f"{source}: {error}") from None


@contextmanager
def reading_errors(fault: str, *errors: type[Exception], advice: str = "") -> Iterator[None]:
    """Turn these errors of a library into an InputError that tells the fault and their cause."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except errors as error:
        cause = f" ({first_line(error)}); {advice}" if advice else f": {first_line(error)}"
        raise InputError(fault + cause) from None


@contextmanager
def read_by_extra(file: File, extra: str, *libraries: str) -> Iterator[IO[bytes]]:
    """Open a file for the libraries of an extra, and turn their errors into ours."""
    if not all(map(find_spec, libraries)):
        raise InputError(f"reading {file} needs an extra: pip install 'graphsom[{extra}]'")
    # A damaged file can fail anywhere in a parser.
    with file.open() as stream, reading_errors(f"{file} cannot be read", Exception):
        yield stream


def is_path(source: object) -> TypeGuard[Paths]:
    """Whether ``source`` names files: one path, or a list of them."""
    if isinstance(source, list | tuple):
        return bool(source) and all(isinstance(each, str | PathLike) for each in source)
    return isinstance(source, str | PathLike)


def with_sources(data: D, source: DataLike) -> D:
    """The data with the paths that it was read from: absolute, or as URLs without their secrets."""
    if not is_path(source):
        return data
    sources = (
        re.split("[?#]", without_secrets(text))[0]
        if "://" in text
        else str(Path(text).expanduser().absolute())
        for text in _locations(source)
    )
    return replace(data, sources=tuple(sources))


def find_files(source: Paths) -> list[File]:
    """The files that ``source`` means, in natural order: part-2 comes before part-10."""
    files = [file for location in _locations(source) for file in _files_at(location)]
    if len(files) > 1 or has_magic(str(source)) or files[0].within not in str(source):
        _refuse_versioned_tables(files)
    return files


def _locations(source: Paths) -> list[str]:
    return [fspath(each) for each in ([source] if isinstance(source, str | PathLike) else source)]


def _files_at(location: str) -> list[File]:
    from fsspec.core import url_to_fs

    if not location:
        raise InputError("the path is empty")
    # Each file system has errors of its own.
    with reading_errors(f"{location} cannot be read", Exception):
        system, path = url_to_fs(location)
        if system.isfile(path):
            files = _unzipped(File(system, path, PurePosixPath(without_secrets(path)).name))
            if not files[0].member:
                return files
        elif (is_folder := system.isdir(path)) or has_magic(without_secrets(path)):
            root = path if is_folder else re.split(r"[*?[]", path)[0].rpartition("/")[0]
            paths = system.find(path) if is_folder else _matches(system, path)
            found = [File(system, p, without_secrets(p)[len(root) :].lstrip("/")) for p in paths]
            files = [each for f in found if not HIDDEN.search(f.within) for each in _unzipped(f)]
        else:
            raise InputError(f"there is no file or folder {path}")
    files = [file for file in files if not HIDDEN.search(file.within)]
    files = [file for file in files if not _DOCUMENT.search(file.within)] or files
    if not files:
        raise InputError(f"there are no data files in {path}")
    return sorted(files, key=lambda file: natural_order(file.within))


def _unzipped(file: File) -> list[File]:
    if file.suffix != ".zip":
        return [file]
    with file.open() as stream:
        members = [name for name in ZipFile(stream).namelist() if not name.endswith("/")]
    folder = file.within[: file.within.rfind("/") + 1]
    return [replace(file, within=folder + name, member=name) for name in members] or [file]


def _refuse_versioned_tables(files: list[File]) -> None:
    """Such a table keeps the files that it has replaced, and only its log tells them apart."""
    files = [file for file in files if file.suffix == ".parquet" and "://" not in file.path]
    folders = {re.sub(r"(/[^/]*=[^/]*)*/[^/]*$", "", f.path): f.system for f in files}
    for _ in range(_MOST_PARTITION_LEVELS):
        for (folder, system), (kind, (below, log)) in product(folders.items(), _VERSIONED.items()):
            root = folder.removesuffix(below)
            with suppress(OSError):  # A folder above the files may be closed to us.
                if folder.endswith(below) and system.glob(f"{escape(root)}/{log}"):
                    raise InputError(
                        f"{root} is {kind} table, whose files hold deleted rows too; export it"
                    )
        folders = {p.rpartition("/")[0]: system for p, system in folders.items() if "/" in p[1:]}


def _matches(system: AbstractFileSystem, pattern: str) -> set[str]:
    found = system.glob(pattern, detail=True)
    folders = [path for path, details in found.items() if details["type"] == "directory"]
    return {*found, *(path for folder in folders for path in system.find(folder))} - {*folders}


def natural_order(name: str) -> tuple[list[int | str], str]:
    """A key by which part-2 comes before part-10."""
    pieces = re.split(r"([0-9]+)", name)
    return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)], name
