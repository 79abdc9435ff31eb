"""The .ts files of aeon and sktime: a series a line, with colons between its channels."""

import re
from dataclasses import replace
from itertools import takewhile

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import RowInfo
from graphsom.data.schema import Schema
from graphsom.data.sequences import Sequences
from graphsom.errors import InputError
from graphsom.io.arrays import sequences_of_arrays, with_file_roles
from graphsom.io.files import File, name_of_files
from graphsom.io.numbers import Notation, typed

_LABELLED = re.compile(r"(?i)@(class|target)label\s+true")
_STAMP = re.compile(r"\(\s*([^()]*?)\s*,[^(),]*\)")


def recognizes(head: bytes) -> bool:
    """Whether these first bytes are such a file's."""
    return re.search(rb"(?im)^@problemname\b", head) is not None


def read_sequences(files: list[File], schema: Schema) -> Sequences:
    """The series of all the files, numbered in order, with their labels if they have any."""
    if schema.kind == "vectors":
        raise InputError(f"{files[0]} holds sequences; read_sequences or 'fit time' reads them")
    arrays, names, labels = [], [], []
    for file in files:
        lines = enumerate(map(str.strip, file.lines(schema.roles.get("encoding"))), 1)
        header = [line for _, line in takewhile(lambda row: row[1].lower() != "@data", lines)]
        is_labelled = any(map(_LABELLED.match, header))
        for number, line in lines:
            if not line or line.startswith("#"):
                continue
            # With time stamps, each value stands as (time,value).
            pairs = (f"{channel})" for channel in re.split(r"\)\s*:", line))
            if len({tuple(_STAMP.findall(each)) for each in pairs} - {()}) > 1:
                raise InputError(
                    f"{file}, line {number}: the channels have different time stamps; put them on "
                    "one clock, or save them as a table and read it with tag= and value="
                )
            channels = re.sub(r"\([^()]*,([^(),]*)\)", r"\1", line).replace("?", "nan").split(":")
            labels += [channels.pop().strip()] if is_labelled else []
            names.append(f"{file}, line {number}")
            try:
                arrays.append(np.array([channel.split(",") for channel in channels], float).T)
            except ValueError:
                raise InputError(
                    f"{names[-1]} is not channels of numbers, all of one length"
                ) from None
    if not arrays or len(labels) not in (0, len(arrays)):
        raise InputError(
            f"{name_of_files(files)} has no series after an @data line, or labels for only some"
        )
    text = pa.chunked_array([labels], pa.string())
    column = typed(text, Notation(), is_name=True).combine_chunks()
    info = replace(RowInfo.numbered(0, len(arrays)), labels=column if labels else None)
    return with_file_roles(sequences_of_arrays(arrays, names), info, schema)
