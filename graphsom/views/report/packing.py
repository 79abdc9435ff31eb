"""How data gets into the page: as JSON, with each long column apart, to be unpacked when needed."""

import base64
import gzip
import json

import numpy as np
import pyarrow as pa

Json = dict[str, object]

_TYPED_ARRAYS = {"int32": "Int32Array", "float32": "Float32Array", "float64": "Float64Array"}


def pack(content: Json) -> list[str]:
    """Its NumPy and Arrow arrays, and last the content, which names each by its place.

    They are small, and in letters that mean nothing to HTML, whatever the user's text holds.
    `unpack` in assets/text.js is the reader.
    """
    parts: list[bytes] = []

    def set_apart(array: np.ndarray | pa.Array) -> Json:
        if isinstance(array, pa.Array):
            parts.append(json.dumps(array.to_pylist(), separators=(",", ":")).encode())
            return {"part": len(parts) - 1}
        # The first bytes of all the numbers, then the second, and so on: alike bytes pack well.
        ordered = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
        parts.append(ordered.view(np.uint8).reshape(-1, array.itemsize).T.tobytes())
        return {"part": len(parts) - 1, "type": _TYPED_ARRAYS[array.dtype.name]}

    text = json.dumps(content, separators=(",", ":"), allow_nan=False, default=set_apart)
    packed = (gzip.compress(part, compresslevel=3, mtime=0) for part in (*parts, text.encode()))
    return [base64.b64encode(part).decode() for part in packed]


def significant(values: np.ndarray, digits: int = 4) -> np.ndarray:
    """Numbers rounded to so many significant digits. With four, they pack to half the size."""
    powers = 10.0 ** (digits - 1 - np.floor(np.log10(np.maximum(np.abs(values), 1e-18))))
    return np.round(values * powers) / powers
