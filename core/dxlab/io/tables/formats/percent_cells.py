"""The cells of a workbook that are formatted as percentages, which calamine reads as bare fractions."""

import io
import re
import zipfile
from collections.abc import Iterator

_PERCENT_SIGN = re.compile(r'^(?:"[^"]*"|\\.|[^"\\%])*%')  # a quoted or escaped sign does not scale the number
_PERCENT_STYLE = re.compile(rb'numFmtId="(9|10)"|formatCode="[^"]*%')
_TABLE, _OFFICE = (f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("table", "office"))

Cell = tuple[int, int]  # the row and the column, from 0


def find_percent_cells(content: bytes, sheet: str, row_count: int) -> set[Cell]:
    """Return the percent cells among the first `row_count` rows of `sheet`. An xlsb workbook gives none."""
    if not zipfile.is_zipfile(io.BytesIO(content)) or not content.startswith(b"PK"):
        return set(_iter_xls_cells(content, sheet, row_count))
    archive = zipfile.ZipFile(io.BytesIO(content))
    if "content.xml" in archive.namelist():
        return set(_iter_ods_cells(archive, sheet, row_count))
    # A second parser is slow, so it runs only if some cell format has a percent sign.
    styles = archive.read("xl/styles.xml") if "xl/styles.xml" in archive.namelist() else b""
    if _PERCENT_STYLE.search(re.sub(rb"(?s)<cellStyleXfs.*</cellStyleXfs>", b"", styles)):
        return set(_iter_xlsx_cells(content, sheet, row_count))
    return set()


def _iter_xlsx_cells(content: bytes, sheet: str, row_count: int) -> Iterator[Cell]:
    import openpyxl

    worksheet = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)[sheet]
    worksheet.reset_dimensions()
    for row in worksheet.iter_rows(max_row=row_count):
        for cell in row:
            if cell.value is not None and _PERCENT_SIGN.match(cell.number_format):
                yield cell.row - 1, cell.column - 1


def _iter_xls_cells(content: bytes, sheet: str, row_count: int) -> Iterator[Cell]:
    import xlrd

    book = xlrd.open_workbook(file_contents=content, formatting_info=True, on_demand=True, logfile=io.StringIO())
    formats = (book.format_map[style.format_key].format_str or "" for style in book.xf_list)
    styles = {index for index, text in enumerate(formats) if _PERCENT_SIGN.match(text)}
    if styles:
        worksheet = book.sheet_by_name(sheet)
        for row in range(min(row_count, worksheet.nrows)):
            yield from ((row, column) for column, cell in enumerate(worksheet.row(row)) if cell.xf_index in styles)


def _iter_ods_cells(archive: zipfile.ZipFile, sheet: str, row_count: int) -> Iterator[Cell]:
    from xml.etree.ElementTree import iterparse

    row, is_selected = 0, False
    for event, element in iterparse(archive.open("content.xml"), ("start", "end")):
        if element.tag == f"{_TABLE}table" and event == "start":
            is_selected = element.get(f"{_TABLE}name") == sheet
        elif element.tag == f"{_TABLE}table-row" and event == "end":
            if is_selected:
                rows = range(row, min(row_count, row + int(element.get(f"{_TABLE}number-rows-repeated", 1))))
                column, row = 0, rows.stop
                for cell in element:
                    columns = range(column, column := column + int(cell.get(f"{_TABLE}number-columns-repeated", 1)))
                    if cell.get(f"{_OFFICE}value-type") == "percentage":
                        yield from ((each, other) for each in rows for other in columns)
                if row >= row_count:
                    return
            element.clear()
