"""Progress bars, on standard error and only when that is a terminal."""

import sys
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

# Work nests (passes within epochs within classes); only the outermost gets a bar.
_bar_on_screen = threading.Lock()


@contextmanager
def progress_bar(description: str, total: int | None) -> Iterator[Callable[..., None]]:
    """Show a bar while the block runs, and give the function that advances it."""
    if not (sys.stderr and sys.stderr.isatty() and _bar_on_screen.acquire(blocking=False)):
        yield lambda steps=1: None
        return
    try:
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(escape(description), total=total)
            yield lambda steps=1: bar.advance(task, steps)
    finally:
        _bar_on_screen.release()


def track(steps: Collection[T], description: str) -> Iterator[T]:
    """Iterate over ``steps`` with a progress bar."""
    with progress_bar(description, len(steps)) as advance:
        for step in steps:
            yield step
            advance()
