"""NetCDF files, through xarray."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from graphsom.engine import require_memory
from graphsom.errors import InputError, listed
from graphsom.io.files import File, Options, read_by_extra

if TYPE_CHECKING:
    import xarray


def read_fields(files: list[File], options: Options) -> dict[str, xarray.DataArray]:
    """The field in each file, in memory, by the file's name."""
    return {str(file): _read_field(file, options) for file in files}


def variable_of(dataset: xarray.Dataset, options: Options, source: str) -> xarray.DataArray:
    """The variable that the options name, or else the one with the most dimensions."""
    fields = {str(name): field for name, field in dataset.data_vars.items()}
    if (name := options.get("variable")) is None:
        ranks = {n: f.ndim for n, f in fields.items() if not re.search("_(bnds|bounds)$", n)}
        fullest = [n for n in ranks if ranks[n] == max(ranks.values())]
        if len(fullest) > 1:
            raise InputError(
                f"{source} has the fields {listed(fullest)}; name one as variable= (--variable)"
            )
        name = next(iter(fullest), None)
    if name not in fields:
        lacking = "field" if name is None else f"variable {name!r}"
        raise InputError(f"{source} has no {lacking}; it has {listed(dataset.variables, 20)}")
    return fields[name]


def _read_field(file: File, options: Options) -> xarray.DataArray:
    with read_by_extra(file, "netcdf", "xarray", "netCDF4") as stream:
        import xarray

        head = stream.read(4)
        # From a path, only the variable that is wanted is read.
        source = file.local_path or head + stream.read()
        # netCDF4 makes up zeros for what is cut off a file of the classic format.
        engine = "scipy" if head in (b"CDF\x01", b"CDF\x02") else "netcdf4"
        with xarray.open_dataset(source, engine=engine) as dataset:
            field = variable_of(dataset, options, str(file))
            way_out = "pass xarray.open_dataset(..., chunks={}), which stays on disk"
            require_memory(3 * field.nbytes, f"reading {file}", way_out)
            return field.load()
