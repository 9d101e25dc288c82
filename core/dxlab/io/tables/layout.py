"""Detection of a table's layout in a grid: titles, header, empty rows and footers."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dxlab.io.tables.column_types import iter_blocks
from dxlab.io.tables.formats.source import Content
from dxlab.io.tables.grid import Grid
from dxlab.io.tables.header_rows import is_group_row, is_numbered_subheader, merge_header_rows, needs_other_row
from dxlab.io.tables.limits import require_readable_shape
from dxlab.io.tables.read_options import ReadOptions
from dxlab.io.tables.transposing import is_label_heading
from dxlab.utils.errors import InputError, format_count
from dxlab.utils.units import is_unit
from dxlab.utils.value_parsing import COMMENT, is_missing, is_numeric_text, match_pattern, normalize_spelling

_ROWS_SAMPLED, _COLUMNS_SAMPLED, _CHARACTERS_SAMPLED = 200, 100, 100
_ROWS_ABOVE_HEADER, _FOOTER_ROWS, _MAX_COMMENTS = 30, 30, 10_000
_MAX_HEADER_ROWS = 3
_TOTALS = re.compile(r"(grand )?(totals?|sum|mean|average|median|sd)\b", re.IGNORECASE)

Row = list[str]


@dataclass(frozen=True, eq=False)
class Layout:
    grid: Grid
    headings: list[str]  # as in the file, so possibly empty or repeated
    header_row: int  # counted from 1; 0 is none
    rows: np.ndarray
    columns: np.ndarray
    notes: list[str]
    reshaping_notes: list[str]
    units: dict[int, str]  # by index into `headings`

    def gather_cells(self, block: slice) -> pa.Array:
        return self.grid.take(self.grid.get_indices(self.rows, self.columns[block]))


def find_layout(grid: Grid, content: Content, options: ReadOptions) -> Layout:
    rows = np.flatnonzero(grid.has_content)
    if not len(rows):
        raise InputError("The file is empty. Choose a table with one row per sample.")
    comments = 0 if options.header_row or content.is_bare else _count_comments(grid, rows)
    rows = rows[comments:]
    sampled = _sample_columns(grid, rows[:_ROWS_SAMPLED])
    sample = _sample_rows(grid, rows[:_ROWS_SAMPLED], sampled)
    width = sorted(map(_count_filled, sample))[len(sample) // 2]
    if options.header_row and options.header_row - 1 not in rows:
        raise InputError(f"Row {options.header_row} is empty, so it is no header. Name another row.")
    if options.header_row or content.is_bare:
        start, has_header = int(np.searchsorted(rows, (options.header_row or 1) - 1)), True
    else:
        start, has_header = _find_start(sample, width)
        has_header &= options.header_row is None
    header, first, last = grid.get_row(rows[start]) if has_header else [], start, start
    if has_header and not content.is_bare and options.reshape is not False and options.samples_in != "columns":
        header, first, last = _extend_header(grid, rows, sample, start, may_look_above=not options.header_row)
    kept = body = rows[last + has_header :]
    units: Row = []
    reshaping_notes = [f"Rows {rows[first] + 1} to {rows[last] + 1} were joined into one header."] * (first < last)
    notes = [f"{format_count(comments + first, 'row')} above the table left out."] if comments + first else []
    if not has_header and options.header_row is None:
        notes.append("No header was found, so the columns are named column_1, column_2 and so on.")

    if not content.is_bare:
        kept = _drop_footer(grid, _drop_repeated_headers(grid, body, header), sampled, width)
        if header and len(kept) > 5 and options.samples_in != "columns":
            below = _sample_rows(grid, kept[:_ROWS_SAMPLED], sampled)
            for index in range(_MAX_HEADER_ROWS):
                if not _is_units_row(below[index], below[index + 1 :]) or is_label_heading(below[index][0]):
                    break
                units, kept = units or [cell.strip("()[]") for cell in grid.get_row(kept[0])], kept[1:]
    if len(kept) < len(body):
        notes.append(f"{format_count(len(body) - len(kept), 'row')} of units, totals or repeated headings left out.")
    if not len(kept):
        raise InputError("The table has a header but no rows. Add one row per sample.")
    if empty := int((~grid.has_content[kept[0] : kept[-1]]).sum()):
        notes.append(f"{format_count(empty, 'empty row')} left out.")
    if content.separator:
        header = _align_header(grid, header, kept, content.separator)

    count = max(len(header), int(grid.lengths[kept].max()))
    require_readable_shape(len(kept), count)
    headings = [" ".join(name.split()) for name in header] + [""] * (count - len(header))
    is_used = np.array([bool(name) for name in headings])
    unnamed = np.flatnonzero(~is_used)
    for block in iter_blocks(len(unnamed), len(kept)):
        is_used[unnamed[block]] = grid.is_filled[grid.get_indices(kept, unnamed[block])].any(axis=1)
    columns = np.flatnonzero(is_used)
    return Layout(
        grid,
        [headings[i] for i in columns],
        int(rows[start] + 1) * has_header,
        kept,
        columns,
        notes,
        reshaping_notes,
        {index: units[i] for index, i in enumerate(columns) if i < len(units) and is_unit(units[i])},
    )


def _extend_header(
    grid: Grid, rows: np.ndarray, sample: list[Row], start: int, *, may_look_above: bool
) -> tuple[Row, int, int]:
    """Return the headings, with those of any adjacent header rows, and the indices of the first and last such row."""
    header, first, last = grid.get_row(rows[start]), start, start
    while last + 2 < len(sample) and last - first < _MAX_HEADER_ROWS - 1:
        lower = grid.get_row(rows[last + 1])
        if not needs_other_row(header, lower) or is_label_heading(lower[0]):
            break
        is_numbered = is_numbered_subheader(header, lower, grid.get_row(rows[last + 2]))
        if not is_numbered and not _is_units_row(sample[last + 1], sample[last + 2 :]):
            break
        header, last = merge_header_rows(header, lower), last + 1
    while may_look_above and first and rows[first - 1] == rows[first] - 1 and last - first < _MAX_HEADER_ROWS - 1:
        upper = grid.get_row(rows[first - 1])
        if not needs_other_row(header, upper) or not is_group_row(upper):
            break
        header, first = merge_header_rows(upper, header), first - 1
    return header, first, last


def _count_comments(grid: Grid, rows: np.ndarray) -> int:
    """Count the comment lines above a table, which may outnumber its rows. The last may be its header."""
    firsts = grid.cells.take(grid.starts[rows[:_MAX_COMMENTS]])
    count = int(np.argmin(match_pattern(firsts, COMMENT)))
    return count - bool(count and str(firsts[count - 1]).startswith("#"))


def _sample_columns(grid: Grid, rows: np.ndarray) -> np.ndarray:
    """Return all column indices or, in a wide table, the first and last non-empty ones."""
    columns = np.arange(grid.lengths[rows].max())
    if len(columns) > _COLUMNS_SAMPLED:
        columns = columns[grid.is_filled[grid.get_indices(rows[:: -(-len(rows) // 20)], columns)].any(axis=1)]
    return np.union1d(columns[: _COLUMNS_SAMPLED - 20], columns[-20:])


def _sample_rows(grid: Grid, rows: np.ndarray, columns: np.ndarray) -> list[Row]:
    cells = pc.utf8_slice_codeunits(grid.take(grid.get_indices(rows, columns).T), 0, _CHARACTERS_SAMPLED).to_pylist()
    return [[c for c in cells[i : i + len(columns)] if c is not None] for i in range(0, len(cells), len(columns))]


def _drop_repeated_headers(grid: Grid, rows: np.ndarray, header: Row) -> np.ndarray:
    repeats = rows[grid.lengths[rows] == len(header)]
    for column, name in enumerate(header):
        if not len(repeats):
            return rows
        repeats = repeats[pc.equal(grid.cells.take(grid.starts[repeats] + column), name).to_numpy(zero_copy_only=False)]
    return rows[~np.isin(rows, repeats)]


def _drop_footer(grid: Grid, rows: np.ndarray, sampled: np.ndarray, width: int) -> np.ndarray:
    last, end = _sample_rows(grid, rows[-_FOOTER_ROWS:], sampled), len(rows)
    # Rows after the table's only blank row are a footer, even without a label, if they are half empty.
    breaks = np.flatnonzero(np.diff(rows) > 1)
    if len(breaks) and _FOOTER_ROWS < breaks[0] + 1 > end - _FOOTER_ROWS:
        below = end - breaks[0] - 1
        if all(_count_filled(row) <= width / 2 for row in last[-below:]):
            last, end = last[:-below], end - below
    while last and _is_footer(last.pop(), width):
        end -= 1
    return rows[:end]


def deduplicate_names(names: Sequence[str]) -> list[str]:
    taken: dict[str, int] = {}  # the last numeric suffix used for each name
    for position, name in enumerate(names, 1):
        stem = candidate = name or f"column_{position}"
        while candidate in taken:
            taken[stem] += 1
            candidate = f"{stem}_{taken[stem]}"
        taken[candidate] = 1
    return list(taken)


def _count_filled(row: Row) -> int:
    return sum(map(bool, row))


def _is_word(cell: str) -> bool:
    return not is_missing(cell) and not is_numeric_text(cell)


def _is_units_row(row: Row, below: list[Row]) -> bool:
    columns = [(top, rest, _is_mostly_numeric(rest)) for top, *rest in zip_longest(row, *below, fillvalue="")]
    over_numbers = [top for top, _, is_numeric in columns if is_numeric]
    has_category = any(_is_word(top) and rest.count(top) > 1 for top, rest, is_numeric in columns if not is_numeric)
    # One word over numbers could be a note in a patient's row, unless nothing but units stands beside it.
    has_only_units = all(is_unit(cell) or cell[0] in "([" for cell in row if cell)
    return (
        sum(map(_is_word, over_numbers)) > (not has_only_units)
        and not any(map(is_numeric_text, over_numbers))
        and not has_category
    )


def _is_footer(row: Row, width: int) -> bool:
    first = next(filter(None, row), "")
    is_remark = width > 2 and _count_filled(row) == 1 and _is_word(first) and (" " in first or not first[0].isalnum())
    return is_remark or _TOTALS.fullmatch(first.rstrip(":")) is not None


def _find_start(sample: list[Row], width: int) -> tuple[int, bool]:
    """Return the index of the table's first row, and whether that row is a header."""
    first = next(
        index
        for index, row in enumerate(sample)
        if _count_filled(row) > width / 2 or all(is_missing(cell) or is_numeric_text(cell) for cell in row)
    )
    columns = list(zip_longest(*sample[first:], fillvalue=""))
    numeric = [i for i, cells in enumerate(columns) if _is_mostly_numeric(cells[1:])]

    def count_header_words(row: Row) -> int:
        return len({row[i] for i in numeric if i < len(row) and _is_word(row[i])})

    scores = [count_header_words(row) for row in sample[first : first + _ROWS_ABOVE_HEADER]]
    best = scores.index(max(scores))
    data_above = sum(score == 0 for score in scores[:best])
    if scores[best] > len(numeric) / 2 and data_above <= 1 and (best == 0 or scores[0] <= scores[best] / 2):
        return first + best, True
    if scores[0] or len(sample) == first + 1:
        return first, any(map(_is_word, sample[first]))
    if len(sample[first]) > 3 and sample[first] == [str(i) for i in range(len(sample[first]))]:
        return first, True
    # With no text above numeric columns, a header is a row whose values do not recur as categories.
    recurs = []
    for top, *rest in columns:
        values = Counter(normalize_spelling(cell) for cell in rest)
        if _is_word(top) and (len(values) <= len(rest) / 2 or not numeric):
            recurs.append(normalize_spelling(top) in values)
    return first, sum(recurs) < len(recurs) / 2


def _is_mostly_numeric(cells: Sequence[str]) -> bool:
    present = [cell for cell in cells if not is_missing(cell)]
    return sum(map(is_numeric_text, present)) > len(present) / 2


def _align_header(grid: Grid, header: Row, rows: np.ndarray, separator: str) -> Row:
    """Reject `rows` whose cells cannot be matched to columns, since their values would shift silently."""
    lengths, starts = grid.lengths[rows], grid.starts[rows]
    is_one_longer = header and (lengths == len(header) + 1).all() and grid.is_filled[starts + len(header)].any()
    if is_one_longer and len(grid.cells.take(starts).unique()) == len(rows):  # R writes row names without a heading.
        return ["", *header]
    width = len(header) or int(np.bincount(lengths).argmax())
    if len(longer := rows[lengths > width]):
        ends = np.column_stack([grid.starts[longer] + width, grid.starts[longer + 1]]).ravel()
        for row in longer[np.logical_or.reduceat(grid.is_filled, ends)[::2]][:1]:
            raise InputError(
                f"Row {row + 1} has {grid.lengths[row]} cells where the table has {width} columns. A value probably "
                f"holds the separator {separator!r}: put it in quotes, or save the table as Excel."
            )
    return header
