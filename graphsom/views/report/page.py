"""Puts the template, the style, the scripts and the data together."""

import base64
import gzip
import json
import re
from importlib.metadata import version
from typing import Any

import numpy as np
import pyarrow as pa
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.colors import Colormap, to_hex

from graphsom.space.lattice import Lattice
from graphsom.views import colours
from graphsom.views.report import records
from graphsom.views.report.figure import figure, library
from graphsom.views.report.findings import findings
from graphsom.views.report.layers import layers
from graphsom.views.report.subject import Subject
from graphsom_storage.schema import as_text

MOST_EDGES = 100_000

_EDGES_KEPT_OF_A_NODE = 6
_LONGEST_ITEM = 140


def render(subject: Subject) -> str:
    """The whole page."""
    loader = PackageLoader(__package__, "assets")
    assets = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    content = _content(subject)
    return assets.get_template("page.html").render(
        info=subject.info,
        version=version("graphsom"),
        findings=findings(subject),
        lattice=_in_words(subject.maps[0].lattice),
        size=subject.layout.size,
        records=content["records"],
        edges_kept=len(content["edges"]["source"]),
        columns_kept=sum(layer["section"] == "Prototype" for layer in content["layers"]),
        content=_packed(json.dumps(content, separators=(",", ":"), allow_nan=False).encode()),
        pages=[(page, _packed(page.text)) for page in records.pages(subject)],
        library=library(),
        asset=lambda name: loader.get_source(assets, name)[0],
    )


def _in_words(lattice: Lattice) -> str:
    if lattice.kind == "square" and len(lattice.shape) == 1:
        return f"a {'ring' if lattice.wrap[0] else 'chain'} of {len(lattice):,}"
    return re.sub(r"(?<=\d)x", "×", repr(lattice))


def _packed(text: bytes) -> str:
    """Small, and in letters that mean nothing to HTML, whatever the user's text holds."""
    return base64.b64encode(gzip.compress(text, compresslevel=4, mtime=0)).decode()


def _content(subject: Subject) -> dict[str, Any]:
    layout = subject.layout
    return {
        "figure": figure(layout),
        "layout": {
            "centres": layout.centres.round(3).tolist(),
            "cell": layout.cell.round(3).tolist(),
            "across": layout.across.tolist() if (layout.across >= 0).any() else [],
            "threads": layout.threads.tolist(),
            "periods": layout.periods.tolist(),
            "bounds": layout.bounds.tolist(),
            "captions": [(text, centre.tolist(), room) for text, centre, room in layout.captions],
        },
        "colours": {
            "values": _ramp(colours.VALUES),
            "edges": _ramp(colours.EDGES),
            "time": _ramp(colours.TIME),
            "empty": colours.EMPTY,
            "ink": colours.INK,
        },
        "layers": layers(subject),
        "edges": _edges(subject.tables["links"]),
        "items": _items_of_nodes(subject),
        "records": _about_records(subject),
    }


def _ramp(colour_map: Colormap) -> list[str]:
    return [to_hex(colour) for colour in colour_map(np.linspace(0, 1, 128))]


def _edges(links: pa.Table) -> dict[str, Any]:
    """The edges but for self-loops, strongest first. Of too many, each node keeps its strongest."""
    table = links.to_pandas().query("source != target")
    total, learned = len(table), bool(table["count"].any())
    by = ["count", "weight", "length"] if learned else ["length"]
    table = table.sort_values(by, ascending=[name == "length" for name in by], kind="stable")
    if total > MOST_EDGES:
        ranks = np.minimum(*(table.groupby(end).cumcount() for end in ("source", "target")))
        table = table[(ranks < _EDGES_KEPT_OF_A_NODE) | (np.arange(total) < MOST_EDGES)]
    for name in ("weight", "length"):
        table[name] = records.significant(table[name].to_numpy())
    return {"total": total, "learned": learned, **{name: table[name].tolist() for name in table}}


def _items_of_nodes(subject: Subject) -> dict[str, Any] | None:
    """The id of the item that stands for each node and, if it is text, how it begins."""
    if "item" not in subject.nodes.column_names:
        return None
    ids, som = as_text(subject.nodes["item"]).to_pylist(), subject.maps[0]
    texts = [
        "" if text == name else text[:_LONGEST_ITEM] + "…" * (len(text) > _LONGEST_ITEM)
        for text, name in zip(som.codebook.item_texts(), ids, strict=True)
    ]
    return {"role": som.codebook.item_role, "ids": ids, "texts": texts}


def _about_records(subject: Subject) -> dict[str, Any] | None:
    if subject.records is None:
        return None
    return {
        "noun": "sequence" if subject.of_sequences else "item",
        "fields": records.fields(subject),
        "total": len(subject.records),
        "listed": min(len(subject.records), records.MOST_RECORDS),
    }
