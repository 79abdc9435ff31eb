"""The labels and the metadata of rows: from their own columns, or from a table joined by id."""

import re
from collections.abc import Sequence
from dataclasses import replace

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


class Metadata:
    """The table that ``metadata=`` gives, whose rows are found by the data's column ``id_name``.

    ``ids`` are some of that column's values, and ``own`` the data's other columns, whose names win.
    """

    def __init__(
        self, schema: Schema, ids: pa.Array, id_name: str | None, of_files: bool, own: Sequence[str]
    ) -> None:
        wanted, encoding = map(schema.roles.get, ("metadata_id", "encoding"))
        options = {"encoding": encoding, "id": wanted or id_name, "as_text": [0]}
        table = open_table(schema.roles["metadata"], options)
        table.own_names(role_names(schema, "label"), may_lack=True)  # The label must be readable.
        self.name, self.id_name, rows = table.name, id_name, table.to_arrow()
        flat = _flat_columns(rows)
        if of_files:
            flat = {name: _like_file_ids(column, ids) for name, column in flat.items()}
        key = table.own_names([wanted])[0] if wanted else _key_column(flat, ids, id_name, self.name)
        if repeated := repeated_ids(flat[key]):
            twice = quoted(repeated[0])
            raise InputError(f"{self.name} has more than one row for id {twice} in column {key!r}")
        self.ids, self.rows = flat[key], rows.drop_columns(key)
        for name in filter(own.__contains__, self.rows.column_names):
            free = name
            while free in (*own, *self.rows.column_names):
                free += "_metadata"
            self.rows = self.rows.rename_columns({name: free})

    def columns_for(self, ids: pa.Array) -> dict[str, pa.ChunkedArray]:
        """Its columns, with a row for each of these ids."""
        if (positions := positions_of(ids, self.ids)).null_count:
            raise InputError(
                f"{self.name} has no row for id "
                f"{listed(ids.filter(positions.is_null()).unique().to_pylist(), 3)}; "
                "add one for each id, even if its other cells are empty"
            )
        return {name: self.rows[name].take(positions) for name in self.rows.column_names}


def label_column(own: Sequence[str], joined: Metadata | None, schema: Schema) -> str | None:
    """The column that ``label=`` names, among the data's own and the joined ones."""
    every = [*own, *(joined.rows.column_names if joined else ())]
    if not isinstance(asked := schema.roles.get("label"), str | int):
        return None
    if (at := find_columns([str(asked)], every)[0]) is None and not schema.may_lack("label"):
        known = listed(every, 20) or "none; pass a table as metadata= (--metadata)"
        source = joined.name if joined else "the metadata"
        raise InputError(f"{source} has no column {asked!r}; it has {known}")
    return None if at is None else every[at]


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
    columns, joined = {name: own[name] for name in own.column_names}, None
    # A model of a table stores a list of its columns, which says nothing about these items.
    is_stored = isinstance(metadata, list | tuple) and schema.kind in ("vectors", "sequences")
    if metadata is not None and not is_stored:
        joined = Metadata(schema, info.ids, info.id_name, info.id_name == FILE_COLUMN, [*columns])
        columns = joined.columns_for(info.ids) | columns
    return info.with_columns(columns, label_column(own.column_names, joined, schema))


def described_rows(n_rows: int, given: Options) -> RowInfo:
    """As `described`, for an array. A table that holds none of the ids is paired by position."""
    info, roles = RowInfo.numbered(0, n_rows), dict(given)
    columns: dict[str, pa.Array] = {}
    if "metadata" in roles:
        table = open_table(roles["metadata"], roles)
        rows, ids = table.to_arrow(), with_ids(roles.get("ids", ())).ids
        columns = _flat_columns(rows)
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


def _flat_columns(rows: pa.Table) -> dict[str, pa.Array]:
    names = (column.name for column in rows.schema if not pa.types.is_nested(column.type))
    return {name: rows[name].combine_chunks() for name in names}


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
