"""The settings of a `SOM` that name columns, and the input transform that they make."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from graphsom.data.categories import spelled_out
from graphsom.data.dataset import Dataset
from graphsom.data.schema import require_columns
from graphsom.errors import InputError, listed
from graphsom.io.columns import as_names
from graphsom.metrics.vectors import VECTOR_METRICS
from graphsom.settings import FLAG, NONE, POSITIVE, TEXT, dict_of, one_of, several, whole_number
from graphsom.space.compression import Compression
from graphsom.space.transform import InputTransform, column_moments

_COLUMNS = several(TEXT | whole_number(0))
_COFACTORS = POSITIVE | dict_of(POSITIVE)


@dataclass(eq=False, repr=False, kw_only=True)
class ColumnSettings:
    """The settings that the input transform depends on. The defaults change nothing."""

    metric: Annotated[str, one_of(*VECTOR_METRICS)] = "euclidean"
    scale: Annotated[bool, FLAG] = False
    differences: Annotated[int, whole_number(0)] = 0
    layers: Annotated[Mapping[str, Sequence[str | int]] | None, NONE | dict_of(_COLUMNS)] = None
    layer_weights: Annotated[Mapping[str, float] | None, NONE | dict_of(POSITIVE)] = None
    arcsinh: Annotated[float | Mapping[str, float] | None, NONE | _COFACTORS] = None
    log: Annotated[bool | Sequence[str | int], FLAG | _COLUMNS] = False


def layer_columns(som: ColumnSettings) -> tuple[tuple[str, ...], ...]:
    """The columns that each layer names."""
    layers = {name: as_names(columns) for name, columns in (som.layers or {}).items()}
    if empty := [name for name, columns in layers.items() if not columns]:
        raise InputError(f"layer {listed(empty)} has no column")
    if unknown := [name for name in som.layer_weights or () if name not in layers]:
        raise InputError(f"there is a weight for {listed(unknown)}, and no layer of that name")
    return tuple(layers.values())


def input_transform(som: ColumnSettings, data: Dataset) -> InputTransform:
    """The transform that these settings make of this data."""
    compression = _compression(som, data)
    transform = InputTransform.fit(data, som.scale, som.differences, compression=compression)
    # Squares add up in a Euclidean distance, and absolute differences in a Manhattan one.
    power = 1 if som.metric == "manhattan" else 2
    if transform.grid and transform.grid.by_area:
        areas = np.tile(transform.grid.areas(), 1 + transform.differences)
        transform = transform.weighted(areas ** (1 / power))
    if not som.layers:
        return transform
    layers = {name: _positions(columns, data) for name, columns in som.layers.items()}
    names: Sequence[str | int] = data.columns or range(data.n_columns)
    uses = np.bincount(np.concatenate([*layers.values()]), minlength=data.n_columns)
    for at in np.flatnonzero(uses > 1)[:1].tolist():
        first, second, *_ = (name for name, own in layers.items() if at in own)
        raise InputError(f"column {names[at]!r} is in two layers, {first!r} and {second!r}")
    if rest := [names[at] for at in np.flatnonzero(uses == 0).tolist()]:
        raise InputError(f"column {listed(rest)} is in no layer")

    parts = column_moments(transform.apply(data)).deviation.reshape(-1, data.n_columns) ** power
    factors = np.ones(parts.shape)
    for name, own in layers.items():
        weight = (som.layer_weights or {}).get(name, 1)
        factors[:, own] = (weight / (parts[:, own].sum() or 1)) ** (1 / power)
    return replace(transform.weighted(factors.ravel()), layers=tuple(map(tuple, layers.values())))


def _positions(columns: str | Iterable[str | int], data: Dataset) -> list[int]:
    """Where the named columns are. Those of data without names go by their numbers."""
    names = data.columns or as_names(range(data.n_columns))
    return sorted({*require_columns(spelled_out(as_names(columns), names), names)})


def _compression(som: ColumnSettings, data: Dataset) -> Compression | None:
    arcsinh, log = som.arcsinh, som.log
    if arcsinh is None and log is False:
        return None
    cofactors, logged = np.zeros(data.n_columns), np.zeros(data.n_columns, bool)
    for column, cofactor in arcsinh.items() if isinstance(arcsinh, Mapping) else ():
        cofactors[_positions(column, data)] = cofactor
    if not isinstance(log, bool | np.bool_):
        logged[_positions(log, data)] = True
    is_category = np.zeros(data.n_columns, bool)
    is_category[_positions(data.categories, data)] = True
    uses = is_category.astype(int) + logged + (cofactors > 0)
    for at in np.flatnonzero(uses > 1)[:1].tolist():
        fault = "is a category" if is_category[at] else "is named for both"
        name = data.columns[at] if data.columns else at
        raise InputError(f"column {name!r} {fault}, and cannot take this arcsinh or logarithm")
    # A setting that names no column is for all that are left.
    if FLAG.test(log) and log:
        if POSITIVE.test(arcsinh):
            raise InputError("arcsinh and log cannot both be for all columns; name those of one")
        logged[uses == 0] = True
    elif arcsinh is not None and not isinstance(arcsinh, Mapping):
        cofactors[uses == 0] = arcsinh
    return Compression(cofactors.tolist(), logged.tolist())
