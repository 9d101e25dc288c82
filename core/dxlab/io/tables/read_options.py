"""The user's overrides for reading a table. Options left as None are detected from the file."""

import io
from dataclasses import dataclass, fields
from typing import Any

from dxlab.utils.errors import InputError, format_list

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}
DECIMALS = {"point": ".", "comma": ","}
SAMPLES_IN = ("rows", "columns")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    sheet: str | None = None  # of a workbook; or the table's name in a zip
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None  # counted from 1; 0 is no header
    samples_in: str | None = None
    reshape: bool | None = None  # False reads each row as a sample, and each cell as one value
    pivot: str | None = None  # the column that names the analytes of a table in the long format
    missing: tuple[str, ...] = ()  # further spellings of missing: -999 everywhere, or Insulin=0 in one column
    as_number: tuple[str, ...] = ()
    as_category: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        choices = {"separator": SEPARATORS, "decimal": DECIMALS, "samples_in": {way: way for way in SAMPLES_IN}}
        for name, marks in choices.items():
            value = getattr(self, name)
            word = next((word for word, mark in marks.items() if value in (word, mark)), None)
            if value is not None and word is None:
                raise InputError(f"{name} must be one of {format_list(marks)}; received '{value}'.")
            object.__setattr__(self, name, word)
        for name in ("missing", "as_number", "as_category"):
            value = getattr(self, name)
            values = value if isinstance(value, list | tuple | set) else [] if value is None else [value]
            object.__setattr__(self, name, tuple(map(str, values)))
        if self.header_row is not None and (not isinstance(self.header_row, int) or self.header_row < 0):
            raise InputError(f"header_row must be a row's number, or 0 for no header; received {self.header_row}.")
        object.__setattr__(self, "reshape", None if self.reshape else self.reshape)  # True is the default
        if self.pivot and self.reshape is False:
            raise InputError(f"`pivot` is '{self.pivot}', but `reshape` is False. Leave one of them out.")
        if both := set(self.as_number) & set(self.as_category):
            raise InputError(f"{format_list(sorted(both))} cannot be both numbers and categories. Choose one.")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except (LookupError, ValueError) as error:
            raise InputError(f"There is no encoding '{self.encoding}'. Name one such as utf-8 or cp1251.") from error

    def get_overrides(self) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: list(v) if isinstance(v, tuple) else v for name, v in values.items() if v not in (None, ())}


def get_mark_name(mark: str, marks: dict[str, str]) -> str:
    return next(word for word in marks if marks[word] == mark)
