"""Formatting of typed values as text. Separate from `value_parsing`, so that the converter starts without NumPy."""

import datetime
from collections.abc import Callable, Sequence


def format_cell(value: object) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    if isinstance(value, datetime.date):
        return value.isoformat()
    return str(value)


def as_names(value: object) -> list[str]:
    values = [] if value is None else value if isinstance(value, list | tuple | set) else [value]
    return [format_cell(item) for item in values]


def split_column_names(names: str | Sequence[str] | None, find_column: Callable[[str], object]) -> list[str]:
    """Split text at its commas, except those inside a name that `find_column` knows."""
    result = []
    for text in [names] if isinstance(names, str) else names or ():
        parts = str(text).split(",")
        while parts:
            count = next((n for n in range(len(parts), 1, -1) if find_column(",".join(parts[:n]).strip())), 1)
            result.append(",".join(parts[:count]).strip())
            del parts[:count]
    return [name for name in result if name]
