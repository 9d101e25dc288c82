"""A program that turns a workbook, or an SPSS, Stata or SAS file, into a line of JSON and then CSV."""

import csv
import io
import json
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from dxlab.io.tables.formats.percent_cells import find_percent_cells
from dxlab.io.tables.limits import require_readable_shape
from dxlab.utils.errors import InputError, format_list
from dxlab.utils.value_text import format_cell

_ROWS_COUNTED = 100
_ROWS_STYLED = 1_000

CellRange = tuple[tuple[int, int], tuple[int, int]]  # the first and last (row, column), from 0
Converted = tuple[dict[str, Any], Iterable[Iterable[object]]]


def _read_workbook(content: io.BytesIO, sheet: str | None) -> Converted:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    workbook = CalamineWorkbook.from_filelike(content)
    names = workbook.sheet_names
    visible = [each.name for each in workbook.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    selected = (visible or names) if sheet is None else [name for name in names if name.casefold() == sheet.casefold()]
    if not selected:
        raise InputError(f"There is no sheet '{sheet}'. Choose one of {format_list(names)}.")
    sheets = [_load_sheet(workbook, name) for name in selected]
    filled = [
        sum(cell != "" for row in each.to_python(nrows=_ROWS_COUNTED) for cell in row)
        * max(1, each.height / _ROWS_COUNTED)
        for each, _ in sheets
    ]
    # Notes and legends are small beside the table; among sheets of like size the first is the main one.
    chosen, merged_ranges = next(each for each, count in zip(sheets, filled, strict=True) if count >= max(filled) / 2)
    require_readable_shape(chosen.height - 1, chosen.width)
    start = chain.from_iterable(chosen.to_python(nrows=_ROWS_COUNTED))
    has_decimals = any(isinstance(cell, float) and not cell.is_integer() for cell in start)
    metadata = {"sheet": chosen.name, "sheets": names, "has_decimals": has_decimals, "has_percents": False}
    if not chosen.height:
        return metadata, []
    rows = _fill_merged_rows(chosen.iter_rows(), merged_ranges, chosen.start[1])
    if percent_cells := find_percent_cells(content.getvalue(), chosen.name, _ROWS_STYLED):
        rows = _format_percents(rows, {(row, column - chosen.start[1]) for row, column in percent_cells})
    return metadata | {"has_percents": bool(percent_cells)}, rows


def _format_percents(rows: Iterable[list], cells: set[tuple[int, int]]) -> Iterator[list]:
    """Write 0.52 as 52%. Past `_ROWS_STYLED` rows, a number has the format of the last one above it."""
    is_percent = dict.fromkeys((column for _, column in cells), True)
    for index, row in enumerate(rows):
        for column in is_percent:
            if 0 <= column < len(row) and type(row[column]) in (int, float):
                if index < _ROWS_STYLED:
                    is_percent[column] = (index, column) in cells
                if is_percent[column]:
                    row[column] = f"{100 * row[column]:.14g}%"
        yield row


def _load_sheet(workbook: Any, name: str) -> tuple[Any, list[CellRange]]:
    from python_calamine import MergedCellsNotSupported

    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # OpenDocument
        return workbook.get_sheet_by_name(name, load_merged_cells=False), []
    return sheet, sheet.merged_cell_ranges


def _fill_merged_rows(rows: Iterable[list], ranges: list[CellRange], first_column: int) -> Iterator[list]:
    """Repeat the value of each vertically merged cell, such as a patient's id beside several visits."""
    starts = defaultdict(list)
    for (top, left), (bottom, right) in ranges:
        if bottom > top and left == right:  # a block of cells is a title or a note
            starts[top].append((left - first_column, bottom))
    active: dict[int, tuple[object, int]] = {}  # by column: the value and its last row
    for index, row in enumerate(rows):
        for column, (value, bottom) in active.items():
            if index <= bottom and row[column] == "":
                row[column] = value
        active |= {column: (row[column], bottom) for column, bottom in starts.get(index, ()) if 0 <= column < len(row)}
        yield row


def _read_statistics_file(content: io.BytesIO, kind: str, encoding: str | None) -> Converted:
    import pyreadstat

    read = getattr(pyreadstat, f"read_{kind}")
    _, metadata = read(content, metadataonly=True, output_format="dict", encoding=encoding)
    require_readable_shape(metadata.number_rows or 1, metadata.number_columns)
    content.seek(0)
    columns, metadata = read(content, output_format="dict", encoding=encoding)
    labels = {
        name: {format_cell(value): label for value, label in by_value.items()}
        for name, by_value in metadata.variable_value_labels.items()
    }
    return {"labels": labels}, chain([list(columns)], zip(*columns.values(), strict=True))


def main(kind: str, sheet: str | None, encoding: str | None) -> None:
    content = io.BytesIO(sys.stdin.buffer.read())
    with io.TextIOWrapper(sys.stdout.buffer, "utf-8", "replace", newline="") as out:
        try:
            metadata, rows = (
                _read_workbook(content, sheet) if kind == "workbook" else _read_statistics_file(content, kind, encoding)
            )
        except InputError as error:
            metadata, rows = {"refusal": str(error)}, []
        except Exception as error:  # a parser can raise any type for a damaged file
            metadata, rows = {"damage": str(error)}, []
        print(json.dumps(metadata), file=out)
        csv.writer(out).writerows(["" if cell is None else format_cell(cell) for cell in row] for row in rows)


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
