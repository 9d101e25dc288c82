"""CSV and Excel export that prevents formula injection."""

import io

import pandas as pd

from dxlab.utils.errors import InputError
from dxlab.utils.value_parsing import is_numeric_text

_EXCEL_ROWS, _EXCEL_COLUMNS = 2**20 - 1, 2**14


def escape_formula(cell: object) -> object:
    """A leading apostrophe stops a spreadsheet from running the cell as a formula."""
    if not isinstance(cell, str) or not cell.startswith(("=", "+", "-", "@", "\t", "\r")):
        return cell
    return cell if len(cell) == 1 or (cell[0] in "+-" and is_numeric_text(cell)) else f"'{cell}"


def escape_formulas(frame: pd.DataFrame) -> pd.DataFrame:
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            safe.isetitem(position, frame.iloc[:, position].astype("category").map(escape_formula, na_action="ignore"))
    return safe.rename(columns=escape_formula)


def to_csv_bytes(frame: pd.DataFrame) -> bytes:
    return escape_formulas(frame).to_csv(index=False, lineterminator="\n").encode()


def to_excel_bytes(frame: pd.DataFrame) -> bytes:
    if len(frame) > _EXCEL_ROWS or frame.shape[1] > _EXCEL_COLUMNS:
        raise InputError(f"An Excel sheet holds {_EXCEL_ROWS:,} rows and {_EXCEL_COLUMNS:,} columns. Choose CSV.")
    import xlsxwriter

    content, options = io.BytesIO(), {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
    with xlsxwriter.Workbook(content, options) as workbook:
        sheet = workbook.add_worksheet()
        # Even with formulas off, text in braces would be written as an array formula.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        sheet.freeze_panes(1, 0)
        for index, (name, column) in enumerate(frame.items()):
            sheet.write_column(0, index, [str(name), *column.astype(object).where(column.notna(), None)])
    return content.getvalue()
