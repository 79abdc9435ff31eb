"""Find columns by name, and show names in messages."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from graphsom.errors import InputError


def find(wanted: Iterable[str], names: Sequence[str]) -> list[int | None]:
    """The position of each wanted name, or None.

    Letter case and outer spaces count only where they tell two columns apart.
    """
    exact = {name: position for position, name in enumerate(names)}
    loose = defaultdict(list)
    for position, name in enumerate(names):
        loose[_fold(name)].append(position)
    wanted = list(wanted)
    taken = {exact[name] for name in wanted if name in exact}

    def position_of(name: str) -> int | None:
        if name in exact:
            return exact[name]
        alike = loose[_fold(name)]
        return alike[0] if len(alike) == 1 and alike[0] not in taken else None

    return [position_of(name) for name in wanted]


def require(wanted: Sequence[str], names: Sequence[str], source: str = "the data") -> list[int]:
    """The position of each wanted name, all of which must be there."""
    positions = find(wanted, names)
    if missing := [name for name, at in zip(wanted, positions, strict=True) if at is None]:
        raise InputError(f"{source} has no column {listed(missing)}; it has {listed(names, 20)}")
    return [position for position in positions if position is not None]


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


def as_names(names: str | Iterable[object] | None) -> tuple[str, ...] | None:
    """One name, or any collection of them, as a tuple."""
    if names is None:
        return None
    return (names,) if isinstance(names, str) else tuple(map(str, names))


def _fold(name: str) -> str:
    return str(name).strip().casefold()
