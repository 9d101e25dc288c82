"""Table size limits. Each is checked before the memory is allocated."""

from dxlab.io.limits import require_expansion_limit
from dxlab.utils.errors import InputError

MAX_FILE_BYTES = 1_000_000_000
MAX_ROWS, MAX_COLUMNS, MAX_CELLS = 10_000_000, 100_000, 100_000_000
MAX_LINE_BYTES = 10_000_000
_EXEMPT_TABLE_BYTES = 50_000_000  # a table takes many times its bytes to parse


def require_readable_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"The table is past the limit of {MAX_FILE_BYTES / 1e6:,.0f} MB, unpacked. Keep fewer rows or columns."
        )


def require_unpacked_limits(packed: int, unpacked: int) -> None:
    require_readable_size(unpacked)
    require_expansion_limit(packed, unpacked, _EXEMPT_TABLE_BYTES)


def require_readable_shape(rows: int = 1, columns: int = 1, cells: int = 0) -> None:
    """`cells` is for rows of any length, which may include a header."""
    cells = max(cells - MAX_COLUMNS, rows * columns)
    counts = {
        "rows": (rows, MAX_ROWS),
        "columns": (columns, MAX_COLUMNS),
        "cells": (cells, MAX_CELLS),
    }
    for noun, (count, limit) in counts.items():
        if count > limit:
            raise InputError(f"The table is past the limit of {limit:,} {noun}. Keep fewer rows or columns.")
