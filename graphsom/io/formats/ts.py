"""The .ts files of aeon and sktime: a series a line, with colons between its channels."""

import re
from dataclasses import replace
from itertools import takewhile

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import RowInfo
from graphsom.errors import InputError
from graphsom.io.files import Arrays, File, Options, name_of_files
from graphsom.io.numbers import Notation, typed


def recognizes(head: bytes) -> bool:
    """Whether these first bytes are such a file's."""
    return re.search(rb"(?im)^@problemname\b", head) is not None


def read_arrays(files: list[File], options: Options) -> Arrays:
    """The series of all the files, numbered in order, with their labels if they have any."""
    arrays, names, labels = [], [], []
    for file in files:
        lines = enumerate(map(str.strip, file.lines(options.get("encoding"))), 1)
        header = " ".join(
            " ".join(line.lower().split())
            for _, line in takewhile(lambda row: row[1].lower() != "@data", lines)
            if line.startswith("@")
        )
        is_labelled = re.search(r"@(class|target)label true", header)
        for number, line in lines:
            if not line or line.startswith("#"):
                continue
            # With time stamps, each value stands as (time,value).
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
    return Arrays(arrays, names, info=info)
