"""What a store has to tell its user. Every message is fit to print as it is."""

from collections.abc import Iterator
from contextlib import contextmanager


class StoreError(Exception):
    """The store cannot do what was asked, and is as it was before."""


class DamageError(StoreError):
    """A snapshot is no longer what was written. The arguments are its name and the cause."""

    def __str__(self) -> str:
        name, cause = self.args
        return f"the snapshot of {name!r} is damaged: {cause}; restore, replace or delete it"


@contextmanager
def as_damage(name: str, part: str, *but: type[Exception]) -> Iterator[None]:
    """Take any failure to make sense of a part of a snapshot for damage, but for these errors.

    A checksum proves only that a file is what someone wrote.
    """
    try:
        yield
    except Exception as error:
        is_systems = isinstance(error, OSError) and error.errno  # Parquet's have no number.
        if is_systems or isinstance(error, (StoreError, MemoryError, *but)):
            raise
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        shown = repr(" ".join(cause.split())[:200])[1:-1].replace("\\'", "'")
        raise DamageError(name, f"in {part}, {shown or type(error).__name__}") from error


class TimeLimitError(StoreError):
    """A query ran for longer than its store allows, in seconds."""

    def __str__(self) -> str:
        return (
            f"the query was stopped after {self.args[0]:g} s; narrow it, or allow it more time "
            "with --timeout, or open_store(..., timeout=)"
        )


class MemoryLimitError(StoreError):
    """A query needed more than so many bytes."""

    def __str__(self) -> str:
        return (
            f"the query was stopped because it needs more than {self.args[0] / 1e6:,.0f} MB, half "
            "of the memory that this process has left; narrow it, or lower the bound of a *"
        )


class StoreWarning(UserWarning):
    """A result leaves out a snapshot that cannot be read."""
