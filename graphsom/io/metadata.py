"""The labels and the metadata of rows: from their own columns, or from a table joined by id."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data.dataset import RowInfo
from graphsom.data.items import Items
from graphsom.data.labels import for_items, positions_of, repeated_ids, require_unique, with_ids
from graphsom.data.schema import ROW_NAMES, Schema, find_columns, require_columns
from graphsom.errors import InputError, listed, quoted
from graphsom.io.files import FILE_COLUMN, Options
from graphsom.io.formats.registry import SUFFIXES, open_table
from graphsom.io.options import role_names


@dataclass(frozen=True)
class Annotations:
    """The columns that describe a table's rows: its ``own``, and those ``joined`` to it.

    One of them may be the ``label``, and the others are metadata.
    """

    own: tuple[str, ...]
    label: str | None
    joined: pa.Table | None
    joined_ids: pa.Array | None
    joined_name: str

    def info(
        self, ids: pa.Array, id_name: str | None, rows: pa.Table, keys: pa.Array | None = None
    ) -> RowInfo:
        """Describe some rows. They are joined by ``keys``, or else by their ids."""
        columns = {name: rows[name] for name in self.own}
        if self.joined is not None:
            keys = ids if keys is None else keys
            positions = positions_of(keys, self.joined_ids)
            if positions.null_count:
                raise InputError(
                    f"{self.joined_name} has no row for id "
                    f"{listed(keys.filter(positions.is_null()).unique().to_pylist(), 3)}; "
                    "add one for each id, even if its other cells are empty"
                )
            columns = {
                n: self.joined[n].take(positions) for n in self.joined.column_names
            } | columns
        labels = None if self.label is None else columns.pop(self.label).combine_chunks()
        return RowInfo(ids, labels, pa.table(columns) if columns else None, id_name)


def annotations_of(
    own: Sequence[str],
    label: str | None,
    schema: Schema,
    ids: pa.Array | None,
    id_name: str | None,
    of_files: bool,
) -> Annotations:
    """The annotations in a table's own columns and, given its ``ids``, in ``metadata=``.

    Unless the table's ``label`` column is known already, it is looked for among them all.
    """
    own = tuple(dict.fromkeys([*own, *filter(None, [label])]))
    source, keys, joined = "the metadata", None, None
    names: list[str] = []
    if ids is not None:
        source, keys, joined = _table_by_id(schema, ids, id_name, of_files)
        for name in joined.column_names:
            free, taken = name, {*own, *names, *({*joined.column_names} - {name})}
            while free in taken:
                free += "_metadata"
            names.append(free)
        joined = joined.rename_columns(names)
    every, asked = [*own, *names], schema.roles.get("label")
    if label is None and isinstance(asked, str | int):
        if (at := find_columns([str(asked)], every)[0]) is not None:
            label = every[at]
        elif not schema.may_lack("label"):
            known = listed(every, 20) or "none; pass a table as metadata= (--metadata)"
            raise InputError(f"{source} has no column {asked!r}; it has {known}")
    return Annotations(own, label, joined, keys, source)


def described(info: RowInfo, schema: Schema) -> RowInfo:
    """The ids, labels and metadata of items, with the ``ids``, ``label`` and ``metadata`` given."""
    ids, label, metadata = map(schema.roles.get, ("ids", "label", "metadata"))
    if ids is not None:
        if len(ids) != len(info):
            raise InputError(f"there are {len(ids):,} ids for {len(info):,} items")
        info = replace(info, ids=with_ids(ids).ids, id_name=ROW_NAMES)
        require_unique(info.ids, "items")
    if not isinstance(label, str | int | None):
        info = replace(info, labels=for_items(label, Items(values=np.empty(len(info)), info=info)))
    own = pa.table({}) if info.metadata is None else info.metadata
    # A model of a table stores a list of its columns, which says nothing about these items.
    is_stored = isinstance(metadata, list | tuple) and schema.kind in ("vectors", "sequences")
    keys = None if metadata is None or is_stored else info.ids
    of_files = info.id_name == FILE_COLUMN
    annotations = annotations_of(own.column_names, None, schema, keys, info.id_name, of_files)
    found = annotations.info(info.ids, info.id_name, own)
    return replace(info, metadata=found.metadata, labels=found.labels or info.labels)


def described_rows(n_rows: int, given: Options) -> RowInfo:
    """As `described`, for an array. A table that holds none of the ids is paired by position."""
    info, roles = RowInfo.numbered(0, n_rows), dict(given)
    columns: dict[str, pa.Array] = {}
    if "metadata" in roles:
        table = open_table(roles["metadata"], roles)
        rows, ids = table.to_arrow(), with_ids(roles.get("ids", ())).ids
        flat = (each.name for each in rows.schema if not pa.types.is_nested(each.type))
        columns = {name: rows[name].combine_chunks() for name in flat}
        if all(positions_of(ids, each).null_count == len(ids) for each in columns.values()):
            if len(rows) != n_rows:
                raise InputError(
                    f"the array has {n_rows:,} rows and its metadata has {len(rows):,}; "
                    "to join them by id, pass ids= and give the metadata a column of them"
                )
            kept = [n for n in columns if n != roles.get("id") and table.aside.get(n) != "index"]
            info, roles["metadata"] = replace(info, metadata=rows.select(kept)), None
    if "id" in roles:
        [at] = require_columns([str(roles["id"])], [*columns], "the array's metadata")
        roles["ids"] = [*columns.values()][at].to_pylist()
    return described(info, Schema("items", roles=roles))


def _table_by_id(
    schema: Schema, ids: pa.Array, id_name: str | None, of_files: bool
) -> tuple[str, pa.Array, pa.Table]:
    """The name of the table of metadata, its ids, and its other columns."""
    wanted = schema.roles.get("metadata_id")
    options = {"encoding": schema.roles.get("encoding"), "id": wanted or id_name, "as_text": [0]}
    table = open_table(schema.roles["metadata"], options)
    table.own_names(role_names(schema, "label"), may_lack=True)  # The label must be readable.
    rows = table.to_arrow()
    names = [column.name for column in rows.schema if not pa.types.is_nested(column.type)]
    columns = {name: rows[name].combine_chunks() for name in names}
    if of_files:
        columns = {name: _like_file_ids(column, ids) for name, column in columns.items()}
    key = table.own_names([wanted])[0] if wanted else _key_column(columns, ids, id_name, table.name)
    if repeated := repeated_ids(columns[key]):
        twice = quoted(repeated[0])
        raise InputError(f"{table.name} has more than one row for id {twice} in column {key!r}")
    return table.name, columns[key], rows.drop_columns(key)


def _key_column(
    columns: dict[str, pa.Array], ids: pa.Array, id_name: str | None, source: str
) -> str:
    """The column of a table of metadata that holds the data's ids."""
    places = {name: positions_of(ids[:1000], column) for name, column in columns.items()}
    holding = [name for name in places if places[name].null_count < len(places[name])]

    def stem(name: str | None) -> str:
        return re.sub(r"[\W_]|(?<=.)id$", "", str(name).lower())

    # A column of the same name is meant even if it lacks the ids, and then the join says so.
    alike = [name for name in places if stem(name) == stem(id_name) and id_name != ROW_NAMES]
    alike = [name for name in alike if name in holding] or alike * (stem(id_name) != "id")
    fewest = min((places[name].null_count for name in holding), default=0)
    fullest = [name for name in holding if places[name].null_count == fewest]
    # Row numbers would match whole-number ids, and that is a join by position.
    fullest = [name for name in fullest if name != ROW_NAMES] or fullest
    called_id = [name for name in fullest if stem(name) == "id" and id_name in (None, ROW_NAMES)]
    if not (candidates := alike or called_id or fullest):
        raise InputError(
            f"no column of {source} holds the data's ids, such as {listed(ids[:3].to_pylist())}"
        )
    if rivals := [name for name in candidates if not places[name].equals(places[candidates[0]])]:
        raise InputError(
            f"the columns {candidates[0]!r} and {rivals[0]!r} of {source} both hold the data's "
            "ids; name the right one as metadata_id= (--metadata-id)"
        )
    return candidates[0]


def _like_file_ids(names: pa.Array, ids: pa.Array) -> pa.Array:
    """Names of files without their endings, and without their folders if the ids have none."""
    ignored = f"(?i:{'|'.join(map(re.escape, SUFFIXES))})$"
    if not pc.any(pc.match_substring(ids, "/")).as_py():
        ignored += r"|^.*[/\\]"
    return pc.replace_substring_regex(names.cast(pa.string()), ignored, "")
