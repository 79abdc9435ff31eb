"""Puts the template, the style, the scripts and the data together."""

import os
import zlib
from dataclasses import dataclass
from html import escape
from importlib.metadata import version
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from scipy.sparse import block_diag, triu

from graphsom.analysis import graphs
from graphsom.atomic import whole_file
from graphsom.errors import InputError
from graphsom.views import colours
from graphsom.views.report import records, time
from graphsom.views.report.findings import dominant, findings
from graphsom.views.report.layers import layers, patterns
from graphsom.views.report.packing import Json, pack, significant
from graphsom.views.report.separation import separating_columns
from graphsom.views.report.subject import Subject
from graphsom_storage.schema import as_text

MOST_EDGES = 100_000

_EDGES_KEPT_OF_A_NODE = 6
_LONGEST_ITEM = 140


@dataclass(frozen=True, repr=False)
class Report:
    """A whole page. A notebook shows it in a frame, from which it cannot reach the notebook."""

    html: str

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it to an .html file, which is replaced whole or not at all."""
        check_path(path)
        with whole_file(path) as partial:
            partial.write_text(self.html, encoding="utf-8")

    def __repr__(self) -> str:
        return f"<Report of {len(self.html) / 1e6:.1f} MB; save(path) writes it>"

    def _repr_html_(self) -> str:
        # As high as the notebook's window, so that the map and the timeline are seen together.
        style = "width: 100%; height: clamp(640px, 100vh - 130px, 920px); border: 0"
        # A notebook that is not trusted drops the frame, and shows the words within it.
        return (
            '<iframe title="graphsom report" sandbox="allow-scripts allow-downloads" '
            f'style="{style}" srcdoc="{escape(self.html)}">'
            "To see this report, trust the notebook or run the cell again.</iframe>"
        )


def check_path(path: str | os.PathLike[str]) -> None:
    """Refuse a file name that is not a page's, since it may be the data's."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"cannot write {path}: the name must end in .html")


def render(subject: Subject) -> Report:
    """The page of a subject."""
    loader = PackageLoader(__package__, "assets")
    assets = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    content = _content(subject)
    parts = pack(content)
    html = assets.get_template("page.html").render(
        subject=subject,
        version=version("graphsom"),
        findings=findings(subject),
        dominant=dominant(subject),
        content=content,
        parts=parts,
        stamp=zlib.crc32(parts[-1].encode()),
        asset=lambda name: loader.get_source(assets, name)[0],
    )
    return Report(html)


def _content(subject: Subject) -> Json:
    layout, arrays = subject.layout, "centres cell across threads periods bounds".split()
    return {
        "layout": {name: getattr(layout, name).round(3).tolist() for name in arrays},
        "seams": _seams(subject),
        "captions": [(text, centre.tolist(), room) for text, centre, room in layout.captions],
        "colours": {
            "values": colours.ramp(colours.VALUES),
            "edges": colours.ramp(colours.EDGES),
            "time": colours.ramp(colours.TIME),
            "paths": colours.PATHS,
            "out": colours.EDGES_OUT,
            "in": colours.EDGES_IN,
            "alarm": colours.ALARM,
            "expected": colours.EXPECTED,
            "empty": colours.EMPTY,
            "faint": colours.FAINT,
            "ink": colours.INK,
        },
        "ofLog": subject.frame_view is not None,
        "rowNoun": subject.row_noun,
        "hits": None if subject.hits is None else subject.hits.tolist(),
        "layers": layers(subject),
        "patterns": patterns(subject),
        "edges": _edges(subject),
        "items": _items_of_nodes(subject),
        "records": records.records(subject),
        "columns": records.values(subject),
        "separating": separating_columns(subject),
        "timeline": time.timeline(subject),
        "times": time.time_format(subject),
        "alarms": time.alarms(subject),
        "segments": time.segments(subject),
        "gaps": subject.intervals("gaps").to_dict("records"),
        "states": time.states(subject),
    }


def _seams(subject: Subject) -> list[list[int]]:
    """The lattice neighbours that are drawn apart: round a wrapped side, or in two slices."""
    if len(subject.layout.threads):
        return []
    ends = triu(block_diag([som.lattice.adjacency(1) for som in subject.maps])).nonzero()
    lengths = np.hypot(*(subject.layout.centres[ends[0]] - subject.layout.centres[ends[1]]).T)
    return np.transpose(ends)[lengths > 1.001].tolist()


def _edges(subject: Subject) -> Json:
    """The self-loops, and the other edges, strongest first. If too many, each node keeps a few.

    If the edges have no counts and all run both ways, each pair of nodes is listed once.
    """
    table = subject.tables["links"].to_pandas().query(f"source < {len(subject.nodes)}")
    table[["weight", "length"]] = significant(table[["weight", "length"]].to_numpy())
    loops, table = table.query("source == target"), table.query("source != target")
    learned = any(map(graphs.is_learned, subject.maps))
    directed = learned or any(map(graphs.is_directed, subject.maps))
    table = table if directed else table.query("source < target")
    total, by = len(table), ["count", "weight", "length"] if learned else ["length"]
    table = table.sort_values(by, ascending=[name == "length" for name in by], kind="stable")
    if total > MOST_EDGES:
        ranks = np.minimum(table.groupby("source").cumcount(), table.groupby("target").cumcount())
        table = table[(ranks < _EDGES_KEPT_OF_A_NODE) | (np.arange(total) < MOST_EDGES)]
    return {
        "total": total,
        "learned": learned,
        "directed": directed,
        "ofSteps": graphs.counts_steps(subject.maps[0]),
        "ofLattice": subject.maps[0].topology == "lattice",
        "loops": loops[["count", "weight"]].to_dict("list"),
        **table.to_dict("list"),
    }


def _items_of_nodes(subject: Subject) -> Json | None:
    """The id of the item that stands for each node and, if it is text, how it begins."""
    if subject.prototypes is not None:
        return None
    codebook = subject.maps[0].codebook
    ids = as_text(codebook.as_column()).to_pylist()
    texts = [
        "" if text == name else text[:_LONGEST_ITEM] + "…" * (len(text) > _LONGEST_ITEM)
        for text, name in zip(codebook.item_texts(), ids, strict=True)
    ]
    return {"role": codebook.item_role, "ids": ids, "texts": texts}
