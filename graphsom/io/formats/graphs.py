"""GraphML and GML files."""

from __future__ import annotations

from typing import TYPE_CHECKING
from xml.etree import ElementTree

from graphsom.errors import InputError
from graphsom.io.files import File, Options, name_of_files, reading_errors

if TYPE_CHECKING:
    import networkx


def read_graph(files: list[File], options: Options) -> networkx.Graph:
    """The networkx graph in a file."""
    import networkx

    file, *others = files
    if others:
        raise InputError(f"{name_of_files(files)} holds {len(files)} graphs; name one")
    errors = networkx.NetworkXError, ElementTree.ParseError, ValueError, KeyError
    with file.open() as stream, reading_errors(f"{file} cannot be read as a graph", *errors):
        if file.suffix == ".graphml":
            root = _with_defaults_filled_in(ElementTree.parse(stream).getroot())
            return networkx.parse_graphml(ElementTree.tostring(root, "unicode"))
        graph = networkx.read_gml(stream, label="id")
    # GML numbers its vertices, and usually names them in "label".
    labels = networkx.get_node_attributes(graph, "label")
    return networkx.relabel_nodes(graph, labels) if len({*labels.values()}) == len(graph) else graph


def _with_defaults_filled_in(root: ElementTree.Element) -> ElementTree.Element:
    """networkx applies no ``<default>``, and fails on one that is empty or set in white space."""
    for key in root.findall("{*}key"):
        for default in key.findall("{*}default"):
            key.remove(default)
            default.tag, default.attrib = key.tag[:-3] + "data", {"key": key.attrib["id"]}
            kinds = ("node", "edge") if key.get("for", "all") == "all" else (key.get("for"),)
            for owner in (each for kind in kinds for each in root.findall(f".//{{*}}{kind}")):
                if all(data.get("key") != key.get("id") for data in owner.findall("{*}data")):
                    owner.append(default)
    for owner in root.iter():
        for data in owner.findall("{*}data"):
            data.text = (data.text or "").strip()
            if not (data.text or len(data)):  # yEd's hold elements, and no text.
                owner.remove(data)
    return root
