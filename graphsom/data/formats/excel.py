"""Excel workbooks."""

import io
import warnings
from itertools import chain
from typing import Any

from graphsom.data.formats.delimited import Row
from graphsom.data.formats.files import File, first_line
from graphsom.errors import InputError


def read_rows(file: File) -> list[Row]:
    """The rows that are not blank, as text, of the first sheet that holds much of the data.

    A cover sheet, with less than a quarter of the cells of the fullest, is passed over.
    """
    import openpyxl

    with file.open() as stream:
        content = io.BytesIO(stream.read())
    try:
        # Its warnings are about styles and extensions, which do not matter here.
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(content, read_only=True, data_only=True)
            sheets = [_rows_of(sheet) for sheet in book if sheet.sheet_state == "visible"]
    except Exception as error:  # A damaged workbook fails in the zip, the XML or the cells.
        raise InputError(
            f"{file} cannot be read as an .xlsx workbook ({first_line(error)}); "
            "save it as .xlsx or as CSV"
        ) from None
    sizes = [sum(map(bool, chain.from_iterable(cells for _, cells in rows))) for rows in sheets]
    return next((rows for rows, n in zip(sheets, sizes, strict=True) if 4 * n > max(sizes)), [])


def _rows_of(sheet: Any) -> list[Row]:
    # Some programs state the sheet's size wrongly, and the rest would go unread.
    sheet.reset_dimensions()
    rows = [["" if cell is None else str(cell) for cell in row] for row in sheet.values]
    width = max(map(len, rows), default=0)
    return [
        (line, cells + [""] * (width - len(cells)))
        for line, cells in enumerate(rows, 1)
        if any(map(str.strip, cells))
    ]
