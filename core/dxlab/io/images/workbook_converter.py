"""A program that turns workbooks into tab-separated text. Each request and reply is preceded by its length."""

import io
import re
import sys
from collections.abc import Iterator
from typing import IO

SHEET_SEPARATOR = b"\f"
_LENGTH_BYTES = 8
_MAX_TITLE_ROWS = 20
_MIN_HEADER_NAMES = 3


def write_message(stream: IO[bytes], message: bytes) -> None:
    stream.write(len(message).to_bytes(_LENGTH_BYTES))
    stream.write(message)
    stream.flush()


def read_message(stream: IO[bytes]) -> bytes | None:
    """Return None if `stream` ends first."""
    prefix = stream.read(_LENGTH_BYTES)
    message = stream.read(length := int.from_bytes(prefix))
    return message if len(prefix) == _LENGTH_BYTES and len(message) == length else None


def _convert_sheets(content: bytes) -> Iterator[bytes]:
    """Yield the text of each visible sheet that is no table with named columns."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    for sheet in workbook.sheets_metadata:
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet:
            rows = workbook.get_sheet_by_name(sheet.name).to_python()
            if not any(map(_is_table_header, rows[:_MAX_TITLE_ROWS])):
                text = "\n".join("\t".join(map(_format_value, row)) for row in rows)
                yield text.encode(errors="replace")


def _is_table_header(row: list) -> bool:
    """Names fill the row, and differ by more than a number, unlike a matrix's `X1`, `X2` and so on."""
    if not all(isinstance(value, str) and re.search(r"[^\W\d]", value) for value in row[1:]):
        return False
    return len({re.sub(r"\d+", "", str(value)) for value in row}) >= _MIN_HEADER_NAMES


def _format_value(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.7g}"
    return " ".join(str(value).replace(",", ".").split())  # a number stored as text may have a decimal comma


def main() -> None:
    """A parser's error ends the process, which the parent reports."""
    while (content := read_message(sys.stdin.buffer)) is not None:
        write_message(sys.stdout.buffer, SHEET_SEPARATOR.join(_convert_sheets(content)))


if __name__ == "__main__":
    main()
