"""What a job is given to work with, and where it writes what it finds."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.peers import REPOSITORY

DATA = Path(os.environ.get("GRAPHSOM_DATA", REPOSITORY.parent / "shared" / "data"))

MET, MISSED = "met", "**missed**"


@dataclass
class Section:
    """One job's part of the benchmark page.

    With ``quick``, the job shrinks its sizes until it takes seconds: it then shows that it
    works and that the answers agree, and its figures mean nothing.
    """

    quick: bool
    scratch: Path
    blocks: list[str] = field(default_factory=list)
    targets: list[tuple[str, str, str, str]] = field(default_factory=list)

    def size(self, full, quick):
        """Choose a setting by the mode."""
        return quick if self.quick else full

    def text(self, paragraph):
        self.blocks.append(paragraph)

    def table(self, header, rows):
        self.blocks.append(markdown_table(header, rows))

    def agree(self, agreed, what):
        """Stop the job unless two answers agree: the time of a wrong answer is worth nothing."""
        if not agreed:
            raise AssertionError(f"the answers disagree: {what}")

    def at_least(self, what, measured, goal, show=None):
        """Record a target. ``show`` formats the two figures, as a ratio unless given."""
        self._target(what, "at least", measured, goal, measured >= goal, show or times)

    def at_most(self, what, measured, goal, show=None):
        """Record a target. ``show`` formats the two figures, as a ratio unless given."""
        self._target(what, "at most", measured, goal, measured <= goal, show or times)

    def _target(self, what, bound, measured, goal, met, show):
        self.targets.append((what, f"{bound} {show(goal)}", show(measured), MET if met else MISSED))

    def markdown(self):
        header = ("target", "goal", "measured", "verdict")
        targets = [markdown_table(header, self.targets)] if self.targets else []
        return "\n\n".join([*self.blocks, *targets])


def markdown_table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def figure(value):
    """Three significant digits, with no exponent at the sizes met here."""
    return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def seconds(value):
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if value >= size:
            return f"{figure(value / size)} {unit}"
    return f"{figure(value / 1e-6)} µs"


def times(ratio):
    return f"{figure(ratio)}×"


def percent(share):
    return f"{figure(100 * share)}%"


def megabytes(nbytes):
    return f"{nbytes / 1e6:,.0f} MB"
