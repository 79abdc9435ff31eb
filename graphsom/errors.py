"""The errors that a user can act on, and the wording that messages share."""

import re
import sys
import warnings
from collections.abc import Iterable

_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"(https?://[^\s?#]*)[?#][^\s'\"]*")


class GraphsomError(Exception):
    """Something went wrong that the message explains and the user can fix.

    The command line prints it as one line. It never holds a URL's password or query.
    """

    def __init__(self, message: str = "") -> None:
        super().__init__(without_secrets(message))


class InputError(GraphsomError, ValueError):
    """The data or a setting cannot be used as it is."""


class CannotLoadError(InputError):
    """A saved model needs a function of the user's, a later version or more memory."""


class OutputError(GraphsomError, OSError):
    """A file cannot be written, as on a full disk. Any earlier file at its path is unchanged."""


class ClusterError(GraphsomError, RuntimeError):
    """The Dask cluster cannot be reached or cannot run the job."""


def without_secrets(text: str) -> str:
    """Text in which URLs have lost their login and their query, which may hold a token."""
    return _QUERY.sub(r"\1", _LOGIN.sub("", text))


def warn(message: str) -> None:
    """Warn at the line of the user's code that called into this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("graphsom."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def first_line(error: BaseException) -> str:
    """What a library's error says, cut to fit in one of our messages."""
    return (str(error).strip() or type(error).__name__).splitlines()[0]


def listed(names: Iterable[object], most: int = 6) -> str:
    """The first few names or ids, for a message."""
    names = list(names)
    shown = ", ".join(map(quoted, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def quoted(name: object) -> str:
    """A name or an id as messages show it: text in quotes and cut short, a number bare."""
    if isinstance(name, str):
        return repr(str(name) if len(name) <= 60 else name[:57] + "...")
    return str(name)
