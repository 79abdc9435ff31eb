"""A model's whole graph as the CSV files that ``neo4j-admin database import`` takes."""

import os
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from graphsom.atomic import local_path, whole_file
from graphsom.errors import InputError
from graphsom_storage.schema import ELEMENTS, Edge, Element, type_name
from graphsom_storage.snapshot import Manifest

ARGUMENTS = "import.args"
# ASCII's unit separator. Neo4j's default, the semicolon, may stand in the name of a column.
_DELIMITER = "\x1f"
_TYPES = {"integer": "long", "float": "double", "text": "string", "timestamp": "localdatetime"}


def write_neo4j_files(
    manifest: Manifest, tables: Mapping[str, pa.Table], path: str | os.PathLike[str]
) -> None:
    """Write a file for each label into a folder, and one with the arguments that import them."""
    folder = local_path(path)
    if not folder.parent.is_dir() or folder.is_file():
        raise InputError(f"cannot make the folder {folder}")
    arguments = ["--multiline-fields=true", f"--array-delimiter=U+{ord(_DELIMITER):04X}"]
    folder.mkdir(exist_ok=True)
    for element in (element for element in ELEMENTS if element.table in tables):
        option = "relationships" if isinstance(element, Edge) else "nodes"
        arguments.append(f"--{option}={element.label}={element.label}.csv")
        rows = element.rows(tables[element.table], 0, manifest.facts)
        with whole_file(folder / f"{element.label}.csv") as partial:
            pyarrow.csv.write_csv(_with_typed_header(element, rows), partial)
    with whole_file(folder / ARGUMENTS) as partial:
        partial.write_text("\n".join(arguments) + "\n")


def _with_typed_header(element: Element, rows: pa.Table) -> pa.Table:
    keys = {"_key": f":ID({element.label})"}
    if isinstance(element, Edge):
        source, target = element.source.label, element.target.label
        keys = {"_from": f":START_ID({source})", "_to": f":END_ID({target})"}
    columns = {heading: rows[key] for key, heading in keys.items()}
    for name in (name for name in rows.column_names if name not in keys):
        values, is_list = rows[name].combine_chunks(), pa.types.is_list(rows[name].type)
        kind = type_name(values.type.value_type if is_list else values.type)
        # In a heading, braces would hold options.
        heading = f"{name.replace('{', '(').replace('}', ')')}:{_TYPES.get(kind, kind)}"
        if is_list:
            cells = pa.ListArray.from_arrays(values.offsets, _as_cells(values.values))
            joined = pc.binary_join(cells, _DELIMITER)
            columns[f"{heading}[]"] = pc.if_else(values.is_valid(), joined, None)
        else:
            columns[heading] = _as_cells(values)
    return pa.table(columns)


def _as_cells(values: pa.Array) -> pa.Array:
    """Values as text that Java parses."""
    texts = values.cast(pa.string())
    if pa.types.is_timestamp(values.type):
        return pc.replace_substring(texts, " ", "T")
    if pa.types.is_floating(values.type):
        return pc.replace_substring(pc.replace_substring(texts, "inf", "Infinity"), "nan", "NaN")
    return texts
