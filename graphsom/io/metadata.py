"""The label and the metadata of some rows: their own columns, and a table that is joined by id."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data.dataset import RowInfo
from graphsom.data.items import Items
from graphsom.data.labels import for_items, positions_of, repeated_ids, require_unique, with_ids
from graphsom.data.schema import ROW_NAMES, find_columns, require_columns
from graphsom.errors import InputError, listed, quoted
from graphsom.io.files import Options
from graphsom.io.formats.registry import FILE_COLUMN, SUFFIXES, open_table


@dataclass(frozen=True)
class InfoColumns:
    """Which columns describe a table's rows. The label is one of its own, or else a joined one."""

    label: str | None = None
    metadata: tuple[str, ...] = ()
    label_is_joined: bool = False
    joined_ids: pa.Array | None = None
    joined_columns: pa.Table | None = None
    joined_name: str = ""

    @property
    def own(self) -> list[str]:
        """The columns to read from the table itself."""
        has_own_label = self.label is not None and not self.label_is_joined
        return [*self.metadata, str(self.label)] if has_own_label else [*self.metadata]

    def joined(
        self, keywords: Options, ids: pa.Array, id_name: str | None, of_files: bool = False
    ) -> InfoColumns:
        """With the table that a reader's ``metadata`` names, and its ``label`` if none is known."""
        found = self
        if keywords.get("metadata") is not None:
            name, keys, columns = _table_by_id(keywords, ids, id_name, of_files)
            found = replace(self, joined_ids=keys, joined_columns=columns, joined_name=name)
        label = keywords.get("label")
        if self.label is not None or label is None:
            return found
        joined_names = [] if found.joined_columns is None else found.joined_columns.column_names
        for names in (self.metadata, joined_names):
            if (at := find_columns([str(label)], names)[0]) is not None:
                metadata = tuple(name for name in self.metadata if name != names[at])
                is_joined = names is joined_names
                return replace(found, label=names[at], metadata=metadata, label_is_joined=is_joined)
        if "label" in keywords.get("optional", ()):
            return found
        known = listed([*self.metadata, *joined_names], 20)
        known = known or "none; pass a table as metadata= (--metadata)"
        raise InputError(
            f"{found.joined_name or 'the metadata'} has no column {label!r}; it has {known}"
        )

    def info(
        self, ids: pa.Array, id_name: str | None, rows: pa.Table, keys: pa.Array | None = None
    ) -> RowInfo:
        """Describe some rows. They are joined by ``keys``, or else by their ids."""
        columns = {name: rows[name] for name in self.metadata}
        labels = None if self.label is None or self.label_is_joined else rows[self.label]
        if self.joined_columns is not None:
            keys = ids if keys is None else keys
            positions = positions_of(keys, self.joined_ids)
            if positions.null_count:
                raise InputError(
                    f"{self.joined_name} has no row for id "
                    f"{listed(keys.filter(positions.is_null()).unique().to_pylist(), 3)}; "
                    "add one for each id, even if its other cells are empty"
                )
            found = self.joined_columns.take(positions)
            added: dict[str, pa.ChunkedArray] = {}
            for name, column in zip(found.column_names, found.columns, strict=True):
                if self.label_is_joined and name == self.label:
                    labels = column
                    continue
                free, taken = name, {*columns, *added, *({*found.column_names} - {name})}
                while free in taken:
                    free += "_metadata"
                added[free] = column
            columns = added | columns
        labels = None if labels is None else labels.combine_chunks()
        return RowInfo(ids, labels, pa.table(columns) if columns else None, id_name)


def described(info: RowInfo, ids: Collection[object] | None, keywords: Options) -> RowInfo:
    """The ids, labels and metadata of items, with what the user gave their reader."""
    label = keywords.get("label")
    if ids is not None:
        if len(ids) != len(info):
            raise InputError(f"there are {len(ids):,} ids for {len(info):,} items")
        info = replace(info, ids=with_ids(ids).ids, id_name=ROW_NAMES)
        require_unique(info.ids, "items")
    if label is not None and not isinstance(label, str | int):
        info = replace(info, labels=for_items(label, Items(values=np.empty(len(info)), info=info)))
        keywords = {**keywords, "label": None}
    own = pa.table({}) if info.metadata is None else info.metadata
    info_columns = InfoColumns(None, tuple(own.column_names)).joined(
        keywords, info.ids, info.id_name, info.id_name == FILE_COLUMN
    )
    found = info_columns.info(info.ids, info.id_name, own)
    return found if info_columns.label else replace(found, labels=info.labels)


def described_keeping_columns(info: RowInfo, keywords: Options) -> RowInfo:
    """`described`, for a source that keeps its own metadata, whichever a list of columns names."""
    lists_columns = isinstance(keywords.get("metadata"), list | tuple)
    return described(info, None, {**keywords, "metadata": None} if lists_columns else keywords)


def _table_by_id(
    keywords: Options, ids: pa.Array, id_name: str | None, of_files: bool
) -> tuple[str, pa.Array, pa.Table]:
    """The name of the table of metadata, its ids, and its other columns."""
    wanted = keywords.get("metadata_id")
    options = {"encoding": keywords.get("encoding"), "as_text": [0, wanted or id_name or "id"]}
    table = open_table(keywords["metadata"], options)
    rows = table.to_arrow()
    names = [column.name for column in rows.schema if not pa.types.is_nested(column.type)]
    columns = {name: rows[name].combine_chunks() for name in names}
    if of_files:
        columns = {name: _like_file_ids(column, ids) for name, column in columns.items()}
    if wanted is None:
        key = _key_column(columns, ids, id_name, table.name)
    else:
        key = names[require_columns([wanted], names, table.name)[0]]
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
