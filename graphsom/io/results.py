"""Put the nodes and clusters of cells back into their FCS files, or their AnnData."""

from __future__ import annotations

import os
import re
from array import array
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from graphsom.atomic import local_path, whole_file
from graphsom.data.dataset import NO_NODE
from graphsom.data.schema import index_names, require_columns
from graphsom.errors import InputError, listed
from graphsom.io.files import File, find_files
from graphsom.io.formats import cells
from graphsom.settings import Allowed, check, instance_of
from graphsom.typing import Paths

if TYPE_CHECKING:
    import anndata
    import flowio

_KEY = Allowed("a word", lambda key: isinstance(key, str) and key.isidentifier())


def write_fcs(
    assigned: pd.DataFrame, source: Paths, out: str | os.PathLike[str], key: str = "som"
) -> list[Path]:
    """Copy FCS files, with each cell's node and cluster as new channels, to gate on in FlowJo.

    The copies are FCS 3.1, with 32-bit floats. They keep the keywords and the spillover matrix, and
    no compensation is applied. Named clusters are numbered from 0 in their order, and keywords
    such as ``SOM_CLUSTER_0`` have the names. A cell without a node has -1.

    Parameters
    ----------
    assigned
        What `Map.assign` gave for all the cells of these files, and perhaps of others.
    source
        An FCS file, or a folder or glob of them.
    out
        A folder, in which the copies get the names of the files; or for one file, an ``.fcs`` path.
    key
        The channels are called ``{key}_node`` and ``{key}_cluster``.

    Returns
    -------
    list of Path
        The files that were written.

    Raises
    ------
    InputError
        If a file's name, number of events, time or scatter is not that of the assigned cells.
        Nothing is written then.
    """
    results, files = _results(assigned, key), find_files(source)
    files = [file for file in files if file.suffix == ".fcs"] or files
    paths, keywords = _places(files, local_path(out)), {"originality": "DataModified"}
    for name, column in results.select_dtypes("category").items():
        keywords |= {f"{name}_{at}": text for at, text in enumerate(column.cat.categories)}
        results[name] = column.cat.codes
    names = cells.sample_names(files)
    rows = [_rows_of(file, name, assigned, key) for file, name in zip(files, names, strict=True)]
    for file, own, path in zip(files, rows, paths, strict=True):
        _write_copy(cells.open_fcs(file), results.iloc[own], keywords, path)
    return paths


def annotate_anndata(assigned: pd.DataFrame, adata: anndata.AnnData, key: str = "som") -> None:
    """Add each cell's node, cluster and error to an AnnData's ``obs``, and its place to ``obsm``.

    Parameters
    ----------
    assigned
        What `Map.assign` gave for these cells, or for some of them; the others get missing values.
        Cells are matched by ``obs_names``, or by position if they were read without names.
    adata
        It is changed in place.
    key
        The new entries are ``{key}_node``, ``{key}_cluster`` and ``{key}_error`` in ``obs``, and
        ``X_{key}`` in ``obsm``. Those of an earlier call are replaced.
    """
    results = _results(assigned, key)
    ids = pd.Index(assigned.get(index_names(adata.obs_names.names)[0], assigned["id"]))
    own = pd.RangeIndex(adata.n_obs) if ids.dtype.kind == "i" else adata.obs_names
    is_by_name = ids.dtype.kind != "i" and own.is_unique and ids.is_unique
    if not (ids.equals(own) or (is_by_name and ids.isin(own).all())):
        raise InputError(
            f"the AnnData is not the one that was assigned: it has the cells {listed(own, 3)}, "
            f"and the table has {listed(ids.difference(own).tolist() or ids, 3)}"
        )
    rows = ids.get_indexer(own) if is_by_name else np.arange(len(own))
    rows[assigned["node"].to_numpy()[rows] == NO_NODE] = -1
    adata.obs = adata.obs.drop(columns=f"{key}_cluster", errors="ignore")
    for name, column in results.items():
        # Categorical, which is how scanpy tells groups from measurements.
        groups = pd.Categorical(column).take(rows, allow_fill=True)
        adata.obs[name] = groups.remove_unused_categories().rename_categories(str)
    numbers = assigned.filter(regex=r"^(error|position_\d+)$").reset_index(drop=True).reindex(rows)
    adata.obs[f"{key}_error"] = numbers.pop("error").to_numpy()
    adata.obsm[f"X_{key}"] = numbers.to_numpy()


def _results(assigned: pd.DataFrame, key: str) -> pd.DataFrame:
    """The node and any cluster, under their new names."""
    check("assigned", assigned, instance_of(pd.DataFrame))
    check("key", key, _KEY)
    require_columns(["id", "node", "error"], [*assigned], "the table, which Map.assign must give,")
    # A column of the data's own that is called "cluster" comes after the results.
    return assigned.loc[:, "node":"error"].filter(["node", "cluster"]).add_prefix(f"{key}_")


def _places(files: list[File], out: Path) -> list[Path]:
    """Where the copy of each file goes."""
    paths = [out if out.suffix.lower() == ".fcs" else out / f"{file.stem}.fcs" for file in files]
    originals = {Path(file.path).resolve() for file in files}
    for file, path in zip(files, paths, strict=True):
        if path.resolve() in originals:
            raise InputError(f"writing {path} would replace the data itself; choose another place")
        if paths.count(path) > 1:
            raise InputError(f"{file} and another file would both be written to {path}")
        if not path.resolve().is_relative_to(out.resolve()):
            raise InputError(f"the copy of {file} would lie outside {out}; unpack the archive")
    return paths


def _rows_of(file: File, sample: str, assigned: pd.DataFrame, key: str) -> np.ndarray:
    """The positions in the table of a file's events."""
    flow, fault = cells.open_fcs(file), f"{file} is not a file that was assigned"
    if f"{key}_node" in flow.pnn_labels:
        raise InputError(f"{file} already has the channel '{key}_node'; choose another key=")
    samples = assigned.get(f"{cells.SAMPLE_COLUMN}_file", assigned.get(cells.SAMPLE_COLUMN))
    rows = np.arange(len(assigned)) if samples is None else np.flatnonzero(samples == sample)
    if samples is not None and not len(rows):
        raise InputError(f"{fault}: the samples are {listed(samples.unique())}")
    if assigned["id"].dtype.kind == "i" and not assigned["id"].iloc[rows].is_monotonic_increasing:
        raise InputError(f"the rows of {file} are not in the order that Map.assign gave them")
    if len(rows) != flow.event_count:
        raise InputError(f"{fault}: it has {flow.event_count:,} events, and not {len(rows):,}")
    for name, values in zip(flow.pnn_labels, flow.as_array().T, strict=True):
        is_known = name in assigned and cells.kind_of_channel(name)
        if is_known and not np.allclose(assigned[name].iloc[rows], values, equal_nan=True):
            raise InputError(f"{fault}: its channel {name!r} has other values")
    return rows


def _write_copy(
    flow: flowio.FlowData, results: pd.DataFrame, keywords: dict[str, str], path: Path
) -> None:
    from flowio import create_fcs

    events, linear = flow.as_array(preprocess=False), flow.as_array()
    text = {**flow.text, **keywords, "datatype": "F"}
    for number, channel in flow.channels.items():
        decades, least = channel["pne"]
        text[f"p{number}e"] = "0,0"
        if decades:  # Floats cannot be stored on a logarithmic scale.
            events[:, number - 1] = linear[:, number - 1]
            text |= {f"p{number}r": f"{least * 10**decades:.0f}", f"p{number}g": "1"}
    for number, name in enumerate(results, flow.channel_count + 1):
        text |= {
            f"p{number}r": str(results[name].max() + 2),
            f"p{number}g": "1",
            f"p{number}s": name,
        }
    # A delimiter at either end of a value could not be told from the one beside it.
    text = {name: re.sub(r"^(?=/)|(?<=/)$|^$", " ", value) for name, value in text.items()}
    values = array("f", np.hstack([events, results], dtype=np.float32).tobytes())
    markers = [text.get(f"p{at + 1}s") for at in range(flow.channel_count + results.shape[1])]
    path.parent.mkdir(parents=True, exist_ok=True)
    with whole_file(path) as partial, partial.open("wb") as stream:
        create_fcs(stream, values, [*flow.pnn_labels, *results], markers, text)
