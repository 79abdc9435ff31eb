"""Excel workbooks."""

from __future__ import annotations

import io
import warnings
from typing import TYPE_CHECKING

from graphsom.errors import InputError, listed
from graphsom.io.files import File, Options, reading_errors
from graphsom.io.sheet import Sheet
from graphsom.settings import check, one_of

if TYPE_CHECKING:
    from openpyxl.cell.read_only import ReadOnlyCell

_FORMULA = object()


def read_sheet(file: File, options: Options) -> Sheet:
    """The sheet that the options name, or else the only one that holds much of the data.

    A cover sheet, with less than a quarter of the cells of the fullest, is passed over.
    """
    with file.open() as stream:
        content = stream.read()
    sheets = _cells(file, content, formulas=True)
    sizes = {name: sum(len(row) - row.count(None) for row in rows) for name, rows in sheets.items()}
    full = [name for name, size in sizes.items() if 4 * size >= max(sizes.values()) > 0]
    name = options.get("sheet") or next(iter(full or sheets))
    check(f"the sheet of {file}", name, one_of(*sheets))
    if len(full) > 1 and not options.get("sheet"):
        raise InputError(
            f"{file} has data in the sheets {listed(full)}; name one as sheet= (--sheet)"
        )
    cells = sheets[name]
    formulas = [
        (n, at) for n, row in enumerate(cells) for at, cell in enumerate(row) if cell is _FORMULA
    ]
    if formulas:
        cells = _cells(file, content, formulas=False)[name]
        saved = [cells[n][at] for n, at in formulas]
        # Programs that write formulas without computing them leave nothing, or a zero.
        if None in saved or (len(saved) > 2 and all(value == 0 for value in saved)):
            line = formulas[saved.index(None) if None in saved else 0][0] + 1
            raise InputError(
                f"{file}, line {line} has a formula without a saved value; "
                "open the workbook in a spreadsheet program and save it"
            )
    width = max(map(len, cells), default=0)
    texts = [["" if cell is None else str(cell).strip() for cell in row] for row in cells]
    while texts and not any(texts[-1]):
        texts.pop()
    rows = [(line, row + [""] * (width - len(row))) for line, row in enumerate(texts, 1)]
    return Sheet(str(file), rows.__iter__)


def _cells(file: File, content: bytes, formulas: bool) -> dict[str, list[list[object]]]:
    """The rows of each visible sheet, with `_FORMULA` or else the saved value for a formula."""
    import openpyxl

    def value(cell: ReadOnlyCell) -> object:
        is_empty_text = cell.value is None and cell.data_type == "str"
        return _FORMULA if cell.data_type == "f" else "" if is_empty_text else cell.value

    fault, advice = f"{file} cannot be read as an .xlsx workbook", "save it as .xlsx or as CSV"
    # A damaged workbook fails in the zip, the XML or the cells. The warnings are about styles and
    # extensions, which do not matter here.
    with reading_errors(fault, Exception, advice=advice), warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=not formulas)
        visible = [sheet for sheet in book if sheet.sheet_state == "visible"]
        for sheet in visible:
            sheet.reset_dimensions()  # Some programs state a size that is too small.
        return {sheet.title: [[*map(value, row)] for row in sheet.rows] for sheet in visible}
