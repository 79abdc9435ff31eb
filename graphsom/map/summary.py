"""What a notebook shows of a map."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING

from graphsom.space.vectors import VectorPrototypes

if TYPE_CHECKING:
    from graphsom.map.map import Map

_MOST_COLUMNS_NAMED = 8
_CELL = 'style="text-align: left"'


def as_html(som: Map) -> str:
    """A small table. Its ``tex2jax_ignore`` keeps a name such as $a_b$ from being typeset."""
    rows = "".join(
        f"<tr><th {_CELL}>{name}</th><td {_CELL}>{escape(text)}</td></tr>"
        for name, text in _facts(som).items()
    )
    return f'<table class="tex2jax_ignore mathjax_ignore">{rows}</table>'


def _facts(som: Map) -> dict[str, str]:
    facts = {
        "Map": f"{len(som):,} nodes on a {som.lattice}",
        "Prototypes": som.codebook.kind,
        "Edges": f"{len(som.edges):,} of the {som.topology} topology, with self-loops",
    }
    if pairs := som.edges.counts.sum():
        facts["Edges"] += f", from {pairs:,} observed pairs"
    if isinstance(som.codebook, VectorPrototypes):
        names, more = som.transform.names, len(som.transform.names) - _MOST_COLUMNS_NAMED
        scaled = "" if som.transform.spread is None else "standardized "
        facts["Prototypes"] = f"{scaled}vectors, {som.codebook.metric} distance"
        facts["Columns"] = ", ".join(names[:_MOST_COLUMNS_NAMED]) + f" and {more:,} more" * (
            more > 0
        )
    return facts
