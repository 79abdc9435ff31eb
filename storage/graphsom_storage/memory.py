"""How much memory this process may have."""

from contextlib import suppress
from pathlib import Path

import psutil

_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_LIMITS = ("memory.max", "memory.high", "memory.limit_in_bytes")


def memory_limit() -> int:
    """The bytes of the machine, or the fewer that a container or a batch job allows."""
    limits = [int(psutil.virtual_memory().total)]
    for group in _control_groups():
        for name in _LIMITS:
            with suppress(OSError, ValueError):  # No limit is written as "max".
                limits.append(int((group / name).read_text()))
    if hasattr(psutil, "RLIMIT_RSS"):
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_RSS)[1])
    return min(limit for limit in limits if limit > 0)


def _control_groups() -> list[Path]:
    """This process's groups on Linux and all above them, in both versions of the interface."""
    try:
        lines = _MEMBERSHIP.read_text().splitlines()
    except OSError:
        return []
    groups = []
    for _, controllers, path in (line.split(":", 2) for line in lines):
        if controllers in ("", "memory"):
            own = Path(path.lstrip("/"))
            groups += [_GROUPS / controllers / each for each in (own, *own.parents)]
    return groups
