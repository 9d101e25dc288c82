"""Conversion of text cells to typed columns, with detection of the decimal mark."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dxlab.io.tables.column import NO_ROWS, Column
from dxlab.io.tables.formats.source import Content
from dxlab.io.tables.quantities import assign_unit, parse_quantities
from dxlab.utils.errors import InputError, format_count, format_list
from dxlab.utils.value_parsing import NumberFormat, match_pattern, read_numbers

_BLOCK_CELLS = 500_000
_MAX_NOTES = 20
_ERASED = {"-": NumberFormat.DASH, "Na": NumberFormat.SODIUM}
_PLUS_GRADE = r"^([1-4]?\+[+/-]*|±)$"


def iter_blocks(columns: int, rows: int) -> Iterator[slice]:
    """Yield slices of columns to process together, since one call per column is slow for thousands of short ones."""
    step = max(1, _BLOCK_CELLS // max(rows, 1))
    return (slice(start, min(start + step, columns)) for start in range(0, columns, step))


def parse_columns(
    names: Sequence[str], rows: int, gather: Callable[[slice], pa.Array], content: Content, decimal: str | None
) -> tuple[list[Column], str | None]:
    """Return the columns and the decimal mark, if any. `gather` returns a slice of columns in column-major order."""
    read: list[tuple[str, pa.Array, np.ndarray, np.ndarray, int]] = []
    units: dict[int, pa.Array] = {}
    points = commas = 0
    for block in iter_blocks(len(names), rows):
        cells, values, forms = read_numbers(gather(block))
        values, forms = values.reshape(-1, rows), forms.reshape(-1, rows)
        is_text = np.isnan(values) & cells.is_valid().to_numpy(zero_copy_only=False).reshape(-1, rows)
        for i in np.flatnonzero(is_text.any(axis=1)).tolist():
            if (own_units := parse_quantities(cells.slice(i * rows, rows), values[i], forms[i])) is not None:
                units[block.start + i] = own_units
        points += int(np.count_nonzero(forms & NumberFormat.POINT))
        commas += int(np.count_nonzero(forms & NumberFormat.COMMA))
        form_flags = np.bitwise_or.reduce(forms, axis=1).tolist()
        read += [
            (name, cells.slice(i * rows, rows), values[i], forms[i], form_flags[i])
            for i, name in enumerate(names[block])
        ]
    columns = [_resolve_column(*each, points, commas, content, decimal) for each in read]
    for index, (_, cells, _, forms, flags) in enumerate(read):
        if flags & NumberFormat.PERCENT:
            others = units.get(index, pa.nulls(rows, pa.string()))
            units[index] = pc.if_else((forms & NumberFormat.PERCENT) > 0, "%", others)
        if index in units:
            columns[index] = assign_unit(columns[index], units[index])
        if erased := {text: np.flatnonzero(forms & flag) for text, flag in _ERASED.items() if flags & flag}:
            columns[index] = replace(columns[index], erased=erased)
            if "-" in erased and match_pattern(cells, _PLUS_GRADE).any():
                columns[index] = columns[index].restore_spelling("-")
    return columns, decimal or ("comma" if commas > points else "point" if points else None)


def _resolve_column(
    name: str,
    cells: pa.Array,
    values: np.ndarray,
    forms: np.ndarray,
    form_flags: int,
    points: int,
    commas: int,
    content: Content,
    decimal: str | None,
) -> Column:
    """`form_flags` is the bitwise OR of `forms`; `points` and `commas` count decimal marks in the whole file."""

    def find_rows(form: int) -> np.ndarray:
        return np.flatnonzero(forms & form) if form_flags & form else NO_ROWS

    if form_flags & NumberFormat.SEVERAL_POINTS and (
        form_flags & NumberFormat.POINT or decimal == "point" or (not decimal and points > commas)
    ):
        values[find_rows(NumberFormat.SEVERAL_POINTS)] = np.nan
        return Column(name, values, cells, find_rows(NumberFormat.SEVERAL_POINTS))
    own = [form_flags & NumberFormat.POINT, form_flags & (NumberFormat.COMMA | NumberFormat.SEVERAL_POINTS)]
    is_native = content.has_native_numbers and not form_flags & NumberFormat.COMMA_OR_THOUSANDS
    for_point, for_comma = map(bool, own if any(own) else [points or is_native, commas and not is_native])
    if decimal:
        is_comma = decimal == "comma" and not (is_native and not form_flags & NumberFormat.COMMA)
    elif for_point != for_comma:
        is_comma = for_comma
    else:
        # Without evidence, 1.234 is a decimal, and so is 1,234 if the separator is a semicolon.
        is_comma = bool(form_flags & NumberFormat.COMMA_OR_THOUSANDS)
        if is_comma and content.separator != ";" and (column := Column(name, values, cells)).kind == "number":
            raise InputError(
                f"Column '{name}' has {column.quote_cells(find_rows(NumberFormat.COMMA_OR_THOUSANDS), 1)}, "
                "where the comma could "
                "mark thousands or decimals. Name the decimal mark (--decimal on the command line)."
            )
    if is_comma:
        values[find_rows(NumberFormat.COMMA_OR_THOUSANDS)] /= 1000
        values[find_rows(NumberFormat.POINT_OR_THOUSANDS)] = np.rint(
            1000 * values[find_rows(NumberFormat.POINT_OR_THOUSANDS)]
        )
    return Column(name, values, cells, bounded=find_rows(NumberFormat.BOUND))


def list_cell_notes(columns: Sequence[Column]) -> list[str]:
    numeric = [column for column in columns if column.kind == "number"]
    mixed = [column for column in numeric if len(column.non_numeric_rows) and not len(column.damaged)]
    notes = [
        f"'{column.name}' is a column of numbers, "
        f"so {format_count(len(column.non_numeric_rows), 'other cell')} will count "
        f"as missing: {column.quote_cells(column.non_numeric_rows)}."
        for column in mixed[:_MAX_NOTES]
    ]
    if rest := mixed[_MAX_NOTES:]:
        cells = format_count(sum(len(column.non_numeric_rows) for column in rest), "cell")
        notes.append(f"So will {cells} in {format_list(column.name for column in rest)}.")
    if bounded := [column for column in numeric if len(column.bounded)]:
        notes.append(
            "A value beyond a limit is read as that limit: "
            f"{format_count(sum(len(c.bounded) for c in bounded), 'cell')} in "
            f"{format_list(c.name for c in bounded)}, such as {bounded[0].quote_cells(bounded[0].bounded, 1)}."
        )
    return notes
