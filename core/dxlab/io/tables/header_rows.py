"""Headers of several rows, in which a group's name stands above the first of its columns."""

import re
from collections import Counter
from itertools import pairwise, zip_longest

from dxlab.io.tables.transposing import is_label_heading
from dxlab.utils.value_parsing import is_numeric_text

Row = list[str]


def needs_other_row(header: Row, other: Row) -> bool:
    """Whether `header` alone leaves a column unnamed or ambiguous, which `other`, a row beside it, can name."""
    counts = Counter(header)
    pairs = list(zip_longest(header, other, fillvalue=""))[1:]  # a corner is often blank
    return any(cell and (not name or counts[name] > 1) for name, cell in pairs)


def is_group_row(row: Row) -> bool:
    """Whether `row`, above a header, could name groups of columns, unlike a title or the columns' numbers."""
    is_title = any(re.search(r":\s|\d{4}-\d\d|\d[./]\d+[./]\d", cell) for cell in row)
    return not is_title and not any(is_numeric_text(a) and is_numeric_text(b) for a, b in pairwise(row))


def is_numbered_subheader(header: Row, row: Row, below: Row) -> bool:
    """Whether `row` repeats numbers, such as minutes, under groups, and has no id or class as `below` has."""
    cells = list(zip_longest(header, row, below, fillvalue=""))
    beside_text = [cell in ("", name) for name, cell, value in cells if value and not is_numeric_text(value)]
    numbers = list(filter(is_numeric_text, row))
    return bool(beside_text) and all(beside_text) and 0 < len(set(numbers)) <= len(numbers) / 2


def merge_header_rows(upper: Row, lower: Row) -> Row:
    """Return headings such as "Day 3 CRP". A blank in `upper` continues the group to its left."""
    pairs, counts = list(zip_longest(upper, lower, fillvalue="")), Counter(lower)
    # The last group has no marked end, so it is taken to end with the last name that needs it.
    last_needed = max((i for i, (_, name) in enumerate(pairs) if name and counts[name] > 1), default=len(pairs))
    headings, group = [], ""
    for index, (top, name) in enumerate(pairs):
        is_single = not name or name == top  # one heading for both rows
        is_outside = counts[name] == 1 and (index > last_needed or is_label_heading(name))
        group = "" if is_single or (is_outside and not top) else top or group
        headings.append(top if is_single else f"{group} {name}".strip())
    return headings
